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

from hilbench.analysis.expectations import exit_code
from hilbench.cli.output import console, say
from hilbench.comparison import Comparison
from hilbench.errors import ExitCode, HilbenchError, worst
from hilbench.inputs.units import format_ms
from hilbench.measure.progress import Observer
from hilbench.results.folder import Run, load_run
from hilbench.results.labels import case_label, printable
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Case

PLAIN_PERIOD_S = 30.0


def _verdict_of(run: Run) -> ExitCode:
    return exit_code(run.cases, run.manifest.answers)


def under_display(
    display: "ProgressDisplay",
    measure: Callable[[], object],
    verdict_of: Callable[[Run], ExitCode] = _verdict_of,
) -> tuple[Run | None, ExitCode, str | None]:
    """What was finished, even if it was cut short; the exit code so far; and why it was cut short."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    code, message = ExitCode.OK, None
    try:
        measure()
    except KeyboardInterrupt:
        code, message = (
            ExitCode.INTERRUPTED,
            "Interrupted. The device is restored, and what was finished is kept.",
        )
    except HilbenchError as error:
        code, message = error.exit_code, f"error: {error}"
    finally:
        display.close()
    if display.folder is None:
        return None, code, message
    run = load_run(display.folder)
    lost = ExitCode.INCONCLUSIVE if run.damaged else ExitCode.OK
    return run, worst([code, lost, verdict_of(run)]), message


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


class ProgressDisplay(DownloadDisplay):
    def __init__(self, several_devices: bool = False) -> None:
        super().__init__()
        self.folder: Path | None = None
        self.comparison: Comparison | None = None
        self._several_devices = several_devices
        self._total = self._finished = self._resumed = 0
        self._under_way: dict[tuple[str, str], float] = {}
        self._began = self._said_at = time.monotonic()
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(12),
            TextColumn("{task.fields[eta]}"),
        )
        self._bar = Progress(*columns, console=console(stderr=True), transient=True, refresh_per_second=4)
        self._task = self._bar.add_task("", eta="")

    def run_started(self, folder: Path, cases: int, already_finished: int) -> None:
        self._stop_downloads()
        self.folder, self._total = folder, cases
        self._finished = self._resumed = already_finished
        self._began = self._said_at = time.monotonic()
        if self._live:
            self._bar.start()

    def progress(self, address: str, case: Case, activity: str, share_done: float) -> None:
        with self._lock:
            label = case_label(case.name, case.params)
            self._under_way[address, label] = share_done
            count, done = f"[{self._finished}/{self._total}]", self._done()
            if self._live:
                description = printable(f"{count} {label[:22]}: {activity}")[:50]
                self._bar.update(
                    self._task, description=description, completed=done, total=self._total, eta=self._eta()
                )
            elif time.monotonic() - self._said_at >= PLAIN_PERIOD_S:
                self._say(address, f"{label}: {activity}")

    def case_finished(self, result: CaseResult) -> None:
        with self._lock:
            label = case_label(result.name, result.params)
            self._under_way.pop((result.device.address, label), None)
            self._finished += 1
            if not self._live:
                median = f", P50 {format_ms(result.latency_ms.p50)} ms" if result.latency_ms.p50 else ""
                if result.tokens and result.tokens.decode_per_s and not result.streams:
                    median = f", {format_ms(result.tokens.decode_per_s)} tokens/s"
                self._say(result.device.address, f"{label}: {result.status}{median}")

    def compared(self, comparison: Comparison) -> None:
        self.comparison = comparison

    def ask(self, request: str) -> None:
        with self._lock:
            self._bar.stop()
            say(f"{request} Then press Enter.")
            sys.stdin.readline()
            self._bar.start()

    def close(self) -> None:
        super().close()
        if self._live:
            self._bar.stop()

    def _say(self, address: str, text: str) -> None:
        self._said_at = time.monotonic()
        where = f"{address} " if self._several_devices else ""
        say(f"[{self._finished}/{self._total}] {where}{text} {self._eta()}".rstrip())

    def _done(self) -> float:
        return self._finished + sum(self._under_way.values())

    def _eta(self) -> str:
        done = self._done()
        if not self._resumed < done < self._total:
            return ""
        left_s = (time.monotonic() - self._began) * (self._total - done) / (done - self._resumed)
        return f"(ETA {timedelta(seconds=round(left_s))})"
