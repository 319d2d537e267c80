"""What the steps of a model's plan say about layers and placement."""

import itertools
import statistics
from collections.abc import Sequence

from hilbench.results.records import Layer, Placement
from hilbench.workloads import placing
from hilbench.workloads.litert import profile_log
from hilbench.workloads.litert.delegate_log import is_kernel
from hilbench.workloads.runner.records import TimedNode

# These run other graphs, where a delegate may be at work unseen.
_CONTROL_FLOW = {"WHILE", "IF", "STABLEHLO_WHILE", "STABLEHLO_COMPOSITE"}


def layers(steps: Sequence[TimedNode], calls: int, delegate: str | None) -> tuple[Layer, ...]:
    """Each with its median over the calls; none unless every call took the same steps."""
    length = len(steps) // calls
    repeats = [steps[position::length] for position in range(length)]
    if len(steps) % calls or any(step.operator != each[0].operator for each in repeats for step in each):
        return ()
    found = [
        Layer(
            name=f"{_name(each[0])}:{each[0].node}",
            op=each[0].operator,
            unit=profile_log.unit_of(each[0].operator, _name(each[0]), delegate),
            time_ms=statistics.median(step.time_ms for step in each),
        )
        for each in repeats
    ]
    # LiteRT's GPU kernel comes before the operators that it times, and its own time is mostly the profiler's.
    return tuple(
        layer
        for layer, after in itertools.zip_longest(found, found[1:])
        if not (
            is_kernel(str(layer.op))
            and after
            and after.name.startswith("Delegate/")
            and after.unit == layer.unit
        )
    )


def _name(step: TimedNode) -> str:
    return f"Delegate/{step.operator}" if step.timed_by_delegate else step.operator


def placement(steps: Sequence[TimedNode], delegate: str) -> Placement:
    """From one call with no other delegate. The steps do not tell how many operators a kernel stands for."""
    left = [step.operator for step in steps if not (step.timed_by_delegate or is_kernel(step.operator))]
    # Built-in operators have names in capitals. Any other may be a delegate's kernel.
    on_cpu = [name for name in left if name.isupper() and name not in _CONTROL_FLOW]
    evidence = [f"{len(on_cpu)} of the plan's {len(steps)} steps are built-in CPU operators"]
    if steps and on_cpu == [step.operator for step in steps]:
        return placing.fell_back(delegate, *evidence)
    if steps and not left:
        return Placement(fallback="none", delegate=delegate, delegated_share=1.0, evidence=evidence)
    if on_cpu and len(left) < len(steps):
        unsupported = list(dict.fromkeys(on_cpu))
        return Placement(fallback="partial", delegate=delegate, unsupported=unsupported, evidence=evidence)
    return Placement(delegate=delegate)
