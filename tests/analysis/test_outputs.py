import numpy as np
import pytest

from hilbench.analysis.outputs import IncomparableError, judge
from hilbench.scenario.workload import OutputCheck

SCORES = np.array([[1.0, 4.0, 2.0, 3.0], [4.0, 3.0, 2.0, 1.0]])


def compare(expected, actual, labels=None, **check):
    accuracy, findings = judge(["input"], 1, [expected], [actual], labels, OutputCheck(**check))
    return accuracy, next((item.message for item in findings), None)


def test_the_figures():
    actual = np.array([[1.0, 4.0, 3.0, 2.0], [4.0, 3.0, 2.0, 1.0]])
    accuracy, _ = compare([SCORES], [actual], labels=[3, 1], top_k=2)

    assert (accuracy.max_error, accuracy.top_k_agreement) == (1, 0.75)
    assert accuracy.cosine == pytest.approx(59 / 60)
    assert (accuracy.label_accuracy, accuracy.reference_label_accuracy) == (0.5, 1)


@pytest.mark.parametrize(
    ("actual", "check", "fault"),
    [
        (SCORES + 0.01, {}, None),
        (SCORES + 0.01, {"max_error": 0.001}, "over the limit"),
        (SCORES[:, ::-1], {}, "cosine"),
        (SCORES * 2, {}, "100% of the reference"),
        (SCORES * 0, {}, "cosine of 0.0000"),
        (np.where(SCORES == 1, np.nan, SCORES), {}, "2 NaN"),
        (SCORES * np.inf, {}, "8 infinite"),
    ],
)
def test_what_counts_as_wrong(actual, check, fault):
    accuracy, message = compare([SCORES], [actual], **check)

    assert fault in message if fault else message is None
    assert np.isfinite([accuracy.max_error, accuracy.cosine]).all()


def test_zeros_masks_and_huge_values_that_agree_are_right():
    outputs = [np.zeros(3), np.array([-np.inf, 1.0]), np.full(4, 1e300), np.zeros((1, 0))]
    accuracy, message = compare(outputs, outputs)

    assert (accuracy.cosine, accuracy.non_finite, message) == (pytest.approx(1), 0, None)


def test_a_small_output_is_not_drowned_by_a_large_one():
    assert "cosine" in compare([SCORES * 1e6, np.array([1.0, 0.0])], [SCORES * 1e6, np.array([0.0, 1.0])])[1]


def test_outputs_may_be_reordered_flattened_or_channels_last():
    image = np.random.default_rng(0).random((1, 3, 2, 4))
    converted = [(-SCORES).ravel(), np.moveaxis(image, 1, 3).ravel(), SCORES.ravel()]

    assert compare([SCORES, -SCORES, image], converted, channels_last=True)[0].max_error == 0


@pytest.mark.parametrize(
    ("actual", "labels", "cause"),
    [
        ([SCORES[0]], None, "output of 8 values"),
        ([SCORES], [1], "1 labels for 2"),
        ([SCORES.astype(str)], None, "real"),
    ],
)
def test_what_cannot_be_compared_is_an_error(actual, labels, cause):
    with pytest.raises(IncomparableError, match=cause):
        compare([SCORES], actual, labels)
