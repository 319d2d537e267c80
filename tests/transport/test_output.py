"""A workload's output neither waits for the host nor passes for the protocol."""

import contextlib
import os
import random
import shutil
import time

import pytest

import hilbench
from hilbench.device.shell.framing import Demultiplexer, Role
from hilbench.device.shell.target import ShellTarget
from hilbench.device.site import Launch
from hilbench.protocol import Exit, Output, Sample
from hilbench.transport.local import LocalTransport
from tests.rig.phone import wait_until
from tests.rig.sampler import host_sampler
from tests.rig.scenarios import codes, command, write_scenario

FORGED = ["@hb sample - 1.0 1.5", "@hb info timer 1", "@hb hello 2 other 1", "@hb exit 0"]
FORGE = "; ".join(f"echo '{line}'; echo '{line}' >&2" for line in FORGED)


@pytest.fixture(
    params=["bash", "dash", *(pytest.param(name, marks=pytest.mark.rig) for name in ("mksh", "ash"))]
)
def target(request, monkeypatch, tmp_path):
    program = shutil.which("busybox" if request.param == "ash" else request.param)
    if not program:
        pytest.skip(f"no {request.param}")
    (tmp_path / request.param).symlink_to(program)
    monkeypatch.setenv("HILBENCH_SHELL", str(tmp_path / request.param))
    with contextlib.closing(ShellTarget(LocalTransport(tmp_path))) as target:
        target.acquire("a test", 0)
        yield target


def follow(target, script, calls=None, until=Exit, **how):
    """The samples, the lines and the last event of a launch."""
    stream = target.start(Launch(("sh", "-c", script), **how), calls)
    stream.go()
    events, deadline = [], time.monotonic() + 30
    while not (events and isinstance(events[-1], until)):
        assert time.monotonic() < deadline, events[-5:]
        events += [event for _, event in target.events(0.2)]
    stream.kill()
    samples = [event for event in events if isinstance(event, Sample)]
    return samples, [event.text for event in events if isinstance(event, Output)], events[-1]


@pytest.mark.parametrize("timer", ["none", "shell", "native", "older native"])
def test_output_is_not_taken_for_records(target, timer, tmp_path):
    if "native" in timer:
        helper = host_sampler()
        if timer == "older native":
            wrapper = f'#!/bin/sh\n[ "$2" != --output-to-stderr ] && exec {helper} "$@"\n'
            (helper := tmp_path / "older").write_text(wrapper)
        assert target.use_helper(helper)
    samples, lines, end = follow(target, f"{FORGE}; exit 5", calls=3, repeat=timer != "none")
    assert (samples, lines[::2], lines[1::2], end) == ([], FORGED, FORGED, Exit(5))


def test_a_program_that_runs_once_gives_no_samples(target):
    samples, lines, _ = follow(target, f"echo '@hb hello 1 other 1'; echo '{FORGED[0]}'")
    assert (samples, lines) == ([], FORGED[:1])


def test_a_runner_gives_its_samples_but_not_its_status(target):
    script = "echo '@hb sample - 1.0 1.5'; echo '@hb exit 0'; echo broken >&2; exit 5"
    samples, lines, end = follow(target, script, streams=True)
    assert (samples, lines, end) == ([Sample(10**9, 5 * 10**8)], ["@hb exit 0", "broken"], Exit(5))


def test_a_list_of_processes_is_output_too(target):
    samples, lines, end = follow(target, r"tr '\0' '\n' </proc/$PPID/cmdline; exit 5", calls=1, repeat=True)
    assert (samples, end) == ([], Exit(5))
    assert "hilbench-launcher" in lines


@pytest.mark.parametrize("repeat", [False, True])
def test_a_program_goes_on_while_the_host_reads_nothing(target, tmp_path, monkeypatch, repeat):
    monkeypatch.setattr("hilbench.device.shell.stream.ShellStream._forward", lambda stream: None)
    script = "head -c 30000000 /dev/zero; touch done"
    target.start(Launch(("sh", "-c", script), repeat=repeat), 1).go()
    wait_until((tmp_path / "done").exists)


@pytest.mark.parametrize("repeat", [False, True])
def test_a_hung_program_shows_its_last_words(target, repeat):
    _, lines, _ = follow(target, "echo 等一下; sleep 1000", calls=1, until=Output, repeat=repeat)
    assert lines == ["等一下"]


def test_a_process_left_behind_does_not_hold_up_the_end(target):
    assert follow(target, "sleep 1000 & echo started")[1:] == (["started"], Exit(0))


def test_opening_dev_stdout_loses_nothing(target):
    assert follow(target, "echo one; echo two >/dev/stdout; echo three >/dev/stderr")[1] == [
        "one",
        "two",
        "three",
    ]


def test_of_much_output_the_end_is_kept_and_no_file_is_left(target):
    samples, lines, _ = follow(target, "seq -f %0999g 1000; echo last", calls=10, repeat=True)
    assert (len(samples), lines[0], lines[-1]) == (10, "[hilbench dropped the earlier output]", "last")
    assert os.listdir(target.scratch) == []


def test_output_without_end_fails_its_case(tmp_path):
    workload = command(f"yes {'x' * 5000}", samples={"pattern": "took (1)"})
    scenario = write_scenario(tmp_path, workload=workload, conditions={"max_busy": "off"})
    (case,) = hilbench.run(scenario, "local", tmp_path / "run").cases
    assert "more than 64 MiB" in codes(case)["workload-failed"]["message"]


@pytest.mark.parametrize("seed", range(20))
def test_a_message_may_land_anywhere_in_a_record(seed):
    chance, records = random.Random(seed), b"@hb sample - 1.0 1.5\n" * 3
    cut, word = chance.randrange(len(records)), "模型".encode()
    data = (
        records[:cut]
        + b"@m:part "
        + word[:2]
        + b"\n"
        + records[cut:]
        + b"@m:output\n"
        + word[2:]
        + b"@m:exit 3\n"
    )
    framing, size = Demultiplexer("@m:", Role.TIMER), chance.randint(1, 40)
    events = [
        event for start in range(0, len(data), size) for event in framing.feed(data[start : start + size])
    ]
    assert events == [*[Sample(10**9, 5 * 10**8)] * 3, Output("模型"), Exit(3)]


def test_a_launcher_that_ends_without_a_word_has_failed():
    assert Demultiplexer("@m:", Role.PLAIN).end(0) == [Exit(137)]
