"""The values that one swept key takes, and the rules that exclude some."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from hilbench.inputs import units
from hilbench.inputs.names import unknown
from hilbench.inputs.schema import lower_keys

MAX_CASES = 10_000
ALL_STEPS = "all"

_RANGE_KEYS = ("from", "to", "step")


def sweeps_all_steps(key: str, written: Any) -> bool:
    return key.startswith("lock.") and isinstance(written, str) and written.lower() == ALL_STEPS


def swept_values(written: Any) -> list[Any]:
    """A list as it is, `{from, to, step}` counted out, or a single value. Raises ValueError."""
    values = _range(written) if isinstance(written, dict) else as_list(written)
    if not values or written is None:
        raise ValueError("has no values")
    seen = set()
    for value in values:
        if repr(value) in seen:
            raise ValueError(f"'{value}' is repeated")
        seen.add(repr(value))
    return values


def _range(written: dict[str, Any]) -> list[Any]:
    ends = lower_keys(written)
    if strange := [key for key in ends if key not in _RANGE_KEYS]:
        raise ValueError(unknown("range key", strange[0], _RANGE_KEYS))
    if "from" not in ends or "to" not in ends:
        raise ValueError("a range needs `from` and `to`")
    unit = units.split_quantity(ends["from"])[1]
    if unit and "step" not in ends:
        raise ValueError("a range with a unit needs a `step`")
    start, stop, step = (_in_unit(ends.get(key, 1), unit) for key in _RANGE_KEYS)
    if step == 0:
        raise ValueError("a range's step cannot be 0")
    step = abs(step) if stop >= start else -abs(step)
    count = int((stop - start) / step) + 1
    if count > MAX_CASES:
        raise ValueError(f"the range has {count:,} values; the limit is {MAX_CASES:,}")
    numbers = [start + index * step for index in range(count)]
    plain = [int(number) if number == int(number) else float(number) for number in numbers]
    return [f"{number}{str(ends['from']).strip()[-len(unit) :]}" for number in plain] if unit else plain


def _in_unit(value: object, unit: str) -> Decimal:
    number, own_unit = units.split_quantity(value)
    if own_unit == unit:
        return Decimal(repr(number))
    for scales in (units.HZ, units.SECONDS):
        if unit in scales and own_unit in scales:
            return Decimal(repr(number)) * Decimal(repr(scales[own_unit])) / Decimal(repr(scales[unit]))
    raise ValueError(f"'{value}' is not in the unit of `from`")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def same_value(first: Any, second: Any) -> bool:
    if str(first).lower() == str(second).lower():
        return True
    if not all("hz" in str(value).lower() for value in (first, second)):
        return False
    try:
        return units.parse_hz(first) == units.parse_hz(second)
    except ValueError:
        return False


def rule_matches(rule: Mapping[str, Any], params: Mapping[str, Any]) -> bool:
    folded = {key.lower(): value for key, value in params.items()}
    return bool(rule) and all(
        any(same_value(value, folded[key.lower()]) for value in as_list(excluded))
        for key, excluded in rule.items()
    )
