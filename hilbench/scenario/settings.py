"""Everything that one case needs, after the sweep and its variant are applied."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hilbench.inputs import units
from hilbench.inputs.names import unknown
from hilbench.inputs.schema import (
    Celsius,
    Count,
    Listed,
    Lower,
    Percent,
    Schema,
    Seconds,
    Text,
    Word,
    existing_path,
    lower_keys,
)
from hilbench.results.findings import CATALOGUE
from hilbench.scenario.expect import Expect
from hilbench.scenario.locks import Locks
from hilbench.scenario.workload import Workload

MAX_ITERATIONS = 100_000_000
MAX_ROUNDS = 1000

_OFF = ("off", "no", "false", "none")


def _off_is_none(value: Any) -> Any:
    return None if str(value).lower() in _OFF else value


def _switch(value: Any) -> Any:
    words = {"true": "on", "yes": "on", "false": "off", "no": "off"}
    return words.get(str(value).lower(), value)


def _known_code(code: str) -> str:
    if code not in CATALOGUE:
        raise ValueError(unknown("finding", code, CATALOGUE))
    return code


def _microseconds(value: Any) -> int:
    return round(units.parse_quantity(value, units.SECONDS, bare=1e-6) * 1e6)


def _per_second(value: Any) -> float:
    return units.parse_quantity(value, {"fps": 1.0, "hz": 1.0, "/s": 1.0}, bare=1.0)


def _short_time(value: Any) -> float:
    """A number alone is refused: seconds and milliseconds are equally likely."""
    return 0.0 if value == 0 else units.parse_quantity(value, units.SECONDS)


def _given(section: Schema) -> dict[str, Any]:
    return {key: getattr(section, key) for key in section.model_fields_set}


def _brightness(value: Any) -> Any:
    return {"keep": None, "dim": 4}.get(str(value).lower(), value)


def _sampler(value: Any, info: ValidationInfo) -> str:
    word = str(value).strip().lower()
    return word if word in ("auto", "shell", "native") else str(existing_path(Path(str(value)), info))


Off = BeforeValidator(_off_is_none)
Switch = Annotated[Literal["on", "off", "keep"], Lower, BeforeValidator(_switch)]
Time = Annotated[float, BeforeValidator(_short_time), PlainSerializer(lambda seconds: f"{seconds:.9g}s")]
PositiveSeconds = Annotated[Seconds, Field(gt=0, le=30 * 86400)]
Share = Annotated[Percent, Field(ge=0, le=100)]
Codes = Annotated[tuple[Annotated[Word, AfterValidator(_known_code)], ...], Listed]


class Measure(Schema):
    warmup: Annotated[Count, Field(ge=0, le=MAX_ITERATIONS)] | None = None
    iterations: Annotated[Count, Field(ge=1, le=MAX_ITERATIONS)] | None = None
    duration: PositiveSeconds | None = None
    time_limit: PositiveSeconds = 60.0
    timeout: PositiveSeconds = 600.0
    sample_rate: Annotated[
        float,
        BeforeValidator(lambda value: units.parse_quantity(value, units.HZ, 1.0)),
        Field(ge=0.01, le=1000),
    ] = 10.0
    retries: Annotated[Count, Field(ge=0, le=20)] = 0
    rounds: Annotated[Count, Field(ge=1, le=MAX_ROUNDS)] = 1
    until: Annotated[Literal["settled"], Lower] | None = None
    sampler: Annotated[str, BeforeValidator(_sampler)] | None = None

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.iterations and self.duration:
            raise ValueError("give `iterations` or `duration`, not both")
        if self.until and not self.duration:
            raise ValueError("`until` needs a `duration`, which is the longest that it waits")
        if self.iterations and self.iterations < self.rounds:
            raise ValueError("there are more `rounds` than `iterations` to share between them")
        return self


class Uclamp(Schema):
    min: Share | None = None
    max: Share | None = None


class Qos(Schema):
    cpus: Annotated[tuple[Word, ...], Listed] = ()
    nice: Annotated[Count, Field(ge=-20, le=19)] | None = None
    realtime: Annotated[Count, Field(ge=1, le=99)] | None = None
    uclamp: Uclamp | None = None
    cpuset: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None
    cpu_dma_latency: Annotated[int, BeforeValidator(_microseconds), Field(ge=0, lt=1 << 31)] | None = None
    idle_states: bool | None = None
    sched_energy_aware: bool | None = None
    wake_lock: bool = False
    fixed_performance: bool = False
    priority: Word | None = None
    performance_profile: Word | None = None
    stop_services: Annotated[tuple[Annotated[str, Field(pattern=r"^\w[\w.@-]*$")], ...], Listed] = ()

    @field_validator("stop_services", mode="before")
    @classmethod
    def _true_is_the_known_ones(cls, value: Any) -> Any:
        return {"on": ["known"], "off": []}.get(str(_switch(value)).lower(), value)


class Conditions(Schema):
    """Limits that are `off`, and settings that are `keep`, are left alone."""

    screen: Switch = "on"
    brightness: Annotated[Share | None, BeforeValidator(_brightness)] = 4.0
    doze: Switch = "keep"
    battery_saver: Switch = "keep"
    airplane_mode: Switch = "keep"
    max_skin: Annotated[Celsius | None, Off] = 35.0
    cool_timeout: Seconds = 600.0
    min_battery: Annotated[Share | None, Off] = 25.0
    abort_battery: Annotated[Celsius | None, Off] = 45.0
    max_busy: Annotated[Share | None, Off] = 30.0
    ambient: Annotated[Celsius, Field(ge=-40, le=85)] | None = None
    chamber: str | None = None
    chamber_timeout: PositiveSeconds = 3600.0


def _version_bound(text: str) -> str:
    if not re.fullmatch(r"\s*(<=|>=|==|<|>)?\s*\d+(\.\d+)*\s*", text):
        raise ValueError(f"'{text}' is not a version bound such as '>= 31'")
    return text.strip()


VersionBound = Annotated[str, AfterValidator(_version_bound)]


class Requires(Schema):
    """A version without a relation is a minimum."""

    api_level: VersionBound | None = None
    kernel: VersionBound | None = None
    soc: Annotated[tuple[str, ...], Listed] = ()
    gpu_driver: Word | None = None
    gpu_driver_version: VersionBound | None = None
    npu_driver_version: VersionBound | None = None
    otherwise: Annotated[Literal["skip", "fail"], Lower] = "skip"


class Load(Schema):
    """When calls arrive. Without a rate, each follows the one before."""

    rate: Annotated[float, BeforeValidator(_per_second), Field(ge=0.001, le=1e6)] | None = None
    arrivals: Annotated[Literal["fixed", "poisson"], Lower] = "fixed"
    phase: Annotated[Time, Field(ge=0, le=3600)] = 0.0
    deadline: Annotated[Time, Field(gt=0)] | None = None
    max_misses: Share | None = None

    @model_validator(mode="after")
    def _has_a_rate(self) -> Self:
        if self.rate is None and self.model_fields_set:
            raise ValueError("needs a `rate`, such as 30fps")
        if self.max_misses is not None and self.deadline is None:
            raise ValueError("`max_misses` needs a `deadline`")
        return self


class StreamSettings(Schema):
    workload: Workload
    qos: Qos = Qos()
    load: Load = Load()


class Hook(Schema):
    host: str | None = None
    device: str | None = None
    timeout: PositiveSeconds = 60.0

    @model_validator(mode="after")
    def _runs_in_one_place(self) -> Self:
        if bool(self.host) == bool(self.device):
            raise ValueError("a hook is either `host: COMMAND` or `device: COMMAND`")
        return self


class Hooks(Schema):
    before_run: Annotated[tuple[Hook, ...], Listed] = ()
    before_case: Annotated[tuple[Hook, ...], Listed] = ()
    after_case: Annotated[tuple[Hook, ...], Listed] = ()
    after_run: Annotated[tuple[Hook, ...], Listed] = ()


class Settings(Schema):
    workload: Workload | None = None
    streams: Annotated[dict[str, StreamSettings], BeforeValidator(lower_keys), Field(max_length=8)] = Field(
        default_factory=dict
    )
    alone: Word | None = None
    pipeline: Annotated[Literal["series", "overlapped"], Lower] | None = None
    params: Annotated[dict[str, Text], BeforeValidator(lower_keys)] = Field(default_factory=dict)
    lock: Locks = Field(default_factory=dict)
    qos: Qos = Qos()
    load: Load = Load()
    measure: Measure = Measure()
    conditions: Conditions = Conditions()
    requires: Requires = Requires()
    hooks: Hooks = Hooks()
    trace: bool = False
    expect: Expect = Expect()
    allow: Codes = ()
    deny: Codes = ()

    def running(self) -> dict[str, StreamSettings]:
        """The streams by name, each with the case's `qos` under its own. `workload:` is one without a name."""
        if self.workload:
            return {"": StreamSettings(workload=self.workload, qos=self.qos, load=self.load)}
        return {
            name: stream.model_copy(update={"qos": self.qos.model_copy(update=_given(stream.qos))})
            for name, stream in self.streams.items()
            if self.alone in (None, name)
        }

    @model_validator(mode="after")
    def _streams_make_sense(self) -> Self:
        if (self.workload is None) == (not self.streams):
            raise ValueError("a scenario needs either `workload` or `streams`")
        if self.streams and self.load.rate:
            raise ValueError("with `streams`, each has its own `load`")
        if self.alone and self.alone not in self.streams:
            raise ValueError(unknown("stream", self.alone, self.streams))
        if self.streams and self.measure.rounds > 1:
            raise ValueError("`streams` cannot be measured in rounds")
        if self.pipeline and (len(self.running()) < 2 or any(s.load.rate for s in self.streams.values())):
            raise ValueError("a pipeline's stages are two or more `streams`, without `load`")
        if self.pipeline and self.measure.duration:
            raise ValueError("a pipeline is measured by `iterations`, not by `duration`")
        return self

    @field_validator("deny")
    @classmethod
    def _not_also_allowed(cls, deny: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if both := set(deny) & set(info.data.get("allow", ())):
            raise ValueError(f"'{min(both)}' is also under `allow`")
        return deny
