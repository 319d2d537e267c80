"""The terminal's view of a run: percentiles first, then what each case's verdict rests on."""

import io
from collections.abc import Iterator

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hilbench.inputs.units import format_hz, format_ms
from hilbench.report.text import case_label, printable
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult, LockRecord

WIDTH = 80
LAYERS_SHOWN = 10

_STYLES = {
    **dict.fromkeys(("valid", "met"), "green"),
    **dict.fromkeys(("suspect", "inconclusive"), "yellow"),
    **dict.fromkeys(("failed", "missed"), "red"),
}


def render(run: Run) -> str:
    output = io.StringIO()
    Console(file=output, width=WIDTH, color_system=None).print(view(run))
    return "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())


def view(run: Run) -> RenderableType:
    devices = dict.fromkeys(
        case.device.address + (" (emulated)" if case.device.emulated else "") for case in run.cases
    )
    parts: list[RenderableType] = [
        Text(printable(f"{run.manifest.name} on {', '.join(devices) or 'no device yet'}"), "bold")
    ]
    if any(case.device.emulated for case in run.cases):
        parts.append(
            Text("Emulated numbers: they come from a model of the SoC, not from hardware.", "yellow")
        )
    parts.append(_percentiles(run.cases))
    advice: dict[str, str] = {}
    for case in run.cases:
        if lines := list(_details(case)):
            parts += [
                Text(case_label(case.name, case.params), "bold"),
                Padding(Group(*lines), (0, 0, 0, 2), expand=False),
            ]
        advice |= {item.code: item.advice for item in case.findings if item.advice}
    if advice:
        parts += [Text("\nWhat to do", "bold")]
        parts += [
            Padding(Text(printable(f"{code}: {text}")), (0, 0, 0, 2), expand=False)
            for code, text in advice.items()
        ]
    if run.unfinished:
        parts.append(
            Text(f"\nUnfinished cases: {run.unfinished}. `run --resume` goes on with them.", "yellow")
        )
    return Group(*parts)


def grid(*columns: str, left: int = 1) -> Table:
    """A table whose first `left` columns are text, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(columns):
        table.add_column(
            column, justify="left" if index < left else "right", overflow="fold", no_wrap=index >= left
        )
    return table


def _percentiles(cases: list[CaseResult]) -> Table:
    table = grid("case", "status", "n", "P50 ms", "P95 ms", "P99 ms", "mean", "max", "per s", left=2)
    table.columns[1].no_wrap = True
    for case in cases:
        latency = case.latency_ms
        figures = (latency.p50, latency.p95, latency.p99, latency.mean, latency.max, case.throughput_per_s)
        status = Text(case.status, _STYLES.get(case.status, "dim"))
        table.add_row(
            Text(case_label(case.name, case.params)), status, str(latency.n or "-"), *map(format_ms, figures)
        )
    return table


def describe_lock(lock: LockRecord) -> str:
    if not lock.applied or lock.mode == "requested":
        return f"{lock.clock} {lock.requested} ({'requested' if lock.applied else 'not applied'})"
    limits = [format_hz(end) for end in dict.fromkeys((lock.min_hz, lock.max_hz)) if end]
    text = f"at least {limits[0]}" if lock.mode == "floor" else "..".join(limits)
    return " ".join(filter(None, [lock.clock, text, lock.governor]))


def _details(case: CaseResult) -> Iterator[RenderableType]:
    for item in case.findings:
        yield Text.assemble(
            (printable(item.code), _STYLES.get(item.severity, "cyan")), printable(f": {item.message}")
        )
    for result in case.expectations:
        value = result.value if isinstance(result.value, str) else format_ms(result.value)
        text = f": {result.metric} {result.bound}, measured {value}" + (
            f" ({result.reason})" if result.reason else ""
        )
        yield Text.assemble((result.verdict, _STYLES[result.verdict]), printable(text))
    if case.status != "skipped":
        yield from (Text(printable(line), "dim") for line in _facts(case) if line)
    if case.layers:
        yield _layers(case)


def _facts(case: CaseResult) -> Iterator[str]:
    latency, start, cold = case.latency_ms, case.startup_ms, case.cold_startup_ms
    yield ", ".join(f"{name} {check}" for name, check in case.checks)
    if case.locks:
        yield f"locks: {', '.join(map(describe_lock, case.locks))}"
    low, high = latency.intervals.get("p99", (None, None))
    if low is not None and high is not None:
        yield f"P99 lies between {format_ms(low)} and {format_ms(high)} ms (98% confidence)"
    if latency.source == "program" and latency.p99 is None and latency.max is not None:
        yield f"the program gives no samples; P99 is at most its maximum, {format_ms(latency.max)} ms"
    if latency.source == "launches":
        yield "each sample is from a launch of its own"
    figures = {
        "load {} ms": start.init,
        "first inference {} ms": start.first,
        "cold load {} ms": cold and cold.init,
        "cold first inference {} ms": cold and cold.first,
        "per item {} ms": case.latency_per_item_ms
        and (case.latency_per_item_ms.p50 or case.latency_per_item_ms.mean),
        "peak memory {} MB": case.peak_memory_mb,
    }
    if case.energy:
        figures["{} mJ each" + ("" if case.energy.reliable else " (unreliable)")] = (
            case.energy.per_inference_mj
        )
    shown = [
        text.format(format_ms(value)) for text, value in figures.items() if isinstance(value, int | float)
    ]
    yield ", ".join([*shown, *(f"{name} {format_ms(value)}" for name, value in case.metrics.items())])
    if case.accuracy:
        yield ", ".join(
            f"{name} {value:.4g}" for name, value in case.accuracy if isinstance(value, int | float)
        )
    for attempt in case.earlier_attempts:
        yield f"attempt {attempt.attempt} was {attempt.status}, with a P50 of {format_ms(attempt.latency_ms.p50)} ms"


def _layers(case: CaseResult) -> Table:
    table = grid(f"slowest of {len(case.layers)} layers", "op", "unit", "ms", "transfer", "cycles", left=3)
    for layer in sorted(case.layers, key=lambda layer: (-(layer.time_ms or 0), -(layer.cycles or 0)))[
        :LAYERS_SHOWN
    ]:
        names = (Text(printable(name or "-")[:60]) for name in (layer.name, layer.op, layer.unit))
        table.add_row(
            *names, format_ms(layer.time_ms), format_ms(layer.transfer_ms), str(layer.cycles or "-")
        )
    return table
