"""CSV: one row for each case, or for each stream of a case that has several."""

import csv
import io
import re
from collections.abc import Sequence

from hilbench.results.figures import COMMON, FIGURES, LATENCY, PERCENTILES, by_stream, metrics_of
from hilbench.results.folder import Run
from hilbench.results.labels import printable
from hilbench.results.records import CaseResult

# Scripts read columns by their place. So these keep theirs, and any other figure goes at the end of the row.
_PLACED = [
    FIGURES[name]
    for name in ("throughput", "init", "first", "memory", "energy", "predicted", "deadline_misses")
]


def render(run: Run) -> str:
    params = list(dict.fromkeys(key for case in run.cases for key in case.params))
    appended = [*(figure for figure in COMMON if figure not in (*LATENCY, *_PLACED)), *metrics_of(run.cases)]
    has_streams, answers = any(case.streams for case in run.cases), run.manifest.answers
    rows = []
    for case in run.cases:
        sentences = [each.sentence for each in answers if case.id in each.cases or not each.cases]
        for stream, own in by_stream(case):
            row = _row(own, params)
            if has_streams:
                row["stream"] = stream
            if answers:
                row["answers"] = " ".join(sentences)
            row |= {figure.csv_column: figure.of(own) for figure in appended}
            rows.append(row | {"effective_n": own.latency_ms.effective_n.get("p50")})
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    if rows:
        writer.writerow(map(inert, rows[0].keys()))
    writer.writerows(map(inert, row.values()) for row in rows)
    return output.getvalue()


def _row(case: CaseResult, params: Sequence[str]) -> dict[str, object]:
    intervals = case.latency_ms.intervals
    return {
        "id": case.id,
        "name": case.name,
        "device": case.device.address,
        "emulated": case.device.emulated,
        **{key if "." in key or key == "variant" else f"param.{key}": case.params.get(key) for key in params},
        "status": case.status,
        "n": case.latency_ms.n,
        **{figure.csv_column: figure.of(case) for figure in LATENCY},
        **{
            f"{figure.name}_{end}_ms": bound
            for figure in PERCENTILES
            for end, bound in zip(("low", "high"), intervals.get(figure.name, (None, None)), strict=True)
        },
        "per_item_p50_ms": case.latency_per_item_ms and case.latency_per_item_ms.p50,
        **{figure.csv_column: figure.of(case) for figure in _PLACED},
        "rounds": case.rounds,
        "fallback": case.placement.fallback,
        "clocks": case.checks.clocks,
        "heat": case.checks.heat,
        "expectations": " ".join(f"{result.metric}:{result.verdict}" for result in case.expectations),
        "findings": " ".join(dict.fromkeys(item.code for item in case.findings)),
    }


def inert(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    # A spreadsheet would run such text as a formula.
    text = printable(value)
    return f"'{text}" if re.match(r"\s*[=+@-]|\t", text) else text
