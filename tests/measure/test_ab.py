"""`ab` and a gate's added rounds, on an emulated device and with real programs."""

import functools
import json
from collections import Counter

import numpy as np
import pytest

import hilbench
from hilbench.emulator.target import EmulatedTarget
from hilbench.errors import InputError
from hilbench.results.samples import read_samples
from tests.measure.test_interruptions import Interrupter, drop_link, press_ctrl_c
from tests.rig.scenarios import command, emulated, model, write_scenario
from tests.rig.state import state_of

LOCKS = {"gpu": "50%", "cpu": "50%", "ddr": "max"}
small = functools.partial(model, "small-warper", "cpu")  # its few layers are quick to emulate
BRIEF = {
    "workload": small(threads=4),
    "measure": {"warmup": 1, "iterations": 3},
    "conditions": {"max_busy": "off"},
}
UNLOCKED = BRIEF | {"lock": {}}


def ab(folder, a=None, b=None, device=None, **options):
    device = device or emulated()
    files = [
        write_scenario(folder, name, **{"workload": model(), "lock": LOCKS} | (sections or {}))
        for name, sections in (("old", a), ("new", b))
    ]

    def connect(address):
        return EmulatedTarget(device, address)

    return hilbench.ab(*files, "emu:reference", folder / "run", connect=connect, **options)


def test_launches_are_short_take_turns_and_make_an_ordinary_run(tmp_path):
    device = emulated()
    before = state_of(device)
    comparison = ab(
        tmp_path,
        {"workload": small(threads=4)},
        {"workload": small(threads=2, layers=True)},
        device=device,
    )
    run = hilbench.load_run(tmp_path / "run")
    assert (comparison.exit_code, state_of(device)) == (1, before)
    assert [(case.params, case.rounds) for case in run.cases] == [({"side": "A"}, 7), ({"side": "B"}, 7)]
    assert run.cases[1].layers and not list(run.path.rglob("*.npz"))

    samples = [read_samples(run, case) for case in run.cases]
    starts = [
        (own.start_ns[own.round == n][0], side)
        for side, own in zip("AB", samples, strict=True)
        for n in range(2, 8)
    ]
    order = "".join(side for _, side in sorted(starts))
    assert {order[at : at + 4] for at in (0, 4, 8)} <= {"ABBA", "BAAB"}
    warmups = [np.bincount(own.round[own.is_warmup])[1:] for own in samples]
    calls = [np.bincount(own.measured().round)[2:] for own in samples]
    assert len(set(np.concatenate(calls))) == 1 and calls[0][0] < 100
    assert all(own[1:].max() < own[0] / 3 for own in warmups)

    assert hilbench.exit_code(run.cases, run.manifest.answers) == 1
    assert "B (new) against A (old): regression" in hilbench.render(run, "md")
    assert [len(chart.series[0].y) for chart in run.manifest.answers[0].charts] == [6, 6]
    again = json.loads(json.dumps(hilbench.compare_variants(run).as_json()))
    assert again == json.loads((run.path / "comparison.json").read_text())


def test_launches_warm_up_for_as_long_as_a_governor_ramps(tmp_path):
    unlocked = {"lock": {}}
    [row] = ab(tmp_path, unlocked, unlocked, budget_s=0.1).cases
    pilot, second = row.baseline.by_round["p50"]
    assert second == pytest.approx(pilot, rel=0.05)
    assert "too few pairs of launches for an interval (1)" in row.reason


def test_each_case_stops_by_itself_and_the_budget_ends_the_rest(tmp_path):
    def sections(threads):
        variants = {"changed": {"workload.threads": threads}, "same": {}}
        return BRIEF | {"workload": small(threads=4), "variants": variants}

    # No number of pairs shows that a case is the same to a hundredth of a percent.
    comparison = ab(tmp_path, sections(4), sections(1), calls=3, min_effect_pct=0.01, budget_s=3.9)
    changed, same = comparison.cases
    assert (changed.verdict, same.verdict, comparison.exit_code) == ("worse", "not-enough-data", 1)
    assert changed.candidate.rounds < same.candidate.rounds < 40 < same.pairs_needed
    assert f"after {same.candidate.rounds - 1} pairs" in same.reason and "--resume" in comparison.notes[0]

    again = ab(tmp_path, sections(4), sections(1), calls=3, min_effect_pct=0.01, budget_s=0.001, resume=True)
    more = [
        now.candidate.rounds - then.candidate.rounds
        for now, then in zip(again.cases, comparison.cases, strict=True)
    ]
    assert more == [0, 1] and again.cases[1].baseline.by_round["p50"][:-1] == same.baseline.by_round["p50"]


def test_an_interrupted_ab_keeps_its_pairs_and_goes_on_from_them(tmp_path):
    device, observer = emulated(), Interrupter([8], press_ctrl_c)
    before = state_of(device)
    with pytest.raises(KeyboardInterrupt):
        ab(tmp_path, BRIEF, BRIEF, device, observer=observer, calls=3)
    cut = hilbench.load_run(tmp_path / "run")
    assert (sorted(case.rounds for case in cut.cases), cut.damaged, state_of(device)) == ([3, 4], {}, before)
    assert cut.manifest.answers[0].inconclusive

    observer = Interrupter([3], drop_link)
    [row] = ab(
        tmp_path, BRIEF, BRIEF, device, observer=observer, calls=3, resume=True, min_effect_pct=20
    ).cases
    assert row.verdict == "no-change" and len(observer.begun) == 2 * row.candidate.rounds - 7 + 1
    kept = cut.cases[0].by_round["p50"]
    assert row.baseline.by_round["p50"][: len(kept)] == kept


def test_a_phone_that_stays_hot_is_decided_without_waiting_for_it(tmp_path):
    device = emulated("unrooted")
    device.soc.forced_c.update(skin=43.0)
    comparison = ab(tmp_path, UNLOCKED, UNLOCKED, device, calls=3, min_effect_pct=30)
    assert (comparison.exit_code, comparison.cases[0].candidate.rounds) == (0, 7)
    assert "Both sides ran hot" in comparison.notes[0]
    assert {case.status for case in hilbench.load_run(tmp_path / "run").cases} == {"suspect"}


def test_a_disturbed_launch_is_outweighed_by_more_pairs(tmp_path):
    class Heater(Interrupter):
        def progress(self, *arguments):
            super().progress(*arguments)
            device.soc.forced_c.update(skin=50.0 if len(self.begun) == 4 else 30.0)

    device = emulated("unrooted")
    comparison = ab(tmp_path, UNLOCKED, UNLOCKED, device, observer=Heater(), calls=3, min_effect_pct=30)
    assert (comparison.exit_code, comparison.cases[0].candidate.rounds) == (0, 11)
    assert "A few launches were disturbed" in comparison.notes[0]


def test_a_language_model_is_judged_by_its_tokens_too(tmp_path):
    def decoder(prompt):
        lengths = {"prompt_tokens": prompt, "generated_tokens": 24}
        return BRIEF | {
            "workload": {"runtime": "llama.cpp", "model": "tiny.yaml", "backend": "cpu"} | lengths
        }

    sizes = {"blocks": 2, "width": 512, "feed_forward": 1024, "vocabulary": 8000, "heads": 8}
    write_scenario(tmp_path, "tiny", format=1, decoder=sizes)
    [row] = ab(tmp_path, decoder(16), decoder(32), calls=3, min_effect_pct=30).cases
    verdicts = {name: row.changes[name].verdict for name in ("first_token_p50", "next_token_p50")}
    assert verdicts == {"first_token_p50": "worse", "next_token_p50": "no-change"}
    assert row.verdict == "worse"


@pytest.mark.parametrize(
    ("b", "said"),
    [
        ({"sweep": {"workload.threads": [1, 2]}}, "must have the same cases"),
        ({"experiment": "soak"}, "measures no experiment"),
        ({"workload": None, "streams": {"one": {"workload": model()}}}, "needs rounds"),
    ],
)
def test_what_cannot_be_paired_is_refused_before_anything_is_measured(tmp_path, b, said):
    with pytest.raises(InputError, match=said):
        ab(tmp_path, b=b)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("a.yaml b.yaml -o pairs.csv", "cannot write pairs.csv"),
        ("--run out --budget 1min -n 5", "leave out --budget; -n"),
        ("fp32 --run out", "takes two variants"),
    ],
)
def test_options_that_would_do_nothing_are_refused(cli, words, said):
    done = cli("ab", *words.split())
    assert (done.code, said in done.err) == (2, True)


def printing(time_ms, name):
    return {
        "workload": command(f"echo took {time_ms}", samples={"pattern": r"took (\S+)", "unit": "ms"}),
        "hooks": {"before_run": {"host": f"echo {name} >> hooks.txt"}},
        "conditions": {"max_busy": "off"},
        "allow": ["throttled"],
    }


def test_the_command_compares_real_programs_over_adb_and_writes_every_format(phone, cli, tmp_path):
    a, b = (write_scenario(tmp_path, name, **printing(ms, name)) for name, ms in (("a", 10), ("b", 11)))
    done = cli(
        "ab",
        a,
        b,
        "-d",
        phone.address,
        "--json",
        *(f"-o{name}" for name in ("out", "ab.md", "ab.xml", "ab.html")),
    )
    assert (done.code, done.json["verdict"], done.cases[0]["pairs"]) == (1, "regression", 6)
    assert done.cases[0]["changes"]["p50"]["change_pct"] == pytest.approx(10)
    assert (tmp_path / "hooks.txt").read_text().split() == ["a", "b"]
    assert "P50 in 6 pairs" in (tmp_path / "ab.md").read_text("utf-8")
    assert 'failures="1"' in (tmp_path / "ab.xml").read_text()
    results = (tmp_path / "ab.html").read_text("utf-8").partition('id="findings"')[0]
    assert 'aria-label="P50 change within each pair' in results
    assert cli("ab", "--run", "out", "--max-regression", "11%").code == 0


def test_a_candidate_that_fails_ends_the_match(tmp_path):
    comparison = ab(tmp_path, BRIEF, BRIEF | {"hooks": {"before_case": {"host": "exit 3"}}}, calls=3)
    [row] = comparison.cases
    assert (comparison.exit_code, row.verdict, row.baseline.rounds) == (1, "failed", 1)


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """A run of three short rounds, on a noisy device, against a baseline that is known well."""

    def run(device, counts, **options):
        folder = tmp_path_factory.mktemp("gate")
        scenario = write_scenario(
            folder,
            workload=model(),
            lock=LOCKS,
            measure={"warmup": 1} | counts,
            conditions={"max_busy": "off"},
        )

        def connect(address):
            return EmulatedTarget(device, address)

        return hilbench.run(scenario, "emu:reference", folder / "run", connect=connect, **options)

    baseline = run(emulated(noise=0.04), {"iterations": 800, "rounds": 4})
    counts = {"iterations": 36, "rounds": 3}
    return lambda **options: run(emulated(noise=0.04), counts, baseline=baseline, min_effect_pct=5, **options)


def outcome(run):
    return hilbench.exit_code(run.cases, run.manifest.answers), run.cases[0].rounds


def test_a_gate_adds_rounds_until_it_can_decide(gated):
    undecided, decided = gated(budget_s=0), gated()
    assert outcome(undecided) == (4, 3)
    assert "The candidate limits it" in undecided.manifest.answers[0].sentence
    assert outcome(decided)[0] == 0 and outcome(decided)[1] > 4
    calls = Counter(read_samples(decided, decided.cases[0]).measured().round.tolist())
    assert set(calls.values()) == {12} and not list(decided.path.rglob("*.npz"))


def test_a_gate_adds_no_rounds_beyond_its_budget_or_to_what_it_tolerates(gated):
    assert outcome(gated(budget_s=0.001))[1] == 4
    assert outcome(gated(max_regression_pct=90)) == (0, 3)


def test_a_gate_that_is_interrupted_in_its_added_rounds_keeps_the_case(gated):
    class Watcher(Interrupter):
        def run_started(self, folder, *_):
            self.folder = folder

    watcher = Watcher([5], press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        gated(observer=watcher)
    kept = hilbench.load_run(watcher.folder)
    assert (kept.cases[0].rounds, kept.damaged, len(kept.manifest.answers)) == (4, {}, 1)
