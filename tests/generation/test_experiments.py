"""Soak, co-run and zones with a decoder, each with its cause planted."""

import numpy as np
import pytest

from hilbench.analysis.evidence import TimedStretch
from hilbench.analysis.expectations import exit_code
from hilbench.analysis.timings import Timings
from hilbench.errors import ExitCode
from hilbench.experiments import soak
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import Telemetry
from hilbench.results.tokens import TokenTimes
from hilbench.scenario.experiment import Experiment
from tests.report.synthetic import PHONE
from tests.rig.scenarios import codes, emulated, model, run_on


def soaked(requests, generated, growth, slower_from_s=np.inf, first=1.0, later=1.0):
    """A token takes 40 ms at first, and `growth` times as long at the end of an answer."""
    random, now_s, rows = np.random.default_rng(0), 0.0, []
    for position in list(range(1, generated + 1)) * requests:
        time_s = 0.8 if position == 1 else 0.04 * (1 + (growth - 1) * position / generated)
        time_s *= random.lognormal(0, 0.03) * (
            1 if now_s < slower_from_s else first if position == 1 else later
        )
        rows.append((1, 128, position, 0, round(now_s * 1e9), round(time_s * 1e9)))
        now_s += time_s
    tokens = TokenTimes(*np.transpose(rows))
    starts_ns = tokens.first.start_ns
    timings = Timings(starts_ns, starts_ns, np.append(starts_ns[1:], round(now_s * 1e9)))
    stretch = TimedStretch(timings, Telemetry(np.empty(0), {}), [], [], tokens)
    return soak.observe(Experiment(type="soak"), stretch)[0]


@pytest.mark.parametrize(("requests", "generated"), [(1, 4000), (3, 2000), (60, 64)])
def test_the_growing_cache_is_no_cliff(requests, generated):
    assert soaked(requests, generated, growth=1.8)["cliff_s"] is None


@pytest.mark.parametrize(
    ("requests", "generated", "first", "later"), [(3, 2000, 1.3, 1.3), (60, 64, 1, 1.3), (60, 64, 1.3, 1)]
)
def test_a_cliff_in_either_phase_is_found(requests, generated, first, later):
    facts = soaked(requests, generated, 1.8, 130, first, later)
    peak, sustained = facts["peak_tokens"], facts["sustained_tokens"]

    assert facts["cliff_s"] == pytest.approx(130, abs=5)
    assert peak["decode_per_s"] / sustained["decode_per_s"] == pytest.approx(later, rel=0.02)
    assert peak["prefill_per_s"] / sustained["prefill_per_s"] == pytest.approx(first, rel=0.08)


def test_a_soak_without_timed_samples_does_not_pass():
    case = CaseResult(id="a", name="a", device=PHONE, status="valid")
    assert exit_code([case], list(soak.answers(Experiment(type="soak"), [case]))) == ExitCode.INCONCLUSIVE


def test_a_co_run_gives_what_each_kind_loses_and_bounds_each_by_its_own(tmp_path, decoder):
    streams = {
        "camera": {"workload": model(), "load": {"rate": 100}},
        "assistant": {"workload": decoder({"weights": "q4_0"}, backend="gpu", generated_tokens=8)},
    }
    run = run_on(
        emulated(),
        tmp_path,
        experiment="corun",
        streams=streams,
        lock={"gpu": "max", "ddr": "max"},
        measure={"iterations": 100, "time_limit": 0.5},
        expect={"mean": "50ms", "decode_per_s": 5},
    )
    camera, assistant, together = run.cases
    (answer,) = run.manifest.answers
    row = answer.evidence["assistant"]

    assert [stream.tokens for stream in together.streams] == [None, together.tokens]
    assert together.energy.per_token_mj is None and assistant.latency_ms.n < 100 == camera.latency_ms.n
    assert [[each.metric for each in case.expectations if each.verdict == "met"] for case in run.cases] == [
        ["mean"],
        ["decode_per_s"],
        ["mean", "decode_per_s"],
    ]
    assert row["together_ms"]["p50"] == together.tokens.next_ms.p50 and row["modelled_p99_ms"] is None
    assert row["together_tokens"]["decode_per_s"] < 0.9 * row["alone_tokens"]["decode_per_s"]
    assert "assistant gives" in answer.sentence and "camera takes" in answer.sentence


def test_quick_calls_wait_for_the_requests_beside_them(tmp_path, decoder):
    streams = {"camera": {"workload": model(backend="npu")}, "assistant": {"workload": decoder()}}
    measure = {"time_limit": 2.5, "warmup": 0, "sample_rate": 1}
    (case,) = run_on(
        emulated(), tmp_path, streams=streams, lock={"npu": "max", "ddr": "max"}, measure=measure
    ).cases

    assert case.latency_ms.n * case.latency_ms.mean == pytest.approx(2500, rel=0.01)
    assert codes(case)["few-samples"]["message"].startswith(
        "assistant: For an upper bound, the first token's"
    )


def test_zones_spread_the_decode_rate(tmp_path, decoder):
    sections = {"measure": {"duration": 0.5}, "sweep": {"conditions.ambient": [10, 25]}}
    run = run_on(emulated(), tmp_path, experiment="zones", workload=decoder(), **sections)
    rates = run.manifest.answers[0].evidence["per_s"]
    assert list(rates.values()) == [case.tokens.decode_per_s for case in run.cases]
