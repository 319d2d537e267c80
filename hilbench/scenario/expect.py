"""The `expect:` section: a bound on each figure."""

import operator
import re
from dataclasses import dataclass
from typing import Annotated, Any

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


def _bound_field(parse: Any) -> tuple[Any, Any]:
    return PlainValidator(parse, json_schema_input_type=str | float), PlainSerializer(
        lambda bound: bound.text
    )


def _numeric(scales: dict[str, float], default: str, bare: float | None = 1.0) -> tuple[Any, Any]:
    def parse(value: object) -> Bound:
        relation, quantity = _split(value, default)
        return Bound(f"{relation} {quantity}", relation, units.parse_quantity(quantity, scales, bare))

    return _bound_field(parse)


def _fallback(value: object) -> Bound:
    relation, word = _split(str(value).lower(), "<=")
    if word not in FALLBACKS:
        raise ValueError(unknown("fallback", word, FALLBACKS))
    return Bound(f"{relation} {word}", relation, FALLBACKS.index(word))


_TIME = _numeric(_MILLISECONDS, "<=")
_MEMORY = _numeric(units.MEGABYTES, "<=")
_CELSIUS = _numeric(units.CELSIUS, "<=")
_ENERGY = _numeric({"uj": 1e-3, "mj": 1.0, "j": 1e3}, "<=")
_RATE = _numeric({"/s": 1.0, "fps": 1.0, "hz": 1.0}, ">=")
_SHARE = _numeric({"%": 0.01}, ">=")
_AT_MOST = _numeric({"x": 1.0}, "<=")
_FALLBACK = _bound_field(_fallback)

Time = Annotated[Bound, _TIME[0], _TIME[1]]
Rate = Annotated[Bound, _RATE[0], _RATE[1]]
Share = Annotated[Bound, _SHARE[0], _SHARE[1]]
AtMost = Annotated[Bound, _AT_MOST[0], _AT_MOST[1]]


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
    memory: Annotated[Bound, _MEMORY[0], _MEMORY[1]] | None = None
    energy: Annotated[Bound, _ENERGY[0], _ENERGY[1]] | None = None
    temperature: Annotated[Bound, _CELSIUS[0], _CELSIUS[1]] | None = None
    fallback: Annotated[Bound, _FALLBACK[0], _FALLBACK[1]] | None = None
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
