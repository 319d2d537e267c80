"""The pictures that set a run's cases against each other."""

from collections.abc import Iterator, Sequence

from hilbench.report.html import distributions, prediction, sweeps
from hilbench.report.html.canvas import Picture
from hilbench.results.records import CaseResult


def pictures(
    cases: Sequence[CaseResult], rows: Sequence[distributions.Distribution], all_rows: int
) -> Iterator[Picture]:
    whose = ", of each case's first stream" if any(case.streams for case in cases) else ""
    halves = [Picture(f"Latency against {key}{whose}", svg, False) for key, svg in sweeps.curves(cases)]
    if scatter := prediction.against_measured(cases):
        labels = dict.fromkeys(case.prediction["label"] for case in cases if case.prediction)
        halves.append(Picture(f"Measured against predicted ({', '.join(labels)})", scatter, False))
    yield from halves
    if heat_map := sweeps.heat_map(cases, has_neighbour=len(halves) % 2 == 1):
        yield Picture(f"P50 in milliseconds{whose}", *heat_map)
    if len(rows) > 1:
        part = f" of {len(rows)} of the {all_rows:,} cases" if len(rows) < all_rows else ""
        yield Picture(f"Distributions{part}", distributions.draw(rows), True)
