"""The `workload:` section: one vocabulary for every runtime."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from hilbench.inputs.schema import Count, HostPath, Listed, Lower, Schema, Shape, Word
from hilbench.inputs.units import SECONDS


class SamplePattern(Schema):
    """Every match in the program's output is a sample: its first group, or else the whole match."""

    pattern: str
    unit: Annotated[Literal["ns", "us", "ms", "s"], Lower] = "ms"

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from error
        return pattern

    @property
    def ms_per_unit(self) -> float:
        return SECONDS[self.unit] * 1e3


class Workload(Schema):
    runtime: Word
    model: HostPath | None = None
    backend: Word | None = None
    precision: Word | None = None
    threads: Annotated[Count, Field(ge=1)] | None = None
    batch: Annotated[Count, Field(ge=1)] | None = None
    shape: Shape | None = None
    performance_profile: Word | None = None
    priority: Word | None = None
    run: str | None = None
    samples: SamplePattern | None = None
    files: Annotated[tuple[HostPath, ...], Listed] = ()
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = Field(default_factory=dict)

    @field_validator("run", mode="before")
    @classmethod
    def _true_is_a_program(cls, run: object) -> object:
        return str(run).lower() if isinstance(run, bool) else run
