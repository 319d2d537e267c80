"""A run's progress on stderr: a live bar on a terminal, plain lines elsewhere."""

import time
from datetime import timedelta
from pathlib import Path

from rich.progress import BarColumn, Progress, TextColumn

from hilbench.cli.output import console, say
from hilbench.inputs.units import format_ms
from hilbench.measure.progress import Observer
from hilbench.report.text import case_label, printable
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Case

PLAIN_PERIOD_S = 30.0


class ProgressDisplay(Observer):
    def __init__(self) -> None:
        self.folder: Path | None = None
        self._total = self._finished = self._resumed = 0
        self._label = ""
        self._began = self._said_at = time.monotonic()
        self._live = console(stderr=True).is_terminal
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(16),
            TextColumn("{task.fields[eta]}"),
        )
        self._bar = Progress(
            *columns,
            console=console(stderr=True),
            transient=True,
            disable=not self._live,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("", eta="")

    def run_started(self, folder: Path, cases: int, already_finished: int) -> None:
        self.folder, self._total = folder, cases
        self._finished = self._resumed = already_finished
        self._began = time.monotonic()
        if self._live:
            self._bar.start()

    def case_started(self, case: Case) -> None:
        self._label = f"[{self._finished + 1}/{self._total}] {case_label(case.name, case.params)}"
        self._said_at = time.monotonic()
        self.progress("starting", 0.0)

    def progress(self, activity: str, share_done: float) -> None:
        done = self._finished + share_done
        if self._live:
            description = printable(f"{self._label[:28]}: {activity}")[:50]
            self._bar.update(
                self._task, description=description, completed=done, total=self._total, eta=self._eta(done)
            )
        elif time.monotonic() - self._said_at >= PLAIN_PERIOD_S:
            self._said_at = time.monotonic()
            say(f"{self._label}: {activity} {self._eta(done)}")

    def case_finished(self, result: CaseResult) -> None:
        self._finished += 1
        if not self._live:
            median = f", P50 {format_ms(result.latency_ms.p50)} ms" if result.latency_ms.p50 else ""
            say(f"{self._label}: {result.status}{median} {self._eta(self._finished)}".rstrip())

    def notice(self, message: str) -> None:
        say(message)

    def close(self) -> None:
        if self._live:
            self._bar.stop()

    def _eta(self, done: float) -> str:
        if not self._resumed < done < self._total:
            return ""
        left_s = (time.monotonic() - self._began) * (self._total - done) / (done - self._resumed)
        return f"(ETA {timedelta(seconds=round(left_s))})"
