"""dropbear, the ssh server of small boards, drops the connection on a long command."""

from dataclasses import replace

from hilbench.device.shell.login import log_in
from hilbench.transport.local import LocalTransport
from hilbench.transport.ssh import SshTransport

MAX_CMD_LEN = 9000


def test_the_guard_fits_into_one_command_also_through_sudo():
    login = replace(log_in(LocalTransport(), False), root="sudo")
    line = login.as_root(login.script("guard", ["/tmp/hilbench-1000/scratch"] * 7, "@12345678:", 20))
    assert len(SshTransport("ssh://me@board")._argv(line)[-1].encode()) < MAX_CMD_LEN
