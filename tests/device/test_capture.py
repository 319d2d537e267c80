import pytest
import yaml

import hilbench
from hilbench.inputs import shipped
from tests.rig.scenarios import codes, command, emulated, model, write_scenario


def essentials(facts):
    clocks = [
        (clock["name"], clock["kind"], clock["steps_hz"], clock["lockable"]) for clock in facts["clocks"]
    ]
    return clocks, {sensor["name"] for sensor in facts["sensors"]}, facts["software"] | {"npu_manager": None}


@pytest.mark.parametrize("profile", shipped.names("devices"))
def test_a_captured_device_has_a_twin_that_looks_the_same(profile, tmp_path):
    (tmp_path / "twin.yaml").write_text(hilbench.capture_profile(f"emu:{profile}"))
    assert essentials(hilbench.inspect(f"emu:{tmp_path}/twin.yaml")) == essentials(
        hilbench.inspect(f"emu:{profile}")
    )


def test_a_phones_scenarios_can_be_tried_without_it(make_phone, cli, tmp_path):
    device = emulated("tensor-g2")
    device.profile.properties["ro.serialno"] = "28FX1SECRET"
    phone = make_phone(device)
    assert cli("inspect", "-d", phone.address, "--save", "pixel.yaml").code == 0
    saved = (tmp_path / "pixel.yaml").read_text()
    assert "SECRET" not in saved
    assert phone.serial not in saved
    assert cli("inspect", "-d", phone.address, "--save", "pixel.yaml").code == 2
    scenario = write_scenario(tmp_path, workload=model(), lock={"gpu": "510MHz"}, measure={"iterations": 50})
    (case,) = cli("run", scenario, "-d", "emu:pixel.yaml", "--json").cases
    assert case["telemetry"]["gpu.freq_hz"]["max"] == 510e6


def test_a_profile_names_nodes_that_discovery_does_not_know(make_phone, cli, tmp_path):
    nodes = tmp_path / "sys" / "vendor"
    nodes.mkdir(parents=True)
    for name, text in {"table": "800 400 200", "low": "200", "high": "800"}.items():
        (nodes / name).write_text(f"{text}\n")
    phone = make_phone("rk3566", plain_sys=tmp_path / "sys")
    clock = {
        "name": "npu",
        "kind": "npu",
        "steps": "/sys/vendor/table",
        "min": "/sys/vendor/low",
        "max": "/sys/vendor/high",
        "unit": "MHz",
    }
    (tmp_path / "board.yaml").write_text(
        yaml.safe_dump({"format": 1, "name": "board", "nodes": {"clocks": [clock]}})
    )
    workload = command(
        "echo took $(cat /sys/vendor/low) took $(cat /sys/vendor/high)", samples={"pattern": r"took (\d+)"}
    )
    scenario = write_scenario(tmp_path, workload=workload, lock={"npu": "400MHz"}, profile="board.yaml")
    (case,) = cli("run", scenario, "-d", phone.address, "--json").cases
    assert (case["latency_ms"]["min"], case["latency_ms"]["max"]) == (400, 400)
    assert "unverified" in codes(case)
    assert [phone.path(f"/sys/vendor/{name}").read_text() for name in ("low", "high")] == ["200\n", "800\n"]
