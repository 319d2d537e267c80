"""How well one side's figures are known: from its samples, or else from what its program reported."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from hilbench.analysis.intervals import TICK_MS as TICK_MS
from hilbench.analysis.intervals import Interval, TimeSeries
from hilbench.analysis.stats import PERCENTILES, round_sizes_of, samples_needed
from hilbench.results.figures import LATENCY, by_stream, figure_named, metrics_of
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult, Latency
from hilbench.results.samples import Integers, Samples, read_samples
from hilbench.results.telemetry import Values
from hilbench.results.tokens import TokenTimes, read_tokens

Method = Literal["rounds", "blocks", "launches", "summary"]

MIN_ROUNDS = 3
REPETITIONS = 5  # behind a mean and its deviation, where a log does not say: llama-bench's default


@dataclass(frozen=True)
class Estimate:
    """`bounds` would hold if the calls were independent; None is no bound.

    `log_variance` allows for dependence, and is as certain as if it came from so many independent `groups`.
    """

    value: float
    bounds: Interval
    log_variance: float = 0.0
    groups: int = 0


@dataclass(frozen=True)
class Side:
    """One stream of one case. `estimates` is by the figure's name, for those that are known."""

    method: Method
    n: int | None
    estimates: Mapping[str, Estimate]

    @property
    def is_bounded(self) -> bool:
        """Whether there were calls enough to bound any figure of its latency."""
        return any(None not in self.estimates[f.name].bounds for f in LATENCY if f.name in self.estimates)


def read_sides(run: Run, case: CaseResult) -> dict[str | None, Side]:
    """By the stream's name, which is None in a case with one workload."""
    samples, tokens = read_samples(run, case), read_tokens(run, case)
    return {
        name: side_of(own, samples.measured(at), tokens.get(at))
        for at, (name, own) in enumerate(by_stream(case))
    }


def side_of(stream: CaseResult, samples: Samples | None = None, tokens: TokenTimes | None = None) -> Side:
    """Without its samples it has the same values, at once, and wider bounds."""
    latency = stream.latency_ms
    side = from_samples(samples.latency_ms, samples.round, latency) if samples else from_summary(latency)
    others = dict([*_from_tokens(stream, tokens), *_from_deviations(stream)])
    return replace(side, estimates={**side.estimates, **others}) if others else side


def _from_tokens(case: CaseResult, times: TokenTimes | None) -> Iterator[tuple[str, Estimate]]:
    for token in ("first", "next") if case.tokens else ():
        latency, own = getattr(case.tokens, f"{token}_ms"), times and getattr(times, token)
        known = (from_samples(own.latency_ms, own.round) if own else from_summary(latency)).estimates
        yield from ((f"{token}_token_{name}", each) for name, each in known.items() if name != "mean")


def _from_deviations(case: CaseResult) -> Iterator[tuple[str, Estimate]]:
    """A runtime's own figures that come as a mean and its standard deviation."""
    count = case.latency_ms.n or REPETITIONS
    for figure in metrics_of([case]):
        mean, stdev = figure.of(case), figure_named(figure.stdev).of(case) if figure.stdev else None
        if mean and stdev is not None and count > 1:
            yield figure.name, Estimate(mean, (mean, mean), (stdev / mean) ** 2 / count, count)
        elif mean and figure.stdev:
            yield figure.name, Estimate(mean, (None, None))


def from_samples(times_ms: Values, rounds: Integers, stored: Latency | None = None) -> Side:
    """In order of time, each with its round's number. `stored` is their summary, where a case has it already."""
    sizes = round_sizes_of(rounds)
    latency = Latency(n=len(times_ms), min=times_ms.min(), mean=times_ms.mean(), max=times_ms.max())
    within_a_launch: Method = "launches" if stored and stored.source == "launches" else "blocks"
    # Not from the stored intervals, which an earlier release may have made.
    series = TimeSeries(times_ms, sizes)
    known = {f"p{percentile}": series.uncertainty(percentile) for percentile in PERCENTILES}
    estimates = {
        name: Estimate(each.value, each.if_independent, each.log_variance, each.degrees + 1)
        for name, each in known.items()
    }
    method = "rounds" if len(sizes) >= MIN_ROUNDS else within_a_launch
    return Side(method, len(times_ms), {**from_summary(latency).estimates, **estimates})


def from_summary(latency: Latency) -> Side:
    """Without samples, all that is known of a figure is that it lies between the extremes."""
    estimates = {}
    for name, percentile in {"mean": 50, **{f"p{p}": p for p in PERCENTILES}}.items():
        if (value := getattr(latency, name)) is not None:
            enough = (latency.n or 0) >= samples_needed(percentile)
            estimates[name] = Estimate(value, (latency.min, latency.max) if enough else (None, None))
    return Side("summary", latency.n, estimates)
