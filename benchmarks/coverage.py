"""How often the intervals of P50, P95 and P99 hold the true percentile, and how wide they are.

python -m benchmarks.coverage [SEEDS]             simulated calls; the same figures on any machine
python -m benchmarks.coverage local [LAUNCHES]    real launches; needs a quiet machine
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from benchmarks.bars import median_s, missed, report
from hilbench.analysis.intervals import RISK, TimeSeries, ample_samples, samples_needed
from hilbench.analysis.stats import PERCENTILES, round_sizes_of, summarize
from hilbench.measure.stopping import Tally
from hilbench.protocol import Sample

NOISE, BETWEEN_LAUNCHES = 0.05, 0.03
SIZES = (1000, 5000)
LEAST_COVERAGE, MOST_WIDTH = (0.95, 0.95, 0.90), 2.0
SEED = 2024  # the estimator's constants were chosen with another
CALLS_PER_LAUNCH = 700


def autoregressive(rng, n, rho):
    """With a standard deviation of 1 from its first value on."""
    shocks = rng.normal(size=n)
    shocks[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)


def log_normal(rng, n, rho=0.0, noise=NOISE):
    return 10 * np.exp(noise * autoregressive(rng, n, rho))


def heavy_tail(rng, n, rho=0.0):
    """Student's t with three degrees of freedom, slow side only, from parts that each have a memory."""
    parts = np.array([autoregressive(rng, n, rho) for _ in range(4)])
    return 10 + np.abs(parts[0]) / np.sqrt(np.mean(parts[1:] ** 2, axis=0))


def stalls(rng, n):
    return log_normal(rng, n, 0.8) + (rng.random(n) < 0.03) * rng.exponential(50, n)


def two_cores(rng, n):
    """A quarter of the calls run on a slower core, in stays of about 20."""
    draws = np.cumsum(rng.random(n) < 1 / 15)
    return log_normal(rng, n) * np.where(rng.random(n + 1) < 0.25, 1.8, 1)[draws]


def slow_drift(rng, n):
    """A swing of 5% either way that takes between half of the run and all of it."""
    turns = rng.uniform(1, 2) * np.arange(n) / n + rng.random()
    return log_normal(rng, n) * np.exp(0.05 * np.sin(2 * np.pi * turns))


def one_launch(calls, **options):
    return lambda rng, n: (calls(rng, n, **options), [n])


def in_rounds(shares, calls=log_normal, **options):
    def draw(rng, n):
        sizes = [n * share // sum(shares) for share in shares]
        levels = np.exp(rng.normal(0, BETWEEN_LAUNCHES, len(sizes)))
        return np.concatenate([calls(rng, size, **options) for size in sizes]) * np.repeat(
            levels, sizes
        ), sizes

    return draw


WITH_BARS = {
    "independent": one_launch(log_normal),
    "AR(1) 0.8": one_launch(log_normal, rho=0.8),
    "AR(1) 0.95": one_launch(log_normal, rho=0.95),
    "10 rounds": in_rounds([1] * 10),
}
# No constant was chosen on these.
OTHERS = {
    "wide log-normal, AR(1) 0.9": one_launch(log_normal, rho=0.9, noise=0.5),
    "heavy tail": one_launch(heavy_tail),
    "heavy tail, AR(1) 0.9": one_launch(heavy_tail, rho=0.9),
    "3% stalls, AR(1) 0.8": one_launch(stalls),
    "two cores": one_launch(two_cores),
    "slow drift": one_launch(slow_drift),
    "2 rounds": in_rounds([1] * 2),
    "4 rounds": in_rounds([1] * 4),
    "5 rounds, heavy tail": in_rounds([1] * 5, heavy_tail),
    "7 rounds, two cores": in_rounds([1] * 7, two_cores),
    "6 unequal rounds": in_rounds([1, 8, 2, 4, 1, 4]),
    "10 rounds, 1% noise": in_rounds([1] * 10, noise=0.01),
}


class Outcome(NamedTuple):
    """Each is of P50, P95 and P99. `width` is the median's, over what knowing the true spread would give."""

    covered: np.ndarray
    covered_if_independent: np.ndarray
    open: np.ndarray
    width: np.ndarray
    as_mlperf: float  # the share of runs in which all three intervals are MLPerf's


def true_percentiles(draw, launches=8000):
    rng = np.random.default_rng(SEED - 1)
    return np.percentile(np.concatenate([draw(rng, 200)[0] for _ in range(launches)]), PERCENTILES)


def judge(runs, truth):
    """`runs` gives each one's times and the sizes of its rounds."""
    values, intervals = [], []
    for times_ms, sizes in runs:
        series = TimeSeries(times_ms, sizes)
        known = [series.uncertainty(percentile) for percentile in PERCENTILES]
        values.append([each.value for each in known])
        intervals.append([[each.interval for each in known], [each.if_independent for each in known]])
    ends = np.array(intervals, dtype=float)  # by run, kind, percentile and end
    low, high = np.nan_to_num(ends[..., 0], nan=-np.inf), np.nan_to_num(ends[..., 1], nan=np.inf)
    covered = ((low <= truth) & (truth <= high)).mean(axis=0)
    widths = (high - low)[:, 0]
    ideal = 2 * NormalDist().inv_cdf(1 - RISK) * np.std(values, axis=0)
    as_mlperf = ((low[:, 0] == low[:, 1]) & (high[:, 0] == high[:, 1])).all(axis=1).mean()
    return Outcome(*covered, np.isinf(widths).mean(axis=0), np.median(widths, axis=0) / ideal, as_mlperf)


def seeded(draw, n, seeds):
    return (draw(np.random.default_rng([SEED, seed]), n) for seed in range(seeds))


def until_bounded(times_ms):
    """Those that a default case would take."""
    tally = Tally(0, samples_needed(99), None, 60, until_bounded=True)
    for duration_ns in (times_ms * 1e6).astype(int).tolist():
        if not tally.add(Sample(0, duration_ns)):
            break
    return times_ms[: tally.count]


def shares(values):
    return " ".join(f"{value:6.1%}" for value in values)


def ratios(values):
    return " ".join(f"{value:4.2f}" for value in values)


def show(what, outcome):
    print(
        f"       {what:42} covered {shares(outcome.covered)} | taken as independent "
        f"{shares(outcome.covered_if_independent)} | P99 open {outcome.open[2]:4.0%} | width {ratios(outcome.width)}",
        flush=True,
    )


def simulated(seeds):
    for name, draw in (WITH_BARS | OTHERS).items():
        truth = true_percentiles(draw)
        outcomes = {n: judge(seeded(draw, n, seeds), truth) for n in SIZES}
        for n, outcome in outcomes.items():
            show(f"{name}, {n} calls", outcome)
        if name not in WITH_BARS:
            continue
        least, most = np.min([each.covered for each in outcomes.values()], axis=0), outcomes[max(SIZES)]
        report(f"{name}, covered", shares(least), "95%, 95% and 90%", all(least >= LEAST_COVERAGE))
        report(f"{name}, open at {max(SIZES)}", shares(most.open), "none", not any(most.open))
        report(f"{name}, width at {max(SIZES)}", ratios(most.width), "2", all(most.width <= MOST_WIDTH))
        if name == "independent":
            same = min(each.as_mlperf for each in outcomes.values())
            report(f"{name}, exactly MLPerf's", f"{same:.1%}", "at least 98%", same >= 0.98)


def default_length(seeds):
    """A run that stops as soon as it looks bounded could stop on its luckiest samples."""
    for name in ("independent", "AR(1) 0.8", "AR(1) 0.95"):
        draw = WITH_BARS[name]
        taken = [until_bounded(times_ms) for times_ms, _ in seeded(draw, ample_samples(99), seeds)]
        outcome = judge(((times_ms, ()) for times_ms in taken), true_percentiles(draw))
        what = f"{name}, until bounded (a median of {np.median(list(map(len, taken))):.0f} calls), covered"
        is_met = all(outcome.covered >= LEAST_COVERAGE) and not any(outcome.open)
        report(what, shares(outcome.covered), "95%, 95% and 90%, none open", is_met)


def speed():
    times_ms = log_normal(np.random.default_rng(SEED), 1_000_000, 0.8)
    ours, sorting = (median_s(partial(action, times_ms), 5) for action in (summarize, np.sort))
    print(
        f"       a million samples are summarised in {1e3 * ours:.0f} ms, {ours / sorting:.1f} times a sort"
    )


def on_this_machine(launches):
    """One long case is cut into runs of consecutive launches. The truth is the percentile of all its calls."""
    import hilbench
    from hilbench.results.samples import read_samples
    from tests.workloads import models

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = models.onnx_doubler(folder / "doubler.onnx", [1, 3, 512, 512])
        scenario = {
            "workload": {"runtime": "onnxruntime", "model": str(model), "threads": 1},
            "measure": {"rounds": launches, "iterations": launches * CALLS_PER_LAUNCH},
        }
        (folder / "launches.yaml").write_text(json.dumps(scenario))
        run = hilbench.run(folder / "launches.yaml", "local", folder / "run")
        samples = read_samples(run, run.cases[0]).measured()
    truth = np.percentile(samples.latency_ms, PERCENTILES, method="inverted_cdf")
    print(f"       P50, P95 and P99 of {launches} launches: {' '.join(f'{ms:.4g}' for ms in truth)} ms")
    # The truth must rest on far more than the run that is held against it.
    for rounds in (rounds for rounds in (1, 3, 5, 10) if launches >= 10 * rounds):
        parts = [samples.where((samples.round - 1) // rounds == at) for at in range(launches // rounds)]
        outcome = judge(((part.latency_ms, round_sizes_of(part.round)) for part in parts), truth)
        show(f"local, {len(parts)} runs of {rounds} launches", outcome)


if __name__ == "__main__":
    if sys.argv[1:2] == ["local"]:
        on_this_machine(int(sys.argv[2]) if len(sys.argv) > 2 else 300)
    else:
        seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
        simulated(seeds)
        default_length(seeds)
        speed()
    sys.exit(bool(missed))
