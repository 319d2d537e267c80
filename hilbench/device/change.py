"""A change to a device together with the way back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hilbench.device.steps import Await, Command, Read, Result, Step, Write


@dataclass(frozen=True)
class Proof:
    """A way to read a control back. `difference` says how the answer differs from what was asked, if it does."""

    query: Read | Command
    difference: Callable[[str], str | None]


@dataclass(frozen=True)
class Change:
    """`undo` is given the results of `survey`, taken once before the first change with this `key`.

    It returns None when the present state cannot be told, and the change is then not made.
    """

    key: str
    steps: tuple[Step, ...]
    undo: Callable[[Sequence[Result]], Sequence[Step] | None]
    survey: tuple[Step, ...] = ()
    may_be_passing: Callable[[Sequence[Result]], bool] = lambda _: False  # the survey should be repeated
    persistent: bool = False  # the setting outlives a reboot
    proofs: tuple[Proof, ...] = ()  # for what its steps do not wait for


def set_node(key: str, path: str, value: str) -> Change:
    """For a node that reads back what was written to it."""

    def undo(found: Sequence[Result]) -> list[Step] | None:
        return [Write(path, found[0].text), Await(path, found[0].text)] if found[0].ok else None

    return Change(key, (Write(path, value), Await(path, value)), undo, (Read(path),))


def fixed_undo(key: str, steps: Sequence[Step], undo: Sequence[Step]) -> Change:
    """For a control whose earlier state cannot be read: it is released."""
    return Change(key, tuple(steps), lambda _: undo)
