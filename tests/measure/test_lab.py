"""Several devices, shards, resuming and gates."""

import subprocess

import pytest

import hilbench
from hilbench.errors import DeviceError, InputError
from hilbench.measure.progress import Observer
from tests.rig.crashes import kill_and_resume
from tests.rig.phone import wait_until
from tests.rig.scenarios import command, model, write_scenario
from tests.rig.state import state_of

SWEEP = {
    "workload": model(),
    "measure": {"warmup": 2, "iterations": 50},
    "sweep": {"lock.gpu": ["min", "50%", "max"]},
}
COMMANDS = {
    "workload": command("sleep 0.05"),
    "measure": {"warmup": 0, "iterations": 4},
    "conditions": {"max_busy": "off"},
}


def test_each_case_on_every_device_despite_one_that_cannot(cli, tmp_path):
    devices = ["emu:reference", "emu:unrooted", "emu:rk3588"]
    done = cli("run", write_scenario(tmp_path, **SWEEP), *(f"-d{device}" for device in devices), "--json")
    assert done.code == 3
    assert "emu:unrooted cannot do" in done.err
    assert [case["device"]["address"] for case in done.cases] == ["emu:reference"] * 3 + ["emu:rk3588"] * 3
    assert len({case["id"] for case in done.cases}) == 6
    assert "emu:unrooted dropped out" in cli("report", done.json["folder"], "--format", "junit").out


def test_identical_phones_share_cases_and_take_over_from_one_that_drops(make_phone, tmp_path):
    steady, flaky = make_phone(), make_phone()
    before = state_of(flaky.device)

    class Unplugger(Observer):
        def progress(self, address, case, activity, share_done):
            if address == flaky.address and share_done and flaky.server.poll() is None:
                flaky.kill_server()

    scenario = write_scenario(tmp_path, **COMMANDS, sweep={"lock.gpu": ["min", "50%", "max"]})
    with pytest.raises(DeviceError, match=flaky.serial):
        hilbench.run(
            scenario,
            [steady.address, flaky.address],
            tmp_path / "run",
            share=True,
            reconnect_s=0,
            observer=Unplugger(),
        )
    run = hilbench.load_run(tmp_path / "run")
    assert [(case.params["lock.gpu"], case.device.address) for case in run.cases] == [
        (level, steady.address) for level in ("min", "50%", "max")
    ]
    wait_until(lambda: state_of(flaky.device) == before)


def test_different_devices_cannot_share(tmp_path):
    with pytest.raises(InputError, match="identical devices"):
        hilbench.run(
            write_scenario(tmp_path, **SWEEP), ["emu:reference", "emu:kirin"], tmp_path / "run", share=True
        )


def test_shards_merge_into_the_whole_run(cli, tmp_path):
    scenario = write_scenario(tmp_path, **SWEEP)
    shards = [hilbench.run(scenario, "emu:reference", tmp_path / f"shard{n}", shard=(n, 2)) for n in (1, 2)]
    assert [[case.params["lock.gpu"] for case in shard.cases] for shard in shards] == [
        ["min", "max"],
        ["50%"],
    ]
    assert cli("merge", "shard1", "shard2", "-o", "whole").code == 0
    assert sorted(case.params["lock.gpu"] for case in hilbench.load_run(tmp_path / "whole").cases) == [
        "50%",
        "max",
        "min",
    ]
    assert "from 1 to N" in cli("run", scenario, "--shard", "0/2").err


def test_a_sweep_killed_at_random_and_resumed_has_every_case_once(tmp_path):
    assert kill_and_resume(tmp_path, cases=12, kills=3) == (list(range(1, 13)), False)


def test_a_run_folder_is_never_overwritten_nor_resumed_with_another_scenario(tmp_path):
    first = hilbench.run(write_scenario(tmp_path, **SWEEP), "emu:reference", tmp_path / "run")
    with pytest.raises(InputError, match="already holds a run"):
        hilbench.run(tmp_path / "scenario.yaml", "emu:reference", tmp_path / "run")
    with pytest.raises(InputError, match="another set of devices"):
        hilbench.run(tmp_path / "scenario.yaml", "emu:kirin", tmp_path / "run", resume=True)
    with pytest.raises(InputError, match="another scenario"):
        hilbench.run(
            write_scenario(tmp_path, **SWEEP, lock={"cpu": "max"}),
            "emu:reference",
            tmp_path / "run",
            resume=True,
        )
    assert hilbench.load_run(tmp_path / "run") == first


def test_a_full_disk_is_a_clear_error_and_damages_nothing(phone, tmp_path, cli):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200k", "small", disk], check=True)
    try:
        scenario = write_scenario(tmp_path, **SWEEP | {"measure": {"iterations": 1000}})
        done = cli("run", scenario, "-d", "emu:reference", "-o", disk / "run")
        assert done.code == 2
        assert "No space left on device" in done.err
        kept = hilbench.load_run(disk / "run")
        assert (len(kept.cases) > 0, kept.unfinished > 0) == (True, True)
        subprocess.run(["mount", "-o", "remount,size=5m", disk], check=True)
        assert len(hilbench.run(scenario, "emu:reference", disk / "run", resume=True).cases) == 3
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_gate_measures_in_rounds_and_fails_on_a_regression(cli, tmp_path):
    sections = {
        "workload": model(),
        "lock": {"gpu": "max", "ddr": "max"},
        "measure": {"iterations": 1000},
        "device": "emu:reference",
    }
    assert cli("run", write_scenario(tmp_path, **sections), "--rounds", 10, "-o", "base").code == 0
    same = cli("run", write_scenario(tmp_path, **sections, seed=1), "--baseline", "base", "--json")
    assert (same.code, same.cases[0]["rounds"]) == (0, 10)
    assert "comparison" in same.json
    slower = write_scenario(tmp_path, **sections | {"workload": model(precision="fp32")})
    assert cli("run", slower, "--baseline", "base", "-o", "slow").code == 1
    assert (
        '<failure message="Against base: regression (1 worse).'
        in cli("report", "slow", "--format", "junit").out
    )
    assert cli("run", "-d", "local", "--baseline", "base", "--", "true").code == 2
