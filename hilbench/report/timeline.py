"""A case on the device's clock: each round's samples, telemetry and troubled spans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hilbench.results.folder import Run
from hilbench.results.records import CaseResult, Finding
from hilbench.results.samples import Samples, read_telemetry
from hilbench.results.telemetry import Telemetry


@dataclass(frozen=True)
class Span:
    """A stretch in which the finding `code` held."""

    code: str
    start_s: float
    duration_s: float


@dataclass(frozen=True)
class Round:
    """Times are since boot. `start_s` and `end_s` enclose the measured calls, or else the whole launch."""

    number: int
    start_s: float
    end_s: float
    samples: Samples
    telemetry: Telemetry
    spans: Sequence[Span]


def rounds_of(run: Run, case: CaseResult, samples: Samples) -> list[Round]:
    telemetry = read_telemetry(run, case)
    rounds: list[Round] = []
    for number in sorted({*np.unique(samples.round).tolist(), *telemetry}):
        own = samples.where(samples.round == number)
        seen = telemetry.get(number) or Telemetry(np.empty(0), {})
        measured = own.where(~own.is_warmup)
        if measured.has_timestamps:
            start_s = measured.start_ns.min() / 1e9
            end_s = (measured.start_ns + measured.duration_ns).max() / 1e9
        else:
            start_s, end_s = seen.time_s[[0, -1]] if len(seen.time_s) else (0.0, 0.0)
        spans = [span for item in case.findings for span in _spans(item, number, float(start_s))]
        rounds.append(Round(number, float(start_s), float(end_s), own, seen, spans))
    return rounds


def _spans(finding: Finding, number: int, start_s: float) -> list[Span]:
    evidence = finding.evidence
    by_round = evidence.get("spans_by_round") or {
        str(evidence.get("rounds", [number])[0]): evidence.get("spans")
    }
    spans = by_round.get(str(number)) or ()
    return [Span(finding.code, start_s + after_s, duration_s) for after_s, duration_s in spans]
