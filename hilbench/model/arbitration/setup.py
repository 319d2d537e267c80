"""An arbitration file: the clients, and the rules under which they share the unit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from hilbench.hub import ModelPath
from hilbench.inputs.document import KeyPath, load_document
from hilbench.inputs.schema import (
    Count,
    Lower,
    Percent,
    PlainOrNamedShape,
    Schema,
    check_format,
    lower_keys,
    validate,
)
from hilbench.inputs.units import SECONDS, parse_quantity
from hilbench.model.examples import find_example
from hilbench.vocabulary import Precision

FORMAT = 1
MAX_CLIENTS = 100

Policy = Literal["status-quo", "turn-taking", "budget"]
POLICIES: tuple[Policy, ...] = get_args(Policy)


def _microseconds(value: object) -> int:
    """A number alone is refused: seconds and milliseconds are equally likely here."""
    time_us = 0 if value in (0, "0") else round(parse_quantity(value, SECONDS) * 1e6)
    if not 0 <= time_us <= 7 * 24 * 3600e6:
        raise ValueError(f"'{value}' is not between 0 and a week")
    return time_us


def _span(value: object) -> int:
    if not (time_us := _microseconds(value)):
        raise ValueError(f"'{value}' is shorter than a microsecond")
    return time_us


# Whole microseconds keep ties exact.
Micros = Annotated[int, BeforeValidator(_microseconds)]
Span = Annotated[int, BeforeValidator(_span)]
Priority = Annotated[Count, Field(ge=0, le=1000)]
Share = Annotated[Percent, Field(ge=0, le=100)]


class ArrivalPattern(Schema):
    """`every` is the period, the mean gap of `poisson`, or the pause after each answer of `closed`."""

    pattern: Annotated[Literal["periodic", "poisson", "closed"], Lower] = "periodic"
    every: Micros = 0
    burst: Annotated[Count, Field(ge=1, le=100_000)] = 1
    start: Micros = 0
    stop: Micros | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.every and self.pattern != "closed":
            raise ValueError(f"{self.pattern} arrivals need `every`, such as 33ms")
        if self.stop is not None and self.stop <= self.start:
            raise ValueError("`stop` must come after `start`")
        return self


class Client(Schema):
    name: str
    uid: Annotated[Count, Field(ge=0)]
    app_priority: Priority = 1000
    job_priority: Priority = 0
    size: Annotated[Literal["small", "medium", "large"], Lower] = "small"
    arrivals: ArrivalPattern
    run: Span | None = None
    model: ModelPath | None = None
    shape: PlainOrNamedShape | None = None
    precision: Annotated[Precision, Lower] | None = None
    jitter: Share = 0.0
    failures: Share = 0.0
    timeout: Span | None = None
    max_queue: Annotated[Count, Field(ge=1)] | None = None
    load: Micros = 0
    unload: Micros = 0
    linger: Micros | None = None

    @model_validator(mode="after")
    def _has_one_cost(self) -> Self:
        if (self.run is None) == (self.model is None):
            raise ValueError("a client needs either `run`, the time of one job, or `model`")
        return self


class Pressure(Schema):
    """A time for which heat or a lack of memory leaves a smaller budget."""

    cause: Annotated[Literal["heat", "memory"], Lower]
    at: Micros
    lasts: Span
    budget: Annotated[Count, Field(ge=0)] = 0


class Setup(Schema):
    format: Count = FORMAT
    name: str | None = None
    duration: Span
    seed: Count = 0
    profile: str = "reference"
    unit: Annotated[Literal["npu", "gpu"], Lower] = "npu"
    policy: Annotated[Policy, Lower] = "status-quo"
    budget: Annotated[Count, Field(ge=1)] = 4
    priorities: bool = True
    preemption: bool = True
    preemption_delay: Micros = 500
    resume_cost: Micros = 100
    gpu_slice: Span = 2_000
    debounce: Micros = 50_000
    starved_after: Span = 1_000_000
    pressure: Annotated[tuple[Pressure, ...], Field(max_length=1000)] = ()
    clients: Annotated[list[Client], Field(min_length=1, max_length=MAX_CLIENTS)]
    variants: dict[str, dict[str, Any] | None] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _clients_agree(self) -> Self:
        names = [client.name for client in self.clients]
        apps: dict[int, int] = {}
        for client in self.clients:
            if names.count(client.name) > 1:
                raise ValueError(f"two clients are named '{client.name}'")
            if apps.setdefault(client.uid, client.app_priority) != client.app_priority:
                raise ValueError(f"UID {client.uid} has two app priorities; use `job_priority` within an app")
        return self


def load_setups(name_or_path: str | Path, overrides: Mapping[str, Any] | None = None) -> dict[str, Setup]:
    """The file's variants by name, or else its one setup. `overrides` win over both."""
    path = find_example("arbitration", name_or_path)
    document = load_document(path)
    check_format(document, FORMAT)
    whole = validate(Setup, document.data, document)
    setups = {}
    for name, written in (whole.variants or {whole.name or path.stem: None}).items():
        changes = {key.lower(): value for key, value in (written or {}).items()}

        def locate(key: KeyPath, name: str = name, changes: Mapping[str, Any] = changes) -> KeyPath:
            return ("variants", name, *key) if key and key[0] in changes else key

        setup = validate(Setup, lower_keys(document.data) | changes | dict(overrides or {}), document, locate)
        beside = document.folder / setup.profile
        setups[name] = setup.model_copy(update={"profile": str(beside)}) if beside.is_file() else setup
    return setups
