"""Clocks that were too low, by a lock or by heat, and clocks that are higher than the work needs."""

import math
from collections.abc import Iterator

from hilbench.explanation.advice import modelled
from hilbench.explanation.advice.base import Advice, Situation
from hilbench.inputs.units import format_ms
from hilbench.results.records import CaseResult
from hilbench.results.samples import read_samples
from hilbench.scenario.settings import MAX_ROUNDS
from hilbench.vocabulary import unit_of

LOW_SHARE, SUSTAINABLE_SHARE = 0.45, 0.75  # of a clock's top step. Half of it is a usual lock.
NO_LOSS = 0.02
FEWEST_COOL_CALLS = 5


def low_lock(situation: Situation) -> Iterator[Advice]:
    case, unit = situation.case, unit_of(situation.workload.get("backend"))
    share = _shares(case).get(unit or "", 1.0)
    locks = [name for name in case.settings.get("lock", {}) if name.partition(".")[0] == unit]
    if locks and 0 < share < LOW_SHARE and case.placement.fallback != "full":
        yield Advice(
            "higher-clock",
            f"Lock the {unit} at a higher clock.",
            f"It ran at {share:.0%} of its top step.",
            1 - share / SUSTAINABLE_SHARE,
            "bound",
            {f"lock.{name}": f"{SUSTAINABLE_SHARE:.0%}" for name in locks},
        )


def heat(situation: Situation) -> Iterator[Advice]:
    """A scenario that allows throttling, as a soak does, is there to measure it."""
    case, found = situation.case, situation.case.finding("throttled")
    if not found or found.severity == "note" or situation.streams or case.tokens or case.rounds > 1:
        return
    samples, cool_s = read_samples(situation.run, case).measured(), found.evidence.get("start_s")
    # Without a sensor, nothing would make it wait between the bursts.
    if not (cool_s and samples.has_timestamps and (skin_c := case.conditions.get("skin_c"))):
        return
    limit_c = situation.section("conditions", None).get("max_skin", math.inf)
    times_s = (samples.start_ns - samples.start_ns[0]) / 1e9
    times_ms = samples.duration_ns / 1e6
    if FEWEST_COOL_CALLS <= len(cool_ms := times_ms[times_s < cool_s]) < len(times_ms):
        # Each round has a warm-up too, and begins warmer than the first did.
        rounds = min(math.ceil(2 * times_s[-1] / cool_s), len(samples), MAX_ROUNDS)
        before, after = (format_ms(float(own.mean())) for own in (cool_ms, times_ms[len(cool_ms) :]))
        yield Advice(
            "shorter-bursts",
            "Run it in shorter bursts, and let the device cool between them.",
            f"It throttled after {cool_s:.1f} s. Until then a call took {before} ms, and from then on {after} ms.",
            float(1 - cool_ms.mean() / times_ms.mean()),
            "estimated",
            {"measure.rounds": rounds, "conditions.max_skin": f"{min(math.ceil(skin_c + 1), limit_c):g}C"},
            "mean",
        )


def _shares(case: CaseResult) -> dict[str, float]:
    """Each clock's mean, as a share of its top step."""
    return dict(case.conditions.get("clock_share", {}))


def lower_at_no_loss(situation: Situation) -> Iterator[Advice]:
    shares = _shares(situation.case)
    for peer in sorted(situation.peers, key=lambda peer: sum(_shares(peer.case).values())):
        clocks = {key.split(".")[1] if key.startswith("lock.") else key for key in peer.changes}
        are_lower = all(_shares(peer.case).get(name, 1) < 0.9 * shares.get(name, 0) for name in clocks)
        if are_lower and abs(peer.gain) <= NO_LOSS:
            change = f"Lock a lower clock, at no loss: {', '.join(sorted(clocks))}."
            evidence = f"{peer.label} took {situation.times_against(peer)}."
            yield Advice("lower-clock", change, evidence, 0.0, "measured", peer.changes)
            return
    if not situation.peers:
        yield from modelled.lower_clock(situation, NO_LOSS)
