import pytest

from hilbench.device import dumpsys
from hilbench.device.power import power_probes
from hilbench.device.sensors import discover_zones, role_of, worth_sampling
from tests.conftest import SHARED


def zones(**temps):
    nodes = {}
    for index, (name, text) in enumerate(temps.items()):
        nodes |= {
            f"/sys/class/thermal/thermal_zone{index}/type": name,
            f"/sys/class/thermal/thermal_zone{index}/temp": text,
        }
    return list(discover_zones(nodes, {}))


def shared_log(name):
    path = SHARED / "logs" / name
    if not path.exists():
        pytest.skip("the shared logs are not here")
    return path.read_text()


def test_only_live_temperatures():
    found = zones(
        **{
            "soc": "72",
            "socd": "30",
            "pm8550-ibat-lvl0": "-412",
            "vbat": "4012",
            "pm-bcl-lvl1": "1",
            "pmr735_tz": "37000",
        },
        mmw0="-273000",
        sdr="-40000",
        mtktspa="-127000",
        radio="0",
        modem=None,
        junk="N/A",
        **{"soc-thermal": "41500", "msm_therm": "33", "cpu-1-3": "37000", "outdoor": "-5200"},
    )
    assert {zone.name: zone.celsius for zone in found} == {
        "soc-thermal": 41.5,
        "msm_therm": 33,
        "cpu-1-3": 37,
        "outdoor": -5.2,
    }


def test_roles():
    roles = {
        "cpu": ["cpuss-0", "mtktscpu"],
        "gpu": ["gpuss-3", "G3D"],
        "npu": ["nspss-1", "q6-hvx-usr"],
        "skin": ["skin-msm-therm", "mtktsAP"],
        "battery": ["mtktsbattery"],
        "soc": ["soc_therm"],
        "other": ["input-therm"],
    }
    for role, names in roles.items():
        assert {role_of(name) for name in names} == {role}


def test_a_few_of_a_hundred_zones_are_sampled():
    many = zones(
        **{f"cpu-{n}": str(40_000 + n) for n in range(60)},
        **{f"modem{n}": "50000" for n in range(40)},
        skin="30000",
    )
    assert [zone.name for zone in worth_sampling(many)] == ["cpu-59", "cpu-58", "cpu-57", "skin"]


def test_a_real_thermal_service():
    service = dumpsys.parse_thermal_service(shared_log("dumpsys_thermalservice/galaxy-a52-android12.txt"))
    assert service.status == 0
    assert len(service.sensors) == 6  # three of its nine read 0.0
    assert {s.role: s.celsius for s in service.sensors if s.role != "other"} == {
        "cpu": 25.6,
        "battery": 23.8,
        "skin": 24.7,
    }


def test_a_real_battery_service():
    assert dumpsys.parse_battery(shared_log("dumpsys_battery/samsung-usb-full.txt")) == dumpsys.Battery(
        100, 30.9, True
    )


def test_stale_and_frozen_values_are_not_used():
    stale = "Thermal Status: 0\nCached temperatures:\n\tTemperature{mValue=37.0, mType=0, mName=CPU0}\n"
    stale += "HAL Ready: false\n"
    assert dumpsys.parse_thermal_service(stale) == dumpsys.ThermalService(None, ())
    assert (
        dumpsys.parse_battery("  (UPDATES STOPPED -- use 'reset' to restart)\n  level: 5\n")
        == dumpsys.Battery()
    )


@pytest.mark.parametrize("current", ["-850000", "-850"])
def test_battery_current_in_either_unit(current):
    nodes = {
        "/sys/class/power_supply/battery/voltage_now": "4000000",
        "/sys/class/power_supply/battery/current_now": current,
    }
    assert [probe.parse(nodes[probe.path]) for probe in power_probes(nodes)] == pytest.approx([4.0, -0.85])
