"""Whether a workload waited for a CPU while it was timed, and who was in its way."""

import os
from collections.abc import Mapping

import numpy as np

from hilbench.analysis.readings import Readings
from hilbench.inputs.units import format_ms
from hilbench.results.findings import finding
from hilbench.results.labels import counted
from hilbench.results.records import Finding
from hilbench.results.telemetry import Values

NOTE_ABOVE, SUSPECT_ABOVE = 0.05, 0.25  # the mean wait, as a share of the typical call
WAKING_MS = 0.5  # the kernel also counts the time that an idle core takes to wake
TIME_SLICE_MS = 4.0
SATURATED = 0.8
SHARED_CPUS = "HILBENCH_SHARED_CPUS"

_OWN_ADVICE = "Use no more `threads` than there are cores, or widen `qos.cpus`."


def waits_ms(readings: Readings) -> Values:
    """A worker's wait is booked when it ends, which may be many calls after it began."""
    return np.minimum(readings["wait_ns"] / 1e6, readings["total_ms"])


def off_cpu_ms(readings: Readings) -> Values:
    return np.maximum(readings["total_ms"] - readings["cpu_ns"] / 1e6, 0)


def contention_findings(readings: Readings, typical_ms: float, shares_on_purpose: bool) -> list[Finding]:
    shown_ms = waits_ms(readings)
    is_crowded = readings["threads"] > readings["allowed_cores"]
    shown_ms[(shown_ms < WAKING_MS) & ~is_crowded] = 0
    # Starting a process takes some switches of both kinds, so only preemptions beyond the sleeps count.
    rivals_turns = np.maximum(readings["preemptions"] - readings["sleeps"], 0)
    estimated_ms = np.minimum(off_cpu_ms(readings), rivals_turns * TIME_SLICE_MS)
    waited_ms = np.where(np.isnan(shown_ms), estimated_ms, shown_ms)
    seen = ~np.isnan(waited_ms)
    if not (seen.any() and typical_ms > 0):
        return []
    wait_ms = float(waited_ms[seen].sum() / readings["counted_calls"][seen].sum())
    share = wait_ms / typical_ms
    if share <= NOTE_ABOVE:
        return []
    is_estimate = bool(np.nansum(shown_ms) < waited_ms[seen].sum() / 2)
    blame, reason = _blame(readings, bool(is_crowded.mean() > 0.5))
    message = (
        f"A call waited {'about ' * is_estimate}{format_ms(wait_ms)} ms for a CPU on average"
        f"{', to judge by its preemptions' * is_estimate}: {share:.0%} of the typical call. {reason}"
    )
    is_excused = os.environ.get(SHARED_CPUS) == "1"
    is_allowed = shares_on_purpose or is_excused
    found = finding(
        "contended",
        message + f" {SHARED_CPUS} allows that." * is_excused,
        severity="suspect" if share > SUSPECT_ABOVE and not is_allowed else "note",
        wait_ms=wait_ms,
        share=share,
        estimated=is_estimate,
        in_the_way=blame,
        shared_cpus=is_excused,
    )
    advice = {"own threads": _OWN_ADVICE, "both": f"{_OWN_ADVICE} {found.advice}"}.get(blame, found.advice)
    return [found.model_copy(update={"advice": "" if is_allowed else advice})]


def with_worst_rounds(contended: Finding, by_round: Mapping[int, Readings], typical_ms: float) -> Finding:
    """Its evidence names those that would be suspect on their own, so that `ab` can set a few aside."""
    rounds = [
        number
        for number, own in by_round.items()
        if any(item.evidence["share"] > SUSPECT_ABOVE for item in contention_findings(own, typical_ms, False))
    ]
    evidence = contended.evidence | ({"rounds": rounds} if rounds else {})
    return contended.model_copy(update={"evidence": evidence})


def _blame(readings: Readings, is_crowded: bool) -> tuple[str, str]:
    """Its own threads can only be in the way if they outnumber its cores. If they fill them, nobody else is."""
    if not is_crowded:
        return "other processes", "Other processes were in the way."
    threads, cores = (int(np.nanmedian(readings[name])) for name in ("threads", "allowed_cores"))
    crowd = f"{threads} threads shared {counted(cores, 'core')}"
    if np.nansum(readings["cpu_ns"]) / 1e6 >= SATURATED * cores * readings["total_ms"].sum():
        return "own threads", f"Its own threads were in the way: {crowd}."
    return "both", f"Other processes and its own threads were in the way: {crowd}."
