"""Each file in `reports/` was saved by `hilbench doctor --save`, and must still give the diagnosis in it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import hilbench
from hilbench import api
from hilbench.device import sensors
from hilbench.device.hardware import discover
from hilbench.device.snapshot import blank_snapshot, discover_into, replayed
from hilbench.doctor.bug_report import load_bug_report
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.target import EmulatedTarget
from hilbench.errors import DeviceError, InputError
from hilbench.inputs import shipped
from hilbench.profile import NamedNodes
from tests.doctor.examining import examine
from tests.rig.scenarios import emulated

REPORTS = Path(__file__).with_name("reports")
RETAIL = REPORTS / "retail-qualcomm.json"


def replay(path):
    report = load_bug_report(path)
    if "discovery" in report.trials and report.trials["discovery"].ending == "bug":
        hilbench.inspect(f"replay:{path}")  # raises what the user saw, until that is mended
    else:
        assert report.diagnosis
        assert report.differences() == []


@pytest.mark.parametrize("path", sorted(REPORTS.glob("*.json")), ids=lambda path: path.stem)
def test_a_saved_report_replays(path):
    replay(path)


def test_a_replay_notices_when_discovery_changes(monkeypatch):
    monkeypatch.setattr("hilbench.device.clocks.discover_clocks", lambda *_: [])
    differences = load_bug_report(RETAIL).differences()
    assert 'checks.clocks.status was "limited", and is now "unavailable"' in differences


def test_a_crash_of_discovery_replays_until_it_is_mended(monkeypatch, no_backends, tmp_path):
    real = sensors.discover_zones

    def stumbling(nodes, roles):
        return 1 / 0 if "odd-zone" in nodes.values() else real(nodes, roles)

    device, path = emulated(), tmp_path / "report.json"
    device.tree.add("/sys/class/thermal/thermal_zone90", {"type": "odd-zone", "temp": 30000})
    with monkeypatch.context() as unmended:
        unmended.setattr(sensors, "discover_zones", stumbling)
        done = examine(device)
        assert done.failed == ["discovery"]
        path.write_text(done.saved)
        with pytest.raises(ZeroDivisionError):
            replay(path)
    replay(path)


@pytest.mark.parametrize("profile", shipped.names("devices"))
def test_a_snapshot_keeps_all_that_discovery_uses(profile):
    live = EmulatedTarget(EmulatedDevice.named(profile), "DEV")
    snapshot = blank_snapshot(live, NamedNodes())
    found, again = discover_into(snapshot, live), discover(replayed(snapshot, "DEV"))
    # The NPU manager also lists the apps that use it.
    assert replace(again.identity, npu_manager=None) == replace(found.identity, npu_manager=None)
    assert (again.nodes, again.sensors, again.has_vcgencmd) == (
        found.nodes,
        found.sensors,
        found.has_vcgencmd,
    )


def test_a_report_stands_in_for_the_device_in_inspect(no_backends, tmp_path):
    (path := tmp_path / "report.json").write_text(examine("emu:dimensity-8050").saved)
    saved, live = hilbench.inspect(f"replay:{path}"), hilbench.inspect("emu:dimensity-8050")
    assert saved | {"address": ""} == live | {"address": ""}
    (twin := tmp_path / "twin.yaml").write_text(api.capture_profile(f"replay:{path}", "twin"))
    steps = [
        [each["steps_hz"] for each in facts["clocks"]] for facts in (hilbench.inspect(f"emu:{twin}"), live)
    ]
    assert steps[0] == steps[1]
    with pytest.raises(DeviceError, match="is a saved report"):
        hilbench.restore(f"replay:{path}")


def test_a_report_that_an_editor_saved_anew_is_the_same(tmp_path):
    (path := tmp_path / "report.txt").write_text(RETAIL.read_text(), encoding="utf-16", newline="\r\n")
    assert load_bug_report(path) == load_bug_report(RETAIL)


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"hilbench_doctor": 1, "link', json.dumps({"hilbench_doctor": 2})]
)
def test_another_file_is_refused(text, tmp_path):
    (path := tmp_path / "report.json").write_text(text)
    with pytest.raises(InputError, match="hilbench doctor --save"):
        load_bug_report(path)
