"""What is said of calls whose causes are known, because they are made up."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal, stats

from hilbench.analysis.association import chance_of
from hilbench.analysis.contention import contention_findings
from hilbench.analysis.readings import MOST_READINGS
from hilbench.analysis.stats import summarize
from hilbench.analysis.tail import tail_of, with_tail
from hilbench.protocol import Counters, Sample
from hilbench.report.tail import tail_lines
from hilbench.results.folder import RunFolder
from hilbench.results.records import CaseResult, Tail
from hilbench.results.rounds import CarriedOver, KeptRounds, RoundResult
from hilbench.results.samples import SAMPLE_COLUMNS, cells_of
from hilbench.results.telemetry import Telemetry
from tests.measure.meddler import Meddler
from tests.report.synthetic import case
from tests.rig.planted import readings_from
from tests.rig.scenarios import emulated, model, run_on

CALLS = 700
CLUSTERS = [
    SimpleNamespace(name="cpu.little", cpus=(0, 1, 2, 3), steps_hz=(1_800_000_000,)),
    SimpleNamespace(name="cpu.big", cpus=(4, 5, 6, 7), steps_hz=(2_800_000_000,)),
]
QUIET = Counters(1, 10_000_000, 0, 0, 0, 0, 0, 7, 1, 8)._asdict()


def noise_ms(seed=0, memory=0.0, sigma=0.03, calls=CALLS):
    shocks = np.random.default_rng(seed).normal(0, sigma * np.sqrt(1 - memory**2), calls)
    return 10 * np.exp(signal.lfilter([1], [1, -memory], shocks))


def readings(times_ms, sampled=None, **counts):
    """Calls back to back. `counts` are counters and `sampled` telemetry, with one value or one for each call."""
    durations_ns = (times_ms * 1e6).astype(int)
    starts_ns = np.cumsum(durations_ns) - durations_ns
    columns = [np.broadcast_to(values, len(times_ms)).tolist() for values in (QUIET | counts).values()]
    rows = zip(starts_ns.tolist(), durations_ns.tolist(), zip(*columns, strict=True), strict=True)
    samples = [Sample(start, duration, counters=Counters(*row)) for start, duration, row in rows]
    looks = {name: np.asarray(values, float)[::10] for name, values in (sampled or {}).items()}
    return readings_from(samples, Telemetry(starts_ns[::10] / 1e9, looks), CLUSTERS)


def tail(times_ms, sampled=None, **counts):
    return tail_of(readings(times_ms, sampled, **counts), summarize(times_ms))


def result(**fields):
    return CaseResult(id="net", **case([1.0, 2.0, 9.0], **fields)[1])


def said(found):
    return [(cause.description, cause.slow_with, cause.slow) for cause in found.causes]


def some(count, seed=1):
    return np.random.default_rng(seed).permutation(CALLS) < count


def test_the_slow_calls_that_were_preempted_are_counted():
    slow, preempted = some(35), some(31)
    found = tail(noise_ms() + 20 * slow, wait_ns=preempted * 20_000_000, preemptions=preempted * 1)
    assert said(found) == [("were preempted or waited for a CPU", 31, 35)]
    assert (found.verdict, found.unobserved) == ("associated", ["temperature", "clocks"])


def test_without_schedstats_the_preemptions_stand_in():
    slow = some(20)
    found = tail(noise_ms() + 20 * slow, wait_ns=None, cpu_ns=None, threads=None, preemptions=slow * 1)
    assert [cause.kind for cause in found.causes] == ["preempted"]
    assert "time waiting for a CPU" in found.unobserved


def test_events_too_small_to_make_the_delay_are_not_named():
    slow = some(30)
    found = tail(noise_ms() + 20 * slow, wait_ns=slow * 50_000, preemptions=slow * 1, minor_faults=slow * 2)
    assert (found.verdict, found.slow) == ("no-cause", 30)


def test_a_mild_cause_is_not_hidden_by_a_rare_and_grave_one():
    stalled, faulting = some(12), some(70, seed=2)
    found = tail(
        noise_ms() + 200 * stalled + 8 * faulting, wait_ns=stalled * 200_000_000, minor_faults=faulting * 4000
    )
    assert [cause.kind for cause in found.causes] == ["preempted", "page-faults"]


def test_reading_from_storage():
    slow = some(15)
    assert [cause.kind for cause in tail(noise_ms() + 9 * slow, major_faults=slow * 1).causes] == [
        "major-faults"
    ]


@pytest.mark.parametrize(("core", "description"), [(2, "ran on a little core"), (5, "ran on core 5")])
def test_a_stretch_on_another_core(core, description):
    away = np.arange(CALLS) // 100 == 3
    assert said(tail(noise_ms() * (1 + 2 * away), core=np.where(away, core, 7))) == [(description, 100, 100)]


def test_a_lower_clock_and_heat_are_named_but_not_another_clusters_clock():
    late = np.arange(CALLS) >= 500
    sampled = {
        "cpu.big.freq_hz": np.where(late, 1.8e9, 2.8e9),
        "cpu.little.freq_hz": np.where(late, 0.3e9, 1.8e9),
        "temp.cpu.tz0_c": np.where(late, 84, 60),
        "temp.battery.tz1_c": np.full(CALLS, 30),
    }
    found = tail(noise_ms() * (1 + 0.5 * late), sampled)
    assert {cause.description for cause in found.causes} == {
        "ran with cpu.big below its typical 2800MHz",
        "ran above 72 °C",
    }


def test_a_paced_call_that_queued_behind_a_stall():
    samples, end_ns = [], 0
    for number in range(1, CALLS):
        due_ns, duration_ns = number * 10**7, 10**8 if number % 100 == 0 else 2 * 10**6
        samples.append(Sample(max(due_ns, end_ns), duration_ns, due_ns))
        end_ns = samples[-1].start_ns + duration_ns
    latency = summarize([(each.start_ns + each.duration_ns - each.scheduled_ns) / 1e6 for each in samples])
    assert [cause.kind for cause in tail_of(readings_from(samples), latency).causes] == ["queued"]


def quiet_tail(seed, memory):
    """A long tail, unrelated to a chip that warms up, a wandering clock, core changes and small events."""
    random = np.random.default_rng([seed, 1])
    times_ms = noise_ms(seed, memory, sigma=0.15)
    sampled = {
        "temp.cpu.tz0_c": np.linspace(40, 60, CALLS),
        "cpu.big.freq_hz": np.repeat(random.choice([2.2e9, 2.8e9, 2.8e9], CALLS // 50), 50),
    }
    preemptions = random.poisson(times_ms / 30)
    counts = {
        "preemptions": preemptions,
        "wait_ns": preemptions * 80_000,
        "minor_faults": random.poisson(times_ms / 20),
    }
    return tail(times_ms, sampled, core=4 + np.cumsum(random.random(CALLS) < 0.02) % 4, **counts)


@pytest.mark.parametrize("memory", [0, 0.8, 0.95])
def test_a_quiet_run_names_no_cause(memory):
    verdicts = [quiet_tail(seed, memory).verdict for seed in range(10)]
    assert "associated" not in verdicts and "no-cause" in verdicts


def test_a_short_tail_and_too_few_calls_are_not_judged():
    assert tail(noise_ms()).verdict == "short"
    assert tail(np.array([10.0, 10, 10, 30]), wait_ns=[0, 0, 0, 20_000_000]).verdict == "too-few"


def test_independent_calls_get_fishers_exact_test():
    is_slow, has_trait = np.tile([True, False], 20), np.zeros(40, bool)
    has_trait[[0, 2, 4, 10, 12, 16, 20, 24, 30, 7, 35]] = True
    exact = stats.fisher_exact([[9, 11], [2, 18]], alternative="greater").pvalue
    assert chance_of(is_slow, has_trait) == pytest.approx(exact)


def test_of_a_long_run_a_random_part_is_kept():
    calls = MOST_READINGS + 2000
    slow = np.arange(calls) % 32 == 0
    found = tail(noise_ms(calls=calls) + 20 * slow, wait_ns=slow * 20_000_000)
    assert found.thinned and found.readings < MOST_READINGS
    assert found.slow == found.causes[0].slow_with == pytest.approx(found.readings / 32, rel=0.2)


def contended(shares=False, times_ms=10.0, **counts):
    found = contention_findings(readings(np.broadcast_to(times_ms, 100), **counts), 10.0, shares)
    return [(item.severity, item.evidence["in_the_way"], item.evidence["estimated"]) for item in found]


def test_contended_weighs_the_mean_wait_against_the_typical_call(monkeypatch):
    note, suspect = [("note", "other processes", False)], [("suspect", "other processes", False)]
    (excused,) = contention_findings(readings(noise_ms(), wait_ns=9_000_000), 10.0, False)
    assert (excused.severity, excused.evidence["shared_cpus"]) == ("note", True)
    assert excused.message.endswith("HILBENCH_SHARED_CPUS allows that.")
    monkeypatch.delenv("HILBENCH_SHARED_CPUS")
    assert contended(wait_ns=400_000) == []
    assert contended(wait_ns=2_400_000) == note
    assert contended(wait_ns=2_600_000) == suspect
    stalled = np.arange(100) % 50 == 0
    assert contended(times_ms=10.0 + 200 * stalled, wait_ns=stalled * 200_000_000) == suspect
    assert contended(shares=True, wait_ns=9_000_000) == note


def test_contended_names_the_rounds_that_it_struck():
    rounds = [
        RoundResult(
            result(), np.ones(1), np.ones(1), readings=readings(noise_ms(calls=20), wait_ns=ns).columns
        )
        for ns in (0, 9_000_000, 1_000_000)
    ]
    [found] = with_tail(result(latency_ms=summarize(noise_ms(calls=60))), rounds).findings
    assert (found.code, found.evidence["rounds"]) == ("contended", [2])


def test_contended_says_who_was_in_the_way():
    crowded = {"wait_ns": 5_000_000, "threads": 4, "allowed_cores": 2}
    assert contended(cpu_ns=19_000_000, **crowded) == [("note", "own threads", False)]
    assert contended(cpu_ns=10_000_000, **crowded) == [("note", "both", False)]


def test_an_unobserved_wait_is_estimated_only_from_preemptions_beyond_the_sleeps():
    script = {"wait_ns": None, "threads": None, "cpu_ns": 4_000_000, "sleeps": 4}
    assert contended(preemptions=2, **script) == []
    assert contended(preemptions=9, **script) == [("note", "other processes", True)]
    assert contended(preemptions=9, **script | {"cpu_ns": None}) == []


def test_an_emulated_phone_that_throttles_is_explained_by_its_telemetry(tmp_path):
    device = emulated()
    heat = Meddler(lambda: device.soc.forced_c.update(gpu=99.0))
    options = {"workload": model("unet"), "lock": {"gpu": "max"}, "measure": {"duration": 12}}
    (throttled,) = run_on(device, tmp_path, {"observer": heat}, **options).cases
    assert throttled.tail.causes[0].description == "ran with gpu below its typical 903MHz"
    assert "page faults" in throttled.tail.unobserved


def test_cases_without_a_cause_share_a_line():
    tails = [Tail(verdict="no-cause", unobserved=["clocks"])] * 2 + [
        Tail(verdict="short"),
        Tail(verdict="too-few"),
    ]
    cases = [result(tail=each) for each in tails]
    assert tail_lines(cases, ["a", "b", "c", "d"]) == ["a; b: No cause seen. Unobserved: clocks."]


def test_readings_outlast_an_interruption(tmp_path):
    columns = readings(noise_ms(calls=20)).columns
    for name in ("samples.csv", "telemetry.csv"):
        (tmp_path / name).touch()
    kept = KeptRounds(tmp_path)
    kept.add(1, RoundResult(result(), np.ones(1), np.ones(1), readings=columns), CarriedOver())
    np.testing.assert_equal(kept.take_up()[0][0].readings, columns)


def test_a_case_begun_without_counter_columns_goes_on_without_them(tmp_path):
    folder, header = RunFolder(tmp_path), ",".join(SAMPLE_COLUMNS)
    path = folder.case_folder("old") / "samples.csv"
    path.parent.mkdir(parents=True)
    path.write_text(f"{header}\n1,1,0,measure,,1,5\n")
    table = folder.samples_table("old", 2, counted=True)
    table.add([(2, 1, 0, "measure", *cells_of(Sample(7, 5, counters=Counters(**QUIET))))])
    table.close()
    assert path.read_text() == f"{header}\n1,1,0,measure,,1,5\n2,1,0,measure,,7,5\n"
