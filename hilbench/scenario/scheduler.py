"""The scheduler's settings: a scenario's `workload.scheduler`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from hilbench.formats.graph.kinds import Kind
from hilbench.inputs.schema import Celsius, Count, Listed, Lower, Percent, Schema, Seconds, lower_keys
from hilbench.vocabulary import Unit


def _workgroup(value: Any) -> Any:
    text = str(value).strip().lower()
    if text == "tuned":
        return text
    if not (text.isdecimal() and 1 <= int(text) <= 4096):
        raise ValueError(f"'{value}' is neither 'tuned' nor a size from 1 to 4096")
    return int(text)


class Options(Schema):
    # For every policy.
    fuse_operators: bool | None = None
    workgroup: Annotated[int | Literal["tuned"], BeforeValidator(_workgroup)] | None = None
    queue: Annotated[dict[Unit, Seconds], BeforeValidator(lower_keys)] = Field(default_factory=dict)
    # For `fusion` and `npu-priority`.
    hot_skin: Celsius = 42.0
    # For `fusion`.
    min_segment: Annotated[Count, Field(ge=1, le=256)] = 1
    pinned: dict[str, Annotated[Unit, Lower]] = Field(default_factory=dict)
    fusable: Annotated[tuple[Annotated[Kind, Lower], ...], Listed] | None = None
    gpu_cap: Annotated[Percent, Field(ge=0, le=100)] = 100.0
