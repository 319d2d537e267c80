"""What may be asked of a decoder, and what is said where it cannot be had."""

import pytest

import hilbench
from hilbench.analysis.expectations import weigh
from hilbench.errors import InputError
from hilbench.measure.plan import checked_streams
from hilbench.results.records import CaseResult, Latency, Tokens
from hilbench.tuning.objective import Objective
from tests.model.decoders import write_gguf
from tests.report.synthetic import PHONE
from tests.rig.scenarios import write_scenario


def case_of(tmp_path, **sections):
    return hilbench.load_scenario(write_scenario(tmp_path, **sections)).cases()[0]


@pytest.mark.parametrize(
    "expect",
    [
        {"tokens.next_ms.p99": "0.2s", "tokens.decode_per_s": 10},
        {"tokens": {"next_ms": {"P99": "0.2s"}, "decode_per_s": 10}},
        {"next_ms": {"p99": "0.2s"}, "decode_per_s": 10},
    ],
)
def test_a_figure_may_be_named_as_in_the_json(tmp_path, decoder, expect):
    bounds = case_of(tmp_path, workload=decoder(), expect=expect).settings.expect.bounds()
    limits = {name: (bound.relation, bound.limit) for name, bound in bounds.items()}
    assert limits == {"next_token_p99": ("<=", 200), "decode_per_s": (">=", 10)}
    assert Objective.named("tokens.next_ms.p99") == Objective.named("next_token_p99")


@pytest.mark.parametrize(
    ("expect", "cause"),
    [
        ({"ttft": "2s"}, "Use first_token_p50"),
        ({"tokens": {"next_ms": 3}}, "Use next_token_p50"),
        ({"tokens_per_s": 10}, "Use decode_per_s"),
        ({"next_ms.p99": 3, "next_token_p99": 4}, "next_token_p99 is bounded twice"),
        ({"tokens": {"decode_per_sec": 3}}, "Did you mean 'decode_per_s'"),
    ],
)
def test_another_word_for_a_figure_leads_to_its_name(tmp_path, decoder, expect, cause):
    with pytest.raises(InputError, match=cause):
        case_of(tmp_path, workload=decoder(), expect=expect)


@pytest.mark.parametrize(
    ("lengths", "figure", "reason"),
    [
        (None, "decode_per_s", "no token was timed"),
        ((8, 1), "next_token_p99", "one token has no decode"),
        ((1, 8), "prefill_per_s", "has no prefill"),
    ],
)
def test_a_bound_on_a_figure_that_cannot_come_says_why(lengths, figure, reason):
    times = {"first_ms": Latency(), "next_ms": Latency()}
    tokens = lengths and Tokens(prompt_tokens=lengths[0], generated_tokens=lengths[1], **times)
    case = CaseResult(
        id="1", name="chat", device=PHONE, status="valid", tokens=tokens, settings={"expect": {figure: 10}}
    )
    (judged,) = weigh(case).expectations
    assert judged.verdict == "inconclusive" and reason in judged.reason


def test_a_request_past_a_gguf_files_context_is_refused_without_a_device(tmp_path):
    file = write_gguf(tmp_path / "chat.gguf", settings={"context_length": 100})

    def check(**lengths):
        workload = {"runtime": "llama.cpp", "model": str(file), **lengths}
        return checked_streams(case_of(tmp_path, workload=workload), emulated=False)

    assert check(prompt_tokens=96, generated_tokens=4)
    with pytest.raises(
        InputError, match=r"workload\.prompt_tokens: .* context of 100 tokens, too few for 97"
    ):
        check(prompt_tokens=97, generated_tokens=4)
