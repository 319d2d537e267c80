"""Each experiment with its cause planted in the emulated device, and without."""

import numpy as np
import pytest

import hilbench
from hilbench.analysis.evidence import TimedStretch
from hilbench.analysis.timings import Timings
from hilbench.device.sensors import Sensor
from hilbench.errors import ExitCode, InputError
from hilbench.experiments import soak
from hilbench.experiments.ramp import below
from hilbench.experiments.soak import find_cliff
from hilbench.results.findings import finding
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import Telemetry
from hilbench.scenario.experiment import Experiment
from tests.rig.healthy import cliff_error_s, healthy_case
from tests.rig.scenarios import codes, command, emulated, model, run_on, write_scenario

FAST = {"cpu": "50%", "gpu": "max", "npu": "max", "ddr": "max"}
NO_TRIPS = {"trips": []}


def answers(run):
    return run.manifest.answers


@pytest.mark.parametrize(("gpu", "late"), [("min", True), ("max", False)])
def test_paced_load(tmp_path, gpu, late):
    load = {"rate": "30fps", "deadline": "12ms", "max_misses": "1%"}
    run = run_on(
        emulated(),
        tmp_path,
        workload=model(),
        lock={"gpu": gpu, "ddr": "max"},
        load=load,
        measure={"iterations": 200},
    )
    (answer,) = answers(run)
    assert (answer.evidence["misses"], answer.evidence["longest_streak"]) == ((200, 200) if late else (0, 0))
    assert run.cases[0].throughput_per_s == pytest.approx(30, rel=0.01)
    assert hilbench.exit_code(run.cases, answers(run)) == (ExitCode.FAILED if late else ExitCode.OK)


def test_overload_shows_as_queueing(tmp_path):
    run = run_on(
        emulated(),
        tmp_path,
        workload=model(),
        lock={"gpu": "min"},
        load={"rate": 100},
        measure={"iterations": 200},
    )
    assert run.cases[0].latency_ms.p99 > 20 * run.cases[0].pacing.service_ms.p99
    assert "manages only" in answers(run)[0].sentence


def test_soak_finds_the_cliff_its_limiter_and_its_sensor(tmp_path):
    device = emulated(thermal={"trips": [{"follows": "skin", "at": 33, "limits": ["gpu"]}]}, noise=0.05)
    run = run_on(device, tmp_path, experiment="soak", workload=model(), lock=FAST, measure={"duration": 90})
    facts = answers(run)[0].evidence
    assert facts["cliff_s"] == pytest.approx(facts["throttled_from_s"], abs=2)
    assert (facts["sensor"], facts["trip_c"], facts["limiters"][0]) == (
        "skin-msm-therm",
        33,
        "gpu thermal cap",
    )
    assert facts["sustained_ms"]["p50"] > 1.1 * facts["peak_ms"]["p50"]


def test_soak_finds_no_cliff_where_there_is_none(tmp_path):
    run = run_on(
        emulated(noise=0.05),
        tmp_path,
        experiment="soak",
        workload=model(),
        lock={"gpu": "50%", "ddr": "max"},
        measure={"duration": 90},
    )
    assert answers(run)[0].evidence["cliff_s"] is None


@pytest.mark.parametrize(
    ("throttled_s", "why"),
    [
        (21.0, "with the skin at 39.5 C. Signs of throttling: gpu lowered ceiling"),
        (50.0, "throttling began only after 50 s"),
    ],
)
def test_a_cliff_is_laid_at_throttling_only_if_that_came_with_it(throttled_s, why):
    start_ns = np.arange(3000) * 20_000_000
    timings = Timings(start_ns, start_ns, start_ns + np.where(start_ns < 20e9, 10_000_000, 15_000_000))
    skin = Sensor("back", "skin", 30.0, "sysfs")
    telemetry = Telemetry(np.arange(60.0), {skin.column: np.full(60, 39.5)})
    throttled = finding("throttled", "", start_s=throttled_s, signals=["gpu lowered ceiling"])
    experiment = Experiment(type="soak")
    facts, _ = soak.observe(experiment, TimedStretch(timings, telemetry, [skin], [throttled]))
    case = CaseResult(id="a", name="a", device={"address": "a"}, status="valid", experiment=facts)
    (answer,) = soak.answers(experiment, [case])
    assert answer.sentence.startswith("The cliff came after 20 s, ")
    assert why in answer.sentence


@pytest.mark.parametrize("seed", range(5))
def test_a_passing_disturbance_is_no_cliff(seed):
    time_s = np.arange(6000) / 50
    times_ms = 20 * np.random.default_rng(seed).lognormal(0, 0.05, 6000)
    assert find_cliff(time_s, times_ms * np.where((time_s > 30) & (time_s < 36), 1.5, 1)) is None
    later = times_ms * np.where((time_s > 30) & (time_s < 36), 1.5, 1) * np.where(time_s > 70, 1.2, 1)
    assert find_cliff(time_s, later) == pytest.approx(70, abs=2)


@pytest.mark.parametrize(
    ("thermal", "collapse"), [({"skin_tau_s": 20}, 10), (NO_TRIPS | {"skin_tau_s": 20}, None)]
)
def test_ramp(tmp_path, thermal, collapse):
    sections = {
        "workload": model("unet"),
        "lock": FAST,
        "measure": {"sample_rate": 2},
        "sweep": {"load.rate": [2, 5, 10, 11]},
    }
    run = run_on(emulated(thermal=thermal, properties={}), tmp_path, experiment="ramp", **sections)
    evidence = answers(run)[0].evidence
    assert (evidence["collapse"], evidence["ship"]) == (collapse, collapse and "9")
    assert run.cases[-1].status == ("skipped" if collapse else "valid")
    assert 60 < run.cases[0].latency_ms.n / 2 < 200  # held until it settled, not for the whole 15 minutes


def test_a_step_whose_program_fails_is_the_collapse(tmp_path):
    scenario = write_scenario(
        tmp_path,
        experiment="ramp",
        workload=command("sleep 0.01; [ {megabytes} -lt 200 ] || kill -KILL $$"),
        measure={"duration": 0.1, "warmup": 0},
        sweep={"params.megabytes": [0, 200, 400]},
    )
    run = hilbench.run(scenario, "local", tmp_path / "run")
    assert [case.status for case in run.cases][1:] == ["failed", "skipped"]
    assert answers(run)[0].sentence == (
        "It collapses at params.megabytes=200, where the program failed. "
        "Ship 180, 10% below; the highest step that held was 0."
    )


def test_ten_percent_below():
    assert [below(value, 10) for value in ("30fps", "50000Hz", 2.5, "640x480x3", "gpu")] == [
        "27fps",
        "45000Hz",
        "2.25",
        "607x455x3",
        None,
    ]


@pytest.mark.parametrize(("thermal", "passed"), [({}, False), (NO_TRIPS, True)])
def test_zones(tmp_path, thermal, passed):
    sections = {
        "workload": model(),
        "lock": FAST,
        "measure": {"duration": 40, "sample_rate": 2},
        "sweep": {"conditions.ambient": [0, 25, 39]},
    }
    run = run_on(emulated(thermal=thermal), tmp_path, experiment="zones", **sections)
    assert [case.conditions["skin_c"] for case in run.cases] == pytest.approx([2, 27, 41], abs=0.2)
    assert answers(run)[0].passed is passed


def test_one_zone_cannot_pass_the_limit(tmp_path):
    sections = {"workload": model(), "measure": {"duration": 1}, "conditions": {"ambient": 25}}
    run = run_on(emulated(), tmp_path, experiment="zones", **sections)
    assert hilbench.exit_code(run.cases, answers(run)) == ExitCode.INCONCLUSIVE


def corun(tmp_path, camera, other, **more):
    streams = {
        "camera": {"workload": camera, "load": {"rate": 30, "phase": "1ms"}},
        "other": {"workload": other, "load": {"rate": 30}},
    }
    return answers(
        run_on(
            emulated(),
            tmp_path,
            experiment="corun",
            streams=streams,
            lock=FAST,
            measure={"iterations": 150},
            **more,
        )
    )


def test_corun_finds_queueing_on_a_shared_npu_and_what_mends_it(tmp_path):
    variants = {
        "in step": {},
        "staggered": {"streams.other.load.phase": "10ms"},
        "first": {"streams.camera.qos.priority": "high"},
    }
    in_step, staggered, first, best = corun(
        tmp_path, model(backend="npu"), model(backend="npu", batch=4), variants=variants
    )
    camera = in_step.evidence["camera"]
    assert camera["slowdown"]["p50"] > 2
    assert camera["modelled_p99_ms"] == pytest.approx(camera["together_ms"]["p99"], rel=0.15)
    assert [answer.evidence["camera"]["slowdown"]["p50"] for answer in (staggered, first)] == pytest.approx(
        [1, 1], abs=0.05
    )
    assert best.evidence["best"] in ("staggered", "first")


def test_corun_finds_nothing_on_separate_units(tmp_path):
    (answer,) = corun(tmp_path, model(backend="npu"), model(backend="gpu"))
    assert answer.sentence.startswith("No stream is slowed")


def test_a_program_with_its_own_loop_says_that_it_cannot_be_paced(tmp_path):
    scenario = write_scenario(tmp_path, workload=command("x", samples={"pattern": "(1)"}), load={"rate": 30})
    with pytest.raises(InputError, match="runs its own loop here, so it cannot be paced"):
        hilbench.run(scenario, "local")


@pytest.mark.parametrize(("batch", "limiting"), [(8, "network"), (1, None)])
def test_pipeline(tmp_path, batch, limiting):
    streams = {
        "before": {"workload": model(backend="npu")},
        "network": {"workload": model(backend="npu", batch=batch)},
    }
    if limiting:
        streams["before"]["workload"]["backend"] = "gpu"
    run = run_on(
        emulated(), tmp_path, experiment="pipeline", streams=streams, lock=FAST, measure={"iterations": 100}
    )
    series, overlapped = run.cases
    assert answers(run)[0].evidence["limiting_stage"] == limiting
    assert series.latency_ms.mean == pytest.approx(
        sum(stage.latency_ms.mean for stage in series.streams[1:]), rel=0.01
    )
    assert series.throughput_per_s == pytest.approx(1000 / series.latency_ms.mean, rel=0.02)
    # On one unit there is nothing to overlap.
    assert (overlapped.throughput_per_s > 1.1 * series.throughput_per_s) == bool(limiting)


@pytest.mark.parametrize(
    ("profile", "workload", "ddr", "verdict", "finding"),
    [
        ("reference", model("unet", "fusion"), "max", "complementary", None),
        ("reference", model("unet", "npu"), "max", "one-unit", "not-fused"),
        ("reference", model("wide-features", "fusion"), "min", "bandwidth-bound", "bandwidth-bound"),
        ("snapdragon-8-gen-3", model("unet", "npu"), "max", "unknown", None),
    ],
)
def test_fusion_check(tmp_path, profile, workload, ddr, verdict, finding):
    experiment = {"type": "fusion", "expect_fusion": True}
    run = run_on(
        emulated(profile),
        tmp_path,
        experiment=experiment,
        workload=workload,
        lock={"gpu": "max", "npu": "max", "ddr": ddr},
    )
    assert answers(run)[0].evidence["verdict"] == verdict
    assert {"not-fused", "bandwidth-bound"} & set(codes(run.cases[0])) == ({finding} if finding else set())


def test_one_unit_alone_is_no_finding_unless_fusion_is_expected(tmp_path):
    (case,) = run_on(
        emulated(), tmp_path, experiment="fusion", workload=model("unet", "npu"), lock=FAST
    ).cases
    assert case.status == "valid"


@pytest.mark.parametrize("seed", range(5))
def test_healthy_runs_are_valid_and_planted_cliffs_located(seed):
    case = healthy_case(seed)
    assert (case.status, case.experiment.get("cliff_s")) == ("valid", None)
    assert cliff_error_s(seed) <= 2
