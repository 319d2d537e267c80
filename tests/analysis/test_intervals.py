import numpy as np
import pytest
from scipy import stats

import hilbench
from benchmarks import coverage
from benchmarks.coverage import OTHERS, WITH_BARS, log_normal, until_bounded
from hilbench.analysis.dependence import DesignEffect
from hilbench.analysis.expectations import weigh
from hilbench.analysis.intervals import TimeSeries
from hilbench.analysis.stats import PERCENTILES, round_sizes_of, sample_findings, summarize
from hilbench.comparison.estimates import from_samples
from hilbench.measure.stopping import Tally
from hilbench.protocol import Sample
from hilbench.results.records import CaseResult, DeviceRecord
from hilbench.results.samples import read_samples
from tests.rig.scenarios import emulated, model, run_on


def calls(n, rho=0.0, seed=0):
    return log_normal(np.random.default_rng(seed), n, rho)


@pytest.mark.parametrize("name", WITH_BARS)
def test_the_intervals_cover_and_are_neither_open_nor_too_wide(name):
    draw = WITH_BARS[name]
    outcome = coverage.judge(coverage.seeded(draw, 5000, 120), coverage.true_percentiles(draw, 600))
    assert all(outcome.covered >= coverage.LEAST_COVERAGE)
    assert not any(outcome.open) and all(outcome.width <= coverage.MOST_WIDTH)
    if name == "independent":
        assert outcome.as_mlperf >= 0.97
    else:
        assert outcome.covered_if_independent[0] < 0.7


@pytest.mark.parametrize("name", WITH_BARS | OTHERS)
def test_no_interval_is_narrower_than_mlperfs(name):
    for n in (30, 140, 700, 3000):
        times_ms, sizes = next(coverage.seeded((WITH_BARS | OTHERS)[name], n, 1))
        series = TimeSeries(times_ms, sizes)
        for known in map(series.uncertainty, PERCENTILES):
            for end, theirs, side in zip(known.interval, known.if_independent, (-1, 1), strict=True):
                assert end is None or side * end >= side * theirs


@pytest.mark.parametrize(
    "times_ms",
    [[5], [5, 6], [0] * 700, [7] * 700, [0] * 400 + [1] * 300, [1] * 699 + [1e9], [1, 2] * 350, range(700)],
    ids=lambda times_ms: f"{len(times_ms)} calls up to {max(times_ms)}",
)
@pytest.mark.parametrize("in_rounds", [False, True])
def test_an_interval_holds_its_percentile_whatever_the_times(times_ms, in_rounds):
    latency = summarize(times_ms, round_sizes=[1, 0, len(times_ms) - 1] if in_rounds else ())
    for name, (low, high) in latency.intervals.items():
        assert (low or 0) <= getattr(latency, name) <= (np.inf if high is None else high)
        assert 1 <= latency.effective_n[name] <= latency.n


def test_students_t_is_scipys_or_a_little_more():
    for degrees in (*range(2, 40), 999):
        assert 0.999 < DesignEffect(1, degrees).t / stats.t.ppf(0.99, degrees) < 1.01


def test_the_effective_number_is_that_of_the_distinct_calls():
    counts = [summarize(np.repeat(calls(500, seed=seed), 10)).effective_n["p50"] for seed in range(40)]
    assert np.median(counts) == pytest.approx(500, rel=0.2)
    assert summarize(calls(662)).effective_n == {"p50": 662, "p95": 662, "p99": 662}


def test_one_burst_of_slow_calls_counts_as_few():
    times_ms = calls(700)
    times_ms[300:307] *= 5
    latency = summarize(times_ms)
    assert latency.intervals["p99"][1] is None and latency.effective_n["p99"] < 200
    (few,) = (item for item in sample_findings(latency) if item.code == "few-samples")
    assert f"P99 needs 662 independent samples and these count as {latency.effective_n['p99']}" in few.message


def test_a_comparison_takes_the_same_variance():
    times_ms, sizes = next(coverage.seeded(WITH_BARS["10 rounds"], 1000, 1))
    rounds = np.repeat(np.arange(10), sizes)
    estimate = from_samples(times_ms, rounds).estimates["p50"]
    low, high = summarize(times_ms, round_sizes=round_sizes_of(rounds)).intervals["p50"]
    margin = stats.t.ppf(0.99, estimate.groups - 1) * estimate.log_variance**0.5
    assert (estimate.groups, np.log(high / low) / 2) == (10, pytest.approx(margin, rel=0.15))


def test_a_default_case_goes_on_until_it_is_bounded_and_no_further_under_drift():
    independent, alike = until_bounded(calls(9000)), until_bounded(calls(9000, 0.6))
    drifting = until_bounded(calls(9000) + np.arange(9000))
    assert len(independent) == 662 < len(alike) < len(drifting) == 2648
    assert all(summarize(each).intervals["p99"][1] for each in (independent, alike, drifting))


def test_the_time_limit_ends_a_case_that_is_not_yet_bounded():
    tally = Tally(0, 662, 8, 8, until_bounded=True)
    for call in range(2000):
        tally.add(Sample(call * 10**7, 9 * 10**6 + call))
    assert (tally.done, tally.count) == (True, 801)


def test_expectations_on_open_and_bounded_intervals():
    def judged(latency, limit_ms):
        settings = {"expect": {"p99": f"<= {limit_ms}ms"}}
        device = DeviceRecord(address="local")
        case = CaseResult(
            id="a", name="a", device=device, status="valid", settings=settings, latency_ms=latency
        )
        (result,) = weigh(case).expectations
        return result.verdict, result.reason or ""

    short, long = summarize(calls(700, 0.95)), summarize(calls(5000, 0.95))
    verdicts = [judged(short, limit)[0] for limit in (short.p50, (short.p99 + short.max) / 2, 2 * short.max)]
    assert verdicts == ["missed", "inconclusive", "met"]
    verdict, reason = judged(long, 1.001 * long.p99)
    assert verdict == "met" and "reaches across the bound" in reason
    assert judged(long, 2 * long.p99) == ("met", "")


@pytest.mark.parametrize("rounds", [1, 4])
def test_a_run_stores_and_shows_what_its_intervals_rest_on(tmp_path, rounds):
    run = run_on(emulated(), tmp_path, workload=model(), measure={"iterations": 400, "rounds": rounds})
    (case,) = hilbench.load_run(run.path).cases
    times_ms = read_samples(run, case).measured().latency_ms
    expected = summarize(times_ms, round_sizes=[400 // rounds] * rounds)
    assert (case.latency_ms.intervals, case.latency_ms.effective_n) == (
        expected.intervals,
        expected.effective_n,
    )
    for kind in ("table", "md", "html"):
        text = " ".join(hilbench.render(run, kind).split())
        assert f"Effective samples for P50: {expected.effective_n['p50']} of 400." in text
        assert ("variation between launches is not included" in text) == (rounds == 1)
