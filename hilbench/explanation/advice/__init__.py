"""What to change. Each rule looks for one cause, and the few that promise most are kept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hilbench.explanation.advice import clocks, graph, modelled, scheduling, switches
from hilbench.explanation.advice.base import MIN_GAIN, Advice, Situation
from hilbench.explanation.breakdown import breakdown_of, typical_ms
from hilbench.explanation.peers import Peer, is_steady
from hilbench.inputs.units import format_ms
from hilbench.results.samples import was_measured

MOST_ADVICE = 3
LAUNCH_NOISE = 0.15  # two launches of one case can differ by a tenth
SAME_SPEED = 0.03

Rule = Callable[[Situation], Iterator[Advice]]

# What these find also distorts any comparison with another case, or with the scheduler model.
_DISTURBANCES = (scheduling.too_many_threads, scheduling.rival, clocks.heat)
_FAULTS = (
    *(scheduling.queue, scheduling.little_cores, clocks.low_lock),
    *(graph.fallback, graph.conversions, graph.slow_operator, switches.switched_off),
)
_ALTERNATIVES = (modelled.other_unit, modelled.int8)


def advise(situation: Situation) -> list[Advice]:
    """What is wrong with the case comes before what else could be run in its place."""
    if not (was_measured(situation.case) and typical_ms(situation.case)):
        return []

    def found_by(*rules: Rule) -> list[Advice]:
        return _worthwhile([_as_measured(each, situation) for rule in rules for each in rule(situation)])

    # A simulator's times say nothing, but what it refuses, the hardware refuses too.
    if situation.case.finding("simulated"):
        return found_by(graph.fallback) or found_by(switches.software_accelerator)
    disturbances = found_by(*_DISTURBANCES)
    advice = _by_gain(disturbances + found_by(*_FAULTS))
    if not disturbances:
        alternatives = found_by(*_ALTERNATIVES)
        alternatives += _as_other_case(situation, advice + alternatives)
        advice += [*_by_gain(alternatives), *clocks.lower_at_no_loss(situation)]
    return _distinct(advice)[:MOST_ADVICE]


def _worthwhile(advice: Sequence[Advice]) -> list[Advice]:
    return [each for each in advice if each.gain is None or each.gain >= MIN_GAIN]


def _by_gain(advice: Sequence[Advice]) -> list[Advice]:
    """A bound is seldom reached, so it counts for less. Other work on the device is no fault of the case."""

    def priority(each: Advice) -> tuple[bool, float]:
        return each.code != "quiet-device", (each.gain or 0.0) * (0.75 if each.basis == "bound" else 1)

    return sorted(advice, key=priority, reverse=True)


def _distinct(advice: Sequence[Advice]) -> list[Advice]:
    kept: list[Advice] = []
    for each in advice:
        if all(each.code != other.code and (each.needs or each.settings != other.settings) for other in kept):
            kept.append(each)
    return kept


def _as_measured(advice: Advice, situation: Situation) -> Advice:
    """Where another case has tried the change already, its result overrules any prediction that it can tell."""
    peer = next((peer for peer in situation.peers if _tries(peer, advice)), None)
    if peer is None or max(abs(peer.gain), advice.gain or 1.0) < LAUNCH_NOISE:
        return advice
    gain, times_ms = peer.gain, (typical_ms(peer.case), typical_ms(situation.case))
    means_ms = peer.case.latency_ms.mean, situation.case.latency_ms.mean
    if advice.figure == "mean" and means_ms[0] and means_ms[1]:
        gain, times_ms = 1 - means_ms[0] / means_ms[1], means_ms
    tried = f"With this change, {peer.label} took {' ms against '.join(map(format_ms, times_ms))} ms."
    return replace(advice, gain=gain, basis="measured", evidence=f"{advice.evidence} {tried}")


def _tries(peer: Peer, advice: Advice) -> bool:
    def essential(settings: dict[str, object]) -> dict[str, object]:
        """With another file, these two only describe it."""
        has_model = any(key.endswith("workload.model") for key in settings)
        return {
            k: v for k, v in settings.items() if not (has_model and k.endswith((".sha256", ".precision")))
        }

    return essential(dict(peer.changes)) == essential(dict(advice.settings))


def _as_other_case(situation: Situation, found: Sequence[Advice]) -> Iterator[Advice]:
    """The fastest that did the same work, or one as fast that differs in less."""
    if not (situation.peers and is_steady(situation.case)):
        return
    best = situation.peers[0]
    as_fast = [peer for peer in situation.peers if 1 - peer.gain <= (1 - best.gain) * (1 + SAME_SPEED)]
    peer = min(as_fast, key=lambda peer: len(peer.changes))
    if _may_be_noise(situation, peer) or any(_tries(peer, each) for each in found):
        return
    evidence = f"It did the same work on this device in {situation.times_against(peer)}."
    if not peer.case.accuracy and any(key.endswith((".model", ".precision")) for key in peer.changes):
        evidence += " Its outputs were not checked, and another precision changes them."
    change = f"Use the settings of {peer.label}."
    yield Advice("as-other-case", change, evidence, peer.gain, "measured", peer.changes)


def _may_be_noise(situation: Situation, peer: Peer) -> bool:
    """The layers are timed in a launch of their own, so they are a second opinion."""
    own_ms, other_ms = situation.breakdown.layers_ms, breakdown_of(peer.case).layers_ms
    is_same_unit = not any(key.endswith(".backend") for key in peer.changes)
    if peer.gain < LAUNCH_NOISE or (is_same_unit and own_ms and other_ms and other_ms > own_ms):
        return True
    low_ms, _ = situation.case.service_ms.intervals.get("p50", (None, None))
    _, high_ms = peer.case.service_ms.intervals.get("p50", (None, None))
    return not situation.case.tokens and low_ms is not None and high_ms is not None and low_ms <= high_ms
