"""What real phones do that a well-behaved one would not."""

import os
import signal

import pytest

import hilbench
from hilbench.addresses import connector
from hilbench.device.hardware import discover
from hilbench.device.lease import connected
from hilbench.device.steps import Command, Result
from hilbench.device.vitals import lmh_log
from hilbench.emulator.domain import THERMAL, USER
from hilbench.emulator.target import EmulatedTarget
from hilbench.errors import HilbenchError
from hilbench.measure.progress import Observer
from hilbench.transport.base import Completed
from tests.rig.crashes import start_run
from tests.rig.phone import wait_until
from tests.rig.scenarios import codes, command, emulated, model, run_on, write_scenario
from tests.rig.state import state_of

SHORT = {"workload": model(), "measure": {"warmup": 0, "iterations": 30}}


def answering(device, answer):
    """`answer(argv)` takes the place of the device's own where it is not None."""
    honest = device.android.run
    device.android.run = lambda argv, root: answer(list(argv)) or honest(argv, root)
    return device


def test_a_quick_commands_status_is_its_own(phone):
    """toybox's `timeout` loses the status of a command that ends before it has noted its process id."""
    phone.install("timeout", '#!/system/bin/sh\ntoybox timeout "$@"\nexit 127\n')
    with connected(connector(phone.address)) as target:
        assert target.apply([Command("echo", "a"), Command("false")]) == [Result(True, "a"), Result(False)]


def test_commands_that_the_shell_is_denied_block_nothing(tmp_path):
    denied = Completed(255, "SecurityException")
    device = answering(emulated(), lambda argv: denied if argv[0] == "input" or "put" in argv else None)
    assert [run_on(device, tmp_path, **SHORT).cases[0].status for _ in range(2)] == ["valid", "valid"]
    assert device.records["run"] == ""


@pytest.mark.parametrize("lasts_s", [0.2, 0.5, 1.3])
def test_a_passing_boost_does_not_become_a_floor(tmp_path, monkeypatch, lasts_s):
    device = emulated()
    little, before, ends_ns = (
        device.soc.domains["little"],
        state_of(device),
        device.soc.now_ns + lasts_s * 1e9,
    )
    little.floors["boost"] = little.steps[-2]
    little.settle()
    sleep = EmulatedTarget.sleep

    def sleep_and_expire(target, seconds):
        sleep(target, seconds)
        if target.now_ns() >= ends_ns and little.floors.pop("boost", None):
            little.settle()

    monkeypatch.setattr(EmulatedTarget, "sleep", sleep_and_expire)
    run_on(device, tmp_path, lock={"cpu": "max"}, **SHORT)
    assert state_of(device) == before


def test_a_daemons_cap_is_not_put_back_after_it_has_lifted(tmp_path):
    device = emulated("snapdragon-835")
    before, big = state_of(device), device.soc.domains["big"]
    device.soc.forced_c["skin"] = 43.0
    device.soc.advance_to(device.soc.now_ns + 3 * 10**9)
    assert big.ceilings[USER] < big.steps[-1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hilbench.api.connector", lambda *_, **__: lambda: EmulatedTarget(device, "emu:hot"))
        hilbench.lock("emu:hot", {"cpu": "min"})
        device.soc.forced_c.clear()
        device.soc.advance_to(device.soc.now_ns + 10 * 10**9)
        hilbench.restore("emu:hot")
    assert state_of(device) == before


def test_userspaces_frequency_comes_back_with_it(tmp_path):
    device = emulated("rk3566")
    for name, text in (("scaling_governor", "userspace"), ("scaling_setspeed", "1104000")):
        device.tree.write(f"/sys/devices/system/cpu/cpufreq/policy0/{name}", text)
    before = state_of(device)
    run_on(device, tmp_path, lock={"cpu": {"governor": "performance"}}, **SHORT)
    assert state_of(device) == before


def test_lock_says_when_another_limit_overrules_it(make_phone, cli):
    phone = make_phone(emulated(thermal={"trips": []}))
    big = phone.device.soc.domains["big"]
    big.ceilings[THERMAL] = big.steps[1]
    big.settle()
    done = cli("lock", "-d", phone.address, "cpu=max")
    assert (done.code, "cpu.big is set but not in effect" in done.err) == (4, True)


def test_ctrl_c_does_not_claim_a_restore_that_failed(phone, tmp_path):
    host = start_run(phone, tmp_path, workload=command("sleep 1000"))
    wait_until(lambda: ["sleep", "1000", ""] in phone.processes().values(), 60)
    phone.install("settings", "#!/system/bin/sh\necho cannot; exit 1\n")
    host.send_signal(signal.SIGINT)
    _, err = host.communicate(timeout=60)
    assert (host.returncode, "could not be put back" in err, "is restored" in err) == (3, True, False)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_case_without_its_sampler_is_not_verified(phone, tmp_path, number):
    class Saboteur(Observer):
        def progress(self, address, case, activity, share_done):
            for pid, argv in phone.processes().items():
                if argv[0].endswith("/hilbench-sampler") and argv[1] == "nodes":
                    os.kill(pid, number)

    scenario = write_scenario(
        tmp_path, workload=command("sleep 0.5"), lock={"gpu": "max"}, measure={"warmup": 0, "iterations": 5}
    )
    options = {"observer": Saboteur(), "reconnect_s": 0}
    if number == signal.SIGKILL:
        with pytest.raises(HilbenchError, match="the sampler ended"):
            hilbench.run(scenario, phone.address, tmp_path / "run", **options)
    else:
        (case,) = hilbench.run(scenario, phone.address, tmp_path / "run", **options).cases
        assert (case.checks.clocks, "gap" in codes(case)["unverified"]["message"]) == ("unobserved", True)


def test_a_daemon_under_a_range_lock_and_a_ceiling_from_before(tmp_path):
    device = emulated()
    big = device.soc.domains["big"]

    class Daemon(Observer):
        def progress(self, address, case, activity, share_done):
            if share_done > 0.3:
                big.ceilings[USER] = big.steps[3]
                big.settle()

    sections = {"workload": model(backend="cpu"), "measure": {"duration": 5}}
    (ranged,) = run_on(
        device, tmp_path, {"observer": Daemon()}, lock={"cpu.big": {"min": "1GHz"}}, **sections
    ).cases
    assert codes(ranged)["throttled"]["evidence"]["signals"] == ["cpu.big lowered ceiling"]
    big.ceilings[USER] = big.steps[3]
    big.settle()
    assert codes(run_on(device, tmp_path, **sections).cases[0])["capped"]["evidence"]["clock"] == "cpu.big"


def test_a_cycle_count_and_an_absent_battery_refuse_nothing(tmp_path):
    zones = [{"type": "battery_cycle", "reads": "87"}, {"type": "skin", "follows": "skin"}]
    device = emulated(thermal={"zones": zones})
    device.soc.battery.level_pct = 0
    answering(
        device, lambda argv: Completed(0, "  present: false\n  level: 0") if "battery" in argv else None
    )
    assert run_on(device, tmp_path, **SHORT).cases[0].status == "valid"


def test_a_debuggable_phone_is_planned_for_without_restarting_adbd(make_phone, cli):
    device = emulated()
    device.profile.properties["ro.debuggable"] = "1"
    phone = make_phone(device, root=None)
    done = cli("run", "-d", phone.address, "--lock", "gpu=max", "--dry-run", "--", "true")
    assert (done.code, "min_pwrlevel = 0" in done.out) == (0, True)


def test_a_pipeline_runs_as_the_shell_user(phone, tmp_path):
    streams = {name: {"workload": command("sleep 0.05")} for name in ("first", "second")}
    scenario = write_scenario(
        tmp_path, streams=streams, pipeline="series", measure={"warmup": 2, "iterations": 3}
    )
    assert hilbench.run(scenario, phone.address, tmp_path / "run").cases[0].latency_ms.min >= 100


def test_after_run_hooks_follow_a_failed_before_run(tmp_path):
    hooks = {"before_run": {"host": "false"}, "after_run": {"host": "touch off"}}
    with pytest.raises(HilbenchError, match="before_run hook"):
        run_on(emulated(), tmp_path, hooks=hooks, **SHORT)
    assert (tmp_path / "off").exists()


def test_the_limiters_lines_are_found_in_a_kernel_log_of_megabytes(phone):
    limited = "[  77.700000] LMh_dcvs: cpu4 throttled to 1200000"
    others = "[  12.000000] healthd: battery l=80 v=4000 t=30.0 h=2 st=3\n" * 20_000
    phone.path("data/log").write_text(f"{others}{limited}\n[  78.000000] lmh_dcvs: probed\n{others}")
    phone.install("dmesg", "#!/system/bin/sh\nexec cat /data/log\n")
    with connected(connector(phone.address)) as target:
        assert lmh_log(target, discover(target)) == [limited]
