"""Drivers and services that do not do what their nodes and commands suggest."""

import pytest

from hilbench.addresses import connector
from hilbench.device.conditions import condition_changes
from hilbench.device.lease import connected
from hilbench.device.qos import plan_qos
from hilbench.device.readback import lapses
from hilbench.device.scheduling import UNDER_LOAD, parked
from hilbench.device.site import Launch
from hilbench.device.steps import Command
from hilbench.device.vitals import read_vitals
from hilbench.scenario.settings import Conditions, Qos
from tests.device.conftest import Rigged, in_process
from tests.device.test_every_profile import lock, mistake
from tests.rig.phone import wait_until
from tests.rig.scenarios import codes, emulated, model, run_on
from tests.rig.state import state_of

SHORT = {"workload": model(backend="cpu"), "measure": {"warmup": 0, "iterations": 30}}


def apply(lease, groups):
    assert not lease.run.apply(change for group in groups.values() for change in group)
    return groups


def planned(target, hardware, is_app=False, **qos):
    return plan_qos(Qos(**qos), hardware, target.access, target.android, mistake, is_app)


def with_gpu(profile, driver):
    clocks = [c.model_dump(exclude_unset=True) for c in emulated(profile).profile.clocks]
    return emulated(profile, clocks=[c | {"driver": driver} if c["name"] == "gpu" else c for c in clocks])


def test_pixels_power_hal_keeps_running_without_its_hints(rig):
    rigged = rig("tensor-g2")
    android, big = rigged.device.android, rigged.device.soc.domains["big"]
    with rigged.leased() as (target, hardware, lease):
        apply(lease, planned(target, hardware, stop_services=True).changes)
        lock(hardware, lease.run, cpu="50%")
        pinned_hz = big.high
        assert android.run(["am", "start", "-n", "a/.b"], root=False).status == 0
        assert big.high == pinned_hz < big.steps[-1]
    assert android.applies_hints


def test_a_power_hal_that_cannot_do_without_hints_is_not_stopped():
    with in_process(emulated(services=["vendor.power", "thermal"])).leased() as (target, hardware, _):
        assert "hang" in planned(target, hardware, stop_services="vendor.power").obstacles["stop_services"]


FASTEST = {"governor": "performance"}


@pytest.mark.parametrize(
    ("earlier", "requests"),
    [(0, ["max"]), (3, ["max", "min"]), (3, [FASTEST]), (0, ["50%", FASTEST]), (0, [FASTEST, "50%"])],
)
def test_mediateks_memory_vote_returns_to_where_it_was(earlier, requests):
    device = emulated("dimensity-8050")
    ddr = device.soc.domains["ddr"]
    ddr.wanted = ddr.steps[earlier]
    with in_process(device).leased() as (_, hardware, lease):
        for request in requests:
            (applied,) = lock(hardware, lease.run, ddr=request)
            assert (applied.mode == "floor") == (request in ("min", "50%"))
    assert (ddr.freq_hz, ddr.low, ddr.high) == (ddr.steps[earlier], ddr.steps[0], ddr.steps[-1])


def test_xclipse_gets_its_free_ceiling_back(rig):
    device = with_gpu("exynos", "xclipse")
    with rig(device).leased() as (_, hardware, lease):
        lock(hardware, lease.run, gpu="433MHz")
        assert (device.soc.domains["gpu"].freq_hz, hardware.identity.gpu_driver) == (433_000_000, "sgpu")
    assert [device.tree.read(f"/sys/kernel/gpu/gpu_{end}_clock") for end in ("min", "max")] == [
        "0",
        "2147483647",
    ]


@pytest.mark.parametrize("driver", ["gpufreq_v2", "ged_ski"])
def test_samsungs_nodes_on_mediatek(driver):
    device = emulated("dimensity-8050")
    if driver == "ged_ski":
        device.tree.deny("/proc/gpufreqv2/gpu_working_opp_table")
    before = state_of(device)
    with in_process(device).leased() as (_, hardware, lease):
        lock(hardware, lease.run, gpu="min")
        assert [clock.driver for clock in hardware.clocks if clock.kind == "gpu"] == [driver]
    assert state_of(device) == before


def test_a_jetsons_earlier_memory_lock_comes_back_and_its_power_is_read_once():
    device = emulated("jetson-orin", files={"/sys/kernel/nvpmodel_clk_cap/emc": "1600000000"})
    with in_process(device).leased() as (_, hardware, _):
        assert hardware.clocks[-1].steps_hz[-1] == 1_600_000_000
    for name, text in (
        ("clk/emc/mrq_rate_locked", "1"),
        ("bwmgr/bwmgr_halt", "1"),
        ("clk/emc/rate", "665600000"),
    ):
        device.tree.write(f"/sys/kernel/debug/bpmp/debug/{name}", text)
    device.soc.domains["gpu"].activity = 0.5
    with in_process(device).leased() as (_, hardware, lease):
        lock(hardware, lease.run, ddr="min")
        now = {probe.name: probe.parse(device.tree.read(probe.path)) for probe in hardware.probes()}
    assert (now["ddr.freq_hz"], device.soc.domains["ddr"].fixed, now["gpu.load_pct"]) == (
        204e6,
        665_600_000,
        50,
    )
    assert {name: value for name, value in now.items() if "rail" in name} == {
        "rail.VDD_IN_v": 5,
        "rail.VDD_IN_a": 0.8,
    }


@pytest.mark.parametrize(("celsius", "heat"), [(60.0, "verified"), (85.0, "violated")])
def test_a_raspberry_pis_firmware_throttles_unseen_by_cpufreq(tmp_path, celsius, heat):
    device = emulated("raspberry-pi-5", compute="compute/rk3588.yaml")
    device.soc.forced_c["cpu"] = celsius
    (case,) = run_on(
        device, tmp_path, workload=model(backend="cpu"), lock={"cpu": "max"}, measure={"duration": 3}
    ).cases
    assert (case.telemetry["cpu.freq_hz"]["min"], case.checks.heat) == (2.4e9, heat)


def test_vcgencmd_stands_in_for_the_firmwares_node():
    device = emulated("raspberry-pi-5")
    device.tree.deny("/sys/devices/platform/soc/soc:firmware/get_throttled")
    with in_process(device).leased() as (target, hardware, _):
        assert read_vitals(target, hardware).firmware_flags == 0
        device.soc.forced_c["cpu"] = 85.0
        target.sleep(1)
        assert read_vitals(target, hardware).firmware_flags == 6


@pytest.mark.parametrize(("profile", "least_awake"), [("snapdragon-8-gen-3", 1), ("retail-qualcomm", 0)])
def test_a_parked_core_can_be_asked_for(tmp_path, profile, least_awake):
    device = emulated(profile)
    (case,) = run_on(device, tmp_path, qos={"cpus": "prime"}, **SHORT).cases
    assert (case.status, "not-applied" in codes(case)) == ("valid", False)
    with in_process(device).leased() as (target, hardware, lease):
        assert device.soc.domains["prime"].active_cpus == 0
        plan = planned(target, hardware, cpus="prime")
        apply(lease, plan.changes)
        now = {
            probe.name: probe.parse(device.tree.read(probe.path))
            for probe in hardware.probes()
            if "active" in probe.name
        }
        assert parked(plan.cpus, hardware, now) == ([] if least_awake else ["cpu.prime"])


def test_an_affinity_is_retried_under_a_load_that_ends(make_phone):
    phone = make_phone("retail-qualcomm", root=None)
    phone.install("taskset", "#!/system/bin/sh\nset -- $(</proc/$PPID/task/$PPID/children)\n[ $# -gt 8 ]\n")
    with connected(connector(phone.address)) as target:
        assert target.apply([Command(*UNDER_LOAD, "taskset", "-p", "80", "1")])[0].ok
        wait_until(lambda: not any("under-load" in argv for argv in phone.processes().values()))


def test_a_program_that_sets_its_own_affinity_is_found_out(phone):
    with Rigged(phone.device, connector(phone.address)).leased() as (target, hardware, _):
        plan = planned(target, hardware, cpus="0", nice=3)
        for argv, keys in (
            (("sleep", "31"), []),
            (("taskset", "3", "nice", "-n", "2", "sleep", "32"), ["cpus", "nice"]),
        ):
            busy = f"i=0; while [ $((i += 1)) -lt 30000 ]; do :; done; exec sleep {argv[-1]}"
            stream = target.start(Launch((*argv[:-2], "sh", "-c", busy)), 1)
            assert all(
                result.ok
                for result in target.apply([step(str(stream.pid)) for step in plan.process.values()])
            )
            stream.go()
            wait_until(lambda argv=argv: [*argv[-2:], ""] in phone.processes().values())
            assert list(plan.thread_lapses(target, stream.pid)) == keys
            stream.kill()


def test_what_needs_root_and_what_never_reaches_an_app():
    with in_process(emulated("retail-pixel")).leased() as (target, hardware, _):
        assert planned(target, hardware, nice=-10).obstacles == {}
        for_app = planned(target, hardware, is_app=True, nice=-10, cpus="big", fixed_performance=True)
        assert (set(for_app.obstacles), for_app.process, list(for_app.changes)) == (
            {"nice", "cpus"},
            {},
            ["fixed_performance"],
        )
    with in_process(emulated("rk3588", root=False)).leased() as (target, hardware, _):
        assert planned(target, hardware, nice=-10).obstacles == {"nice": "it needs root"}


@pytest.mark.parametrize(
    ("features", "lapsed"),
    [([], []), (["secure_lock_screen", "charger"], ["battery_saver"]), (["secure_lock_screen"], ["screen"])],
)
def test_the_lock_screen_and_the_charger_undo_conditions(features, lapsed):
    device = emulated("retail-pixel", features=features)
    before = state_of(device)
    with in_process(device).leased() as (target, _, lease):
        groups = apply(lease, dict(condition_changes(Conditions(battery_saver="on", doze="off"))))
        target.sleep(30)
        assert list(lapses(target, groups)) == lapsed
    assert state_of(device) == before


def test_device_wide_qos_is_read_back():
    device = emulated("snapdragon-8-gen-3")
    with in_process(device).leased() as (target, hardware, lease):
        groups = apply(lease, planned(target, hardware, stop_services=True, idle_states=False).changes)
        assert lapses(target, groups) == {}
        device.soc.system.services["perf2-hal-1-0"] = "running"
        assert lapses(target, groups) == {"stop_services": "init.svc.perf2-hal-1-0 reads 'running'"}
