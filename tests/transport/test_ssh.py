import os
import subprocess
import sys

import pytest

from hilbench.transport.process import ProcessChannel
from hilbench.transport.ssh import SshTransport
from tests.conftest import require
from tests.rig import isolation
from tests.rig.phone import wait_until
from tests.rig.scenarios import command, write_scenario
from tests.rig.state import state_of

pytestmark = pytest.mark.rig


@pytest.fixture(params=["dash", "busybox"])
def board(request):
    require(isolation.why_no_adbd())
    from tests.rig.board import SSHD, Board

    require(None if SSHD.exists() else "sshd is missing: run tests/rig/setup.sh")
    board = Board("rk3588", request.param)
    yield board
    board.close()


def test_a_sweep_over_ssh(board, cli, tmp_path):
    before = state_of(board.device)
    (tmp_path / "my bench.sh").write_text("sleep 0.05\n")
    workload = command("sh 'my bench.sh'", files="my bench.sh")
    scenario = write_scenario(
        tmp_path,
        workload=workload,
        lock={"cpu": "max"},
        sweep={"lock.npu": ["min", "max"]},
        measure={"warmup": 1, "iterations": 6},
    )
    done = cli("run", scenario, "-d", "ssh://root@Board", "--json", env=board.env)
    assert done.code == 0, done.err
    assert [case["telemetry"]["npu.freq_hz"]["min"] for case in done.cases] == [300e6, 1000e6]
    assert all(
        case["checks"]["clocks"] == "verified" and case["latency_ms"]["min"] >= 50 for case in done.cases
    )
    assert state_of(board.device) == before


def test_a_killed_host_leaves_the_board_as_it_was(board, tmp_path):
    before = state_of(board.device)
    argv = [
        sys.executable,
        "-m",
        "hilbench",
        "run",
        "-d",
        board.address,
        "--lock",
        "gpu=max",
        "--",
        "touch /tmp/began; sleep 100",
    ]
    with subprocess.Popen(argv, cwd=tmp_path, env=os.environ | board.env) as host:
        wait_until(board.path("/tmp/began").exists, 60)
        assert state_of(board.device) != before
        host.kill()
    wait_until(lambda: state_of(board.device) == before)


def test_a_crash_is_a_status_and_a_command_that_is_given_up_on_ends(board, monkeypatch):
    def interrupted(channel, timeout_s):
        wait_until(board.path("/tmp/began").exists)
        raise KeyboardInterrupt

    for name, value in board.env.items():
        monkeypatch.setenv(name, value)
    transport = SshTransport(board.address)
    assert transport.run("exec sh -c 'kill -KILL $$' # a comment").status == 137
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ProcessChannel, "receive", interrupted)
        transport.run("exec 7>/tmp/held; flock 7; touch /tmp/began; sleep 1000")
    assert transport.run("exec 7>/tmp/held; flock 7", 60).status == 0


def test_an_unknown_host_key_is_refused(board, cli):
    board.forget_host_key()
    done = cli("inspect", "-d", board.address, env=board.env)
    assert done.code == 3
    assert "Host key verification failed" in done.err


@pytest.mark.parametrize(
    "address", ["ssh://", "ssh://a@b:port", "ssh://a:secret@b", "adb://nothing", "ftp://x/y"]
)
def test_a_wrong_address(cli, address):
    done = cli("inspect", "-d", address)
    assert done.code == 2
    assert "secret" not in done.err
