"""A node to sample, and how its text becomes a number."""

import re
from collections.abc import Callable
from dataclasses import dataclass

Parse = Callable[[str], float | None]

_WHOLE_NUMBER = re.compile(r"-?[0-9]+")


@dataclass(frozen=True)
class Probe:
    """`name` is the telemetry column, and ends in its unit. `whole` asks for all lines, joined by spaces."""

    name: str
    path: str
    parse: Parse
    whole: bool = False


def integers(text: str | None) -> list[int]:
    """Every whole number in a node's text. One too long for any node is left out."""
    return [int(digits) for digits in _WHOLE_NUMBER.findall(text or "") if len(digits) <= 18]


def integer(text: str | None) -> int | None:
    found = integers(text)
    return found[0] if found else None


def cpu_list(text: str) -> set[int]:
    """`0-3,6` as numbers."""
    spans = re.findall(r"(\d{1,4})(?:-(\d{1,4}))?", text)
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}


def scaled(factor: float, field: int = 0) -> Parse:
    def parse(text: str) -> float | None:
        found = integers(text)
        return found[field] * factor if len(found) > field else None

    return parse
