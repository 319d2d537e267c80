"""The `expect:` section: a bound on any figure that can be better or worse."""

import functools
import operator
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, create_model, model_validator

from hilbench.inputs import units
from hilbench.inputs.names import unknown
from hilbench.inputs.schema import Schema, lower_keys
from hilbench.results.figures import COMMON, METRICS, NAMES_BY_PATH, SHARE, figure_named
from hilbench.vocabulary import FALLBACKS

FALLBACK = "fallback"  # the one bound that is not on a number

_FIRST, _NEXT = "first_token_p50, _p95 or _p99", "next_token_p50, _p95 or _p99"
_USUAL_WORDS = {
    **dict.fromkeys(("ttft", "first_ms", "tokens.first_ms"), _FIRST),
    **dict.fromkeys(("tpot", "next_ms", "tokens.next_ms"), _NEXT),
    "tokens_per_s": "decode_per_s or prefill_per_s. llama-bench's own figure goes under `metrics`",
}

_OPERATORS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}
_BOUND = re.compile(r"\s*(<=|>=|==?|<|>)?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Bound:
    text: str
    relation: str
    limit: float

    def holds(self, value: float) -> bool:
        return bool(_OPERATORS[self.relation](value, self.limit))


def parse_bound(name: str, value: object) -> Bound:
    """On the figure `name`."""
    if name == FALLBACK:
        relation, word = _split(str(value).lower(), "<=")
        if word not in (known := [each for each in FALLBACKS if each != "unknown"]):
            raise ValueError(unknown(FALLBACK, word, known))
        return Bound(f"{relation} {word}", relation, FALLBACKS.index(word))
    figure = figure_named(name)
    relation, amount = _split(value, "<=" if figure.better == "lower" else ">=")
    limit = units.parse_quantity(amount, figure.quantity.spellings, bare=1.0)
    if figure.quantity is SHARE and limit > 1:
        raise ValueError(f"'{value}' is more than the whole: write a share as 0.9 or as 90%")
    return Bound(f"{relation} {amount}", relation, limit)


def stored_bounds(expect: Mapping[str, Any]) -> dict[str, Bound]:
    """From the section as a case stores it."""
    texts = {name: text for name, text in expect.items() if name != "metrics"}
    texts |= {METRICS + name: text for name, text in expect.get("metrics", {}).items()}
    return {name: parse_bound(name, text) for name, text in texts.items()}


def _split(value: object, default: str) -> tuple[str, str]:
    match = _BOUND.fullmatch(str(value).replace("\u2264", "<=").replace("\u2265", ">="))
    assert match
    return {"=": "==", None: default}.get(match[1], match[1]), match[2].strip()


def _bound_on(name: str) -> Any:
    read = PlainValidator(functools.partial(parse_bound, name), json_schema_input_type=str | float)
    return Annotated[Bound, read, _AS_TEXT] | None, None


def _with_their_names(bounds: Any) -> Any:
    """A metric's unit depends on its key, which pydantic does not show to the validator of its value."""
    if not isinstance(bounds, dict):
        return bounds
    return {name: (METRICS + name, value) for name, value in lower_keys(bounds).items()}


def _by_figure(bounds: Mapping[str, Any], parent: str = "") -> Iterator[tuple[str, Any]]:
    """A path of a case's JSON, nested or with dots, stands for the figure that is stored there."""
    for key, value in lower_keys(bounds).items():
        path = parent + key
        if isinstance(value, dict) and any(each.startswith(f"{path}.") for each in NAMES_BY_PATH):
            yield from _by_figure(value, f"{path}.")
        elif path in _USUAL_WORDS:
            raise ValueError(f"'{path}' is no figure. Use {_USUAL_WORDS[path]}")
        else:
            yield NAMES_BY_PATH.get(path, path), value


_AS_TEXT = PlainSerializer(lambda bound: bound.text)
_MetricBound = Annotated[
    Bound, PlainValidator(lambda named: parse_bound(*named), json_schema_input_type=str | float), _AS_TEXT
]

if TYPE_CHECKING:
    _CommonBounds = Schema
else:
    _NAMES = [*(figure.name for figure in COMMON if figure.better), FALLBACK]
    _CommonBounds = create_model("_CommonBounds", __base__=Schema, **{n: _bound_on(n) for n in _NAMES})


class Expect(_CommonBounds):
    """A bound without a relation means "no worse than"; a time without a unit is in milliseconds."""

    metrics: Annotated[dict[str, _MetricBound], BeforeValidator(_with_their_names)] = Field(
        default_factory=dict
    )

    @model_validator(mode="before")
    @classmethod
    def _name_figures(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        bounds = list(_by_figure(data))
        for name, count in Counter(name for name, _ in bounds).items():
            if count > 1:
                raise ValueError(f"{name} is bounded twice, under two of its names")
        return dict(bounds)

    def bounds(self) -> dict[str, Bound]:
        named = {name: bound for name, bound in self if isinstance(bound, Bound)}
        return named | {METRICS + name: bound for name, bound in self.metrics.items()}
