"""Commands on this machine."""

from pathlib import Path

import pytest

from hilbench.transport.base import NoAnswerError
from hilbench.transport.local import LocalTransport
from hilbench.transport.process import ProcessChannel
from tests.rig.phone import wait_until


def test_the_longest_wait_overrules_a_callers():
    with pytest.raises(NoAnswerError, match=r"no answer within 0.05 s to: sleep"):
        LocalTransport(longest_wait_s=0.05).run("sleep 1000", 1000)


def test_a_command_that_is_given_up_on_ends_with_all_that_it_started(monkeypatch):
    receive, pids = ProcessChannel.receive, []

    def interrupted(channel, timeout_s):
        pids.append(int(receive(channel, timeout_s)[1]))
        raise KeyboardInterrupt

    def is_running():
        try:
            return b"sleep" in Path(f"/proc/{pids[0]}/cmdline").read_bytes()
        except OSError:
            return False

    monkeypatch.setattr(ProcessChannel, "receive", interrupted)
    with pytest.raises(KeyboardInterrupt):
        LocalTransport().run("sleep 100 & echo $!; wait", 300)
    wait_until(lambda: not is_running())
