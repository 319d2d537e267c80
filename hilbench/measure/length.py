"""How long each stream of a round goes on: what its program is told, when it is stopped, and whether it fell short."""

from dataclasses import dataclass

from hilbench.analysis.generation import requests_needed
from hilbench.analysis.stats import samples_needed
from hilbench.measure.launch import LaunchState
from hilbench.measure.plan import CasePlan
from hilbench.measure.stopping import Tally
from hilbench.workloads.base import Outcome, Pace
from hilbench.workloads.generating import GENERATED_TOKENS

_PIPELINE_WARMUP = 10
_LEAST_SHARE_OF_DURATION = 0.5  # a program that is read by a pattern is not told the duration


@dataclass(frozen=True)
class RoundLength:
    """A stream goes by its place in the plan. The rounds share a case's iterations or duration."""

    plan: CasePlan
    round: int
    stop_file: str

    def pace(self, place: int) -> Pace:
        """Streams besides the first go on until it ends."""
        settings = self.plan.case.settings
        measure = settings.measure
        if settings.pipeline:  # every stage handles the same items
            items = measure.iterations or samples_needed(99)
            return Pace(
                _PIPELINE_WARMUP if measure.warmup is None else measure.warmup, items, None, self.stop_file
            )
        # A request is so many steps that one of them warms up as well as many calls do.
        warmup = 1 if measure.warmup is None and self.plan.streams[place].lengths else measure.warmup
        if place:
            return Pace(warmup, None, None, self.stop_file)
        iterations = measure.iterations and self._share(measure.iterations)
        # What only accompanies others has no end of its own, and quick calls would end before a decoder's requests.
        lead, *others = self.plan.streams
        outlasted = not lead.lengths and any(other.lengths for other in others)
        endless = (lead.runtime.accompanies or outlasted) and not iterations
        duration_s = measure.duration or (measure.time_limit if endless else None)
        return Pace(warmup, iterations, duration_s and duration_s / measure.rounds, self.stop_file)

    def tally(self, place: int) -> Tally:
        measure, pace = self.plan.case.settings.measure, self.pace(place)
        patience_s = measure.time_limit / measure.rounds
        if pace.iterations or pace.duration_s or place:
            return Tally(pace.warmup, pace.iterations, pace.duration_s, patience_s)
        asked = self.plan.streams[place].lengths
        wanted = requests_needed(asked.generated or GENERATED_TOKENS) if asked else samples_needed(99)
        may_go_on = measure.rounds == 1 and not (asked and asked.generated == 1)
        return Tally(
            pace.warmup, max(self._share(wanted), 1), patience_s, patience_s, until_bounded=may_go_on
        )

    def shortfall(self, place: int, state: LaunchState, outcome: Outcome) -> str | None:
        pace, is_read_by_pattern = self.pace(place), self.plan.streams[place].workload.samples
        if state.ended_early and state.tally:
            of_all = f" of {pace.iterations}" if pace.iterations else ""
            return f"ended by itself after {state.tally.count}{of_all} samples"
        given = len(outcome.samples_ms) or (outcome.reported and outcome.reported.n)
        # Such a program knows of no warm-up, which comes out of what it prints.
        dropped = (pace.warmup or 0) if is_read_by_pattern else 0
        if given and pace.iterations and not pace.duration_s and given + dropped < pace.iterations:
            return f"gave {given} samples, and {pace.iterations} were asked for"
        lasted_s = (state.ended_ns - state.began_ns) / 1e9
        if is_read_by_pattern and lasted_s < _LEAST_SHARE_OF_DURATION * (pace.duration_s or 0):
            return f"ended after {lasted_s:.3g} s, and {pace.duration_s:g} s were asked for"
        return None

    def _share(self, count: int) -> int:
        rounds = self.plan.case.settings.measure.rounds
        return count // rounds + (self.round <= count % rounds)
