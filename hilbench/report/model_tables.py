"""Plans, fits and arbitration summaries for a terminal of 80 columns."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.table import Column, Table
from rich.text import Text

from hilbench.inputs.units import format_ms
from hilbench.model.arbitration.summary import ClientSummary
from hilbench.model.fitting.fit import Check
from hilbench.model.plan import Plan
from hilbench.results.labels import printable


def comparison(plans: Sequence[Plan]) -> Table:
    return _table(
        "<policy|<precision|total ms|hand-off|segments|<layers|mJ",
        (
            (
                plan.policy,
                plan.precision,
                format_ms(plan.latency_ms),
                format_ms(plan.handoff_ms),
                len(plan.segments),
                " ".join(f"{unit}:{count}" for unit, count in sorted(plan.operators.items())),
                format_ms(plan.energy_mj),
            )
            for plan in plans
        ),
    )


def segments(plan: Plan) -> Table:
    return _table(
        "<segment|layers|<unit|compute ms|hand-off|<bound by|of peak",
        (
            (
                segment.first if segment.layers == 1 else f"{segment.first} .. {segment.last}",
                segment.layers,
                segment.unit,
                format_ms(segment.time_ms),
                format_ms(segment.handoff_ms),
                segment.bound,
                f"{segment.peak_share:.0%}",
            )
            for segment in plan.segments
        ),
    )


def layers(plan: Plan) -> Table:
    return _table(
        "<layer|<op|<unit|ms|hand-off|<bound by|of peak",
        (
            (
                step.name,
                step.op[:16],
                step.unit,
                format_ms(step.time_ms),
                format_ms(step.handoff_ms) if step.handoff_ms else "",
                step.bound,
                f"{step.peak_share:.0%}",
            )
            for step in plan.layers
        ),
    )


def checks(rows: Sequence[Check]) -> Table:
    return _table(
        "<network|<unit|measured ms|left out ms|error",
        (
            (
                Path(row.measurement.network).name,
                row.measurement.unit,
                format_ms(row.measurement.latency_ms),
                format_ms(row.held_out_ms),
                "-" if row.error is None else f"{row.error:+.0%}",
            )
            for row in rows
        ),
    )


def clients(summaries: Sequence[ClientSummary]) -> Table:
    return _table(
        "<client|prio|done|P50|P95|P99|wait|paused|starved",
        (
            (
                client.name,
                client.priority,
                f"{client.endings.get('completed', 0)}/{client.requested}",
                *(format_ms(client.latency_ms[name]) for name in ("p50", "p95", "p99")),
                format_ms(client.waiting_ms["mean"]),
                client.preemptions,
                client.starved,
            )
            for client in summaries
        ),
    )


def _table(headings: str, rows: Iterable[Sequence[object]]) -> Table:
    """`<` aligns a column left. Only the first column, a name, may wrap."""
    columns = [
        Column(
            heading.lstrip("<"),
            justify="left" if "<" in heading else "right",
            no_wrap=index > 0 and heading != "<layers",
            overflow="fold",
        )
        for index, heading in enumerate(headings.split("|"))
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
