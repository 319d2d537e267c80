"""Values for the inputs that the user gave none for, by what each one's name, type and shape say that it is.

A length of 1 beside 40 tokens, or a mask that hides them, would let the model skip most of its work.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.inputs.shapes import plain_name

from .engine import Port

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Filling = tuple[Any, str]  # values that can be broadcast to the input's shape, and what they are

RANDOM_REALS, RANDOM_BYTES = "random, 0 to 1", "random, 0 to 127"
SAMPLE_RATE_HZ = 16000
SPECIAL_TOKENS = 4  # vocabularies begin with such as padding, start and end
VITS_SCALES = (0.667, 1.0, 0.8)  # of noise, length, and the noise of durations, as Piper has them
FEATURE_COUNTS = (13, 40, 64, 80, 128)  # usual for a frame of audio

_STATE = {"state", "states", "cache", "cached", "past", "h", "c", "hx", "cx"}
_LENGTH = {"len", "lens", "length", "lengths", "seqlen", "seqlens"}
_POSITION = {"pos", "position", "positions"}
_TYPE = {"type", "types", "segment", "segments"}
_SPEAKER = {"sid", "speaker", "spk", "lid", "language", "lang"}
_RATE = {"sr", "fs", "samplerate"}
_SIZE = {"size", "sizes", "shape"}
_ROLES = {"mask", "rate", *_STATE, *_LENGTH, *_POSITION, *_TYPE, *_SPEAKER, *_RATE, *_SIZE}


def data_input(ports: Sequence[Port], taken: Collection[int] = ()) -> int:
    """The input that holds the image, the audio or the text. A converter may have put a mask or a state before it."""

    def rank(index: int) -> tuple[bool, ...]:
        port = ports[index]
        return (
            index in taken,
            bool(_ROLES.intersection(_words(port))),
            None not in port.shape[1:],
            len(port.shape) < 2,
        )

    return min(range(len(ports)), key=rank, default=0)


class InputMaker:
    def __init__(
        self,
        ports: Sequence[Port],
        shapes: Sequence[tuple[int, ...]],
        states: Collection[int],
        vocabularies: Mapping[str, int],
    ) -> None:
        """`vocabularies` has the rows of the table that an input's values are looked up in, where that is known."""
        self._ports, self._shapes, self._main = ports, shapes, data_input(ports, states)
        self._states, self._vocabularies = states, vocabularies
        # Unlike numpy's newer generators, RandomState promises the same numbers in every release.
        self._random = np.random.RandomState(0)

    def make(self, index: int) -> tuple[NDArray[Any], str]:
        """The real values of that input, and what they are."""
        port, shape = self._ports[index], self._shapes[index]
        values, content = self._by_role(index) or self._by_type(port, shape)
        dtype = np.float32 if _is_real(port) else port.dtype
        return np.array(np.broadcast_to(values, shape), dtype), content

    def _by_role(self, index: int) -> Filling | None:
        port, shape = self._ports[index], self._shapes[index]
        words = set(_words(port))
        if index in self._states:
            return 0, "zeros"
        if index == self._main:
            return None
        if "mask" in words:
            return _mask(port, words)
        if words & _STATE and not words & {"encoder"} and not {"hidden", "states"} <= words:
            return 0, "zeros"
        if _is_real(port):
            is_setting = len(shape) <= 1 and None not in port.shape and math.prod(shape) <= 4
            return self._rate(words) or self._image_size(shape, words) or _scale(shape, words, is_setting)
        if words & _TYPE:
            return 0, "zeros"
        if words & _POSITION:
            return (np.arange(shape[-1]), f"0 to {shape[-1] - 1}") if shape else (0, "0")
        if words & _SPEAKER:
            return 0, "0"
        return self._rate(words) or self._image_size(shape, words) or self._length(index, words)

    def _by_type(self, port: Port, shape: tuple[int, ...]) -> Filling:
        if _is_real(port):
            return self._random.random_sample(shape), RANDOM_REALS
        if rows := self._vocabularies.get(port.name):
            # A table's end often holds special tokens, or rows that were never trained.
            low, high = (SPECIAL_TOKENS, rows // 2) if rows > 4 * SPECIAL_TOKENS else (0, rows)
            high = min(high, np.iinfo(port.dtype).max)
            return self._random.randint(low, high, shape), f"random ids, {low} to {high - 1}"
        if port.dtype in ("int8", "uint8"):
            return self._random.randint(0, 128, shape), RANDOM_BYTES
        return 1, "ones"  # valid as a token id and as an index

    @staticmethod
    def _rate(words: set[str]) -> Filling | None:
        is_rate = words & _RATE or ("rate" in words and words & {"sample", "sampling"})
        return (SAMPLE_RATE_HZ, str(SAMPLE_RATE_HZ)) if is_rate else None

    def _image_size(self, shape: tuple[int, ...], words: set[str]) -> Filling | None:
        """Detectors take it beside the image, to scale their boxes by."""
        image = self._shapes[self._main]
        if not (words & _SIZE and shape[-1:] == (2,) and len(image) == 4):
            return None
        height, width = image[1:3] if image[3] <= 4 else image[2:]
        return (height, width), f"the image's {height}, {width}"

    def _length(self, index: int, words: set[str]) -> Filling | None:
        """Of the input whose name is most like its own, as `text` is for `text_lengths`."""
        sequences = [at for at, shape in enumerate(self._shapes) if at != index and len(shape) > 1]
        sequences = sequences or [self._main] * bool(self._shapes[self._main])
        if not (words & _LENGTH and sequences) or math.prod(self._shapes[index][1:]) > 1:
            return None
        if words & {"max", "min", "processed"}:  # a limit or a count, and no input's length
            return None
        owner = max(sequences, key=lambda at: (len(words & set(_words(self._ports[at]))), at == self._main))
        length = _time_steps(self._ports[owner], self._shapes[owner])
        return length, f"{length}, the length of {self._ports[owner].name}"


def _words(port: Port) -> list[str]:
    """Of `tokenTypeIds`, `token_type_ids` or `past.0.key`."""
    return re.findall("[a-z]+", plain_name(re.sub("(?<=[a-z])(?=[A-Z])", "_", port.name)))


def _is_real(port: Port) -> bool:
    return np.dtype(port.dtype).kind == "f" or bool(port.scale)


def _mask(port: Port, words: set[str]) -> Filling | None:
    """One that hides nothing. A padding mask marks what to hide, and one for each pair is added to the scores."""
    if _is_real(port) and len(port.shape) > 2:
        return (0, "zeros") if words & {"attention", "attn", "causal"} else None
    return (0, "zeros") if words & {"pad", "padding"} else (1, "ones")


def _scale(shape: tuple[int, ...], words: set[str], is_setting: bool) -> Filling | None:
    if words == {"scales"} and shape == (len(VITS_SCALES),):
        return VITS_SCALES, ", ".join(f"{scale:g}" for scale in VITS_SCALES)
    is_factor = math.prod(shape[1:]) <= 4 and words & {"scale", "speed", "temperature", *_LENGTH}
    return (1, "ones") if is_setting or is_factor else None


def _time_steps(port: Port, shape: tuple[int, ...]) -> int:
    """The size that the model leaves open, or else the longest that does not look like a count of features."""
    axes = range(1, len(shape)) or [0]
    open_sizes = [shape[axis] for axis in axes if port.shape[axis] is None]
    sizes = open_sizes or [shape[axis] for axis in axes]
    return max([size for size in sizes if size > 1 and size not in FEATURE_COUNTS] or sizes)
