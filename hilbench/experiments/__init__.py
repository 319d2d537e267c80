"""Questions that a run ends by answering. One file each; they see only samples, telemetry and results.

A module has `answers(experiment, cases)`, given those of one device's cases that have timings, or that its own
`is_evidence` takes. It may have `observe(experiment, stretch)`, whose result is kept with the case, for what needs
the samples themselves, `fitted(settings)` for a case that the scenario's settings do not suit as they are, and
`reason_to_skip(earlier, params)` for one that earlier cases make needless.
"""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

from hilbench.analysis.evidence import TimedStretch
from hilbench.experiments.common import has_timings
from hilbench.results.records import Answer, CaseResult, Finding
from hilbench.scenario.experiment import Experiment
from hilbench.scenario.load import Case

__all__ = ["answers", "fitted", "observe", "reason_to_skip"]


def _module(experiment: Experiment) -> ModuleType:
    return importlib.import_module(f"{__name__}.{experiment.type}")


def fitted(experiment: Experiment | None, case: Case) -> Case:
    fit = experiment and getattr(_module(experiment), "fitted", None)
    return replace(case, settings=fit(case.settings)) if fit else case


def observe(experiment: Experiment, stretch: TimedStretch) -> tuple[dict[str, Any], list[Finding]]:
    look = getattr(_module(experiment), "observe", None)
    return look(experiment, stretch) if look else ({}, [])


def reason_to_skip(
    experiment: Experiment, earlier: Sequence[CaseResult], params: Mapping[str, Any]
) -> str | None:
    """Why the cases so far make the one with these parameters needless."""
    ask = getattr(_module(experiment), "reason_to_skip", None)
    return ask(earlier, params) if ask else None


def answers(experiment: Experiment | None, cases: Sequence[CaseResult]) -> list[Answer]:
    """A paced load is answered without being asked."""
    experiment = experiment or Experiment(type="paced")
    addresses = list(dict.fromkeys(case.device.address for case in cases))
    module, found = _module(experiment), []
    evidence = list(filter(getattr(module, "is_evidence", has_timings), cases))
    for address in addresses:
        for answer in module.answers(experiment, [c for c in evidence if c.device.address == address]):
            where = f"{address}: " if len(addresses) > 1 else ""
            found.append(answer.model_copy(update={"sentence": where + answer.sentence}))
    return found
