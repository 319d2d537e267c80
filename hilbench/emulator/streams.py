"""What every emulated stream has, and the sampler."""

from collections.abc import Callable

from hilbench.emulator.soc import Soc
from hilbench.protocol import Tick


class EmulatedStream:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.running = False

    def go(self) -> None:
        self.running = True

    def finish(self) -> None: ...

    def kill(self) -> None:
        self.running = False

    def peak_memory_mb(self) -> float | None:
        return None


class Sampler(EmulatedStream):
    def __init__(self, pid: int, soc: Soc, read: Callable[[], list[str]], rate_hz: float) -> None:
        super().__init__(pid)
        self._read = read
        self._period_ns = round(1e9 / rate_hz)
        self._due_ns = soc.now_ns

    def ticks_until(self, time_ns: int) -> list[Tick]:
        times = range(self._due_ns, time_ns, self._period_ns)
        self._due_ns += len(times) * self._period_ns
        values = self._read() if times else []
        return [Tick(time, values) for time in times]
