"""Phones as they are sold, through real adbd."""

import re

import pytest

import hilbench
from hilbench.errors import HilbenchError
from hilbench.inputs import shipped
from tests.device.conftest import in_process
from tests.rig.retail import RETAIL, as_shipped
from tests.rig.scenarios import command, emulated, model, run_on, write_scenario
from tests.rig.state import state_of

WORK = command("sleep 0.01")
STREAMS = {"first": {"workload": WORK}, "second": {"workload": WORK}}
FEW = {"warmup": 0, "iterations": 4}
BRIEF = {"warmup": 0, "duration": 0.2}
EXPERIMENTS = {
    "paced": {"workload": WORK, "load": {"rate": 30}, "measure": FEW},
    "soak": {"workload": WORK, "measure": BRIEF},
    "ramp": {"workload": WORK, "measure": BRIEF, "sweep": {"workload.run": ["sleep 0.01"]}},
    "zones": {"workload": WORK, "measure": BRIEF, "sweep": {"conditions.ambient": [25]}},
    # With a warm-up, the first stream counts only once the second is under way, however slowly that starts.
    "corun": {"streams": STREAMS, "measure": {"warmup": 1, "iterations": 30}},
    "pipeline": {"streams": STREAMS, "measure": FEW, "pipeline": "overlapped"},
    "fusion": {"workload": WORK, "measure": BRIEF},
}
# The screen's commands are tested elsewhere, and each costs the rig a process.
CONDITIONS = {"max_busy": "off", "screen": "keep", "brightness": "keep", "chamber": "true"}


@pytest.mark.parametrize("profile", RETAIL)
def test_every_experiment_runs(make_phone, tmp_path, profile):
    phone = as_shipped(make_phone, profile, bionic=True)
    assert "denied" in phone.adb("shell", "mkfifo /data/local/tmp/fifo 2>&1", check=False)
    before = state_of(phone.device)
    for name, sections in EXPERIMENTS.items():
        scenario = write_scenario(tmp_path, name, experiment=name, conditions=CONDITIONS, **sections)
        run = hilbench.run(scenario, phone.address, tmp_path / name)
        assert {(case.status, case.conditions["uid"]) for case in run.cases} == {("valid", 2000)}, name
        assert run.manifest.answers, name
    assert state_of(phone.device) == before


@pytest.mark.parametrize("profile", RETAIL)
def test_a_shipped_scenario_is_refused_for_its_layer_table(make_phone, tmp_path, profile):
    phone = as_shipped(make_phone, profile)
    for name in shipped.names("scenarios"):
        with pytest.raises(HilbenchError) as refusal:
            hilbench.run(name, phone.address, tmp_path / name)
        assert re.search(rf"{name}\.yaml:\d+: \S*workload\.model: .*\.yaml", str(refusal.value))


@pytest.mark.parametrize(
    ("profile", "gauges", "software"),
    [
        ("retail-qualcomm", {"load_pct": 0}, ("V@0762.10", ())),
        ("retail-pixel", {"freq_hz": 202e6}, ("v1.r46p0-01eac0", ("google-edgetpu",))),
        ("retail-mediatek", {}, ("v1.r32p1-01eac0", ("mtk-gpu", "mtk-neuron"))),
    ],
)
def test_what_the_shell_user_sees(make_phone, profile, gauges, software):
    facts = hilbench.inspect(as_shipped(make_phone, profile).address)
    gpus = [clock for clock in facts["clocks"] if clock["kind"] == "gpu"]
    assert {
        key: gpu[key] for gpu in gpus for key in ("freq_hz", "load_pct") if gpu[key] is not None
    } == gauges
    assert (facts["software"]["gpu_driver_version"], facts["software"]["nnapi_devices"]) == software
    assert all("needs root" in facts["cannot"][key] for key in ("lock.gpu", "lock.ddr", "qos.wake_lock"))
    assert [
        word for word in ("userdebug", "nice: -10", "unplug") if word not in " ".join(facts["advice"])
    ] == []


@pytest.mark.parametrize(
    ("profile", "column", "idle"),
    [("retail-qualcomm", "gpu.load_pct", 0), ("retail-pixel", "gpu.freq_hz", 202e6)],
)
def test_a_readable_gpu_gauge_is_sampled(tmp_path, profile, column, idle):
    (case,) = run_on(emulated(profile), tmp_path, workload=model(), measure={"duration": 2}).cases
    assert [name for name in case.telemetry if name.startswith("gpu.")] == [column]
    assert case.telemetry[column]["max"] > idle


def test_adrenos_version_through_vulkan():
    vkjson = '{"vendorID" : 20803.0, "driverVersion" : 2150604810.0, "driverInfo" : "Driver Build: 69e1"}'
    device = emulated("retail-qualcomm", commands={"cmd gpu vkjson": vkjson})
    with in_process(device).leased() as (_, hardware, _):
        assert hardware.identity.gpu_driver_version == "V@0762.10"


def test_a_profile_is_like_a_shipped_one_only(tmp_path):
    (tmp_path / "mine.yaml").write_text("name: mine\nlike: tensor-g3\n")
    with pytest.raises(HilbenchError, match=r"mine.yaml:2: like: .*tensor-g2"):
        hilbench.inspect(f"emu:{tmp_path}/mine.yaml")
