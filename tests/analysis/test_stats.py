import math
import random
import re
import time

import numpy as np
import pytest
from scipy.stats import binom

from hilbench.analysis.intervals import TimeSeries
from hilbench.analysis.stats import is_steady, sample_findings, samples_needed, summarize
from hilbench.analysis.timings import Timings, pacing_of


def shuffled_ranks(n):
    return np.random.default_rng(0).permutation(n) + 1


@pytest.mark.parametrize("n", [1, 2, 7, 20, 60, 100, 101, 662, 700, 1000])
def test_percentiles_are_numpys_inverted_cdf(n):
    times = np.random.default_rng(n).lognormal(size=n)
    latency = summarize(times)
    assert [latency.p50, latency.p95, latency.p99] == list(
        np.percentile(times, [50, 95, 99], method="inverted_cdf")
    )
    assert (latency.min, latency.mean, latency.max) == pytest.approx((times.min(), times.mean(), times.max()))


@pytest.mark.parametrize(("percentile", "needed"), [(95, 130), (99, 662)])
def test_a_percentile_is_bounded_from_mlperfs_count_on(percentile, needed):
    name = f"p{percentile}"
    short, enough = (summarize(shuffled_ranks(n)) for n in (needed - 1, needed))
    assert samples_needed(percentile) == needed
    assert (short.intervals[name][1], enough.intervals[name][1]) == (None, needed)
    assert name in sample_findings(short)[0].evidence["needed"]
    assert all(name not in item.evidence["needed"] for item in sample_findings(enough))


def test_percentiles_and_bounds_against_mlperf_loadgen(tmp_path):
    loadgen = pytest.importorskip("mlperf_loadgen")
    chance = random.Random(1)

    def answer(queries):
        until = time.perf_counter() + chance.expovariate(1e4)
        while time.perf_counter() < until:
            pass
        loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(query.id, 0, 0) for query in queries])

    settings, log = loadgen.TestSettings(), loadgen.LogSettings()
    settings.scenario, settings.mode = loadgen.TestScenario.SingleStream, loadgen.TestMode.PerformanceOnly
    # With a count that is no multiple of 20, its floor(n p) index and the nearest rank are the same sample.
    settings.min_query_count = settings.max_query_count = 3001
    settings.min_duration_ms, settings.single_stream_target_latency_percentile = 0, 0.95
    log.log_output.outdir, log.log_output.copy_summary_to_stdout, log.enable_trace = (
        str(tmp_path),
        False,
        True,
    )
    system, library = (
        loadgen.ConstructSUT(answer, lambda: None),
        loadgen.ConstructQSL(8, 8, lambda _: None, lambda _: None),
    )
    loadgen.StartTestWithLogSettings(system, library, settings, log)
    loadgen.DestroyQSL(library)
    loadgen.DestroySUT(system)

    trace = (tmp_path / "mlperf_log_trace.json").read_text()
    times = np.array([int(time_ns) for time_ns in re.findall(r'"complete_ns":\s*(\d+)', trace)], dtype=float)
    latency = summarize(times)
    summary = (tmp_path / "mlperf_log_summary.txt").read_text()
    assert latency.n == 3001
    for percentile in (50, 95, 99):
        theirs = re.search(rf"{percentile}\.00 percentile latency \(ns\)\s*: (\d+)", summary)
        assert getattr(latency, f"p{percentile}") == int(theirs[1])
    for percentile in (95, 99):
        theirs = re.search(rf"Early stopping {percentile}(?:\.0)?th percentile estimate: (\d+)", summary)
        # On a busy machine these calls are not independent.
        assert TimeSeries(times).uncertainty(percentile).if_independent[1] == int(theirs[1])


@pytest.mark.parametrize("n", [5, 11, 64, 700, 12_345, 1_000_000])
def test_the_bounds_are_scipys_binomial_ranks(n):
    for percentile, (low, high) in zip(
        (50, 95, 99), summarize(shuffled_ranks(n)).intervals.values(), strict=True
    ):
        below, above = (binom.ppf(0.01, n, tail / 100) - 1 for tail in (percentile, 100 - percentile))
        assert (low, high) == (below if below > 0 else None, n + 1 - above if above > 0 else None)


def test_the_intervals_cover_the_true_percentiles():
    chance, missed = np.random.default_rng(0), 0
    for _ in range(300):
        intervals = summarize(chance.exponential(size=1000)).intervals
        missed += sum(
            not intervals[f"p{p}"][0] <= -math.log(1 - p / 100) <= intervals[f"p{p}"][1] for p in (50, 95, 99)
        )
    assert 0 < missed <= 0.02 * 900


def test_outliers_are_flagged_and_kept():
    latency = summarize([*np.random.default_rng(0).normal(10, 0.2, 698), 50, 80])
    assert (latency.n, latency.max, latency.outliers) == (700, 80, 2)
    assert [item.code for item in sample_findings(latency)] == ["outliers"]


def test_a_warm_up_is_steady_only_once_it_stops_falling():
    times = [10 + 30 * 0.9**n for n in range(100)]
    assert not is_steady(times[:20])
    assert is_steady(times)


def test_deadline_misses_count_from_the_scheduled_time():
    due = np.arange(8) * 10_000_000
    waits = np.array([0, 9, 9, 0, 9, 9, 9, 0]) * 1_000_000
    pacing = pacing_of(Timings(due, due + waits, due + waits + 2_000_000), 100, 0.01)
    assert (pacing.misses, pacing.longest_streak, pacing.service_ms.max) == (5, 3, 2)
