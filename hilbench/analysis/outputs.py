"""Is the answer right? A model's outputs against the fp32 CPU reference's, and against labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.results.findings import finding
from hilbench.results.records import Accuracy, Finding
from hilbench.scenario.workload import OutputCheck

Tensors = Sequence[NDArray[Any]]

# A difference below this is rounding, however small the outputs themselves are.
NEGLIGIBLE_ERROR = 1e-5
MAX_EXAMPLES_KEPT = 20
# An output is random if it differs from itself by this share of what the check allows. Less leaves room to judge.
RANDOM_SHARE = 0.25


class IncomparableError(ValueError):
    """The outputs or the labels do not line up with the reference's."""


@dataclass(frozen=True)
class ExampleErrors:
    """One example, by its worst output. The errors cover the values that are finite on both sides."""

    name: str
    boundary: bool
    max_error: float
    relative_error: float
    cosine: float
    top_k_agreement: float | None
    nans: int  # where the reference is finite
    overflows: int
    reference_non_finite: int


def judge(
    names: Sequence[str],
    ordinary: int,
    expected: Sequence[Tensors],
    actual: Sequence[Tensors],
    labels: Sequence[int] | None,
    check: OutputCheck,
    narrowed: Callable[[int, Tensors], Tensors] = lambda _, outputs: outputs,
) -> tuple[Accuracy, list[Finding]]:
    """The first `ordinary` examples give the figures; the rest are boundary inputs.

    `narrowed` gives the part of an example's outputs that counts, from its number and the outputs.
    """
    if not actual or len(actual) != len(expected):
        raise IncomparableError(f"there are outputs for {len(actual)} of the {len(expected)} inputs")
    actual = in_order(expected, actual, check)
    compared = [
        _compare(
            name, number >= ordinary, expected[number], actual[number], check.top_k, partial(narrowed, number)
        )
        for number, name in enumerate(names)
    ]
    usual = compared[:ordinary]
    agreements = [each.top_k_agreement for each in usual if each.top_k_agreement is not None]
    worst = sorted(usual, key=lambda each: (-each.nans - each.overflows, each.cosine))[:MAX_EXAMPLES_KEPT]
    fields: dict[str, Any] = {
        "max_error": max(each.max_error for each in usual),
        "cosine": min(each.cosine for each in usual),
        "top_k_agreement": float(np.mean(agreements)) if agreements else None,
        "non_finite": sum(each.nans + each.overflows for each in usual),
        "inputs": [asdict(each) for each in (*worst, *compared[ordinary:])],
    }
    if labels is not None:
        fields["label_accuracy"] = _label_accuracy(actual[:ordinary], labels, check.top_k)
        fields["reference_label_accuracy"] = _label_accuracy(expected[:ordinary], labels, check.top_k)
    return Accuracy(**fields), _findings(compared, ordinary, check)


def in_order(expected: Sequence[Tensors], actual: Sequence[Tensors], check: OutputCheck) -> list[Tensors]:
    """`actual` in the order and the shapes of `expected`."""
    order = _pairing(expected[0], actual[0])
    return [_aligned(*sides, order, check.channels_last) for sides in zip(expected, actual, strict=True)]


def is_random(first: NDArray[Any], again: NDArray[Any], check: OutputCheck) -> bool:
    """Whether two results of the reference, for one input, are too far apart to judge a third by."""
    if first.shape != again.shape:
        return True
    largest, relative, _ = _errors(first, again)
    if np.allclose(first, again, rtol=1e-3, atol=NEGLIGIBLE_ERROR, equal_nan=True):
        return False  # threads may sum in another order each time
    is_far = check.max_error is not None and largest > RANDOM_SHARE * check.max_error
    return is_far or relative > RANDOM_SHARE * _allowed_error(check)


def _allowed_error(check: OutputCheck) -> float:
    """That of two equally long vectors at the lowest cosine, as a share of their length."""
    return math.sqrt(2 * (1 - check.min_cosine))


def _findings(compared: Sequence[ExampleErrors], ordinary: int, check: OutputCheck) -> list[Finding]:
    """fp16 and int8 are meant to give way outside their range, so boundary inputs make only a note."""
    faults = [(each, fault) for each in compared if (fault := _fault(each, check))]
    usual = [(each, fault) for each, fault in faults if not each.boundary]
    if usual:
        worst, fault = min(usual, key=lambda pair: pair[0].cosine)
        message = f"{len(usual)} of {ordinary} inputs give wrong outputs. On '{worst.name}': {fault}."
        return [finding("wrong-output", message, **asdict(worst))]
    if faults:
        listed = "; ".join(f"{each.name}: {fault}" for each, fault in faults)
        message = f"The outputs are wrong on boundary inputs only ({listed})."
        return [finding("wrong-output", message, severity="note", inputs=[each.name for each, _ in faults])]
    return []


def _fault(each: ExampleErrors, check: OutputCheck) -> str | None:
    # What becomes of a NaN differs between correct kernels, so that example is recorded and not judged.
    if each.boundary and each.name == "nan":
        return None
    if each.nans or each.overflows:
        return f"{each.nans} NaN and {each.overflows} infinite values where the reference has numbers"
    if check.max_error is not None and each.max_error > check.max_error and not each.boundary:
        return f"an error of {each.max_error:.3g}, over the limit of {check.max_error:g}"
    goes_by_score = check.min_score is not None and "min_cosine" not in check.model_fields_set
    if each.max_error <= NEGLIGIBLE_ERROR or goes_by_score:
        return None
    if each.cosine < check.min_cosine:
        return f"a cosine of {each.cosine:.4f} with the reference, under {check.min_cosine:g}"
    if each.relative_error > _allowed_error(check):  # the cosine is blind to scale
        return f"an error of {each.relative_error:.0%} of the reference's size"
    return None


def _pairing(expected: Tensors, actual: Tensors) -> list[int]:
    """Converters reorder and rename outputs, so each is paired with the most similar one of its size."""
    order: list[int] = []
    for reference in expected:
        free = [
            index for index, array in enumerate(actual) if array.size == reference.size and index not in order
        ]
        if not free:
            sizes = ", ".join(str(array.size) for array in actual)
            raise IncomparableError(
                f"the reference has an output of {reference.size} values, the model {sizes}"
            )
        errors = [_errors(reference.ravel(), actual[index].ravel())[1] for index in free]
        order.append(free[int(np.argmin(errors))])
    return order


def _aligned(expected: Tensors, actual: Tensors, order: Sequence[int], channels_last: bool) -> Tensors:
    arrays = []
    for reference, index in zip(expected, order, strict=True):
        if index >= len(actual) or actual[index].size != reference.size:
            raise IncomparableError(
                "an output's size changes with the input, and differs from the reference's"
            )
        array = actual[index]
        if channels_last and reference.ndim == 4 and array.shape != reference.shape:
            array = np.moveaxis(array.reshape(np.moveaxis(reference, 1, 3).shape), 3, 1)
        arrays.append(array.reshape(reference.shape))
    return arrays


def _compare(
    name: str,
    boundary: bool,
    expected: Tensors,
    actual: Tensors,
    top_k: int,
    narrowed: Callable[[Tensors], Tensors],
) -> ExampleErrors:
    """A NaN counts even in the padding, since multiplying by the mask does not get rid of it."""
    sides = [list(map(_numbers, side)) for side in (expected, actual)]
    whole, pairs = list(zip(*sides, strict=True)), list(zip(*map(narrowed, sides), strict=True))
    largest, relative, cosines = zip(*(_errors(*pair) for pair in pairs), strict=True)
    agreement = None
    if (wanted := _top(pairs[0][0], top_k)) is not None and (given := _top(pairs[0][1], top_k)) is not None:
        agreement = float((wanted[:, :, None] == given[:, None, :]).any(axis=2).mean())
    return ExampleErrors(
        name,
        boundary,
        max_error=max(largest),
        relative_error=max(relative),
        cosine=min(cosines),
        top_k_agreement=agreement,
        nans=sum(int((np.isnan(array) & np.isfinite(reference)).sum()) for reference, array in whole),
        overflows=sum(int((np.isinf(array) & np.isfinite(reference)).sum()) for reference, array in whole),
        reference_non_finite=sum(int((~np.isfinite(reference)).sum()) for reference, _ in whole),
    )


def _numbers(array: NDArray[Any]) -> NDArray[np.float64]:
    if array.dtype.kind not in "biuf":
        raise IncomparableError(f"an output holds {array.dtype}, not real numbers")
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64)


def _errors(reference: NDArray[Any], array: NDArray[Any]) -> tuple[float, float, float]:
    """The largest error, the error's length over the reference's, and the cosine."""
    reference, array = _numbers(reference), _numbers(array)
    finite = np.isfinite(reference) & np.isfinite(array)
    if not finite.any():
        return (0.0, 1.0, 0.0) if np.isfinite(reference).any() else (0.0, 0.0, 1.0)
    # Scaled down, so that no square overflows.
    scale = max(np.abs(reference[finite]).max(), np.abs(array[finite]).max()) or 1.0
    wanted, given = reference[finite] / scale, array[finite] / scale
    wanted_size, given_size, error_size = (
        float(np.linalg.norm(each)) for each in (wanted, given, given - wanted)
    )
    if not (wanted_size and given_size):
        return float(np.abs(given - wanted).max() * scale), float(error_size > 0), float(error_size == 0)
    cosine = float(np.clip(wanted @ given / wanted_size / given_size, -1, 1))
    return float(np.abs(given - wanted).max() * scale), error_size / wanted_size, cosine


def _top(scores: NDArray[Any], top_k: int) -> NDArray[np.intp] | None:
    """The best classes of each row. The classes are the last axis that is longer than 1."""
    classes = next((size for size in reversed(scores.shape[1:] or scores.shape) if size > 1), 0)
    if classes <= top_k or not scores.size:
        return None
    return np.argsort(-_numbers(scores).reshape(-1, classes), axis=1, kind="stable")[:, :top_k]


def _label_accuracy(examples: Sequence[Tensors], labels: Sequence[int], top_k: int) -> float:
    tops = [top for outputs in examples if (top := _top(outputs[0], top_k)) is not None]
    if not tops:
        raise IncomparableError(f"labels need a first output with more than {top_k} classes")
    guesses = np.concatenate(tops)
    if len(guesses) != len(labels):
        raise IncomparableError(f"there are {len(labels)} labels for {len(guesses)} predictions")
    return float((guesses == np.array(labels)[:, None]).any(axis=1).mean())
