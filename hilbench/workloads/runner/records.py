"""A runner's `info` records. They come from a device, so they are validated."""

import itertools
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, Field, ValidationError

from hilbench.results.records import FedInputs, Layer
from hilbench.workloads.base import PassError
from hilbench.workloads.runner.loop.engine import Port

Measure = Annotated[float, Field(ge=0, allow_inf_nan=False)]

# numpy's names for the values of the runner's ElementType.
_FLOATS = {1: "float32", 10: "float16", 11: "float64", 8: "complex64", 12: "complex128"}
_SIGNED = {9: "int8", 7: "int16", 2: "int32", 4: "int64"}
_UNSIGNED = {6: "bool", 3: "uint8", 17: "uint16", 16: "uint32", 13: "uint64"}
DTYPES = _FLOATS | _SIGNED | _UNSIGNED


class TensorInfo(BaseModel):
    name: str
    type: int
    shape: list[int]  # -1 where the model leaves it open
    axes: list[str] = []  # the names of the dimensions, where they have any
    scale: Measure
    zero_point: Annotated[int, Field(ge=-(2**31), lt=2**31)]


class TimedNode(NamedTuple):
    """A node of the runtime's plan, or one of a delegate's own operators, in one call."""

    node: int
    operator: str
    time_ms: Measure
    timed_by_delegate: bool


class Assignment(BaseModel):
    """What a runtime's API tells of placement. Each engine fills in its own part."""

    requested: str | None = None
    active: list[str] = []
    operators: list[tuple[str, str]] = []  # unit and type
    counts: dict[str, Annotated[int, Field(ge=0)]] = {}  # operators by unit, where their types are not told
    partitions: int | None = None
    whole: bool | None = None  # whether the requested unit took every operator
    device: str | None = None


class Records(BaseModel):
    version: str | None = None
    python: str | None = None
    delegate: str | None = None
    threads: Annotated[int, Field(ge=1)] | None = None
    init_ms: Measure | None = None
    first_ms: Measure | None = None
    peak_memory_mb: Measure | None = None
    placement: Assignment | None = None
    inputs: list[TensorInfo] = []
    outputs: list[TensorInfo] = []
    ports: list[Port] = []  # the inputs, from the Python runner
    fed: FedInputs | None = None  # from the Python runner, which makes the inputs itself
    steps: list[TimedNode] = []
    layers: list[Layer] = []
    gpus: list[tuple[str, bool]] = []  # Vulkan's devices, and whether each is software
    error: str | None = None

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Self:
        """The steps are those after the first inference."""
        later = itertools.dropwhile(lambda key: key != "first_ms", info)
        steps = [info[key] for key in later if key.startswith("step.")]
        try:
            return cls.model_validate({**info, "steps": steps})
        except ValidationError as error:
            raise PassError(f"the runner's record '{error.errors()[0]['loc'][0]}' is damaged") from error
