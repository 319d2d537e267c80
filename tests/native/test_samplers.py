"""One set of tests for the shell's sampler and timer, and for every build of the native one."""

import itertools
import subprocess
import time

import pytest

import hilbench
from hilbench.device.shell.target import ShellTarget
from hilbench.device.site import Launch
from hilbench.native import build, sampler_argv, timer_argv
from hilbench.protocol import Exit, Info, Output, Sample, Tick
from hilbench.transport.local import LocalTransport
from tests.native.conftest import SANITIZED, tool
from tests.rig.sampler import host_sampler

CROSS = {"aarch64": "aarch64-linux-gnu-gcc", "arm": "arm-linux-gnueabihf-gcc"}
NATIVE = ["native", "sanitized", *(pytest.param(name, marks=pytest.mark.rig) for name in CROSS)]


class Producer:
    """Starts a sampler or a timer on this machine as a case would, and follows its events."""

    def __init__(self, target, command):
        self.target, self.command, self.seen = target, command, []
        self.name = "native" if command else "shell"

    def sample(self, paths, whole=(), rate_hz=50):
        paths, whole = list(map(str, paths)), list(map(str, whole))
        if self.command:
            return self._start(sampler_argv(self.command[-1], paths, whole, rate_hz))
        return self._go(self.target.start_sampler(paths, whole, rate_hz))

    def time(self, script, calls):
        argv = ("sh", "-c", script) if isinstance(script, str) else script
        if self.command:
            return self._start(timer_argv(self.command[-1], argv, calls, self.target.stop_file))
        return self._go(self.target.start(Launch(argv, repeat=True), calls))

    def until(self, condition):
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            events = [event for _, event in self.target.events(0.2)]
            self.seen += events
            if found := next(filter(condition, events), None):
                return found
        raise TimeoutError(self.seen[-5:])

    def tick(self, values=None):
        return self.until(lambda event: isinstance(event, Tick) and values in (None, event.values))

    def status(self):
        return self.until(lambda event: isinstance(event, Exit)).status

    def all(self, kind):
        return [event for event in self.seen if isinstance(event, kind)]

    def _start(self, argv):
        return self._go(self.target.start(Launch((*self.command[:-1], *argv), streams=True), None))

    def _go(self, stream):
        stream.go()
        return stream


@pytest.fixture(params=["shell", *NATIVE])
def producer(request, built):
    match request.param:
        case "shell":
            command = []
        case "native":
            tool("cc")
            command = [host_sampler()]
        case "sanitized":
            command = [built(build.SAMPLER, "cc", *SANITIZED)]
        case name:
            command = [tool(f"qemu-{name}"), built(build.SAMPLER, CROSS[name], "-static")]
    target = ShellTarget(LocalTransport())
    target.acquire("a test", 0)
    yield Producer(target, list(map(str, command)))
    target.close()


only_native = pytest.mark.parametrize("producer", NATIVE, indirect=True)


def nodes(folder, *contents):
    paths = [folder / f"node {number}'s" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content)
    return paths


def test_a_tick_has_a_value_for_each_node(producer, tmp_path):
    table = "".join(f"{step} {step * 7}\n" for step in range(1000))
    files = nodes(
        tmp_path, "42\n", "  a  b \nsecond\n", "no newline", "", "a\\n*%s\n", "x: 1\n\n y: 2 \n", table
    )
    producer.sample([*files, tmp_path / "absent", tmp_path], whole=files[-2:])
    first_lines = ["42", "a  b", "no newline", "", "a\\n*%s"]
    whole = [" x: 1  y: 2", " " + table.strip().replace("\n", " ")]
    assert producer.tick().values == [*first_lines, *whole, "", ""]
    assert [info.value["name"] for info in producer.all(Info) if info.key == "timer"] == [producer.name]


def test_values_follow_nodes_that_change_or_appear(producer, tmp_path):
    (changing,), late = nodes(tmp_path, "1000000\n"), tmp_path / "late"
    producer.sample([changing, late])
    assert producer.tick().values == ["1000000", ""]
    changing.write_text("5\n")
    late.write_text("here\n")
    assert producer.tick(["5", "here"])


def test_ticks_are_on_the_boot_clock_and_no_faster_than_the_rate(producer):
    before_ns = producer.target.now_ns()
    producer.sample(["/proc/uptime"], rate_hz=40)
    producer.until(lambda _: len(producer.all(Tick)) >= 6)
    ticks = producer.all(Tick)
    times_ns = [before_ns, *(tick.time_ns for tick in ticks), producer.target.now_ns() + 10**7]
    assert times_ns == sorted(times_ns)
    assert ticks[5].time_ns - ticks[0].time_ns >= 5 * 25e6 - 1e7
    assert ticks[5].values != ticks[0].values


@only_native
def test_odd_nodes_do_not_break_a_tick(producer, tmp_path):
    files = nodes(tmp_path, "a\tb\n", "one\ntwo")
    (tmp_path / "endless").write_text("x" * 200_000)
    producer.sample([*files, tmp_path / "endless", "/dev/zero"], whole=files[1:])
    assert producer.tick().values == ["a b", " one two", "x" * 65536, ""]


@only_native
def test_a_node_that_went_away_is_opened_again(producer, tmp_path):
    with (
        subprocess.Popen(["sleep", "60"]) as first,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as second,
    ):
        (link := tmp_path / "link").symlink_to(f"/proc/{first.pid}/comm")
        producer.sample([link])
        assert producer.tick(["sleep"])
        first.kill()
        first.wait()
        assert producer.tick([""])
        link.unlink()
        link.symlink_to(f"/proc/{second.pid}/comm")
        assert producer.tick(["cat"])


def test_each_launch_is_a_sample(producer):
    before_ns = producer.target.now_ns()
    producer.time("printf said; sleep 0.02", calls=3)
    assert producer.status() == 0
    samples = producer.all(Sample)
    assert [output.text for output in producer.all(Output)] == ["said"] * 3
    assert len(samples) == 3 and all(
        each.duration_ns >= 2e7 and each.scheduled_ns is None for each in samples
    )
    assert all(one.start_ns + one.duration_ns <= other.start_ns for one, other in itertools.pairwise(samples))
    assert samples[0].start_ns >= before_ns - 10**7


@pytest.mark.parametrize(("failure", "status"), [("exit 7", 7), ("kill -KILL $$", 137)])
def test_a_launch_that_fails_ends_the_timing(producer, tmp_path, failure, status):
    producer.time(f"[ -e {tmp_path}/ran ] && {failure}; : >{tmp_path}/ran", calls=5)
    assert (producer.status(), len(producer.all(Sample))) == (status, 1)


def test_a_program_that_is_not_there(producer):
    producer.time(("no-such-program",), calls=5)
    assert (producer.status(), producer.all(Sample)) == (127, [])
    assert "no-such-program" in producer.all(Output)[0].text


def test_launches_go_on_until_the_stop_file_appears(producer, tmp_path):
    count = tmp_path / "count"
    producer.time(
        f"echo >>{count}; [ $(wc -l <{count}) -lt 4 ] || : >{producer.target.stop_file}", calls=None
    )
    assert (producer.status(), len(producer.all(Sample))) == (0, 4)


@pytest.mark.parametrize(("has_bionic", "used"), [(False, "native"), (True, "shell")])
def test_a_phones_sampler_is_chosen_by_its_linker(phone, tmp_path, monkeypatch, has_bionic, used):
    """Android's properties count only where Android's linker is, and there is no sampler for this ABI."""
    tool("cc")
    monkeypatch.setitem(phone.device.profile.properties, "ro.product.cpu.abi", "mips")
    if has_bionic:
        phone.install("linker64", "")
    (scenario := tmp_path / "scenario.yaml").write_text(
        "workload: {runtime: command, run: sleep 0.05}\n"
        "measure: {warmup: 0, iterations: 5, sampler: auto}\n"
        "conditions: {max_busy: 'off'}\n"
    )
    (case,) = hilbench.run(scenario, phone.address, tmp_path / "run").cases
    assert (case.latency_ms.n, case.software["sampler"]["name"], case.software["timer"]["name"]) == (
        5,
        used,
        used,
    )
