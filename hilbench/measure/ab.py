"""Two scenarios on one device, as one run whose launches take turns."""

import functools
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hilbench.comparison.change import MIN_EFFECT_PCT, check_min_effect
from hilbench.comparison.gate import BUDGET_S, keep
from hilbench.comparison.paired_answer import paired_answer
from hilbench.comparison.variants import PairedComparison, PairedTest, compare_variants
from hilbench.errors import DeviceError, InputError
from hilbench.measure.budget import Budget
from hilbench.measure.case import stops_the_device
from hilbench.measure.pairing import PairedWorklist
from hilbench.measure.run import addresses, run_into_folder, scenario_of
from hilbench.measure.session import RunOptions
from hilbench.results.folder import Run
from hilbench.results.labels import why_unmeasured
from hilbench.scenario.load import Scenario
from hilbench.scenario.settings import MAX_ITERATIONS
from hilbench.scenario.sides import SIDE, two_scenarios


@dataclass(frozen=True)
class AbOptions:
    min_effect_pct: float = MIN_EFFECT_PCT
    max_regression_pct: float | None = None
    allow_suspect: bool = False
    budget_s: float = BUDGET_S
    calls: int | None = None  # timed in each launch; by default as few as are of use

    def __post_init__(self) -> None:
        check_min_effect(self.min_effect_pct, self.max_regression_pct)
        if not self.budget_s > 0:
            raise InputError("--budget must be more than 0")
        if self.calls is not None and not 1 <= self.calls <= MAX_ITERATIONS:
            raise InputError(f"a launch takes from 1 to {MAX_ITERATIONS:,} calls, not {self.calls}")

    def compare(self, run: Run, *words: str) -> PairedComparison:
        return compare_variants(
            run,
            *words,
            min_effect_pct=self.min_effect_pct,
            allow_suspect=self.allow_suspect,
            max_regression_pct=self.max_regression_pct,
        )


def ab(
    a: str | Path | Scenario,
    b: str | Path | Scenario,
    device: str | None = None,
    output: str | Path | None = None,
    **options: Any,
) -> PairedComparison:
    """`hilbench ab` for Python callers. `options` are the fields of AbOptions, and the others of RunOptions."""
    own = AbOptions(
        **{each.name: options.pop(each.name) for each in fields(AbOptions) if each.name in options}
    )
    devices = (device,) if device else ()
    sides = scenario_of(a, devices), scenario_of(b, devices)
    run = run_ab(*sides, RunOptions(devices, Path(output) if output else None, **options), own)
    return own.compare(run)


def run_ab(a: Scenario, b: Scenario, options: RunOptions, own: AbOptions) -> Run:
    """Whatever is raised, the device has been put back, and the pairs so far are in the folder and judged."""
    if options.gate or options.shard or options.share or len(options.devices) > 1:
        raise InputError("`ab` measures on one device, and has no baseline, shards or sharing")
    if (
        not options.devices
        and a.header.device
        and b.header.device
        and addresses(a, options) != addresses(b, options)
    ):
        raise InputError(f"A names the device {a.header.device} and B {b.header.device}. Choose one with -d")

    def judge(run: Run) -> PairedComparison | None:
        if not _has_both_sides(run):
            return None
        comparison = own.compare(run)
        keep(comparison, paired_answer(comparison))
        return comparison

    test = PairedTest(own.min_effect_pct, own.max_regression_pct)
    worklist = functools.partial(
        PairedWorklist,
        test=test,
        budget=Budget(own.budget_s),
        calls=own.calls,
        allow_suspect=own.allow_suspect,
    )
    run = run_into_folder(two_scenarios(a, b), options, worklist, judge)
    if stopped := next(filter(stops_the_device, run.cases), None):
        raise DeviceError(f"{why_unmeasured(stopped)} `ab --resume` goes on from the pairs so far")
    return run


def _has_both_sides(run: Run) -> bool:
    return len({case.params.get(SIDE) for case in run.cases}) > 1
