"""The `workload:` section: one vocabulary for every runtime."""

import re
import shlex
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from hilbench.hub import ModelPath
from hilbench.inputs.schema import (
    Count,
    HostPath,
    Listed,
    Lower,
    PlainOrNamedShape,
    Schema,
    Seconds,
    Text,
    Word,
    lower_keys,
)
from hilbench.inputs.units import SECONDS
from hilbench.scenario.environment import Environment
from hilbench.scenario.metric import UserMetric
from hilbench.scenario.scheduler import Options
from hilbench.scenario.values import TensorValue
from hilbench.vocabulary import is_cpu


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


def _digest(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", text):
        raise ValueError(f"'{text}' is not a SHA-256: that is 64 hexadecimal digits")
    return text


def _words(value: object) -> object:
    if isinstance(value, str):
        return shlex.split(value)
    return value if isinstance(value, list | tuple) else [value]


def _switch_or_optional(value: object) -> object:
    """With one error, where pydantic would give one for each alternative."""
    if isinstance(value, bool):
        return value
    if str(value).strip().lower() == "optional":
        return "optional"
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValueError:
        raise ValueError(f"should be true, false or optional, not '{value}'") from None


Pattern = Annotated[str, AfterValidator(_compiles)]
Positive = Annotated[Count, Field(ge=1)]
Version = Annotated[str, Field(pattern=r"^\w[\w.+-]{0,63}$")]
HostPaths = Annotated[tuple[HostPath, ...], Listed]


class SamplePattern(Schema):
    """Every match in the program's output is a sample: its first group, or else the whole match."""

    pattern: Pattern
    unit: Annotated[Literal["ns", "us", "ms", "s"], Lower] = "ms"

    @property
    def ms_per_unit(self) -> float:
        return SECONDS[self.unit] * 1e3


class OutputCheck(Schema):
    """Compare the outputs with those of `reference` (by default the model itself) at fp32 on the CPU."""

    reference: ModelPath | None = None
    inputs: HostPaths = ()  # in place of the workload's. They may be sentences.
    tokenizer: ModelPath | None = None
    labels: HostPath | None = None
    ignore_padding: bool = True
    pool: Annotated[Literal["mean", "cls", "last"], Lower] | None = None
    metric: UserMetric | None = None
    min_score: float | None = None
    boundary: bool = True
    top_k: Positive = 1
    min_cosine: Annotated[float, Field(ge=-1, le=1)] = 0.99
    max_error: Annotated[float, Field(ge=0)] | None = None
    channels_last: bool = False  # the reference takes NCHW, and the converted model NHWC
    optional: bool = False  # where the host has no reference to give, that is a note


class App(Schema):
    """An Android app. With neither `activity` nor `instrumentation` to start it by, it is only watched."""

    package: Annotated[str, Field(pattern=r"^[A-Za-z]\w*(\.[A-Za-z]\w*)+$")]
    apk: HostPaths = ()
    activity: str | None = None
    instrumentation: str | None = None
    extras: dict[str, bool | int | float | str] = Field(default_factory=dict)
    end: str | None = None
    results: str | None = None

    @model_validator(mode="after")
    def _starts_one_way(self) -> Self:
        if self.activity and self.instrumentation:
            raise ValueError("give `activity` or `instrumentation`, not both")
        return self


class Workload(Schema):
    runtime: Word

    model: ModelPath | None = None
    sha256: Annotated[Word, AfterValidator(_digest)] | None = None
    inputs: HostPaths = ()
    batch: Positive | None = None
    shape: PlainOrNamedShape | None = None
    values: dict[str, TensorValue] = Field(default_factory=dict)
    state: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    cycle: bool = False
    audio_duration: Annotated[Seconds, Field(gt=0)] | None = None
    prompt_tokens: Positive | None = None
    generated_tokens: Positive | None = None
    prompt_cache: bool = False

    backend: Word | None = None
    optional: bool = False
    accelerator: str | None = None
    delegate: HostPath | None = None
    precision: Word | None = None
    threads: Positive | None = None
    performance_profile: Word | None = None
    priority: Word | None = None
    options: dict[str, Text] = Field(default_factory=dict)

    scheduler: Options | None = None

    cache: bool = False
    layers: Annotated[bool | Literal["optional"], BeforeValidator(_switch_or_optional)] = False
    launches: bool = False
    check: OutputCheck | None = None

    library: HostPaths = ()
    versions: Annotated[dict[str, Version], BeforeValidator(lower_keys)] = Field(default_factory=dict)
    runner: HostPath | None = None
    program: HostPath | None = None
    viewer: HostPath | None = None
    app: App | None = None
    run: Text | None = None
    args: Annotated[tuple[Text, ...], BeforeValidator(_words)] = ()
    samples: SamplePattern | None = None
    files: HostPaths = ()
    env: Environment = Field(default_factory=dict)

    @property
    def is_optional(self) -> bool:
        """Whether the case is skipped on a device that lacks its backend. Every device has a CPU."""
        return self.optional and not is_cpu(self.backend)

    @field_validator("check", mode="before")
    @classmethod
    def _true_is_the_default_check(cls, check: object) -> object:
        return ({} if check else None) if isinstance(check, bool) else check
