"""A GGUF file's settings and the sizes of its tensors, through the `gguf` package."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFReader, GGUFValueType

from hilbench.formats.graph.builder import GraphError, Shape
from hilbench.formats.graph.decoder import MAX_SIZE
from hilbench.inputs.text import MIB
from hilbench.vocabulary import Precision

MAX_HEADER_BYTES = 128 * MIB
MAX_SETTINGS = 5_000
MAX_TENSORS = 20_000
MAX_STRINGS = 4_000_000

_MAX_KEPT_ITEMS = 1_000  # enough for a setting that has a value for each block
_PART = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.gguf)", re.IGNORECASE)
_FLOATS: dict[str, Precision] = {"F64": "fp32", "F32": "fp32", "BF16": "fp32", "F16": "fp16"}
_CUT_SHORT = "it is cut short, as after a download that did not finish"


def weight_bytes_of(storage: str) -> float:
    """The size of one weight of a type such as Q4_K, with its share of its block's scales."""
    weights, size = GGML_QUANT_SIZES[GGMLQuantizationType[storage]]
    return size / weights


def precision_of_storage(storage: str) -> Precision:
    """Quantised weights are multiplied with activations that are quantised to 8 bits on the way."""
    return _FLOATS.get(storage, "int8")


@dataclass(frozen=True)
class GgufTensor:
    """The first axis of `shape` is the one that a product sums over."""

    name: str
    shape: Shape
    weight_bytes: float
    precision: Precision


@dataclass(frozen=True)
class GgufHeader:
    """`settings` leaves out long lists, such as the vocabulary."""

    settings: Mapping[str, Any]
    tensors: Mapping[str, GgufTensor]

    @property
    def architecture(self) -> str:
        return str(self.settings.get("general.architecture", "unknown"))[:40]

    def setting(self, key: str) -> Any:
        return self.settings.get(f"{self.architecture}.{key}")

    def size(self, key: str, block: int = 0, *, default: int | None = None) -> int:
        """A setting that may differ from block to block. One without a default must be there, and not 0."""
        value = self.setting(key)
        if isinstance(value, list):
            value = value[block] if block < len(value) else None
        if value is None and default is not None:
            return default
        if not (isinstance(value, int) and (default is None) <= value <= MAX_SIZE):
            raise GraphError(
                f"its {self.architecture}.{key} is {'missing' if value is None else 'not a size'}"
            )
        return value


def read_header(path: Path) -> GgufHeader:
    """With the tensors of all its parts, if the model is split over several files."""
    first = _read_part(path)
    if first.settings.get("split.count", 1) in (0, 1):
        return first
    if not _PART.fullmatch(path.name):
        raise GraphError("it is one part of a split model, and its name must end as in -00001-of-00002.gguf")
    if first.settings.get("split.no"):
        raise GraphError("it is a later part of a split model. Name the first")
    tensors = dict(first.tensors)
    for part in map(path.with_name, later_parts(path)):
        if not part.is_file():
            raise GraphError(f"its part {part.name} is not beside it")
        try:
            tensors |= _read_part(part).tensors
        except GraphError as error:
            raise GraphError(f"its part {part.name}: {error}") from error
    return GgufHeader(first.settings, tensors)


def later_parts(path: Path) -> list[str]:
    """The names of a split model's files after the first."""
    if not (match := _PART.fullmatch(path.name)):
        return []
    return [f"{match[1]}-{number:05}-of-{match[2]}{match[3]}" for number in range(2, int(match[2]) + 1)]


def _read_part(path: Path) -> GgufHeader:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise GraphError("not a GGUF file")
    try:
        with np.errstate(over="raise"):
            reader = _SkimmingReader(path)
        settings = {name: field.contents() for name, field in reader.fields.items() if field.data}
    except GraphError:
        raise
    except struct.error as error:
        raise GraphError(_CUT_SHORT) from error
    except (ValueError, LookupError, ArithmeticError) as error:
        raise GraphError(f"its header is damaged, or newer than the gguf package: {error!s:.100}") from error
    tensors = {}
    for tensor in reader.tensors:
        shape, storage = tuple(tensor.shape.tolist()), tensor.tensor_type.name
        if not all(0 < size <= MAX_SIZE for size in shape):
            raise GraphError(
                f"its header is damaged: '{tensor.name:.60}' cannot have the size that it states"
            )
        tensors[tensor.name] = GgufTensor(
            tensor.name, shape, weight_bytes_of(storage), precision_of_storage(storage)
        )
    return GgufHeader(settings, tensors)


class _SkimmingReader(GGUFReader):
    """The package's reader makes arrays for each word of a vocabulary, which takes seconds, and believes any count."""

    _strings_left = MAX_STRINGS
    _items_left = 20 * _MAX_KEPT_ITEMS

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        self._reach(offset + np.dtype(dtype).itemsize * int(count))
        return super()._get(offset, dtype, count, override_order)

    def _reach(self, end: int) -> None:
        if end > len(self.data):
            raise GraphError(_CUT_SHORT)
        if end > MAX_HEADER_BYTES and not hasattr(self, "data_offset"):
            raise GraphError(f"its header is over the limit of {MAX_HEADER_BYTES // MIB} MiB")

    def _build_fields(self, offs: int, count: int) -> int:
        if count > MAX_SETTINGS or self.fields["GGUF.tensor_count"].contents() > MAX_TENSORS:
            raise GraphError(f"more than the limit of {MAX_SETTINGS:,} settings or {MAX_TENSORS:,} tensors")
        return super()._build_fields(offs, count)

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if raw_type != GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        item_type = GGUFValueType(self._get(orig_offs, np.uint32)[0])
        count = int(self._get(orig_offs + 4, np.uint64)[0])
        start = orig_offs + 12
        if item_type == GGUFValueType.STRING:
            return self._after_strings(start, count) - orig_offs, [], [], []
        end = start + count * np.dtype(self.gguf_scalar_to_np[item_type]).itemsize
        self._reach(end)
        if count > min(_MAX_KEPT_ITEMS, self._items_left):
            return end - orig_offs, [], [], []
        self._items_left -= count
        return super()._get_field_parts(orig_offs, raw_type)

    def _after_strings(self, offset: int, count: int) -> int:
        self._strings_left -= count
        if self._strings_left < 0:
            raise GraphError(f"more than the limit of {MAX_STRINGS:,} words in its lists")
        length_at = struct.Struct(">Q" if self.endianess.name == "BIG" else "<Q").unpack_from
        content = self.data.data
        for _ in range(count):
            offset += 8 + length_at(content, offset)[0]
        self._reach(offset)
        return offset
