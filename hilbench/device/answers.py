"""What a device's services have just said.

Asking one starts a program on the device, and the checks between two launches repeat many of their questions.
"""

from collections.abc import Sequence
from typing import Protocol

from hilbench.device.steps import Command, Result, Step
from hilbench.device.target import Target

STANDS_FOR_NS = 10**9


class Answering(Protocol):
    """A `Target`, or the `RecentAnswers` of one. It is given only steps that change nothing."""

    @property
    def android(self) -> bool: ...

    def apply(self, steps: Sequence[Step]) -> list[Result]: ...


class RecentAnswers:
    """A command's answer stands for a second, or until `forget`. A node costs next to nothing, and is read anew."""

    def __init__(self, target: Target) -> None:
        self.android = target.android
        self._target = target
        self._answers: dict[Step, tuple[int, Result]] = {}  # with the time at which each was asked for

    def apply(self, steps: Sequence[Step]) -> list[Result]:
        if not any(isinstance(step, Command) for step in steps):
            return self._target.apply(steps)
        now_ns = self._target.now_ns()
        results = {
            step: result
            for step, (asked_ns, result) in self._answers.items()
            if now_ns - asked_ns < STANDS_FOR_NS
        }
        unknown = [step for step in steps if step not in results]
        results |= zip(unknown, self._target.apply(unknown), strict=True)
        self._answers |= {step: (now_ns, results[step]) for step in unknown if isinstance(step, Command)}
        return [results[step] for step in steps]

    def forget(self) -> None:
        """For when something may have changed the device."""
        self._answers.clear()
