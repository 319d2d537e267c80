"""The options that overrule a scenario, in the commands that measure one."""

from enum import StrEnum
from typing import Annotated

import typer

from hilbench.scenario.load import Scenario
from hilbench.scenario.locks import parse_assignments


class LockMode(StrEnum):
    STRICT = "strict"
    BEST_EFFORT = "best-effort"


LockOption = Annotated[
    list[str] | None,
    typer.Option("--lock", metavar="CLOCK=LEVEL", help="Lock a clock, as in gpu=max. Can be repeated."),
]
LockModeOption = Annotated[
    LockMode, typer.Option("--locks", help="best-effort: apply the locks and QoS that the device allows.")
]
WarmupOption = Annotated[
    int | None, typer.Option("--warmup", help="Calls to discard in each launch. Default: until steady.")
]


def lock_keys(lock: list[str] | None) -> dict[str, str]:
    """What `--lock` says, as a scenario's keys."""
    return {f"lock.{clock}": level for clock, level in parse_assignments(lock or []).items()}


def overruled(scenario: Scenario, lock: list[str] | None, **counts: int | None) -> Scenario:
    """Each of `counts` is an option and a key under `measure`. A mistake is put down to the option."""
    scenario = scenario.with_overrides(lock_keys(lock), "--lock")
    for key, count in counts.items():
        if count is not None:
            scenario = scenario.with_overrides({f"measure.{key}": count}, f"--{key}")
    return scenario
