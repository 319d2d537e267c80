"""The experiments with real models on this machine, and through real adbd."""

import csv

import numpy as np
import pytest

import hilbench
from tests.rig.scenarios import command, write_scenario
from tests.rig.state import state_of
from tests.workloads.models import onnx_classifier, tflite_classifier

IDLE = {"max_busy": "off"}


@pytest.fixture
def network(tmp_path):
    onnx_classifier(tmp_path / "net.onnx")
    return {"runtime": "onnxruntime", "model": "net.onnx", "threads": 1}


def measured(run, case, stream=0):
    with (run.path / "cases" / case.id / "samples.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["phase"] == "measure" and int(row["stream"]) == stream
        ]
    return {
        key: np.array([int(row[key] or 0) for row in rows])
        for key in ("scheduled_ns", "start_ns", "duration_ns")
    }


def run(folder, device="local", **sections):
    done = hilbench.run(write_scenario(folder, conditions=IDLE, **sections), device, folder / "run")
    assert [case.status for case in done.cases if case.status == "failed"] == [], done.cases[0].findings
    return done


@pytest.mark.parametrize("kind", ["model", "command"])
def test_paced_load(tmp_path, network, kind):
    workload = network if kind == "model" else command("true")
    load = {"rate": 100, "deadline": "10s"}
    done = run(
        tmp_path,
        workload=workload,
        load=load,
        measure={"warmup": 2, "iterations": 60},
        sweep={"load.arrivals": ["fixed", "poisson"]},
    )
    fixed, poisson = (measured(done, case) for case in done.cases)
    assert np.diff(fixed["scheduled_ns"]) == pytest.approx(1e7, abs=2)
    assert np.diff(poisson["scheduled_ns"]).std() > 5e6
    for case, times in zip(done.cases, (fixed, poisson), strict=True):
        assert (times["start_ns"] >= times["scheduled_ns"]).all()
        assert case.latency_ms.max == pytest.approx(
            (times["start_ns"] + times["duration_ns"] - times["scheduled_ns"]).max() / 1e6
        )
        assert (case.latency_ms.n, case.pacing.misses) == (60, 0)


def test_corun_of_two_runtimes(tmp_path, network):
    tflite_classifier(tmp_path / "net.tflite")
    streams = {
        "camera": {"workload": network, "load": {"rate": 50}},
        "background": {"workload": {"runtime": "litert", "model": "net.tflite"}, "load": {"rate": 400}},
    }
    done = run(tmp_path, experiment="corun", streams=streams, measure={"warmup": 2, "iterations": 60})
    camera, background = (measured(done, done.cases[-1], stream)["start_ns"] for stream in (0, 1))
    assert [case.params.get("alone") for case in done.cases] == ["camera", "background", None]
    assert ((background > camera[0]) & (background < camera[-1])).sum() > 50
    assert set(done.manifest.answers[0].evidence) == {"camera", "background"}


def test_pipeline_of_a_command_and_a_model(tmp_path, network):
    streams = {
        "decode": {"workload": command("sleep 0.06")},
        "network": {"workload": network},
        "draw": {"workload": command("sleep 0.02")},
    }
    done = run(tmp_path, experiment="pipeline", streams=streams, measure={"warmup": 4, "iterations": 10})
    for case in done.cases:
        decode, net, draw = (measured(done, case, stream) for stream in (1, 2, 3))
        slack_ns = 10**7  # a shell's clock is tied to the runner's through /proc/uptime
        assert (net["start_ns"] + slack_ns >= decode["start_ns"] + decode["duration_ns"]).all()
        waited = decode["start_ns"][1:] + slack_ns >= (draw["start_ns"] + draw["duration_ns"])[:-1]
        assert waited.all() == (case.params["pipeline"] == "series")
    # That is `decode`, unless the machine stalled in another stage.
    series = next(case for case in done.cases if case.params["pipeline"] == "series")
    means_ms = {
        name: measured(done, series, stream)["duration_ns"].mean() / 1e6
        for stream, name in enumerate(streams, 1)
    }
    *_, second, slowest = sorted(means_ms, key=means_ms.get)
    evidence = done.manifest.answers[0].evidence
    assert evidence["stage_mean_ms"]["series"] == pytest.approx(means_ms) and means_ms["decode"] >= 60
    assert evidence["limiting_stage"] == (slowest if means_ms[slowest] > 1.1 * means_ms[second] else None)


def test_soak_through_adbd(phone, tmp_path):
    before = state_of(phone.device)
    # The program is as slow as the GPU's clock, and the GPU passes its trip point in the twentieth call.
    phone.device.soc.forced_c["gpu"] = 89.0
    heat = "su 0 sh -c 'echo 91000 >/sys/class/thermal/thermal_zone3/emul_temp'"
    line = f"""read hz </sys/class/kgsl/kgsl-3d0/gpuclk; echo -n x >>calls; read calls <calls
[ ${{#calls}} = 20 ] && {heat}; [ $hz = 903000000 ] && sleep 0.2 || sleep 0.8"""
    done = run(
        tmp_path,
        phone.address,
        experiment="soak",
        workload=command(line),
        lock={"gpu": "max"},
        measure={"warmup": 0, "iterations": 34},
    )
    facts = done.manifest.answers[0].evidence
    calls = measured(done, done.cases[0])
    starts_s = (calls["start_ns"] - calls["start_ns"][0]) / 1e9
    assert starts_s[19] <= facts["throttled_from_s"] <= starts_s[26]
    # A busy machine may bring the cliff forward, but only to a call that it has really delayed.
    first_slow = np.flatnonzero(calls["duration_ns"] > 1.1 * calls["duration_ns"].min())[0]
    assert starts_s[first_slow] - 0.01 <= facts["cliff_s"] <= facts["throttled_from_s"] + 2
    assert (facts["sensor"], facts["limiters"][0]) == ("gpuss-0", "gpu thermal cap")
    assert state_of(phone.device) == before


def test_corun_through_adbd(phone, tmp_path):
    # A lock stands for the unit that they share. The lease holds the one on /data/local/tmp.
    # Locks are not fair, so each call leaves the other stream time to take it.
    line = "sleep 0.03; exec 3</system/bin && flock 3 3<&3 && sleep 0.1"
    streams = {name: {"workload": command(line)} for name in ("a", "b")}
    done = run(
        tmp_path, phone.address, experiment="corun", streams=streams, measure={"warmup": 1, "iterations": 11}
    )
    together = done.cases[-1]
    assert together.streams[1].latency_ms.n >= 5
    assert done.manifest.answers[0].evidence["a"]["together_ms"]["p50"] > 165  # 130 alone, and 200 in turns
