import numpy as np
import pytest
from scipy.signal import lfilter

from hilbench.analysis.plausibility import latency_findings, slower_than_cpu
from hilbench.results.records import CaseResult, DeviceRecord, Latency


def noisy(levels_ms, seed, spread=0.05, memory=0.5):
    """With AR(1) noise, and a spike in every fiftieth sample or so."""
    random = np.random.default_rng(seed)
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(0, spread, len(levels_ms)))
    return levels_ms * np.exp(noise) * np.where(random.random(len(levels_ms)) < 0.02, 5, 1)


def steps(times_ms):
    starts_ns = np.arange(len(times_ms)) * 10**7
    return latency_findings(times_ms, starts_ns, Latency(p50=10), has_model=True)


@pytest.mark.parametrize(("count", "spread", "memory"), [(50, 0.05, 0.5), (700, 0.05, 0.9), (700, 0.3, 0.5)])
def test_noise_is_no_step(count, spread, memory):
    assert not [seed for seed in range(200) if steps(noisy(np.full(count, 10.0), seed, spread, memory))]


def test_a_slow_drift_is_no_step():
    assert not [seed for seed in range(50) if steps(noisy(np.linspace(10, 30, 2000), seed))]


@pytest.mark.parametrize(("at", "after_ms"), [(350, 15), (60, 30), (650, 15), (200, 6)])
def test_a_step_is_found_where_it_is(at, after_ms):
    for seed in range(50):
        (found,) = steps(noisy(np.where(np.arange(700) < at, 10.0, after_ms), seed))

        assert found.evidence["after_s"] == pytest.approx(at / 100, abs=0.1)
        assert found.evidence["after_ms"] == pytest.approx(after_ms, rel=0.1)


@pytest.mark.parametrize(
    ("mean", "has_model", "flagged"),
    [(0.005, True, True), (0.005, False, False), (0.0, False, True), (0.05, True, False)],
)
def test_implausibly_fast(mean, has_model, flagged):
    found = latency_findings(np.array([]), None, Latency(mean=mean), has_model)

    assert [item.code for item in found] == ["implausibly-fast"] * flagged


def case(name, p50, backend, status="valid", lock=(), interval=(None, None), **workload):
    locks = {"cpu": "max"} | dict(lock)
    return CaseResult(
        id=name,
        name="sweep",
        device=DeviceRecord(address="phone"),
        status=status,
        latency_ms=Latency(p50=p50, intervals={"p50": interval}),
        settings={"workload": {"model": "m", "backend": backend, **workload}, "lock": locks},
    )


def test_slower_than_the_fastest_comparable_cpu_case():
    found = slower_than_cpu(
        [
            case("one thread", 40, "cpu", threads=1),
            case("four threads", 10, "xnnpack", threads=4, interval=(9, 11.5)),
            case("less precise", 2, "cpu", precision="int8"),
            case("throttled", 1, "cpu", status="suspect"),
            case("slow", 20, "gpu", precision="fp16", lock={"gpu": "max"}),
            case("fast", 5, "npu"),
            case("within the noise", 12, "gpu", interval=(11, 13)),
            case("other clocks", 20, "gpu", lock={"cpu": "min"}),
            case("other work", 20, "gpu", batch=4),
        ]
    )
    assert {name: item.evidence["cpu_case"] for name, item in found.items()} == {"slow": "four threads"}


@pytest.mark.parametrize(("zeros", "severities"), [(2, []), (10, ["note"]), (60, ["suspect"])])
def test_a_coarse_timer_is_suspect_only_if_the_median_is_zero(zeros, severities):
    times_ms = np.array([0.0] * zeros + [1.0] * (100 - zeros))
    found = latency_findings(times_ms, None, Latency(p50=np.median(times_ms)), has_model=False)

    assert [item.severity for item in found] == severities
