"""One set of tests for every profile, in-process and through real adbd."""

import pytest

from hilbench.device.inspection import inspection
from hilbench.device.locking import lock_changes, plan_locks
from hilbench.device.qos import plan_qos
from hilbench.emulator.domain import THERMAL, USER
from hilbench.errors import InputError
from hilbench.inputs import shipped
from hilbench.profile import load_profile
from hilbench.scenario.locks import LockRequest
from hilbench.scenario.settings import Qos
from tests.rig.scenarios import emulated
from tests.rig.state import state_of

CLUSTERS = ["cpu.little", "cpu.big", "cpu.prime"]
NAMES = {
    "reference": [*CLUSTERS, "gpu", "npu", "ddr"],
    "snapdragon-8-gen-3": [
        "cpu.little",
        "cpu.big0",
        "cpu.big1",
        "cpu.prime",
        "gpu",
        "ddr",
        "llcc",
        "1d84000.ufshc",
    ],
    "snapdragon-835": ["cpu.little", "cpu.big", "gpu", "ddr"],
    "tensor-g2": [*CLUSTERS, "gpu", "ddr", "17000040.devfreq_disp"],
    "exynos": [*CLUSTERS, "gpu", "ddr"],
    "dimensity-8050": [*CLUSTERS, "gpu", "ddr"],
    "rk3566": ["cpu", "gpu", "npu", "ddr"],
    "rk3588": ["cpu.little", "cpu.big0", "cpu.big1", "gpu", "npu", "ddr"],
    "kirin": [*CLUSTERS, "gpu", "npu", "ddr", "l3c_devfreq"],
    "jetson-orin": ["cpu.policy0", "cpu.policy4", "gpu", "ddr"],
    "raspberry-pi-5": ["cpu"],
    "unrooted": [*CLUSTERS, "gpu"],
    "retail-qualcomm": ["cpu.little", "cpu.big0", "cpu.big1", "cpu.prime", "gpu", "ddr", "llcc"],
    "retail-pixel": [*CLUSTERS, "gpu"],
    "retail-mediatek": CLUSTERS,
}
ROOTED = [name for name in NAMES if load_profile(name).root]


def mistake(name, cause):
    return InputError(f"{name}: {cause}")


def lock(hardware, ledger, **requests):
    asked = {
        name.replace("_", "."): LockRequest.model_validate(
            level if isinstance(level, dict) else {"min": level, "max": level}
        )
        for name, level in requests.items()
    }
    plan = plan_locks(asked, hardware.clocks, True, mistake)
    assert not plan.obstacles
    assert not ledger.apply(
        change for group in lock_changes(plan.locks, hardware.clocks).values() for change in group
    )
    return plan.locks


def domain_of(device, clock):
    (domain,) = [
        domain
        for domain in device.soc.domains.values()
        if domain.spec.kind == clock.kind and domain.spec.cpus == clock.cpus and domain.spec.driver != "none"
    ]
    return domain


def compute_clocks(hardware):
    return [clock for clock in hardware.clocks if clock.kind != "other"]


def test_every_shipped_profile_is_covered():
    assert sorted(NAMES) == shipped.names("devices")


@pytest.mark.parametrize("profile", NAMES)
def test_discovery_names_each_clock_once_with_its_real_steps(rig, profile):
    rigged = rig(profile)
    before = state_of(rigged.device)
    with rigged.leased() as (target, hardware, _):
        facts = inspection(target, hardware)
    assert [clock["name"] for clock in facts["clocks"]] == NAMES[profile]
    for clock in compute_clocks(hardware):
        steps = domain_of(rigged.device, clock).steps if profile in ROOTED or clock.kind != "gpu" else []
        assert clock.steps_hz == pytest.approx(steps, rel=1e-3)
    assert {clock["lockable"] for clock in facts["clocks"]} == {profile in ROOTED}
    live = [zone.type for zone in rigged.device.profile.thermal.zones if zone.follows]
    from_nodes = [sensor["name"] for sensor in facts["sensors"] if sensor["source"] == "sysfs"]
    assert from_nodes == (live if profile in [*ROOTED, "retail-qualcomm"] else [])
    assert facts["sensors"]
    assert all(
        sensor["celsius"] == pytest.approx(rigged.device.soc.skin_c, abs=0.6) for sensor in facts["sensors"]
    )
    assert state_of(rigged.device) == before


@pytest.mark.parametrize("profile", ROOTED)
def test_a_level_means_the_same_everywhere_and_is_undone(rig, profile):
    rigged = rig(profile)
    before = state_of(rigged.device)
    with rigged.leased() as (_, hardware, lease):
        kinds = dict.fromkeys(clock.kind for clock in compute_clocks(hardware))
        # Straight from one end to the other, which drivers that refuse or clamp crossed limits make hard.
        for level, pick in (("max", max), ("min", min), ("max", max)):
            lock(hardware, lease.run, **dict.fromkeys(kinds, level))
            for clock in compute_clocks(hardware):
                domain = domain_of(rigged.device, clock)
                assert domain.freq_hz == pick(domain.steps), clock.name
        lease.run.revert()
        assert state_of(rigged.device) == before
        lock(hardware, lease.run, **{kind: "50%" for kind in ("cpu", "gpu") if kind in kinds})
        assert state_of(rigged.device) != before
    assert state_of(rigged.device) == before


@pytest.mark.parametrize("profile", [name for name in ROOTED if "gpu" in NAMES[name]])
def test_a_users_limit_comes_back_and_a_thermal_cap_does_not(rig, profile):
    device = emulated(profile, thermal={"trips": []})
    first, *_, last = (
        domain
        for domain in device.soc.domains.values()
        if domain.spec.driver != "gpufreq_v2" and domain.spec.kind in ("cpu", "gpu")
    )
    first.ceilings[USER], first.floors[USER] = first.steps[-2], first.steps[1]
    last.ceilings[THERMAL] = last.steps[2]
    first.settle()
    last.settle()
    before = state_of(device)
    with rig(device).leased() as (_, hardware, lease):
        lock(hardware, lease.run, cpu="max", gpu="max")
        assert first.freq_hz == first.steps[-1]
        assert last.freq_hz == last.steps[2]
    assert state_of(device) == before


@pytest.mark.parametrize("profile", ROOTED)
def test_device_wide_qos_is_held_and_undone(rig, profile):
    rigged = rig(profile)
    system = rigged.device.soc.system
    for name in list(system.services)[1:]:
        system.services[name] = "stopped"
    before = state_of(rigged.device)
    asked = Qos(
        cpu_dma_latency="100us",
        idle_states=False,
        sched_energy_aware=False,
        wake_lock=True,
        stop_services=True,
        fixed_performance=True,
    )
    with rigged.leased() as (target, hardware, lease):
        plan = plan_qos(asked, hardware, target.access, target.android, mistake)
        assert not lease.run.apply(change for group in plan.changes.values() for change in group)
        during = state_of(rigged.device)
    assert during["dma latency"] == 100
    assert {text for path, text in during["nodes"].items() if "state1" in path} == {"1"}
    assert {text for path, text in during["nodes"].items() if "state1" not in path} == {"0"}
    if target.android:
        assert during["wake locks"] == {"hilbench"}
        assert during["switches"]["fixed_performance"]
        running = {name for name, state in during["services"].items() if state == "running"}
        assert running == {"vendor.power-hal-aidl"} & set(system.services)
        assert during["switches"]["vendor.powerhal.init"] == (not running)
    else:
        assert {"wake_lock", "stop_services", "fixed_performance"} <= set(plan.obstacles)
    assert state_of(rigged.device) == before


def test_a_range_and_a_governor(rig):
    rigged = rig("rk3566")
    before = state_of(rigged.device)
    with rigged.leased() as (_, hardware, lease):
        lock(hardware, lease.run, cpu={"min": "816MHz", "max": "1416MHz"}, gpu={"governor": "performance"})
        cpu, gpu = (rigged.device.soc.domains[name] for name in ("cpu", "gpu"))
        assert (cpu.low, cpu.high) == (816_000_000, 1_416_000_000)
        assert (gpu.governor, gpu.low, gpu.freq_hz) == ("performance", 200_000_000, 800_000_000)
    assert state_of(rigged.device) == before


@pytest.mark.parametrize("kernel", ["5.10.198", "6.1.75"])
def test_an_offline_cluster_is_listed_and_left_out_of_cpu(rig, kernel):
    device = emulated("reference", kernel=kernel)
    device.soc.domains["prime"].online = False
    with rig(device).leased() as (target, hardware, lease):
        assert [locked.clock for locked in lock(hardware, lease.run, cpu="max")] == ["cpu.little", "cpu.big"]
        assert "offline" in inspection(target, hardware)["cannot"]["lock.cpu.prime"]


def test_qualcomms_ddr_is_a_floor_below_its_top_step(rig):
    with rig("snapdragon-8-gen-3").leased() as (_, hardware, lease):
        assert [lock(hardware, lease.run, ddr=level)[0].mode for level in ("50%", "max")] == ["floor", "pin"]
        assert lock(hardware, lease.run, cpu_prime="max")[0].max_hz == 3_302_400_000
        with pytest.raises(InputError, match="takes no ceiling"):
            lock(hardware, lease.run, ddr={"max": "50%"})


def test_gpufreq_v1_and_clocks_beyond_31_bits(rig):
    clocks = [
        {"name": "gpu", "kind": "gpu", "driver": "gpufreq_v1", "steps_mhz": [886, 600, 350]},
        {
            "name": "ddr",
            "kind": "ddr",
            "driver": "devfreq",
            "node": "ddrfreq",
            "steps_mhz": [418, 2750, 4253],
        },
    ]
    device = emulated("kirin", clocks=clocks, thermal={"zones": [], "trips": []})
    before = state_of(device)
    with rig(device).leased() as (_, hardware, lease):
        lock(hardware, lease.run, gpu="600MHz", ddr="max")
        assert [domain.freq_hz for domain in device.soc.domains.values()] == [600_000_000, 4_253_000_000]
    assert state_of(device) == before


def test_ppm_keeps_the_other_clusters_locked(rig):
    rigged = rig("dimensity-8050")
    with rigged.leased() as (_, hardware, lease):
        lock(hardware, lease.run, cpu_big="max", cpu_little="min")
        assert [cluster.fixed for cluster in rigged.device.soc.of_kind("cpu")] == [
            500_000_000,
            2_600_000_000,
            None,
        ]
