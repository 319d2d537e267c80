"""What runtimes do on a device besides their launches: placing one file, and asking a question once."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from hilbench import formats
from hilbench.device.site import Site
from hilbench.transport.base import Completed

T = TypeVar("T")

_ANSWERS: WeakKeyDictionary[Site, dict[Hashable, Any]] = WeakKeyDictionary()


def place_file(site: Site, file: Path) -> str:
    """Its path on the device, in a folder of its own."""
    return f"{site.place([file])}/{file.name}"


def place_model(site: Site, model: Path) -> str:
    """Its path on the device, with its weights beside it."""
    return f"{site.place(formats.with_weights(model))}/{model.name}"


def with_env(env: Mapping[str, str], *argv: str) -> tuple[str, ...]:
    return ("env", *(f"{name}={value}" for name, value in env.items()), *argv)


def remembered(site: Site, question: Hashable, find_out: Callable[[], T]) -> T:
    """Every case of a sweep asks the same, so a device is asked once. An error is not remembered."""
    answers: dict[Hashable, T] = _ANSWERS.setdefault(site, {})
    if question not in answers:
        answers[question] = find_out()
    return answers[question]


@contextlib.contextmanager
def forgetting(site: Site) -> Iterator[None]:
    """For a model that will not come again: what is found out meanwhile is not kept."""
    known = dict(_ANSWERS.get(site, {}))
    try:
        yield
    finally:
        _ANSWERS[site] = known


def run_once(site: Site, argv: tuple[str, ...], timeout_s: float = 30.0) -> Completed:
    return remembered(site, argv, lambda: site.run(argv, timeout_s))
