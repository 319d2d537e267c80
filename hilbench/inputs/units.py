"""Quantities with units. The parsers raise ValueError with a message for the user."""

import math
import re
from collections.abc import Mapping

HZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0}
MEGABYTES = {"kb": 1 / 1024, "kib": 1 / 1024, "mb": 1.0, "mib": 1.0, "gb": 1024.0, "gib": 1024.0}
CELSIUS = {"c": 1.0, "°c": 1.0}
PERCENT = {"%": 1.0}

GivenShape = tuple[int, ...] | dict[str, int | tuple[int, ...]]  # the main input's, or sizes by name

_QUANTITY = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*([^\d\s.,]*)", re.ASCII)
_MICRO = str.maketrans({"\u00b5": "u", "\u03bc": "u"})


def split_quantity(value: object) -> tuple[float, str]:
    """The number and the lower-case unit, which may be empty."""
    match = _QUANTITY.fullmatch(str(value).strip().lower().translate(_MICRO))
    if not match:
        raise ValueError(f"'{value}' is not a number")
    digits, unit = match.groups()
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", digits):
        raise ValueError(
            f"'{value}' is ambiguous: write {digits.replace(',', '')} or {digits.replace(',', '.')}"
        )
    number = float(digits.replace(",", "."))
    if abs(number) > 1e30:
        raise ValueError(f"'{value}' is too large")
    return number, unit


def parse_quantity(value: object, units: Mapping[str, float], bare: float | None = None) -> float:
    """`value` in the base unit of `units`. A number alone is scaled by `bare`, or refused without one."""
    number, unit = split_quantity(value)
    scale = units.get(unit) if unit else bare
    if scale is None:
        problem = f"has the unknown unit '{unit}'" if unit else "needs a unit"
        raise ValueError(f"'{value}' {problem}; use {', '.join(units) or 'a plain number'}")
    return number * scale


def parse_hz(value: object) -> int:
    freq_hz = round(parse_quantity(value, HZ, bare=1.0))
    if freq_hz <= 0:
        raise ValueError(f"'{value}' is not a positive frequency")
    return freq_hz


def parse_seconds(value: object) -> float:
    seconds = parse_quantity(value, SECONDS, bare=1.0)
    if seconds < 0:
        raise ValueError(f"'{value}' is a negative time")
    return seconds


def parse_shape(value: object) -> tuple[int, ...]:
    """`224x224x3`, `224,224,3` or a list."""
    parts = value if isinstance(value, list | tuple) else re.split(r"[x\u00d7*,]", str(value).lower())
    sizes = [str(part).strip(" []()") for part in parts]
    if not sizes or not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise ValueError(f"'{value}' is not a shape such as 224x224x3")
    return tuple(int(size) for size in sizes)


def parse_given_shape(value: object) -> GivenShape:
    """A plain shape, or sizes by name: a mapping, or text such as `input_ids=1x32,past_length=8`."""
    if isinstance(value, str) and re.search("[=:]", value):
        value = _named_parts(value)
    if not isinstance(value, Mapping):
        return parse_shape(value)
    named: dict[str, int | tuple[int, ...]] = {}
    for name, written in value.items():
        try:
            sizes = parse_shape(written)
        except ValueError:
            raise ValueError(
                f"{name}: '{written}' is not a size such as 32, or a shape such as 1x32"
            ) from None
        named[str(name)] = sizes if len(sizes) > 1 or isinstance(written, list | tuple) else sizes[0]
    return named


def _named_parts(text: str) -> dict[str, str]:
    """A comma parts the sizes of a shape too, and a tensor's name may hold a colon."""
    sign = "=" if "=" in text else ":"
    parts = [part.rpartition(sign) for part in re.split(rf",(?=[^,]*{sign})", text.strip("{} "))]
    named = {name.strip(): sizes.strip() for name, _, sizes in parts}
    if "" in named or len(named) < len(parts):
        raise ValueError(
            f"'{text}' does not give each size one name, as sequence_length=32,batch_size=4 does"
        )
    return named


def format_shape(shape: GivenShape) -> str:
    """As `parse_given_shape` reads it."""
    if isinstance(shape, Mapping):
        return ",".join(
            f"{name}={sizes if isinstance(sizes, int) else format_shape(sizes)}"
            for name, sizes in shape.items()
        )
    return "x".join(map(str, shape))


def format_hz(freq_hz: float) -> str:
    return f"{freq_hz / 1e6:.10g}MHz"


def format_ms(time_ms: float | None) -> str:
    """Three significant digits or more, never an exponent."""
    if time_ms is None:
        return "-"
    decimals = 2 - math.floor(math.log10(abs(float(f"{time_ms:.3g}")))) if time_ms else 0
    return f"{time_ms:.{max(decimals, 0)}f}"
