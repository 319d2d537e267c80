"""The pictures that set a run's cases against each other."""

from collections.abc import Iterator, Sequence

from hilbench.report.formats.html import distributions, prediction, sweeps
from hilbench.report.formats.html.canvas import Picture
from hilbench.results.records import CaseResult


def pictures(
    cases: Sequence[CaseResult], rows: Sequence[distributions.Distribution], all_rows: int
) -> Iterator[Picture]:
    halves = [Picture(f"Latency against {key}", svg, False) for key, svg in sweeps.curves(cases)]
    if scatter := prediction.against_measured(cases):
        labels = dict.fromkeys(case.prediction["label"] for case in cases if case.prediction)
        halves.append(Picture(f"Measured against predicted ({', '.join(labels)})", scatter, False))
    yield from halves
    if heat_map := sweeps.heat_map(cases, has_neighbour=len(halves) % 2 == 1):
        has_means = any(case.latency_ms.mean and not case.latency_ms.p50 for case in cases)
        yield Picture(f"{'P50, or else the mean,' if has_means else 'P50'} in milliseconds", *heat_map)
    if len(rows) > 1:
        part = f" of {len(rows)} of the {all_rows:,} cases" if len(rows) < all_rows else ""
        yield Picture(f"Distributions{part}", distributions.draw(rows), True)
