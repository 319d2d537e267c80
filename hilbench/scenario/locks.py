"""The `lock:` section: what is asked of a clock, before any device's steps are known."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainSerializer, PlainValidator, model_validator

from hilbench.errors import InputError
from hilbench.inputs import units
from hilbench.inputs.names import suggest
from hilbench.inputs.schema import Schema, Word, lower_keys


@dataclass(frozen=True)
class Level:
    """A frequency, or a share of the top step: 0 is `min` and 1 is `max`."""

    text: str
    share: float | None = None
    freq_hz: int | None = None


def parse_level(value: object) -> Level:
    text = str(value).strip()
    if text.lower() in ("min", "max"):
        return Level(text, share=float(text.lower() == "max"))
    if not re.match(r"[-+]?\.?\d", text):
        hint = suggest(text, ["min", "max"])
        cause = f"'{text}' is not min, max, a percentage or a frequency such as 680MHz"
        raise ValueError(f"{cause}. {hint}" if hint.endswith("?") else cause)
    if not text.endswith("%"):
        return Level(text, freq_hz=units.parse_hz(text))
    percent = units.parse_quantity(text, units.PERCENT)
    if not 0 <= percent <= 100:
        raise ValueError(f"'{text}' is not between 0% and 100%")
    return Level(text, share=percent / 100)


LevelField = Annotated[
    Level,
    PlainValidator(parse_level, json_schema_input_type=str | float),
    PlainSerializer(lambda level: level.text),
]


class LockRequest(Schema):
    """A single level pins the clock. `min` and `max` bound it, and `governor` chooses who moves it."""

    min: LevelField | None = None
    max: LevelField | None = None
    governor: Word | None = None

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not (self.min or self.max or self.governor):
            raise ValueError("give a level, or `min`, `max` or `governor`")
        return self

    @property
    def pin(self) -> Level | None:
        return self.min if self.min == self.max else None

    def __str__(self) -> str:
        bounds = [level.text if level else "" for level in (self.min, self.max)]
        limits = self.pin.text if self.pin else "..".join(bounds) if any(bounds) else ""
        return ",".join(filter(None, [limits, self.governor and f"governor:{self.governor}"]))


def _pin_shorthand(value: Any) -> Any:
    if isinstance(value, dict | LockRequest):
        return value
    if isinstance(value, list):
        raise ValueError("a lock takes one level; put a list of them under `sweep`")
    parse_level("" if value is None else value)
    return {"min": value, "max": value}


Locks = Annotated[
    dict[str, Annotated[LockRequest, BeforeValidator(_pin_shorthand)]], BeforeValidator(lower_keys)
]


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """A `lock:` section from `gpu=680MHz`, `cpu=1GHz..2GHz` and `cpu=governor:performance`."""
    locks: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        name = name.lower()
        if not (name and equals and value):
            raise InputError(f"'{assignment}' is not CLOCK=LEVEL, such as gpu=max")
        if name in locks:
            raise InputError(f"'{name}' is locked twice")
        if value.startswith("governor:"):
            locks[name] = {"governor": value.removeprefix("governor:")}
        elif ".." in value:
            low, _, high = value.partition("..")
            locks[name] = {key: level for key, level in (("min", low), ("max", high)) if level}
        else:
            locks[name] = value
    return locks
