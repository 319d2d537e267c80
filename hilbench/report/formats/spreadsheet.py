"""CSV: one row for each case, or for each stream of a case that has several."""

import csv
import io
import re
from collections.abc import Sequence

from hilbench.results.folder import Run
from hilbench.results.labels import printable
from hilbench.results.records import CaseResult, StreamResult


def render(run: Run) -> str:
    params = list(dict.fromkeys(key for case in run.cases for key in case.params))
    has_streams, answers = any(case.streams for case in run.cases), run.manifest.answers
    rows = []
    for case in run.cases:
        sentences = [each.sentence for each in answers if case.id in each.cases or not each.cases]
        streams: Sequence[StreamResult | CaseResult] = case.streams or (case,)
        for stream in streams:
            row = _row(case, stream, params)
            if has_streams:
                row["stream"] = stream.name if case.streams else None
            if answers:
                row["answers"] = " ".join(sentences)
            rows.append(row)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows(
        [[inert(value) for value in row] for row in (*rows[:1], *(row.values() for row in rows))]
    )
    return output.getvalue()


def _row(case: CaseResult, stream: StreamResult | CaseResult, params: list[str]) -> dict[str, object]:
    """A case with one workload is its own stream."""
    latency, is_first = stream.latency_ms, not case.streams or stream is case.streams[0]
    per_item = case.latency_per_item_ms if is_first else None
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
        "throughput_per_s": stream.throughput_per_s,
        "init_ms": stream.startup_ms.init,
        "first_ms": stream.startup_ms.first,
        "peak_memory_mb": case.peak_memory_mb,
        "energy_mj": case.energy.per_inference_mj if case.energy and case.energy.reliable else None,
        "predicted_ms": (case.prediction or {}).get("latency_ms"),
        "deadline_misses": stream.pacing and stream.pacing.misses,
        "rounds": case.rounds,
        "fallback": stream.placement.fallback,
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
