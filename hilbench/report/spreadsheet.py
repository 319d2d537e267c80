"""CSV: one row for each case."""

import csv
import io
import re

from hilbench.results.folder import Run
from hilbench.results.labels import printable
from hilbench.results.records import CaseResult


def render(run: Run) -> str:
    params = list(dict.fromkeys(key for case in run.cases for key in case.params))
    rows = [_row(case, params) for case in run.cases]
    if answers := run.manifest.answers:
        for row, case in zip(rows, run.cases, strict=True):
            row["answers"] = " ".join(
                each.sentence for each in answers if case.id in each.cases or not each.cases
            )
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows(
        [[_cell(value) for value in row] for row in (*rows[:1], *(row.values() for row in rows))]
    )
    return output.getvalue()


def _row(case: CaseResult, params: list[str]) -> dict[str, object]:
    latency, per_item = case.latency_ms, case.latency_per_item_ms
    return {
        "id": case.id,
        "name": case.name,
        "device": case.device.address,
        "emulated": case.device.emulated,
        **{key if "." in key or key == "variant" else f"param.{key}": case.params.get(key) for key in params},
        "status": case.status,
        "n": latency.n,
        **{f"{name}_ms": getattr(latency, name) for name in ("p50", "p95", "p99", "min", "mean", "max")},
        **{
            f"{name}_{end}_ms": bound
            for name in ("p50", "p95", "p99")
            for end, bound in zip(("low", "high"), latency.intervals.get(name, (None, None)), strict=True)
        },
        "per_item_p50_ms": per_item and per_item.p50,
        "throughput_per_s": case.throughput_per_s,
        "init_ms": case.startup_ms.init,
        "first_ms": case.startup_ms.first,
        "peak_memory_mb": case.peak_memory_mb,
        "energy_mj": case.energy.per_inference_mj if case.energy and case.energy.reliable else None,
        "predicted_ms": (case.prediction or {}).get("latency_ms"),
        "deadline_misses": case.pacing and case.pacing.misses,
        "rounds": case.rounds,
        "fallback": case.placement.fallback,
        "clocks": case.checks.clocks,
        "heat": case.checks.heat,
        "expectations": " ".join(f"{result.metric}:{result.verdict}" for result in case.expectations),
        "findings": " ".join(dict.fromkeys(item.code for item in case.findings)),
    }


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    # A spreadsheet would run such text as a formula.
    text = printable(value)
    return f"'{text}" if re.match(r"\s*[=+@-]|\t", text) else text
