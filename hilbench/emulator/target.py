"""The Target protocol on an emulated device, in-process and on its virtual clock."""

import fnmatch
import itertools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from hilbench.device import steps as ops
from hilbench.device import undo
from hilbench.device.scheduling import UNDER_LOAD
from hilbench.device.site import Launch
from hilbench.device.steps import Result, Step
from hilbench.device.target import Access, Layer, Nodes, Stream
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.inferences import Inferences
from hilbench.emulator.requests import Requests
from hilbench.emulator.sharing import run_together
from hilbench.emulator.streams import EmulatedStream, Sampler
from hilbench.errors import DeviceBusyError, DeviceError, InputError, LinkError
from hilbench.protocol import Event
from hilbench.transport.base import Completed

_POLLS, _POLL_S = 20, 0.025
_SHELL_UID = 2000


class EmulatedTarget:
    emulated = True
    python = None
    scratch = "/data/local/tmp/hilbench/scratch"
    stop_file = f"{scratch}/.stop"

    def __init__(self, device: EmulatedDevice, address: str, seed: int = 0) -> None:
        self.device = device
        self.address = address
        self.android = bool(device.profile.properties)
        self.access = Access(
            "emulated" if device.profile.root else None, _SHELL_UID, device.boot_id, toybox=True
        )
        self._seed = seed
        self._root = device.profile.root
        self._pids = itertools.count(1000)
        self._streams: dict[int, EmulatedStream] = {}
        self._on_close: Callable[[], None] | None = None
        self._compiled = False
        self._leased = self._armed = False
        self._polls = 0

    def scan(self, patterns: Sequence[str]) -> Nodes:
        return {
            path: self._step(ops.Read(path)).value
            for pattern in patterns
            for path in self.device.tree.glob(pattern)
        }

    def apply(self, steps: Sequence[Step]) -> list[Result]:
        self._polls = _POLLS
        return [self._step(step) for step in steps]

    def _step(self, step: Step) -> Result:
        try:
            return self._attempt(step)
        except OSError as error:
            return Result(False, "" if isinstance(step, ops.Read) else str(error.strerror))

    def _attempt(self, step: Step) -> Result:
        tree = self.device.tree
        match step:
            case ops.Read(path):
                text = tree.read(path, self._root).strip()
                return Result(bool(text), text)
            case ops.Await(path, pattern):
                return self._poll(ops.Read(path), pattern)
            case ops.AwaitProperty(name, pattern):
                return self._poll(ops.Command("getprop", name), pattern)
            case ops.Command():
                done = self._command(step.argv, self._root)
                return Result(done.status == 0, done.stdout.strip())
            case ops.Reinstate(path, value):
                shown = self._step(ops.Read(path)).text
                if shown != value:
                    tree.write(path, value, self._root)
                return Result(True, shown)
            case ops.Write(path, value):
                tree.write(path, value, self._root)
            case ops.Hold(path, value):
                tree.write(path, value, self._root)
                self._on_close = tree.nodes[path].closed
            case ops.Drop() if self._on_close:
                self._on_close()
                self._on_close = None
            case ops.Pause(seconds):
                self.sleep(float(seconds))
        return Result(True)

    def _poll(self, query: Step, pattern: str) -> Result:
        while not fnmatch.fnmatchcase((result := self._step(query)).text, pattern):
            if not (result.ok and self._polls):
                return Result(False, result.text)
            self._polls -= 1
            self.sleep(_POLL_S)
        return result

    def _command(self, argv: Sequence[str], root: bool) -> Completed:
        if tuple(argv[: len(UNDER_LOAD)]) == UNDER_LOAD:
            return self._schedule(argv[len(UNDER_LOAD) :], under_load=True)
        if argv[0] not in ("taskset", "renice", "chrt", "uclampset"):
            return self.device.android.run(argv, root)
        return self._schedule(argv, under_load=False)

    def _schedule(self, argv: Sequence[str], under_load: bool) -> Completed:
        stream = self._streams.get(int(argv[-1]))
        if argv[0] == "taskset" and isinstance(stream, Inferences):
            cpus = {cpu for cpu in range(1024) if int(argv[2], 16) >> cpu & 1}
            awake = {cpu for c in self.device.soc.of_kind("cpu") for cpu in c.spec.cpus[: c.active_cpus]}
            if cpus.isdisjoint(awake) and not under_load:
                return Completed(1, "taskset: failed to set affinity: Invalid argument")
            stream.cpus = cpus
        # Alone on the device, a workload gains nothing from its priority.
        return Completed(0, "")

    def acquire(self, holder: str, wait_s: float) -> None:
        if self.device.holder:
            raise DeviceBusyError(f"{self.address} is in use by {self.device.holder}")
        self.device.holder, self._leased = holder, True

    def load_record(self, layer: Layer) -> str:
        return self.device.records[layer]

    def store_record(self, layer: Layer, text: str) -> None:
        self.device.records[layer] = text
        self._armed |= layer == "run"

    def clear_scratch(self) -> None:
        self._compiled = False

    def place(self, files: Sequence[Path]) -> str:
        raise DeviceError("an emulated device has no storage")

    def transient_files(self) -> AbstractContextManager[None]:
        return nullcontext()

    def fetch(self, path: str) -> bytes | None:
        return None

    def run(self, argv: Sequence[str], timeout_s: float = 30.0) -> Completed:
        return self.device.android.run(argv, root=False)

    def start(self, launch: Launch, calls: int | None) -> Stream:
        job, compute = launch.inference, self.device.compute
        if job is None or compute is None:
            raise InputError(f"{self.address} can only cost models, and only if its profile has `compute:`")
        pid = next(self._pids)
        stream = (Requests if job.tokens else Inferences)(
            pid, self.device.soc, compute, launch, f"{self._seed}:{pid}", job.cache and self._compiled
        )
        self._streams[pid], self._compiled = stream, True
        return stream

    def start_sampler(self, paths: Sequence[str], whole: Sequence[str], rate_hz: float) -> Stream:
        def read_all() -> list[str]:
            texts, read = [], self.device.tree.read
            for path in paths:
                try:
                    text = read(path, self._root)
                except OSError:
                    text = ""
                texts.append(text.replace("\n", " ") if path in whole else text)
            return texts

        pid = next(self._pids)
        self._streams[pid] = Sampler(pid, self.device.soc, read_all, rate_hz)
        return self._streams[pid]

    def events(self, timeout_s: float) -> list[tuple[Stream, Event]]:
        soc, deadline_ns = self.device.soc, self.now_ns() + round(timeout_s * 1e9)
        running = [stream for stream in self._streams.values() if stream.running]
        self._streams = {stream.pid: stream for stream in running}
        jobs = [stream for stream in running if isinstance(stream, Inferences)]
        samplers = [stream for stream in running if isinstance(stream, Sampler)]
        events: list[tuple[Stream, Event]] = []
        while soc.now_ns < deadline_ns and all(job.running for job in jobs):
            until_ns = min(soc.next_quantum_ns, deadline_ns)
            events += run_together(soc, jobs, until_ns)
            events += [(sampler, tick) for sampler in samplers for tick in sampler.ticks_until(until_ns)]
            soc.advance_to(until_ns)
        return events

    def set_ambient(self, celsius: float) -> bool:
        self.device.soc.soak_at(celsius)
        return True

    def use_helper(self, program: Path | None) -> bool:
        return True

    def now_ns(self) -> int:
        return self.device.soc.now_ns

    def sleep(self, seconds: float) -> None:
        self.device.soc.advance_to(self.now_ns() + round(seconds * 1e9))

    def close(self) -> None:
        """What the guard does on a real device."""
        if not self._leased:
            return
        for stream in self._streams.values():
            stream.kill()
        entries = undo.decode(self.load_record("run"), self.device.boot_id) if self._armed else {}
        steps = [step for _, step in undo.in_order({key: entry.steps for key, entry in entries.items()})]
        results = self.apply([*steps, ops.Drop()])
        self.device.holder, self._leased = None, False
        if not all(result.ok or ops.is_wait(step) for step, result in zip(steps, results, strict=False)):
            raise LinkError(f"{self.address} was not seen to be put back")
        if self._armed:
            self.store_record("run", "")
