"""A case's layers one by one: as they were measured, and as the scheduler model has them."""

from collections.abc import Sequence
from dataclasses import dataclass

from hilbench.inputs.units import format_ms
from hilbench.results.records import CaseResult

TEXT_COLUMNS = 3


@dataclass(frozen=True)
class LayerTable:
    """The slowest layer first. A column of figures that would be empty is left out."""

    kind: str  # measured or predicted
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def layer_tables(case: CaseResult) -> list[LayerTable]:
    """The runtime's own layers come first, since it fuses and renames those of the file."""
    return [table for table in (_measured(case), _predicted(case)) if table.rows]


def _measured(case: CaseResult) -> LayerTable:
    rows = [
        [
            each.name,
            each.op,
            each.unit,
            *map(format_ms, (each.time_ms, each.transfer_ms or None)),
            each.cycles,
        ]
        for each in sorted(case.layers, key=lambda each: (-(each.time_ms or 0), -(each.cycles or 0)))
    ]
    return _table("measured", ["layer", "op", "unit", "ms", "transfer", "cycles"], rows)


def _predicted(case: CaseResult) -> LayerTable:
    """One that has no measured time, as when the runtime fused it away, comes after all that have."""
    layers = case.prediction["layers"] if case.prediction else []
    rows = [
        [
            *(row["name"], row["op"], row["unit"]),
            *map(
                format_ms, (row["measured_ms"], row["predicted_ms"], row["ratio"], row["handoff_ms"] or None)
            ),
            row["bound"],
        ]
        for row in sorted(layers, key=lambda row: (-(row["measured_ms"] or 0), -row["predicted_ms"]))
    ]
    headings = ["layer", "op", "unit", "ms", "predicted ms", "ratio", "hand-off", "bound by"]
    return _table("predicted", headings, rows)


def _table(kind: str, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> LayerTable:
    texts = [[str(cell or "-") for cell in row] for row in rows]
    kept = [at for at in range(len(headings)) if at < TEXT_COLUMNS or any(row[at] != "-" for row in texts)]
    return LayerTable(kind, [headings[at] for at in kept], [[row[at] for at in kept] for row in texts])
