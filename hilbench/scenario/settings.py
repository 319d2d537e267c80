"""Everything that one case needs, after the sweep and its variant are applied."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from hilbench.analysis.findings import CATALOGUE
from hilbench.inputs import units
from hilbench.inputs.names import unknown
from hilbench.inputs.schema import Celsius, Count, Listed, Lower, Percent, Schema, Seconds, Word
from hilbench.scenario.expect import Expect
from hilbench.scenario.locks import Locks
from hilbench.scenario.workload import Workload

MAX_ITERATIONS = 100_000_000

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


def _brightness(value: Any) -> Any:
    return {"keep": None, "dim": 4}.get(str(value).lower(), value)


Off = BeforeValidator(_off_is_none)
Switch = Annotated[Literal["on", "off", "keep"], Lower, BeforeValidator(_switch)]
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

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.iterations and self.duration:
            raise ValueError("give `iterations` or `duration`, not both")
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


class Settings(Schema):
    workload: Workload
    lock: Locks = Field(default_factory=dict)
    qos: Qos = Qos()
    measure: Measure = Measure()
    conditions: Conditions = Conditions()
    requires: Requires = Requires()
    expect: Expect = Expect()
    allow: Codes = ()
    deny: Codes = ()

    @field_validator("deny")
    @classmethod
    def _not_also_allowed(cls, deny: tuple[str, ...], info: Any) -> tuple[str, ...]:
        if both := set(deny) & set(info.data.get("allow", ())):
            raise ValueError(f"'{min(both)}' is also under `allow`")
        return deny
