"""Token sequences with an attention mask: bringing them to a length, and finding the padding in the outputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.inputs.shapes import fits

from .engine import Port

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Tensors = list[NDArray[Any]]


def fitted(
    ports: Sequence[Port], arrays: Mapping[int, NDArray[Any]], sizes: Sequence[Sequence[int | None]]
) -> Mapping[int, NDArray[Any]]:
    """`arrays` padded or cut to the length in `sizes`, if the model has a mask to hide the padding with.

    A sequence that is cut keeps its last token, which marks the end. A lone one is repeated to fill a batch.
    """
    mask = _mask_position(ports)
    tokens = [at for at, array in arrays.items() if at != mask and array.ndim == len(sizes[at]) == 2]
    if mask is None or not tokens or any(np.dtype(ports[at].dtype).kind not in "iu" for at in tokens):
        return arrays
    shape = arrays[tokens[0]].shape
    if fits(shape, sizes[tokens[0]]) or not all(shape) or (mask in arrays and arrays[mask].shape != shape):
        return arrays
    batch, length = (size or shape[axis] for axis, size in enumerate(sizes[tokens[0]]))
    is_real = _unmasked(ports[mask], arrays[mask]) if mask in arrays else np.ones(shape, bool)
    own = {at: array for at, array in arrays.items() if array.shape == shape}
    changed = {at: _resized(array, is_real, length) for at, array in own.items()}
    changed[mask] = (_resized(is_real, is_real, length) != _marks_padding(ports[mask])).astype(np.int64)
    copies = batch if shape[0] == 1 else 1
    return {**arrays, **{at: np.repeat(array, copies, axis=0) for at, array in changed.items()}}


def _resized(array: NDArray[Any], is_real: NDArray[Any], length: int) -> NDArray[Any]:
    """With the padding that it has already, on the same side, or else with zeros at the end."""
    filler = array[~is_real][0] if not is_real.all() else 0
    is_left_padded = is_real[:, -1].all() and not is_real[:, 0].all()
    rows = np.full((len(array), length), filler, array.dtype)
    for number, row in enumerate(array):
        kept = row[is_real[number]]
        if len(kept) > length:
            kept = np.append(kept[: length - 1], kept[-1])
        start = length - len(kept) if is_left_padded else 0
        rows[number, start : start + len(kept)] = kept
    return rows


def real_tokens(ports: Sequence[Port], inputs: Tensors) -> Tensors:
    """Where the example has tokens and not padding. Empty if the model has no mask."""
    mask = _mask_position(ports)
    return [] if mask is None else [_unmasked(ports[mask], inputs[mask])]


def token_axes(
    ports: Sequence[Port], examples: Sequence[Tensors], infer: Callable[[Tensors], Tensors]
) -> list[int | None]:
    """For each output, its axis along the tokens. Empty if no example has padding.

    A size proves nothing, since there may be as many classes as tokens. So the model gets other padding, and
    an axis counts if the output then changes at the padding's places and nowhere else.
    """
    mask = _mask_position(ports)
    for inputs in examples if mask is not None else ():
        (is_real,) = real_tokens(ports, inputs)
        data = [at for at, array in enumerate(inputs) if at != mask and array.shape[:2] == is_real.shape]
        if data and is_real.any() and not is_real.all():
            # A converter may have put the segment ids first. The token ids are the most varied.
            ids = max(data, key=lambda at: len(np.unique(inputs[at])))
            probe = [array.copy() for array in inputs]
            padding = inputs[ids][~is_real]
            probe[ids][~is_real] = np.where(padding > 0, padding - 1, 1)
            return [_token_axis(*pair, is_real) for pair in zip(infer(inputs), infer(probe))]  # noqa: B905
    return []


def _token_axis(output: NDArray[Any], probed: NDArray[Any], is_real: NDArray[Any]) -> int | None:
    if output.shape != probed.shape:
        return None
    changed = ~np.isclose(output, probed, rtol=1e-3, atol=1e-4, equal_nan=True)
    for axis in range(1, output.ndim) if changed.any() else ():
        along = np.moveaxis(changed, axis, 1)
        if along.shape[:2] == is_real.shape and not along[is_real].any():
            return axis
    return None


def _mask_position(ports: Sequence[Port]) -> int | None:
    """A model with several, such as an encoder with its decoder, has no one length."""
    masks = [at for at, port in enumerate(ports) if "mask" in port.name.lower() and len(port.shape) == 2]
    return masks[0] if len(masks) == 1 else None


def _marks_padding(mask: Port) -> bool:
    return "pad" in mask.name.lower()


def _unmasked(mask: Port, values: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((values != 0) != _marks_padding(mask))
