"""The Target protocol over a transport."""

import itertools
import os
import queue
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from hilbench import native
from hilbench.device.shell.files import DeviceFiles
from hilbench.device.shell.framing import Demultiplexer, Role, new_mark
from hilbench.device.shell.guard import Guard, words
from hilbench.device.shell.keeper import Keeper
from hilbench.device.shell.login import ANDROID_TMP, log_in
from hilbench.device.shell.stream import Inbox, ShellStream
from hilbench.device.shell.timer import Timer, current_timer, older_timer
from hilbench.device.site import Launch, Relay
from hilbench.device.steps import Read, Result, Step, to_words
from hilbench.device.target import Access, Layer, Nodes, Stream
from hilbench.errors import DeviceBusyError, DeviceError, InputError, LinkError
from hilbench.inputs.units import parse_seconds
from hilbench.protocol import PREFIX, Event, to_ns
from hilbench.transport.base import Channel, Completed, Transport

PATIENCE_S = 2.0
LOCAL_PATIENCE_S = 20.0  # no cable to pull, and the workload competes with the heartbeat
QUIET_LINK_S = 3.0

# The undo records of guards that were not seen to leave, by address, boot and folder. Should the guard have been
# killed and its folder deleted, this is the only copy.
_unconfirmed_records: dict[tuple[str, str, str], dict[Layer, str]] = {}


class ShellTarget:
    emulated = False

    def __init__(self, transport: Transport, needs_root: bool = False) -> None:
        self._patience_s = _patience_s(transport)
        self._transport = transport
        self._login = login = log_in(transport, needs_root)
        self.address = transport.address
        self.android = login.android
        self.python = login.python
        self.access = Access(
            login.root,
            login.workload_uid,
            login.boot_id,
            transport.over_network,
            login.toybox,
            login.root_by_restart,
            login.su_waits,
        )
        self.scratch = login.scratch
        self.stop_file = login.stop_file
        self._inbox: Inbox = queue.Queue(maxsize=1024)
        self._streams: list[ShellStream] = []
        self._keepers: list[Keeper] = []
        self._records: dict[Layer, str] = {}
        self._identity = (self.address, login.boot_id, login.work_dir)
        self._helper: Path | None = None
        self._timers: dict[Path, Timer | None] = {}  # how each helper that was tried times a program
        self._leased = False
        self._heard_at = 0.0
        self.guard = Guard(transport, login, self._patience_s)
        self._files = DeviceFiles(transport, login, self.guard)

    def scan(self, patterns: Sequence[str]) -> Nodes:
        globs = ("".join(part if part == "*" else words(part) for part in _glob_parts(p)) for p in patterns)
        answers = [
            (status, *text.partition("\n")[::2])
            for status, text in self.guard.ask([f"scan {' '.join(globs)}"])
        ]
        return {path: value.strip() if status == 0 else None for status, path, value in answers}

    def apply(self, steps: Sequence[Step]) -> list[Result]:
        if not steps:
            return []
        answers = self.guard.ask(_calls(steps))
        if len(answers) != len(steps):
            raise LinkError(f"{self.address}: {len(answers)} answers to {len(steps)} requests")
        return [Result(status == 0, _tidy(text) if status else text.strip()) for status, text in answers]

    def acquire(self, holder: str, wait_s: float) -> None:
        was_wiped = not self.guard.call("test", "-d", f"{self._login.work_dir}/files").ok
        with self._files.needing_room():
            self._take_lease(holder, wait_s)
        self._leased = True
        if self._login.phone and self._login.root:
            self.guard.call("leave_cgroup")
        self.clear_scratch()
        for layer, text in _unconfirmed_records.pop(self._identity, {}).items():
            if was_wiped:
                self.store_record(layer, text)

    def _take_lease(self, holder: str, wait_s: float) -> None:
        boot_id, deadline = self._login.boot_id, time.monotonic() + wait_s
        request = words("run_step", "take_lease", f"{holder}, boot {boot_id}", boot_id)
        while (answer := self.guard.ask([request])[0])[0]:
            status, text = answer
            if status != 1:
                raise DeviceError(f"{self.address} cannot be leased: {text}")
            if time.monotonic() >= deadline:
                raise DeviceBusyError(f"{self.address} is in use by {text or 'another hilbench process'}")
            time.sleep(0.2)

    def load_record(self, layer: Layer) -> str:
        self._records[layer] = self.guard.call("read_file", f"{self._login.record_dir}/undo.{layer}").text
        return self._records[layer]

    def store_record(self, layer: Layer, text: str) -> None:
        with self._files.needing_room():
            self.guard.require("store_record", layer, text)
        self._records[layer] = text

    def clear_scratch(self) -> None:
        with self._files.needing_room():
            self.guard.require("clear_scratch")

    def place(self, files: Sequence[Path]) -> str:
        return self._files.place(files)

    def transient_files(self) -> AbstractContextManager[None]:
        return self._files.transient()

    def fetch(self, path: str) -> bytes | None:
        return self._files.fetch(path)

    def run(self, argv: Sequence[str], timeout_s: float = 30.0) -> Completed:
        return self._transport.run(self._login.as_workload_user(shlex.join(argv)), timeout_s)

    def use_helper(self, program: Path | None) -> bool:
        self._helper = None
        if program is not None:
            if program not in self._timers:
                timers = (timer for timer in (current_timer, older_timer) if self._works(timer, program))
                self._timers[program] = next(timers, None)
            self._helper = program if self._timers[program] else None
        return program is None or self._helper is not None

    def _works(self, timer: Timer, program: Path) -> bool:
        trial = timer(self._placed(program), ("sh", "-c", "true"), 1, f"{self.stop_file}-never", ())
        return f"{PREFIX}sample" in self.run(trial).stdout

    def _placed(self, program: Path) -> str:
        return f"{self.place([program])}/{program.name}"

    def start(self, launch: Launch, calls: int | None) -> Stream:
        self.guard.call("prepare_launch")
        relay = self._relay(launch.relay) if launch.relay else []
        turns = [
            *(launch.arrivals.flags() if launch.arrivals else ()),
            *(("--relay", *relay) if relay else ()),
        ]
        if launch.streams:
            role, argv = Role.RUNNER, (*launch.argv, *turns)
        elif launch.repeat and self._helper and (timer := self._timers[self._helper]):
            role, argv = (
                Role.TIMER,
                timer(self._placed(self._helper), launch.argv, calls, self.stop_file, turns),
            )
        elif launch.arrivals:
            raise DeviceError(
                f"{self.address}: pacing a command needs the native helper; see `measure.sampler`"
            )
        else:
            role, argv = Role.REPEATED if launch.repeat else Role.PLAIN, launch.argv
        mark = new_mark()
        arguments = [
            *(role, str(-1 if calls is None else calls), self.stop_file),
            *(relay or ("", "", "0")),
            f"{self.scratch}/.output-{mark.strip('@:')}",
            launch.cwd or (ANDROID_TMP if self._login.phone else ""),
            "".join(f"export {shlex.quote(f'{name}={value}')};" for name, value in launch.env.items()),
        ]
        line = self._login.script("launcher", [*arguments, *argv], mark, self._patience_s)
        channel = self._transport.open(self._login.as_workload_user(line))
        return self._follow(channel, Demultiplexer(mark, role), keeps_output=True)

    def _relay(self, relay: Relay) -> list[str]:
        """The pipe to wait on, the one to write to, and how many calls need not wait."""
        pipes = (f"{self.scratch}/stage{stage % relay.stages}" for stage in (relay.stage, relay.stage + 1))
        return [*pipes, str(0 if relay.stage else relay.slots)]

    def start_sampler(self, paths: Sequence[str], whole: Sequence[str], rate_hz: float) -> Stream:
        if self._helper:
            arguments = ["--", *native.sampler_argv(self._placed(self._helper), paths, whole, rate_hz)]
        else:
            arguments = [f"{1 / rate_hz:.4f}", _tick_commands(paths, whole)]
        mark = new_mark()
        channel = self._root_shell().open(self._login.script("sampler", arguments, mark, self._patience_s))
        return self._follow(channel, Demultiplexer(mark, Role.RUNNER), keeps_output=False)

    def _root_shell(self) -> Keeper:
        if not (self._keepers and self._keepers[-1].is_free()):
            mark = new_mark()
            line = self._login.as_root(self._login.script("keeper", [], mark, self._patience_s))
            self._keepers.append(Keeper(self._transport.open(line), self.guard, mark))
        return self._keepers[-1]

    def _follow(self, channel: Channel, framing: Demultiplexer, keeps_output: bool) -> ShellStream:
        stream = ShellStream(channel, self.guard, framing, self._inbox, keeps_output)
        self._streams = [*(other for other in self._streams if other.alive), stream]
        self._heard_at = time.monotonic()
        return stream

    def events(self, timeout_s: float) -> list[tuple[Stream, Event]]:
        try:
            stream, events = self._inbox.get(timeout=timeout_s)
        except queue.Empty:
            if time.monotonic() - self._heard_at > QUIET_LINK_S:
                self.guard.ask([])  # a pulled cable is as silent as a slow workload
                self._heard_at = time.monotonic()
            self.guard.check()
            return []
        self._heard_at = time.monotonic()
        self.guard.check()
        if not stream.alive:
            return []
        if isinstance(events, DeviceError):
            raise events
        return [(stream, event) for event in events]

    def set_ambient(self, celsius: float) -> bool:
        return False

    def now_ns(self) -> int:
        uptime = re.match(r"\d+\.\d+", self.guard.call("read_file", "/proc/uptime").text)
        if not uptime:
            raise DeviceError(f"{self.address}: /proc/uptime cannot be read")
        return to_ns(uptime[0])

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def close(self) -> None:
        restored = self.guard.close()
        for stream in self._streams:
            stream.hang_up()
        for keeper in self._keepers:
            keeper.close()
        if self._leased and not restored:
            self._leased = False
            _unconfirmed_records[self._identity] = self._records
            raise LinkError(f"{self.address} was not seen to be put back")


def _patience_s(transport: Transport) -> float:
    default = LOCAL_PATIENCE_S if transport.local else PATIENCE_S
    try:
        return max(parse_seconds(os.environ.get("HILBENCH_HEARTBEAT_S") or default), 0.5)
    except ValueError as error:
        raise InputError(f"HILBENCH_HEARTBEAT_S: {error}") from error


def _tick_commands(paths: Sequence[str], whole: Sequence[str]) -> str:
    """The body of sampler.sh's `print_tick`."""
    reads = [
        f"read_whole {shlex.quote(path)}; n{index}=$result"
        if path in whole
        else f"n{index}=; read -r n{index} <{shlex.quote(path)}"
        for index, path in enumerate(paths)
    ]
    # A tab separates the values, so one inside a value ends it.
    values = "".join(f"\t${{n{index}%%\t*}}" for index in range(len(paths)))
    return "; ".join([*reads, f'print_line "{PREFIX}tick $uptime{values}"'])


def _glob_parts(pattern: str) -> list[str]:
    return [part for part in re.split(r"(\*)", pattern) if part]


def _calls(steps: Sequence[Step]) -> Iterator[str]:
    # The shell reads a request a byte at a time, so reads from one folder name it once.
    def folder_read(step: Step) -> str | None:
        return step.path.rpartition("/")[0] if isinstance(step, Read) else None

    for folder, group in itertools.groupby(steps, folder_read):
        rows = [to_words(step) for step in group]
        if folder is None:
            yield from (words("run_step", f"op_{op}", *arguments) for op, *arguments in rows)
        else:
            yield words("read_in", folder, *(path.rpartition("/")[2] for _, path in rows))


def _tidy(error: str) -> str:
    """A shell's complaint without the name and line of the script."""
    return error.strip().rpartition(": ")[2] if "hilbench-guard" in error else error.strip()
