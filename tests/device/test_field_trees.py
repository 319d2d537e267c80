"""Trees written after public reports of real devices, and others of the same kinds."""

import json
import math
from pathlib import Path

import pytest

from hilbench.addresses import connector
from hilbench.device.hardware import discover
from hilbench.device.lease import connected
from hilbench.device.sensors import Sensor, never_moved
from hilbench.emulator.target import EmulatedTarget
from tests.rig.scenarios import emulated

THERMAL, DEVFREQ = "/sys/class/thermal", "/sys/class/devfreq"
BATTERY = "/sys/class/power_supply/battery"


def field(name):
    return json.loads((Path(__file__).with_name("field") / f"{name}.json").read_text())


def hardware_of(files, profile="raspberry-pi-5"):
    cpu = {"name": "cpu", "kind": "cpu", "driver": "cpufreq", "cpus": [0], "steps_mhz": [600, 1800]}
    device = emulated(profile, {"zones": [], "trips": []}, clocks=[cpu], features=[], files=files)
    return discover(EmulatedTarget(device, "emu:field"))


def roles(files, **options):
    return {sensor.name: sensor.role for sensor in hardware_of(files, **options).sensors}


def zones(temps):
    rows = enumerate(temps.items())
    return {
        f"{THERMAL}/thermal_zone{n}/{key}": text
        for n, row in rows
        for key, text in zip(("type", "temp"), row, strict=True)
    }


def devfreq(name, **more):
    nodes = {"available_frequencies": "200000000 800000000", "cur_freq": "200000000"} | more
    return {f"{DEVFREQ}/{name}/{key}": text for key, text in nodes.items()}


def test_constants_and_derived_zones_are_left_out():
    assert roles(field("trip-zone-as-cpu-a")) == {
        "cpu-0-1-0": "cpu",
        "cpu-1-0-0": "cpu",
        "gpuss-0": "gpu",
        "battery": "battery",
    }
    assert roles(field("imx9-zones-a")) == {"ana-thermal": "other", "a55-thermal": "cpu"}
    derived = roles(field("derived-zone-as-skin-a"))
    assert ("gpu-skin-avg-step" in derived, derived["skin-therm-usr"]) == (False, "skin")


def test_cores_by_their_other_names():
    unisoc = roles(field("unisoc-core-zones-a"))
    assert {name for name, role in unisoc.items() if role != "cpu"} == {"soc-thmzone", "gpu-thmzone"}
    assert set(roles(zones({"a72-thermal": "41000", "big7-thmzone": "42000"})).values()) == {"cpu"}


def test_a_constant_of_an_unknown_name_is_left_out_but_a_zone_at_its_trip_point_is_not():
    files = zones({"cpu-0": "38100", "cpu-limit": "95000"})
    assert list(roles(files)) == ["cpu-0"]
    assert "cpu-limit" in roles(files | {f"{THERMAL}/thermal_zone1/trip_point_0_temp": "95000"})
    assert "cpu-limit" in roles(zones({"cpu-0": "88100", "cpu-limit": "95000"}))


def test_a_sensor_that_never_moves_beside_one_that_does():
    live, stuck, skin = (
        Sensor("a", "cpu", 0, "sysfs"),
        Sensor("b", "cpu", 0, "sysfs"),
        Sensor("c", "skin", 0, "sysfs"),
    )
    warming = [40 + step / 4 for step in range(40)]
    assert never_moved({live: warming, stuck: [math.nan, *[60.0] * 39], skin: [30.0] * 40}) == [stuck]
    assert never_moved({live: [40.0, 40.5] * 20, stuck: [60.0] * 40}) == []
    assert never_moved({live: [float(round(celsius)) for celsius in warming], stuck: [35.0] * 40}) == []


def test_the_skin_is_not_the_charger_nor_a_zone_that_the_thermal_service_contradicts():
    assert roles(zones({"chg-skin-therm": "44000"})) == {"chg-skin-therm": "other"}
    found = roles(zones({"xo-skin": "44000"}), profile="exynos")
    assert (found["xo-skin"], found["SKIN"]) == ("other", "skin")


@pytest.mark.parametrize(
    ("files", "top_hz"),
    [
        (field("gpu-by-other-name-a"), 624_750_000),
        (field("gpu-by-other-name-b"), 1_109_250_000),
        (devfreq("57000000.render", **{"device/uevent": "DRIVER=panfrost"}), 800_000_000),
        (
            devfreq("57000000.render", **{"device/uevent": "DRIVER=x\nOF_COMPATIBLE_0=nvidia,gp10b"}),
            800_000_000,
        ),
        (devfreq("gpu-nvd-0", available_frequencies="300000000") | devfreq("gpu-gpc-0"), 800_000_000),
    ],
)
def test_a_gpu_by_its_chip_or_its_driver(files, top_hz):
    assert [(c.name, c.steps_hz[-1]) for c in hardware_of(files).clocks if c.kind == "gpu"] == [
        ("gpu", top_hz)
    ]


def test_a_gpu_by_the_link_to_its_driver(make_phone, tmp_path):
    for path, text in devfreq("57000000.render").items():
        (node := tmp_path / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        node.write_text(f"{text}\n")
    phone = make_phone("rk3566", plain_sys=tmp_path / "sys")
    (device := phone.path(f"{DEVFREQ}/57000000.render/device")).mkdir()
    (device / "driver").symlink_to("../../bus/platform/drivers/gk20a")
    with connected(connector(phone.address)) as target:
        hardware = discover(target)
    assert ([clock.name for clock in hardware.clocks], hardware.identity.gpu_driver) == (["gpu"], "gk20a")


def test_a_voters_driver_makes_no_memory_clock():
    files = devfreq("soc:keepalive", **{"device/uevent": "OF_COMPATIBLE_0=qcom,devbw-ddr"})
    assert [clock.kind for clock in hardware_of(files).clocks] == ["cpu", "other"]


def test_memory_on_thor_and_on_tensor_g5():
    thor, g5 = hardware_of(devfreq("bwmgr")), hardware_of(devfreq("gmc_freq") | devfreq("irm_gmc_freq"))
    assert [(c.name, c.has_ceiling) for c in thor.clocks[1:]] == [("ddr", True)]
    assert [(c.name, c.has_ceiling) for c in g5.clocks[1:]] == [("ddr", False), ("irm_gmc_freq", True)]


def test_cooling_devices_by_their_other_names():
    names = ("cpu-cluster1", "thermal-uclamp-0", "gpu-throttle-alert", "pwm-fan")
    found = hardware_of({f"{THERMAL}/cooling_device{n}/type": name for n, name in enumerate(names)}).cooling
    assert [device.probe().name for device in found] == [
        "cooling.cpu.cpu-cluster1",
        "mitigation.cpu.thermal-uclamp-0",
    ]


@pytest.mark.parametrize(("status", "amps"), [("Not charging", []), ("Full", []), ("Discharging", [1.464])])
def test_a_small_current_beside_a_charger_has_no_known_unit(status, amps):
    probes = hardware_of(field("small-microamps-a") | {f"{BATTERY}/status": status}).probes()
    assert [probe.parse("1464") for probe in probes if probe.name == "battery.current_a"] == pytest.approx(
        amps
    )
