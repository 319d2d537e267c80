"""The best placement: exact on chains and small graphs, and elsewhere the best found, with a lower bound."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, combinations

from hilbench.model.policies import HEURISTICS
from hilbench.model.problem import TOP_CLOCKS, Placement, Problem
from hilbench.model.timeline import Timeline, simulate
from hilbench.vocabulary import Unit

MAX_SEARCHED_LAYERS = 9

# Candidates come from fixed clocks, not the present ones, so that a higher clock can never lose a good one.
_CANDIDATE_CLOCKS = (TOP_CLOCKS, *({**TOP_CLOCKS, clock: 1 / 3} for clock in TOP_CLOCKS))


def is_exact(problem: Problem) -> bool:
    layers = sum(layer.kind != "input" for layer in problem.graph.layers)
    return problem.graph.is_chain or layers <= MAX_SEARCHED_LAYERS or len(problem.costs) == 1


def place(problem: Problem) -> Placement:
    if problem.graph.is_chain or len(problem.costs) == 1:
        sequences = [_best_sequence(each) for each in _with_units_left_idle(problem)]
        if len(sequences) == 1:
            return sequences[0]
        return min(sequences, key=lambda placement: simulate(problem, placement).latency_ms())
    candidates = [policy(problem) for policy in HEURISTICS.values()]
    candidates += [
        _best_sequence(replace(each, clocks=clocks))
        for each in _with_units_left_idle(problem)
        for clocks in _CANDIDATE_CLOCKS
    ]
    distinct = dict.fromkeys(map(tuple, candidates))
    best = min((simulate(problem, placement) for placement in distinct), key=Timeline.latency_ms)
    return (
        _search(Timeline(problem), best.latency_ms(), best.placement)[1]
        if is_exact(problem)
        else best.placement
    )


def lower_bound_ms(problem: Problem) -> float:
    """No placement beats its longest path, an even share of the work, or the traffic on the bus."""
    ends: list[dict[Unit, float]] = []

    def ready_ms(sources: tuple[int, ...], unit: Unit) -> float:
        arrivals = (
            min(
                end_ms + (0.0 if made_on == unit else problem.handoffs[made_on, unit].time_ms[source])
                for made_on, end_ms in ends[source].items()
            )
            for source in sources
        )
        return max([problem.queue_ms[unit], *arrivals])

    work_ms = ddr_ms = 0.0
    for index, (layer, units) in enumerate(zip(problem.graph.layers, problem.choices, strict=True)):
        ends.append({unit: ready_ms(layer.sources, unit) + problem.time_ms[unit][index] for unit in units})
        work_ms += min(problem.time_ms[unit][index] for unit in units)
        ddr_ms += min(problem.ddr_ms[unit][index] for unit in units)
    return max(ready_ms(problem.graph.outputs, "cpu"), work_ms / len(problem.costs), ddr_ms)


def _with_units_left_idle(problem: Problem) -> Iterator[Problem]:
    """A cost that is paid once a call belongs to no step of a sequence, so each way to save one is tried."""
    yield problem
    costly = [name for name, unit in problem.compute.units.items() if unit.call_us and name != "cpu"]
    for count in range(1, len(costly) + 1):
        for idle in combinations(costly, count):
            units = {name: unit for name, unit in problem.compute.units.items() if name not in idle}
            compute = problem.compute.model_copy(update={"units": units})
            yield replace(problem, compute=compute, costs={name: problem.costs[name] for name in units})


def _best_sequence(problem: Problem) -> Placement:
    """Dynamic programming over the layers in order, as if a change of unit moved every live tensor."""
    moves_ms = _moves_ms(problem)
    ends: dict[Unit, float] = {"cpu": problem.queue_ms["cpu"]}
    came_from: list[dict[Unit, Unit]] = []
    for index, units in enumerate([*problem.choices, ("cpu",)]):
        arrivals = {
            unit: min(
                (max(end_ms, problem.queue_ms[unit]) + moves_ms[last, unit][index], last)
                if last != unit
                else (end_ms, last)
                for last, end_ms in ends.items()
            )
            for unit in units
        }
        came_from.append({unit: last for unit, (_, last) in arrivals.items()})
        if index < len(problem.choices):
            ends = {unit: at_ms + problem.time_ms[unit][index] for unit, (at_ms, _) in arrivals.items()}
    placement: list[Unit] = ["cpu"]
    for step in reversed(came_from[1:]):
        placement.append(step[placement[-1]])
    return placement[:0:-1]


def _moves_ms(problem: Problem) -> dict[tuple[Unit, Unit], list[float]]:
    """For each pair of units, the cost of moving all that is live just before each layer, and at the end."""
    layers = problem.graph.layers
    last_read = {source: index for index, layer in enumerate(layers) for source in layer.sources}
    last_read |= dict.fromkeys(problem.graph.outputs, len(layers))
    moves = {}
    for pair, handoffs in problem.handoffs.items():
        changes = [0.0] * (len(layers) + 2)
        for source, reader in last_read.items():
            changes[source + 1] += handoffs.time_ms[source]
            changes[reader + 1] -= handoffs.time_ms[source]
        moves[pair] = list(accumulate(changes))
    return moves


def _search(timeline: Timeline, best_ms: float, best: Placement) -> tuple[float, Placement]:
    """Branch and bound. Layers with one choice are passed in a loop, which keeps the recursion shallow."""
    choices, depth = timeline.problem.choices, len(timeline.slots)
    while len(timeline.slots) < len(choices) and len(choices[len(timeline.slots)]) == 1:
        timeline.push(choices[len(timeline.slots)][0])
    if len(timeline.slots) < len(choices):
        for unit in choices[len(timeline.slots)]:
            if timeline.push(unit) < best_ms:
                best_ms, best = _search(timeline, best_ms, best)
            timeline.pop()
    elif timeline.latency_ms() < best_ms:
        best_ms, best = timeline.latency_ms(), timeline.placement
    while len(timeline.slots) > depth:
        timeline.pop()
    return best_ms, best
