"""A run's progress on stderr: a live bar on a terminal, plain lines elsewhere."""

import signal
import sys
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Self

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TaskID, TextColumn

from hilbench.cli.output import console, say
from hilbench.comparison import Comparison
from hilbench.errors import ExitCode, HilbenchError, worst
from hilbench.inputs.units import format_ms
from hilbench.measure.progress import Observer
from hilbench.results.folder import Run, load_run
from hilbench.results.labels import case_label, printable
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Case

_PLAIN_PERIOD_S = 30.0


def measure_with(
    display: "BarDisplay", measure: Callable[[], object]
) -> tuple[Run | None, ExitCode, str | None]:
    """What was finished, even if it was cut short; the exit code for what went wrong; and the message for that."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    code, message = ExitCode.OK, None
    try:
        with display:
            measure()
    except KeyboardInterrupt:
        code = ExitCode.INTERRUPTED
        message = "Interrupted. The device is restored, and what was finished is kept."
    except HilbenchError as error:
        code, message = error.exit_code, f"error: {error}"
    run = load_run(display.folder) if display.folder else None
    if run and run.damaged:
        code = worst([code, ExitCode.INCONCLUSIVE])
    return run, code, message


class DownloadDisplay(Observer):
    """Downloads, and the question that comes before a proprietary one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._live = console(stderr=True).is_terminal
        self.can_ask = self._live and sys.stdin.isatty()
        columns = TextColumn("{task.description}", markup=False), BarColumn(20), DownloadColumn()
        self._download_bars = Progress(*columns, console=console(stderr=True), transient=True)
        self._downloads: dict[str, TaskID] = {}
        self._answers: dict[str, bool] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def downloading(self, name: str, done_bytes: int, total_bytes: int | None) -> None:
        with self._lock:
            if name not in self._downloads:
                say(f"Downloading {name}{f' ({total_bytes / 1e6:.3g} MB)' if total_bytes else ''}, once.")
                self._downloads[name] = self._download_bars.add_task(printable(name))
            self._download_bars.update(self._downloads[name], completed=done_bytes, total=total_bytes)
            if self._live:
                self._download_bars.start()

    def confirm(self, question: str) -> bool:
        with self._lock:
            if self.can_ask and question not in self._answers:
                self._stop_downloads()
                self._answers[question] = typer.confirm(printable(question), err=True)
            return self._answers.get(question, False)

    def notice(self, message: str) -> None:
        say(message)

    def close(self) -> None:
        self._stop_downloads()

    def _stop_downloads(self) -> None:
        if self._download_bars.live.is_started:
            self._download_bars.stop()


class BarDisplay(DownloadDisplay):
    """How far a run is: a bar on a terminal, and elsewhere a plain line now and then."""

    def __init__(self) -> None:
        super().__init__()
        self.folder: Path | None = None
        self._said_at = time.monotonic()
        text, eta = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[eta]}")
        self._bar = Progress(
            text, BarColumn(12), eta, console=console(stderr=True), transient=True, refresh_per_second=4
        )
        self._task = self._bar.add_task("Starting", total=1, eta="")

    def run_started(self, folder: Path, cases: int, already_finished: int) -> None:
        self._stop_downloads()
        self.folder, self._said_at = folder, time.monotonic()
        if self._live:
            self._bar.start()

    def close(self) -> None:
        super().close()
        if self._live:
            self._bar.stop()

    def _update(self, text: str, share_done: float | None = None, eta: str = "") -> None:
        if self._live:
            self._bar.update(self._task, description=printable(text), completed=share_done, eta=eta)
        elif time.monotonic() - self._said_at >= _PLAIN_PERIOD_S:
            self._say(text, eta)

    def _say(self, text: str, eta: str) -> None:
        self._said_at = time.monotonic()
        say(f"{text} {eta}".rstrip())


class ProgressDisplay(BarDisplay):
    """Counts the cases."""

    def __init__(self, several_devices: bool = False) -> None:
        super().__init__()
        self.comparison: Comparison | None = None
        self._several_devices = several_devices
        self._total = self._finished = self._resumed = 0
        self._under_way: dict[tuple[str, str], float] = {}
        self._began = time.monotonic()

    def run_started(self, folder: Path, cases: int, already_finished: int) -> None:
        super().run_started(folder, cases, already_finished)
        self._total, self._began = cases, time.monotonic()
        self._finished = self._resumed = already_finished

    def progress(self, address: str, case: Case, activity: str, share_done: float) -> None:
        with self._lock:
            label = case_label(case.name, case.params)
            self._under_way[address, label] = share_done
            if self._live:
                text = printable(f"{self._count()} {label[:22]}: {activity}")[:50]
            else:
                text = self._plain_line(address, f"{label}: {activity}")
            self._update(text, self._done() / max(self._total, 1), self._eta())

    def case_finished(self, result: CaseResult) -> None:
        with self._lock:
            label = case_label(result.name, result.params)
            self._under_way.pop((result.device.address, label), None)
            self._finished += 1
            if not self._live:
                median = f", P50 {format_ms(result.latency_ms.p50)} ms" if result.latency_ms.p50 else ""
                if result.tokens and result.tokens.decode_per_s and not result.streams:
                    median = f", {format_ms(result.tokens.decode_per_s)} tokens/s"
                text = self._plain_line(result.device.address, f"{label}: {result.status}{median}")
                self._say(text, self._eta())

    def compared(self, comparison: Comparison) -> None:
        self.comparison = comparison

    def ask(self, request: str) -> None:
        with self._lock:
            self._bar.stop()
            say(f"{request} Then press Enter.")
            sys.stdin.readline()
            self._bar.start()

    def _count(self) -> str:
        return f"[{self._finished}/{self._total}]"

    def _plain_line(self, address: str, text: str) -> str:
        return f"{self._count()} {address} {text}" if self._several_devices else f"{self._count()} {text}"

    def _done(self) -> float:
        return self._finished + sum(self._under_way.values())

    def _eta(self) -> str:
        done = self._done()
        if not self._resumed < done < self._total:
            return ""
        left_s = (time.monotonic() - self._began) * (self._total - done) / (done - self._resumed)
        return f"(ETA {timedelta(seconds=round(left_s))})"
