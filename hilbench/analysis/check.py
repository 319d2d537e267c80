"""The output check's verdict: which outputs can be compared, which part of them counts, and the user's metric."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.analysis.outputs import IncomparableError, Tensors, in_order, is_random, judge
from hilbench.results.findings import finding
from hilbench.results.records import Accuracy, Finding
from hilbench.scenario.workload import OutputCheck
from hilbench.workloads import metric
from hilbench.workloads.base import PassError
from hilbench.workloads.reference import Reference


def verdict(
    right: Reference, actual: Sequence[Tensors], check: OutputCheck
) -> tuple[Accuracy | None, list[Finding]]:
    """There is no accuracy where nothing could be compared."""
    if len(actual) != len(right.outputs):
        raise PassError(f"there are outputs for {len(actual)} of the {len(right.outputs)} inputs")
    try:
        accuracy, findings = _against_the_reference(right, actual, check)
    except IncomparableError as error:
        if check.min_score is None:
            raise PassError(str(error)) from error
        accuracy, findings = None, [finding("unchecked", f"Only the metric judged the outputs: {error}.")]
    if not check.metric:
        return accuracy, findings
    score = metric.score(check.metric, _metric_arguments(right, actual, check))
    if check.min_score is not None and score < check.min_score:
        message = f"The metric {check.metric} gives {score:.6g}, under {check.min_score:g}."
        findings.insert(0, finding("wrong-output", message, score=score))
    return (accuracy or Accuracy()).model_copy(update={"score": score}), findings


def _against_the_reference(
    right: Reference, actual: Sequence[Tensors], check: OutputCheck
) -> tuple[Accuracy | None, list[Finding]]:
    first = right.outputs[0]
    steady = [
        at
        for at, output in enumerate(first)
        if not any(is_random(output, again[at], check) for again in right.repeats)
    ]
    findings = _of_random_outputs(right, actual, len(steady)) if len(steady) < len(first) else []
    if not steady:
        return None, findings
    axes = [right.token_axes[at] if right.token_axes and check.ignore_padding else None for at in steady]

    def narrowed(example: int, outputs: Tensors) -> Tensors:
        is_real = right.masks[example][0] if right.masks else None
        if check.pool and not any(output.ndim == 3 for output in outputs):
            raise IncomparableError("`pool` needs an output of batch x tokens x features, and there is none")
        return [
            _pooled(output, is_real, check.pool)
            if check.pool and output.ndim == 3
            else _without_padding(output, is_real, axis)
            for output, axis in zip(outputs, axes, strict=True)
        ]

    expected = [[outputs[at] for at in steady] for outputs in right.outputs]
    labels = right.labels if 0 in steady else None  # they are about the first output
    names = right.ordinary + right.boundary
    accuracy, faults = judge(names, len(right.ordinary), expected, actual, labels, check, narrowed)
    compared = f"{check.pool}-pooled" if check.pool else "without padding" if any(axes) else None
    return accuracy.model_copy(update={"compared": compared}), faults + findings


def _without_padding(output: NDArray[Any], is_real: NDArray[Any] | None, axis: int | None) -> NDArray[Any]:
    if axis is None or is_real is None or not is_real.any():
        return output
    tokens: NDArray[Any] = np.moveaxis(output, axis, 1)[is_real]
    return tokens[np.newaxis]


def _pooled(output: NDArray[Any], is_real: NDArray[Any] | None, pool: str) -> NDArray[Any]:
    """One vector for each sequence, from its real tokens."""
    if is_real is None or is_real.shape != output.shape[:2]:
        is_real = np.ones(output.shape[:2], bool)
    sequences = [tokens[own] if own.any() else tokens for tokens, own in zip(output, is_real, strict=True)]
    with np.errstate(invalid="ignore"):
        return np.array(
            [
                tokens.mean(axis=0) if pool == "mean" else tokens[0 if pool == "cls" else -1]
                for tokens in sequences
            ]
        )


def _of_random_outputs(right: Reference, actual: Sequence[Tensors], steady: int) -> list[Finding]:
    """They cannot be compared, but they can still be plainly broken."""
    count = len(right.outputs[0])
    which = f"{count - steady} of its {count} outputs were" if steady else "they were"
    message = f"The model is random: it gives other outputs each time, so {which} not compared with the reference's."
    findings = [finding("unchecked", message, random_outputs=count - steady)]
    for name, expected, outputs in zip(right.ordinary, right.outputs, actual, strict=False):
        if (fault := _breakage(outputs)) and not _breakage(expected):
            return [finding("wrong-output", f"On '{name}' {fault}, unlike the reference's."), *findings]
    return findings


def _breakage(outputs: Tensors) -> str | None:
    reals = [output for output in outputs if output.dtype.kind == "f"]
    if not all(np.isfinite(output).all() for output in reals):
        return "the outputs hold NaN or infinite values"
    return "the outputs are all zero" if reals and not any(output.any() for output in reals) else None


def _metric_arguments(right: Reference, actual: Sequence[Tensors], check: OutputCheck) -> dict[str, object]:
    """Without the boundary inputs. Outputs of other sizes than the reference's stay as the model gave them."""
    count = len(right.ordinary)
    expected, actual = right.outputs[:count], actual[:count]
    with contextlib.suppress(IncomparableError):
        actual = in_order(expected, actual, check)
    return {"expected": expected, "actual": actual, "inputs": right.inputs[:count], "labels": right.labels}
