"""Whole runs on the emulator, with a cause planted in the device and looked for in the result."""

import csv

import pytest

import hilbench
from hilbench.emulator.domain import USER
from hilbench.errors import DeviceError, ExitCode, InputError
from hilbench.measure.progress import Observer
from tests.measure.meddler import Meddler
from tests.rig.scenarios import codes, emulated, model, run_on
from tests.rig.state import state_of
from tests.workloads.models import tflite_classifier

SHORT = {"warmup": 5, "iterations": 100}


def rows(run, name):
    with (run.path / "cases" / run.cases[0].id / name).open() as file:
        return list(csv.DictReader(file))


def test_the_quickstart_is_seeded_and_faster_at_each_step(tmp_path):
    first, second = (hilbench.run("quickstart", output=tmp_path / name) for name in "ab")
    assert first.cases == second.cases
    medians = [case.latency_ms.p50 for case in first.cases]
    assert medians == sorted(medians, reverse=True)
    assert [case.telemetry["gpu.freq_hz"]["mean"] for case in first.cases] == [231e6, 422e6, 680e6, 903e6]
    assert all(case.device.emulated and case.prediction["label"] == "circular" for case in first.cases)
    assert all(case.prediction["ratio"] == pytest.approx(1, abs=0.02) for case in first.cases)
    assert hilbench.exit_code(first.cases) == ExitCode.OK


def test_samples_and_telemetry_share_a_timeline(tmp_path):
    run = run_on(emulated(), tmp_path, workload=model(), lock={"gpu": "min"}, measure=SHORT)
    samples, ticks = rows(run, "samples.csv"), rows(run, "telemetry.csv")
    assert [row["phase"] for row in samples] == ["warmup"] * 5 + ["measure"] * 100
    start_ns, end_ns = int(samples[5]["start_ns"]), int(samples[-1]["start_ns"])
    loads = {
        start_ns < int(tick["time_ns"]) < end_ns: float(tick["gpu.load_pct"])
        for tick in ticks[::-1]
        if tick["gpu.load_pct"]
    }
    assert loads[True] > 50
    assert float(ticks[0]["gpu.load_pct"]) == 0


def test_without_counts_it_goes_on_until_p99_is_bounded_or_time_is_up(tmp_path):
    bounded, limited = run_on(
        emulated(), tmp_path, workload=model(), sweep={"measure.time_limit": ["60s", "1s"]}
    ).cases
    assert 662 <= bounded.latency_ms.n <= 2648 and "few-samples" not in codes(bounded)
    assert bounded.warmup >= 10
    assert limited.latency_ms.n * limited.latency_ms.mean == pytest.approx(1000, rel=0.05)
    assert (limited.status, "few-samples" in codes(limited)) == ("valid", True)


def test_a_step_is_chosen_or_refused_before_anything_changes(tmp_path):
    device = emulated()
    (case,) = run_on(device, tmp_path, workload=model(), lock={"gpu": "700MHz"}, measure=SHORT).cases
    assert "680MHz" in codes(case)["nearest-step"]["message"]
    began_ns = device.soc.now_ns
    with pytest.raises(
        InputError, match=r"scenario.yaml:\d+: sweep.lock.gpu: 2GHz is outside .* 231MHz, 310MHz"
    ):
        run_on(device, tmp_path, workload=model(), sweep={"lock.gpu": ["min", "2GHz"]})
    with pytest.raises(InputError, match="Did you mean 'gpu'"):
        run_on(device, tmp_path, workload=model(), lock={"gpuu": "max"})
    assert device.soc.now_ns == began_ns
    assert [path.name for path in tmp_path.glob("run*")] == ["run0"]


def test_a_daemon_that_rewrites_a_limit_is_caught_with_its_time(tmp_path):
    device = emulated()
    big = device.soc.domains["big"]
    meddler = Meddler(lambda: (big.ceilings.update({USER: 1_171_200_000}), big.settle()))
    (case,) = run_on(
        device,
        tmp_path,
        {"observer": meddler},
        workload=model(),
        lock={"cpu": "max"},
        measure={"duration": 10},
    ).cases
    evidence = codes(case)["lock-not-held"]["evidence"]
    assert (case.status, case.checks.clocks, case.checks.heat) == ("suspect", "violated", "verified")
    assert (evidence["clock"], evidence["min_hz"]) == ("cpu.big", 1_171_200_000)
    assert (evidence["start_s"], evidence["duration_s"]) == pytest.approx((5, 5), abs=0.6)


@pytest.mark.parametrize(
    ("profile", "sensor", "backend", "lock", "signal"),
    [
        ("reference", "gpu", "gpu", {"gpu": "max"}, "gpu thermal cap"),
        ("reference", "prime", "cpu", {"cpu": "max"}, "LMh in the kernel log"),
        ("reference", "prime", "cpu", {}, "cpu.prime thermal cap"),
        ("rk3588", "npu", "npu", {}, "cooling device devfreq-npu"),
        ("snapdragon-8-gen-3", "skin", "npu", {}, "cooling device cdsp"),
        ("unrooted", "skin", "npu", {}, "Android's thermal status"),
    ],
)
def test_throttling_by_each_signal(tmp_path, profile, sensor, backend, lock, signal):
    device = emulated(profile)
    heat = Meddler(lambda: device.soc.forced_c.update({sensor: 99.0}))
    run = run_on(
        device,
        tmp_path,
        {"observer": heat},
        workload=model(backend=backend),
        lock=lock,
        measure={"duration": 12},
    )
    assert signal in codes(run.cases[0])["throttled"]["evidence"]["signals"]
    assert 6 <= codes(run.cases[0])["throttled"]["evidence"]["start_s"] <= 12
    assert hilbench.exit_code(run.cases) == ExitCode.INCONCLUSIVE


def test_a_cap_above_the_lock_slows_nothing(tmp_path):
    device = emulated()
    device.soc.forced_c["gpu"] = 90.0
    (case,) = run_on(device, tmp_path, workload=model(), lock={"gpu": "min"}, measure={"duration": 5}).cases
    assert case.telemetry["cooling.gpu.devfreq-gpu"]["max"] > 0
    assert (case.status, case.checks.heat) == ("valid", "verified")


def test_allow_and_deny_move_findings(tmp_path):
    device = emulated()
    device.soc.forced_c["gpu"] = 99.0
    variants = {
        "plain": {},
        "allowed": {"allow": ["throttled", "lock-not-held"]},
        "denied": {"lock.gpu": "min", "deny": "few-samples"},
    }
    run = run_on(
        device,
        tmp_path,
        workload=model(),
        lock={"gpu": "max"},
        measure={"iterations": 300},
        variants=variants,
    )
    assert [case.status for case in run.cases] == ["suspect", "valid", "suspect"]


@pytest.mark.parametrize(
    ("expect", "iterations", "code"),
    [
        ({"p99": "<= 1s", "throughput": "> 10", "fallback": "none"}, 700, ExitCode.OK),
        ({"p99": "<= 1s"}, 100, ExitCode.INCONCLUSIVE),
        ({"p99": "<= 10us"}, 3, ExitCode.FAILED),
        ({"p50": "<= 1s", "memory": "100MB"}, 100, ExitCode.INCONCLUSIVE),
        ({"model_ratio": "<= 1.1"}, 100, ExitCode.OK),
        ({"model_ratio": "<= 0.5", "memory": "100MB"}, 100, ExitCode.FAILED),
    ],
)
def test_expectations(tmp_path, expect, iterations, code):
    run = run_on(
        emulated(),
        tmp_path,
        workload=model(),
        lock={"gpu": "max", "ddr": "max"},
        measure={"iterations": iterations},
        expect=expect,
    )
    assert hilbench.exit_code(run.cases) == code


def test_it_waits_for_a_hot_device_and_says_if_that_was_not_enough(tmp_path):
    device = emulated()
    device.soc.skin_c = 41.0
    (cooled,) = run_on(device, tmp_path, workload=model(), measure=SHORT).cases
    assert cooled.conditions["skin_c"] < 35
    assert (cooled.status, 60 < cooled.conditions["cooled_s"] < 120) == ("valid", True)
    device.soc.soak_at(36)
    (hot,) = run_on(device, tmp_path, workload=model(), measure=SHORT).cases
    assert (hot.status, hot.conditions["cooled_s"], "hot-start" in codes(hot)) == ("suspect", 600, True)


def test_a_low_battery_is_refused_and_a_busy_device_noted(tmp_path):
    device = emulated()
    device.soc.battery.level_pct, device.soc.system.background_load = 20, 0.6
    refused = run_on(device, tmp_path, workload=model(), sweep={"lock.gpu": ["min", "max"]})
    assert ([case.status for case in refused.cases], refused.unfinished) == (["skipped"], 1)
    assert hilbench.exit_code(refused.cases) == ExitCode.DEVICE
    (case,) = run_on(
        device, tmp_path, workload=model(), measure=SHORT, conditions={"min_battery": "10%"}
    ).cases
    assert (case.status, "busy-device" in codes(case)) == ("valid", True)


class LoadAfterTheFirstCase(hilbench.Observer):
    def __init__(self, device, pause_s):
        self.soc, self.pause_ns = device.soc, pause_s * 10**9

    def case_finished(self, case):
        self.soc.advance_to(self.soc.now_ns + self.pause_ns)
        self.soc.system.background_load = 0.6


@pytest.mark.parametrize(
    ("pause_s", "hooks", "noted"),
    [
        (0, {}, [False, False, False]),
        (2, {}, [False, True, True]),
        (0, {"before_case": {"device": "true"}}, [False, True, True]),
        (0, {"after_case": {"device": "true"}}, [False, True, True]),
    ],
)
def test_a_look_at_idle_cpus_stands_for_two_seconds_without_a_hook(tmp_path, pause_s, hooks, noted):
    device = emulated()
    sections = {"measure": {"warmup": 0, "iterations": 2}, "sweep": {"params.n": [1, 2, 3]}, "hooks": hooks}
    options = {"observer": LoadAfterTheFirstCase(device, pause_s)}

    run = run_on(device, tmp_path, options, workload=model(backend="cpu"), **sections)

    assert ["busy-device" in codes(case) for case in run.cases] == noted


@pytest.mark.parametrize("profile", ["reference", "unrooted"])
def test_a_hot_battery_aborts_and_restores(tmp_path, profile):
    device = emulated(profile)
    before = state_of(device)
    heat = Meddler(lambda: device.soc.forced_c.update(battery=45.5))
    options = {"observer": heat, "best_effort": True}
    run = run_on(
        device,
        tmp_path,
        options,
        workload=model(),
        measure={"duration": 20},
        sweep={"lock.gpu": ["min", "max"]},
    )
    assert ([(case.status, "aborted" in codes(case)) for case in run.cases], run.unfinished) == (
        [("failed", True)],
        1,
    )
    assert state_of(device) == before


def test_a_throttled_case_is_retried_and_both_attempts_kept(tmp_path):
    device = emulated()

    class HotAtFirst(Observer):
        def progress(self, address, case, activity, share_done):
            if activity.startswith("cooling"):
                device.soc.forced_c.clear()

    device.soc.forced_c["gpu"] = 99.0
    run = run_on(
        device,
        tmp_path,
        {"observer": HotAtFirst()},
        workload=model(),
        lock={"gpu": "max"},
        measure={"iterations": 300, "retries": 3},
    )
    (case,) = run.cases
    assert (case.status, case.attempt, [attempt.status for attempt in case.earlier_attempts]) == (
        "valid",
        2,
        ["suspect"],
    )
    assert {row["attempt"] for row in rows(run, "samples.csv")} == {"1", "2"}


def test_conditions_are_set_recorded_and_restored(tmp_path):
    device = emulated()
    before = state_of(device)
    variants = {
        "default": {},
        "saving": {
            "conditions": {"screen": "off", "brightness": "keep", "doze": "off", "battery_saver": "on"}
        },
    }
    cases = run_on(device, tmp_path, workload=model(), measure=SHORT, variants=variants).cases
    recorded = [
        [case.conditions[key] for key in ("screen_on", "brightness_pct", "doze", "battery_saver")]
        for case in cases
    ]
    assert recorded == [[True, 4, True, False], [False, 50, False, True]]
    assert state_of(device) == before


@pytest.mark.parametrize(
    ("profile", "source"),
    [("reference", "battery"), ("snapdragon-8-gen-3", "battery"), ("tensor-g2", "rails")],
)
def test_energy_per_inference(tmp_path, profile, source):
    device = emulated(profile)
    watts = []
    settings = {"workload": model(), "lock": {"gpu": "max", "ddr": "max"}, "measure": {"duration": 8}}
    (case,) = run_on(
        device, tmp_path, {"observer": Meddler(lambda: watts.append(device.soc.watts))}, **settings
    ).cases
    expected_w = watts[0] - (device.profile.thermal.idle_watts if source == "rails" else 0)
    assert (case.energy.source, case.energy.reliable) == (source, True)
    assert case.energy.per_inference_mj == pytest.approx(expected_w * case.latency_ms.mean, rel=0.05)
    device.soc.battery.plugged = True
    assert run_on(device, tmp_path, **settings).cases[0].energy.reliable == (source == "rails")


def test_an_npu_without_a_node_gets_a_performance_profile(tmp_path):
    (case,) = run_on(
        emulated("snapdragon-8-gen-3"),
        tmp_path,
        workload=model(backend="npu"),
        lock={"npu": "max"},
        measure=SHORT,
    ).cases
    assert (case.locks[0].mode, case.settings["workload"]["performance_profile"]) == ("requested", "burst")
    assert (case.checks.clocks, "unverified" in codes(case)) == ("unobserved", True)


def test_affinity_by_cluster_name(tmp_path):
    sections = {"workload": model(backend="cpu", threads=2), "lock": {"cpu": "max"}, "measure": SHORT}
    little, big = run_on(emulated(), tmp_path, **sections, sweep={"qos.cpus": ["little", "big"]}).cases
    assert little.latency_ms.p50 > 1.2 * big.latency_ms.p50
    with pytest.raises(InputError, match="Did you mean 'big'"):
        run_on(emulated(), tmp_path, **sections, qos={"cpus": "bog"})
    with pytest.raises(DeviceError, match=r"qos\.wake_lock"):
        run_on(emulated("rk3588"), tmp_path, **sections, qos={"wake_lock": True})


@pytest.mark.parametrize(
    ("requires", "status"),
    [
        (
            {
                "api_level": ">= 31",
                "soc": ["SM8650", "reference"],
                "gpu_driver": "kgsl",
                "gpu_driver_version": "762",
            },
            "valid",
        ),
        ({"api_level": "< 31"}, "skipped"),
        ({"gpu_driver_version": ">= 762.11"}, "skipped"),
        ({"npu_driver_version": "0.9", "otherwise": "fail"}, "failed"),
    ],
)
def test_requirements(tmp_path, requires, status):
    (case,) = run_on(emulated(), tmp_path, workload=model(), measure=SHORT, requires=requires).cases
    assert case.status == status
    assert ("requirement-unmet" in codes(case)) == (status != "valid")


def test_rounds_are_interleaved_in_seeded_order_and_pooled(tmp_path):
    sections = {
        "workload": model(),
        "measure": {"warmup": 2, "iterations": 103, "rounds": 5},
        "sweep": {"lock.gpu": ["min", "50%", "max"]},
    }

    def order(seed):
        run = run_on(emulated(), tmp_path, seed=seed, **sections)
        assert [(case.latency_ms.n, case.rounds) for case in run.cases] == [(103, 5)] * 3
        starts = {}
        for case in run.cases:
            with (run.path / "cases" / case.id / "samples.csv").open() as file:
                starts |= {
                    (int(row["round"]), case.params["lock.gpu"]): int(row["start_ns"])
                    for row in csv.DictReader(file)
                }
        return sorted(starts, key=starts.get)

    first = order(1)
    assert [number for number, _ in first] == sorted([1, 2, 3, 4, 5] * 3)
    assert len({level for _, level in first[::3]}) > 1
    assert first == order(1) != order(2)


def test_a_quantised_file_runs_as_it_is_stored(tmp_path):
    workload = {"runtime": "litert", "model": str(tflite_classifier(tmp_path / "m.tflite", quantised=True))}
    variants = {"int8": {"workload.precision": "int8"}, "unnamed": {}}
    sections = {
        "workload": workload | {"batch": 100_000},
        "lock": {"cpu": "50%", "ddr": "max"},
        "measure": SHORT,
    }
    int8, unnamed = run_on(emulated(noise=0), tmp_path, variants=variants, **sections).cases
    assert unnamed.latency_ms.p50 == int8.latency_ms.p50


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_the_layers_of_an_unlocked_case_add_up_to_its_calls(tmp_path, backend):
    [case] = run_on(emulated(), tmp_path, workload=model(backend=backend, layers=True)).cases

    total_ms = sum(layer.time_ms + (layer.transfer_ms or 0) for layer in case.layers)
    assert total_ms == pytest.approx(case.latency_ms.p50, rel=0.05)
