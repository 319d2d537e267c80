import os
import subprocess
import sys

import pytest

from hilbench.transport.hdc import HdcTransport
from tests.rig.phone import HERE, wait_until
from tests.rig.scenarios import codes, command, write_scenario
from tests.rig.state import state_of


@pytest.fixture
def harmony(make_phone, monkeypatch):
    phone = make_phone("rk3566")
    monkeypatch.setenv("PATH", f"{HERE / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("RIG_ADB", f"adb -P {phone.server_port} -s {phone.serial}")
    return phone


def test_a_sweep_over_hdc_sees_failures_that_the_client_hides(harmony, cli, tmp_path):
    before = state_of(harmony.device)
    (tmp_path / "bench.sh").write_text('echo "it\'s 100%"; exit $1\n')
    workload = command("sh bench.sh {status}", files="bench.sh")
    scenario = write_scenario(
        tmp_path,
        workload=workload,
        lock={"gpu": "max"},
        sweep={"params.status": [0, 5]},
        measure={"warmup": 0, "iterations": 3},
    )
    good, bad = cli("run", scenario, "-d", "hdc:KEY1", "--json").cases
    assert (good["status"], good["checks"]["clocks"], good["latency_ms"]["n"]) == ("valid", "verified", 3)
    assert codes(bad)["workload-failed"]["message"] == "The program exited with status 5: it's 100%"
    assert state_of(harmony.device) == before
    wait_until(lambda: not harmony.processes())
    assert [path.name for path in harmony.path("/data/local/tmp").iterdir()] == ["hilbench"]


def test_the_heartbeat_alone_puts_the_device_back(harmony, tmp_path):
    before = state_of(harmony.device)
    argv = [
        sys.executable,
        "-m",
        "hilbench",
        "run",
        "-d",
        "hdc:KEY1",
        "--lock",
        "gpu=max",
        "--",
        "sleep 1000",
    ]
    with subprocess.Popen(argv, cwd=tmp_path, env=os.environ | {"HILBENCH_HEARTBEAT_S": "5"}) as host:
        wait_until(lambda: ["sleep", "1000", ""] in harmony.processes().values(), 60)
        host.kill()
    wait_until(lambda: state_of(harmony.device) == before and not harmony.processes())


def test_long_text_in_any_script_survives_the_cut_of_commands(harmony):
    text = "模型" * 700
    assert HdcTransport("KEY1").run(f"echo {text}").stdout == f"{text}\n"


def test_errors_come_as_text(harmony, cli):
    for key, words in (("KEY2", "unauthorized"), ("KEY9", "E001005")):
        done = cli("inspect", "-d", f"hdc:{key}")
        assert done.code == 3
        assert words in done.err
    states = {
        device["address"]: device["state"]
        for device in cli("devices", "--json", env=harmony.env).json["devices"]
    }
    assert (states["hdc:KEY1"], states["hdc:KEY2"]) == ("device", "unauthorized")
