"""A network's latency on an SoC under one placement policy."""

from collections.abc import Mapping

from hilbench.errors import InputError
from hilbench.formats.graph import Graph
from hilbench.formats.graph.fusing import fuse_as_listed, fuse_operators, with_quantisation_folded
from hilbench.inputs.names import unknown
from hilbench.model.compute import Compute, UnitProfile
from hilbench.model.costs import KernelSettings, layer_costs
from hilbench.model.plan import Plan, describe
from hilbench.model.policies import HEURISTICS, optimal
from hilbench.model.problem import TOP_CLOCKS, Problem
from hilbench.model.timeline import simulate
from hilbench.scenario.scheduler import Options
from hilbench.vocabulary import PRECISIONS

__all__ = ["POLICIES", "Plan", "as_run", "default_policy", "leading_unit", "policies_for", "pose", "predict"]

POLICIES = (*HEURISTICS, "optimal")

_NEEDS = {"gpu": "gpu", "npu": "npu", "npu-priority": "npu"}


def predict(
    graph: Graph,
    compute: Compute,
    *,
    policy: str | None = None,
    precision: str | None = None,
    clock_share: Mapping[str, float] | None = None,
    threads: int | None = None,
    skin_c: float = 25.0,
    options: Options | None = None,
) -> Plan:
    """`clock_share` gives the clocks of cpu, gpu, npu and ddr as shares of their top steps."""
    compute = compute.for_runtime(graph.runtime)
    policy, precision = policy or default_policy(compute), precision or graph.precision or "fp32"
    problem = pose(
        graph,
        compute,
        policy=policy,
        precision=precision,
        clock_share=clock_share,
        threads=threads,
        skin_c=skin_c,
        options=options,
    )
    if policy != "optimal":
        return describe(simulate(problem, HEURISTICS[policy](problem)), policy, precision, None)
    timeline = simulate(problem, optimal.place(problem))
    bound_ms = timeline.latency_ms() if optimal.is_exact(problem) else optimal.lower_bound_ms(problem)
    return describe(timeline, policy, precision, bound_ms)


def policies_for(compute: Compute) -> list[str]:
    return [policy for policy in POLICIES if _NEEDS.get(policy, "cpu") in compute.units]


def default_policy(compute: Compute) -> str:
    """Where only one unit was measured, the others' estimates are no ground for leaving it."""
    calibrated = [name for name, unit in compute.units.items() if unit.calibration]
    return calibrated[0] if len(calibrated) == 1 else "optimal"


def leading_unit(compute: Compute, policy: str) -> UnitProfile:
    """The one whose fusions hold for the whole graph."""
    return next((unit for name, unit in compute.units.items() if name == policy), compute.units["cpu"])


def as_run(graph: Graph, options: Options | None, unit: UnitProfile | None = None) -> Graph:
    """The graph whose layers a plan lists."""
    asked = options.fuse_operators if options else None
    if unit and (unit.corrections or unit.supported_operators):
        graph = with_quantisation_folded(graph)
    if unit and unit.fuses is not None and asked is not False:
        return fuse_as_listed(graph, unit.fuses)
    fuses = graph.runtime_fuses if asked is None else asked
    return fuse_operators(graph, unit.unsupported_operators if unit else ()) if fuses else graph


def pose(
    graph: Graph,
    compute: Compute,
    *,
    policy: str,
    precision: str = "fp32",
    clock_share: Mapping[str, float] | None = None,
    threads: int | None = None,
    skin_c: float = 25.0,
    options: Options | None = None,
) -> Problem:
    """The problem that `predict` solves, for callers that place layers themselves."""
    if policy not in POLICIES:
        raise InputError(unknown("policy", policy, POLICIES))
    if policy not in policies_for(compute):
        raise InputError(
            f"policy '{policy}' needs the {_NEEDS[policy]}, and the profile has only {', '.join(compute.units)}"
        )
    if precision not in PRECISIONS:
        raise InputError(unknown("precision", precision, PRECISIONS))
    for clock, share in (clock_share or {}).items():
        if clock not in TOP_CLOCKS:
            raise InputError(unknown("clock", clock, TOP_CLOCKS))
        if not 1e-3 <= share <= 10:
            raise InputError(f"the {clock} clock must be from 0.1% to 1000% of its top step, not {share:.1%}")
    options = options or Options()
    graph = as_run(graph, options, leading_unit(compute, policy))
    settings = KernelSettings(precision, threads, options.workgroup)
    costs = {unit: layer_costs(graph.layers, compute, unit, settings) for unit in compute.units}
    clocks = {**TOP_CLOCKS, **(clock_share or {})}
    return Problem(graph, compute, costs, options, clocks, skin_c, through_nnapi=policy == "nnapi")
