"""Dotted keys, by which sweeps, variants and options reach into a case's settings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from hilbench.inputs.document import KeyPath
from hilbench.scenario.settings import Settings
from hilbench.scenario.workload import Workload

# Sections whose keys are the user's own names, in which a dot or a capital letter means nothing to us.
_FREE_SECTIONS = (
    ("workload", "env"),
    ("workload", "options"),
    ("workload", "shape"),
    ("workload", "values"),
    ("workload", "state"),
    ("workload", "app", "extras"),
)
_LOCK_FIELDS = ("min", "max", "governor")


class Override(NamedTuple):
    """A value for one place in the settings, and where the file has it."""

    path: tuple[str, ...]
    value: Any
    origin: KeyPath


def split_key(key: str) -> tuple[str, ...]:
    """`lock.cpu.big.min` is the `min` of the clock `cpu.big`."""
    parts = [part.strip() for part in key.split(".")]
    folded = tuple(part.lower() for part in parts)
    if folded[0] == "streams" and len(parts) > 2:
        return (*folded[:2], *split_key(".".join(parts[2:])))
    for section in _FREE_SECTIONS:
        if folded[: len(section)] == section and len(parts) > len(section):
            return (*section, ".".join(parts[len(section) :]))
    if folded[0] != "lock" or len(folded) < 3:
        return folded
    field = folded[-1:] if folded[-1] in _LOCK_FIELDS else ()
    return ("lock", ".".join(folded[1 : len(folded) - len(field)]), *field)


def sweepable_keys() -> list[str]:
    sections = {
        name: getattr(field.annotation, "model_fields", ()) for name, field in Settings.model_fields.items()
    } | {"workload": Workload.model_fields, "lock": ("cpu", "gpu", "npu", "ddr"), "params": ("NAME",)}
    return [f"{section}.{key}" for section, fields in sections.items() for key in fields]


def with_value(data: Any, path: Sequence[str], value: Any) -> Any:
    if not path:
        return value
    section = data if isinstance(data, dict) else {}
    key = path[0] if path[0] in section else next((key for key in section if key.lower() == path[0]), path[0])
    return section | {key: with_value(section.get(key), path[1:], value)}


def value_at(data: Any, path: Sequence[str]) -> Any:
    for part in path:
        if not isinstance(data, dict):
            return None
        data = next((value for key, value in data.items() if key.lower() == part), None)
    return data


def origin_of(overrides: Sequence[Override], path: KeyPath) -> KeyPath:
    for override in reversed(overrides):
        if path[: len(override.path)] == override.path:
            return (*override.origin, *path[len(override.path) :])
    return path


def host_files(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Path]]:
    """Each of the host's files in the settings, with the key that names it."""
    if isinstance(value, Path):
        yield path, value
    elif isinstance(value, BaseModel | dict):
        for name, item in dict(value).items():
            yield from host_files(item, (*path, name))
    elif isinstance(value, tuple):
        for item in value:
            yield from host_files(item, path)
