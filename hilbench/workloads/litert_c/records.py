"""The runner's `info` records. They come from a device, so they are validated."""

import itertools
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, Field

Measure = Annotated[float, Field(ge=0, allow_inf_nan=False)]

# numpy's names for the values of TfLiteType that it has.
_FLOATS = {1: "float32", 10: "float16", 11: "float64", 8: "complex64", 12: "complex128"}
_SIGNED = {9: "int8", 7: "int16", 2: "int32", 4: "int64"}
_UNSIGNED = {6: "bool", 3: "uint8", 17: "uint16", 16: "uint32", 13: "uint64"}
DTYPES = _FLOATS | _SIGNED | _UNSIGNED


class TensorInfo(BaseModel):
    name: str
    type: int
    shape: list[int]  # -1 where the model leaves it open
    scale: Measure
    zero_point: Annotated[int, Field(ge=-(2**31), lt=2**31)]


class Step(NamedTuple):
    """A node of the interpreter's plan, or one of a delegate's own operators."""

    node: int
    operator: str
    time_ms: Measure
    timed_by_delegate: bool


class Records(BaseModel):
    version: str | None = None
    delegate: str | None = None
    init_ms: Measure | None = None
    first_ms: Measure | None = None
    peak_memory_mb: Measure | None = None
    inputs: list[TensorInfo] = []
    outputs: list[TensorInfo] = []
    steps: list[Step] = []
    error: str | None = None

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Self:
        """The steps are those after the first inference."""
        later = itertools.dropwhile(lambda key: key != "first_ms", info)
        steps = [info[key] for key in later if key.startswith("step.")]
        return cls.model_validate({**info, "steps": steps})
