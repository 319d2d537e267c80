"""What a request to a language model costs, beside a measured case and in a fit."""

import json
from types import SimpleNamespace

import pytest

from hilbench.analysis import fit_sources
from hilbench.analysis.prediction import with_prediction
from hilbench.errors import InputError
from hilbench.formats import load_decoder
from hilbench.model.compute import Compute
from hilbench.model.fitting.fit import fit
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.generation import predict_generation
from hilbench.model.predict import predict
from hilbench.model.terms import TOKEN_TERMS
from hilbench.report.facts import facts_of
from hilbench.results.records import CaseResult, Latency, Pacing, Tokens
from tests.report.synthetic import PHONE


def board(gflops=100, gbps=10, **efficiency):
    cpu = {"gflops": {"fp32": gflops, "fp16": 2 * gflops, "int8": 4 * gflops}, "gbps": gbps, "dispatch_us": 5}
    return Compute.model_validate(
        {"memory": {"gbps": 100}, "units": {"cpu": cpu | {"efficiency": efficiency}}}
    )


@pytest.fixture
def described(write):
    def path(name="m", **changes):
        sizes = {"blocks": 2, "width": 4096, "feed_forward": 8192, "vocabulary": 8000, "heads": 32}
        return write(f"{name}.yaml", json.dumps({"decoder": sizes | {"weights": "q4_0"} | changes}))

    return path


def test_prefill_follows_arithmetic_and_decode_follows_bandwidth(described):
    decoder = load_decoder(described())
    plain, quicker, wider = (
        predict_generation(decoder, each, 128, 8) for each in (board(), board(gflops=200), board(gbps=20))
    )
    assert (plain.prefill.bound, plain.decode.bound) == ("compute", "memory")
    assert quicker.prefill_per_s / plain.prefill_per_s == pytest.approx(2, rel=0.03)
    assert wider.prefill_per_s / plain.prefill_per_s == pytest.approx(1, rel=0.03)
    assert quicker.decode_per_s / plain.decode_per_s < 1.1 < 1.7 < wider.decode_per_s / plain.decode_per_s


def test_a_token_takes_as_long_as_its_weights_and_cache_take_to_read(described):
    weights = 2 * (4 * 4096 * 4096 + 3 * 4096 * 8192) + 8000 * 4096
    plan = predict_generation(load_decoder(described(kv_heads=32)), board(gflops=1e6), 1, 8002)
    for position in (1, 3000, 8001):
        read = weights * 18 / 32 + (position + 1) * 2 * 2 * 4096 * 2
        assert plan.token_ms(position) == pytest.approx(read / 8e6, rel=0.02)


def test_grouped_heads_a_quantised_cache_and_a_window_each_slow_the_growth(described):
    def growth_ms(name, **changes):
        plan = predict_generation(load_decoder(described(name, **changes)), board(gflops=1e6), 1000, 3000)
        return plan.token_ms(3000) - plan.token_ms(1000)

    full = growth_ms("full")
    assert growth_ms("grouped", kv_heads=8) == pytest.approx(full / 4, rel=0.01)
    assert growth_ms("quantised", cache="q8_0") == pytest.approx(full * 8.5 / 16, rel=0.01)
    assert growth_ms("window", window=1501) == pytest.approx(full / 4, rel=0.01)
    assert growth_ms("alternate", window=500, full_attention_every=2) == pytest.approx(full / 2, rel=0.01)


@pytest.mark.parametrize("generated", [1, 2, 12])
def test_a_request_is_the_sum_of_its_passes(described, reference, generated):
    decoder = load_decoder(described(window=24))
    passes = [decoder.graph(20), *(decoder.graph(1, 20 + later) for later in range(generated - 1))]
    total_ms = sum(predict(each, reference, policy="gpu").latency_ms for each in passes)
    whole = predict_generation(decoder, reference, 20, generated, policy="gpu").whole
    assert whole.latency_ms == pytest.approx(total_ms, rel=1e-4)
    assert sum(step.time_ms for step in whole.layers) + whole.handoff_ms == pytest.approx(total_ms)
    assert ("decode *.ffn_up" in [step.name for step in whole.layers]) == (generated > 1)


@pytest.mark.parametrize("lengths", [(0, 1), (1, 0), (10**6, 1), (5, 5, 5)])
def test_lengths_that_no_request_has(described, lengths):
    with pytest.raises(InputError, match="a request has"):
        predict_generation(load_decoder(described()), board(), *lengths)


def measured(path, compute, cached=0, **workload):
    """A case of 100 and 20 tokens on a device that `compute` describes exactly."""
    plan = predict_generation(load_decoder(path), compute, 100, 20, cached)
    tokens = Tokens(
        prompt_tokens=100 - cached,
        generated_tokens=20,
        first_ms=Latency(p50=plan.first_ms),
        next_ms=Latency(p50=plan.decode.latency_ms),
        prefill_per_s=plan.prefill_per_s,
    )
    workload = {"runtime": "llama.cpp", "model": str(path), "prompt_tokens": 100, **workload}
    latency = Latency(p50=plan.latency_ms, mean=plan.latency_ms)
    fields = {"status": "valid", "settings": {"workload": workload}, "latency_ms": latency, "tokens": tokens}
    return CaseResult(id=path.stem, name=path.stem, device=PHONE, **fields)


def test_a_case_has_each_phase_beside_its_prediction(described):
    case = with_prediction(measured(described(), board(gbps=4)), board())
    tokens = CaseResult.model_validate_json(case.model_dump_json()).prediction["tokens"]
    assert tokens["first_ratio"] < 1.05 < 2.2 < tokens["next_ratio"] < 2.5
    assert tokens["first_ratio"] < case.prediction["ratio"] < tokens["next_ratio"]
    assert (tokens["prefill_bound"], tokens["decode_bound"]) == ("compute", "memory")
    shown = {fact.name: value for fact, value in facts_of(case).items()}
    assert float(shown["predicted decode"]) == pytest.approx(tokens["decode_per_s"], rel=0.01)


def test_neither_a_cached_prompt_nor_a_queue_counts_as_prefill(described):
    cached = measured(described(), board(), cached=99, prompt_cache=True)
    plain = measured(described(), board())
    waited = plain.tokens.model_copy(update={"first_ms": Latency(p50=1e5)})
    pacing = Pacing.model_construct(service_ms=plain.latency_ms)
    for case in (cached, plain.model_copy(update={"tokens": waited, "pacing": pacing})):
        tokens = with_prediction(case, board()).prediction["tokens"]
        assert (tokens["first_ratio"], tokens["next_ratio"]) == pytest.approx((1, 1))


def test_a_case_without_timed_tokens_says_why_it_has_no_prediction(described):
    case = measured(described(), board(), runtime="llama-bench").model_copy(update={"tokens": None})
    assert "runtime: llama.cpp" in with_prediction(case, board()).no_prediction


def test_a_fit_learns_arithmetic_and_bandwidth_from_requests(described, tmp_path, monkeypatch):
    device = board(gflops=400, gbps=6)
    paths = described("a"), described("b", width=1024, weights="f16"), described("c", weights="q8_0")
    run = SimpleNamespace(
        cases=[measured(path, device) for path in paths], manifest=SimpleNamespace(is_calibration=False)
    )
    monkeypatch.setattr(fit_sources, "load_run", lambda folder: run)
    fitted = fit(fit_sources.read_run(tmp_path).usable)
    assert [row["phase"] for row in fitted.as_json()["measurements"]] == ["prefill", "decode"] * 3
    unseen = load_decoder(described("d", width=2048, kv_heads=4, weights="q6_k"))
    truth, guess = (predict_generation(unseen, each, 300, 50) for each in (device, fitted.compute))
    assert (guess.first_ms, guess.next_ms) == pytest.approx((truth.first_ms, truth.next_ms), rel=0.1)
    # Each of the three types of weights is badly predicted from the other two.
    assert (guess.whole.label, guess.whole.confidence.error_pct > 25) == ("rough", True)


def test_a_fit_tells_the_kernels_of_a_prompt_from_those_of_a_token(described):
    """As in a build whose prompts go through BLAS, and whose tokens have no vector instructions."""
    device = board(gflops=400, token_gemm=0.005, token_attention=0.003, unpacking=0.01)
    decoder = load_decoder(described(width=512, feed_forward=1024, heads=8))

    def passes(*prompts):
        for prompt in prompts:
            for phase, graph in (("prefill", decoder.graph(prompt)), ("decode", decoder.graph(1, prompt))):
                yield Measurement("m", graph, "cpu", predict(graph, device).latency_ms, "int8", phase=phase)

    fitted = fit(list(passes(16, 64, 400))).compute
    for item in passes(32, 150, 600):
        assert predict(item.graph, fitted).latency_ms == pytest.approx(item.latency_ms, rel=0.1)


def test_a_profile_fitted_to_other_networks_has_no_terms_for_tokens(example):
    fitted = fit([Measurement("mixer", example("patch-mixer"), "cpu", 10.0)]).compute
    assert not fitted.units["cpu"].efficiency.keys() & TOKEN_TERMS
