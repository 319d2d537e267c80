"""One model across a device's backends: one table, and a sentence that names the best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from hilbench.inputs.units import format_ms
from hilbench.report.digest import digest, standing
from hilbench.report.formats.table import _remarks
from hilbench.report.terminal import grid, line, section, spaced, styled
from hilbench.results.figures import FIGURES, PERCENTILES
from hilbench.results.folder import Run
from hilbench.results.labels import counted
from hilbench.results.records import CaseResult
from hilbench.vocabulary import UNITS, is_cpu

BACKEND = "workload.backend"
TIE = 1.03  # one launch of each cannot tell a smaller difference

_COLUMNS = {
    **{f"{figure.label}\nms": figure for figure in PERCENTILES},
    "mean\nms": FIGURES["mean"],
    "start-up\nms": FIGURES["cold_start"],
    "memory\nMB": FIGURES["memory"],
}


def suits(run: Run) -> bool:
    """Whether the cases differ in nothing but the backend, and have nothing to show that this view leaves out."""
    plain = (list(case.params) == [BACKEND] and not (case.layers or case.pacing) for case in run.cases)
    return (
        bool(run.cases)
        and all(plain)
        and all(answer.experiment == "baseline" for answer in run.manifest.answers)
    )


def view(run: Run) -> RenderableType:
    told = digest(run)
    told = replace(told, remarks=[remark for remark in told.remarks if remark.code != "backend-absent"])
    devices: dict[str, list[CaseResult]] = {}
    for case in run.cases:
        devices.setdefault(case.device.address, []).append(case)
    names = {address: f"{address}: " * (len(devices) > 1) for address in devices}
    return Group(
        line(told.title, "bold"),
        *(line(caution, "yellow") for caution in told.cautions),
        Text(),
        *section("Findings", _remarks(told)),
        *(_table(own, address if len(devices) > 1 else None) for address, own in devices.items()),
        Text.assemble(styled(told.verdict), f". {told.outcome}"),
        *(line(names[address] + best(own), "bold") for address, own in devices.items()),
    )


def _table(cases: Sequence[CaseResult], title: str | None) -> RenderableType:
    """Of one device's cases. The mean stands in where a program gives no percentiles."""
    columns = {name: figure for name, figure in _COLUMNS.items() if any(figure.of(case) for case in cases)}
    if "P50\nms" in columns:
        columns.pop("mean\nms")
    is_checked = any(case.accuracy for case in cases)
    rows = grid("backend", "status", "ran on", "n", *columns, *["output\nerror"] * is_checked, left=3)
    rows.columns[0].no_wrap = rows.columns[1].no_wrap = True
    for case in cases:
        error = FIGURES["max_error"].of(case)
        rows.add_row(
            line(case.params[BACKEND]),
            Text("\n").join(map(styled, standing(case))),
            line(_ran_on(case)),
            str(case.latency_ms.n or "-"),
            *(format_ms(figure.of(case)) for figure in columns.values()),
            *["-" if error is None else f"{error:.2g}"] * is_checked,
        )
    return Group(*[line(title, "bold")] * bool(title), spaced(rows), *_skipped(cases))


def best(cases: Sequence[CaseResult]) -> str:
    """Of one device's cases. Only a valid one can be the best."""
    valid = sorted((case for case in cases if case.status == "valid" and _typical_ms(case)), key=_typical_ms)
    if not valid:
        return "No backend gave a valid result, so none is the best."
    first = valid[0]
    figure = "P50" if first.latency_ms.p50 else "a mean of"
    winner = f"The best backend is {first.params[BACKEND]}, with {figure} {format_ms(_typical_ms(first))} ms"
    if len(valid) == 1:
        return f"{winner}. No other gave a valid result." if len(cases) > 1 else f"{winner}."
    other, ratio = valid[1].params[BACKEND], _typical_ms(valid[1]) / _typical_ms(first)
    if ratio < TIE:
        return f"{winner}, but {other} is about as fast."
    return f"{winner}: {ratio:.3g} times as fast as {other}."


def _typical_ms(case: CaseResult) -> float:
    return case.latency_ms.p50 or case.latency_ms.mean or 0.0


def _ran_on(case: CaseResult) -> str:
    placement = case.placement
    if case.status in ("failed", "skipped"):
        return "-"
    name = placement.delegate or ""
    name = name.upper() if name in UNITS else name
    if placement.fallback == "unknown":
        return "unknown"
    if any(item.code == "simulated" for item in case.findings):
        return f"{name} (simulated)"
    if placement.fallback == "partial":
        share = placement.delegated_share
        return f"{name}{f' {min(max(share, 0.01), 0.99):.0%}' if share else ''} + CPU"
    if placement.fallback == "none" and not is_cpu(placement.delegate):
        return name
    return f"CPU, {counted(case.threads, 'thread')}" if case.threads else "CPU"


def _skipped(cases: Sequence[CaseResult]) -> Iterator[Text]:
    reasons = [item.message for case in cases for item in case.findings if item.code == "backend-absent"]
    yield from (line(reason, "dim") for reason in reasons)
    if reasons:
        yield Text()
