"""The `expect:` section: a bound on each figure."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from hilbench.inputs import units
from hilbench.inputs.names import unknown
from hilbench.inputs.schema import Schema, lower_keys

_OPERATORS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}
_BOUND = re.compile(r"\s*(<=|>=|==?|<|>)?(.*)", re.DOTALL)
_MILLISECONDS = {unit: seconds * 1e3 for unit, seconds in units.SECONDS.items()}

FALLBACKS = ("none", "partial", "full")


@dataclass(frozen=True)
class Bound:
    text: str
    relation: str
    limit: float

    def holds(self, value: float) -> bool:
        return bool(_OPERATORS[self.relation](value, self.limit))


def _split(value: object, default: str) -> tuple[str, str]:
    match = _BOUND.fullmatch(str(value).replace("\u2264", "<=").replace("\u2265", ">="))
    assert match
    return {"=": "==", None: default}.get(match[1], match[1]), match[2].strip()


def _numeric(scales: Mapping[str, float], default: str) -> Callable[[object], Bound]:
    def parse(value: object) -> Bound:
        relation, quantity = _split(value, default)
        return Bound(f"{relation} {quantity}", relation, units.parse_quantity(quantity, scales, bare=1.0))

    return parse


def _share(value: object) -> Bound:
    bound = _numeric({"%": 0.01}, ">=")(value)
    if bound.limit > 1:
        raise ValueError(f"'{value}' is more than the whole: write a share as 0.9 or as 90%")
    return bound


def _fallback(value: object) -> Bound:
    relation, word = _split(str(value).lower(), "<=")
    if word not in FALLBACKS:
        raise ValueError(unknown("fallback", word, FALLBACKS))
    return Bound(f"{relation} {word}", relation, FALLBACKS.index(word))


def _read_by(parse: Callable[[object], Bound]) -> PlainValidator:
    return PlainValidator(parse, json_schema_input_type=str | float)


_AS_TEXT = PlainSerializer(lambda bound: bound.text)

Time = Annotated[Bound, _read_by(_numeric(_MILLISECONDS, "<=")), _AS_TEXT]
Rate = Annotated[Bound, _read_by(_numeric({"/s": 1.0, "fps": 1.0, "hz": 1.0}, ">=")), _AS_TEXT]
Memory = Annotated[Bound, _read_by(_numeric(units.MEGABYTES, "<=")), _AS_TEXT]
Energy = Annotated[Bound, _read_by(_numeric({"uj": 1e-3, "mj": 1.0, "j": 1e3}, "<=")), _AS_TEXT]
Temperature = Annotated[Bound, _read_by(_numeric(units.CELSIUS, "<=")), _AS_TEXT]
Fallback = Annotated[Bound, _read_by(_fallback), _AS_TEXT]
Share = Annotated[Bound, _read_by(_share), _AS_TEXT]
AtMost = Annotated[Bound, _read_by(_numeric({"x": 1.0}, "<=")), _AS_TEXT]


class Expect(Schema):
    """A bound without a relation means "no worse than"; a time without a unit is in milliseconds."""

    p50: Time | None = None
    p95: Time | None = None
    p99: Time | None = None
    mean: Time | None = None
    min: Time | None = None
    max: Time | None = None
    init: Time | None = None
    first: Time | None = None
    cold_start: Time | None = None
    throughput: Rate | None = None
    memory: Memory | None = None
    energy: Energy | None = None
    temperature: Temperature | None = None
    fallback: Fallback | None = None
    delegated_share: Share | None = None
    accuracy: Share | None = None
    cosine: Share | None = None
    top_k_agreement: Share | None = None
    max_error: AtMost | None = None
    model_ratio: AtMost | None = None
    metrics: Annotated[dict[str, Rate], BeforeValidator(lower_keys)] = Field(default_factory=dict)

    def bounds(self) -> dict[str, Bound]:
        named = {name: bound for name, bound in self if isinstance(bound, Bound)}
        return named | {f"metrics.{name}": bound for name, bound in self.metrics.items()}
