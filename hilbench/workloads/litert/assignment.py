"""Placement from what the CompiledModel API tells, through either runner."""

from hilbench.results.records import Placement
from hilbench.workloads import placing
from hilbench.workloads.litert import delegate_log
from hilbench.workloads.logs import lines
from hilbench.workloads.runner.records import Assignment


def placement(unit: str, told: Assignment, output: str) -> Placement:
    """The library's log adds the share and the operators that fell back, and decides only where the API is silent."""
    logged = delegate_log.placement(lines.plain(output), created=unit).model_copy(update={"delegate": unit})
    found = _told(unit, told)
    if found.fallback == "unknown":
        return found if logged.fallback == "none" and told.whole is False else logged
    return placing.combined(found, logged) if found.fallback == logged.fallback else found


def _told(unit: str, told: Assignment) -> Placement:
    if told.counts:
        evidence = [f"LiteRT's delegation metrics: {told.counts.get(unit, 0)} of {sum(told.counts.values())}"]
        return placing.counted(unit, told.counts, partitions=told.partitions or None, evidence=evidence)
    if told.whole:
        evidence = ["LiteRT left no operator to the CPU"]
        return Placement(
            fallback="none", delegate=unit, delegated_share=1.0, partitions=told.partitions, evidence=evidence
        )
    if told.whole is False and (told.partitions or told.active):
        return partial(unit).model_copy(update={"partitions": told.partitions})
    return Placement(delegate=unit)


def partial(unit: str) -> Placement:
    evidence = [f"LiteRT uses the {unit}, and not for the whole model"]
    return Placement(fallback="partial", delegate=unit, evidence=evidence)
