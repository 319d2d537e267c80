"""The doctor's checks as a table, and then what to do."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table

from hilbench.doctor.diagnosis import CheckResult, Diagnosis
from hilbench.report.terminal import line, section
from hilbench.results.labels import one_line, shortened

_STYLES = {"ok": "green", "limited": "yellow", "unavailable": "dim", "skipped": "dim", "failed": "bold red"}
_LONGEST_DETAIL = 300


def view(address: str, diagnosis: Diagnosis) -> RenderableType:
    return Group(
        *section(_heading(address, diagnosis), [_table(diagnosis.checks)]),
        *section("What to do", _bullets(_steps(diagnosis.checks))),
        *section("What else you could do", _bullets(diagnosis.advice)),
        line(_verdict(diagnosis.checks), "bold"),
    )


def _heading(address: str, diagnosis: Diagnosis) -> str:
    if not diagnosis.device:
        return address or "No device"
    software = diagnosis.device["software"]
    system = f"Android {software['android']}" if software["android"] else software["build"]
    facts = ", ".join(filter(None, [software["model"], software["soc"], system]))
    return one_line(f"{address}{' (emulated)' * diagnosis.device['emulated']}: {facts}").rstrip(":")


def _table(checks: Sequence[CheckResult]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(max_width=16)
    table.add_column(overflow="fold")
    for (status, detail), alike in itertools.groupby(checks, lambda check: (check.status, check.detail)):
        names = _joined([check.name for check in alike])
        table.add_row(
            line(status, _STYLES[status]), line(names), line(shortened(detail, _LONGEST_DETAIL).rstrip("."))
        )
    return table


def _steps(checks: Sequence[CheckResult]) -> list[str]:
    """Each piece of advice once, and that for failures first."""
    names_by_advice = defaultdict(list)
    for check in sorted(checks, key=lambda check: check.status != "failed"):
        if check.advice:
            names_by_advice[check.advice].append(check.name)
    return [f"{_joined(names)}: {advice}" for advice, names in names_by_advice.items()]


def _joined(names: Iterable[str]) -> str:
    """Several backends of one runtime name it once: `litert cpu/gpu`."""
    groups = itertools.groupby((name.partition(" ") for name in names), lambda parts: parts[0])
    return ", ".join(f"{first} {'/'.join(parts[2] for parts in group)}".strip() for first, group in groups)


def _bullets(sentences: Sequence[str]) -> Iterator[Table]:
    table = Table.grid(padding=(0, 1))
    table.add_column()
    table.add_column(overflow="fold")
    for sentence in sentences:
        table.add_row("-", line(sentence))
    if sentences:
        yield table


def _verdict(checks: Sequence[CheckResult]) -> str:
    counts: Counter[str] = Counter(check.status for check in checks)
    tally = ", ".join(f"{counts[status]} {status}" for status in _STYLES if counts[status])
    return f"Checks: {tally}."
