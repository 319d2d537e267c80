import numpy as np
import pytest

from hilbench.analysis.check import verdict
from hilbench.scenario.workload import OutputCheck
from hilbench.workloads import metric
from hilbench.workloads.base import PassError
from hilbench.workloads.reference import Reference

STATES = np.array([[[1.0, 2.0], [3.0, 1.0], [9.0, 9.0]]])  # two tokens, and padding
OTHER_PADDING = STATES * [[1], [1], [-1]]
NOISE = np.random.default_rng(0).normal(size=(3, 1, 50))


def judged(expected, actual, again=None, is_text=False, **check):
    masks, axes = ([[np.array([[True, True, False]])]], [1]) if is_text else ([], [])
    right = Reference(["one"], [], [[np.arange(3)]], [expected], [again or expected], masks, axes, None)
    accuracy, findings = verdict(right, [actual], OutputCheck(**check))
    return accuracy, {item.code: item.message for item in findings}


@pytest.mark.parametrize(
    ("actual", "check", "is_right"),
    [
        (OTHER_PADDING, {}, True),
        (OTHER_PADDING, {"ignore_padding": False}, False),
        (STATES * [[1], [-1], [1]], {}, False),
        (STATES * [[1], [1], [np.nan]], {}, False),
        (OTHER_PADDING[:, [1, 0, 2]], {"pool": "mean"}, True),
        (OTHER_PADDING[:, [1, 0, 2]], {"pool": "cls"}, False),
        (STATES * [[1], [-1], [-1]], {"pool": "cls"}, True),
        (STATES * [[-1], [1], [-1]], {"pool": "last"}, True),
        (STATES * [[-1], [1], [1]], {"pool": "mean"}, False),
    ],
)
def test_which_part_of_an_output_counts(actual, check, is_right):
    _, findings = judged([STATES], [actual], is_text=True, **check)
    assert list(findings) == ([] if is_right else ["wrong-output"])


def test_pooling_needs_tokens():
    with pytest.raises(PassError, match="batch x tokens x features"):
        judged([NOISE[0]], [NOISE[0]], pool="mean")


@pytest.mark.parametrize("again", [NOISE[1], NOISE[0][:, :40]], ids=["other values", "another length"])
def test_a_random_model_is_said_to_be(again):
    accuracy, findings = judged([NOISE[0]], [NOISE[2][:, :45]], [again])
    assert accuracy is None and list(findings) == ["unchecked"] and "is random" in findings["unchecked"]


@pytest.mark.parametrize(("factor", "fault"), [(np.nan, "NaN"), (0, "all zero")])
def test_a_random_model_can_still_be_broken(factor, fault):
    assert fault in judged([NOISE[0]], [NOISE[2] * factor], [NOISE[1]])[1]["wrong-output"]


def test_outputs_beside_a_random_one_are_compared():
    accuracy, findings = judged([NOISE[0], STATES], [NOISE[2], -STATES], [NOISE[1], STATES])
    assert accuracy.cosine == pytest.approx(-1) and "1 of its 2 outputs" in findings["unchecked"]


def test_a_little_noise_is_no_excuse():
    _, findings = judged([NOISE[0]], [NOISE[2]], [NOISE[0] + 0.01 * NOISE[1]])
    assert list(findings) == ["wrong-output"]


def written(tmp_path, source):
    (tmp_path / "score.py").write_text(source, encoding="utf-8-sig")
    return f"{tmp_path / 'score.py'}:score"


def test_a_limit_on_the_users_metric_replaces_that_on_the_cosine(tmp_path, capfd):
    (tmp_path / "neighbour.py").write_text("FACTOR = 10")
    source = "from neighbour import FACTOR\ndef score(expected, actual, inputs):\n"
    own = written(
        tmp_path, source + "    print('hello'); return FACTOR * actual[0][0].sum() / inputs[0][0].sum()"
    )

    accuracy, findings = judged([STATES], [OTHER_PADDING], metric=own, min_score=-40)
    assert accuracy.score == pytest.approx(-110 / 3) and accuracy.cosine < 0 and not findings
    _, findings = judged([STATES], [STATES[:, :2]], metric=own, min_score=30)
    assert "score.py:score gives 23.3333, under 30" in findings["wrong-output"]
    assert not capfd.readouterr().out


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def score(a, b):\n    return 1 / 0", "raised ZeroDivisionError on line 2"),
        ("import absent_module\nscore = 1", "raised ModuleNotFoundError on line 1"),
        ("def score(a): ...", r"takes \(a\), and has to take the first two or more of \(expected, actual"),
        ("def score(a, b): ...", "returned None, not one number"),
        ("def score(a, b): return float('nan')", "returned nan"),
        ("import os\ndef score(a, b): os._exit(3)", "ended its process with status 3"),
    ],
)
def test_a_metrics_mistakes_are_named(tmp_path, source, cause):
    with pytest.raises(PassError, match=cause):
        metric.score(OutputCheck(metric=written(tmp_path, source)).metric, {"expected": [], "actual": []})


@pytest.mark.parametrize(
    ("source", "cause"), [("\ndef score(", "score.py:2: "), ("raise SystemExit", "has no function 'score'")]
)
def test_some_show_without_running_the_file(tmp_path, source, cause):
    (found,) = metric.problems(OutputCheck(metric=written(tmp_path, source)).metric)
    assert cause in found
