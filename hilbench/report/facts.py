"""A case's figures besides its percentiles, as short texts that can be told equal across cases."""

from collections.abc import Iterator
from typing import NamedTuple

from hilbench.inputs.units import format_ms
from hilbench.results.labels import describe_lock, one_line
from hilbench.results.records import CaseResult

Entry = tuple[str, str, str | float | None]  # name, unit, value


class Fact(NamedTuple):
    """Where there is no room for all, those of the lowest `rank` are shown."""

    rank: int
    name: str
    unit: str

    @property
    def heading(self) -> str:
        return f"{self.name} {self.unit}".strip()

    def spelt(self, value: str) -> str:
        return f"{self.name} {value} {self.unit}".strip()


def facts_of(case: CaseResult) -> dict[Fact, str]:
    if case.status == "skipped":
        return {}
    return {
        Fact(rank, one_line(name), unit): one_line(value) if isinstance(value, str) else format_ms(value)
        for rank, entries in enumerate((_pacing, _results, _prediction, _costs, _checks, _locks))
        for name, unit, value in entries(case)
        if value is not None
    }


def _pacing(case: CaseResult) -> Iterator[Entry]:
    streams = [(f"{stream.name} ", stream.pacing) for stream in case.streams] or [("", case.pacing)]
    for prefix, pacing in streams:
        if pacing:
            yield f"{prefix}rate", "Hz", f"{pacing.achieved_hz:.3g} of {pacing.rate_hz:g}"
            if pacing.misses is not None:
                yield f"{prefix}deadline", "ms", pacing.deadline_ms
                streak = f" ({pacing.longest_streak} in a row)" if (pacing.longest_streak or 0) > 1 else ""
                yield f"{prefix}misses", "", f"{pacing.misses}{streak}"


def _results(case: CaseResult) -> Iterator[Entry]:
    if per_item := case.latency_per_item_ms:
        yield "per item", "ms", per_item.p50 or per_item.mean
    yield from ((name, "", value) for name, value in case.metrics.items())
    for name, value in case.accuracy or ():
        if isinstance(value, int | float):
            yield name, "", f"{value:.4g}"


def _prediction(case: CaseResult) -> Iterator[Entry]:
    if prediction := case.prediction:
        best, ratio = prediction["best"], prediction["ratio"]
        yield "predicted", "ms", prediction["latency_ms"]
        yield "ratio", "", ratio and f"{ratio:.2f}"
        gain = f"saves {best['gain']:.0%} ({best['policy']})"
        yield "best plan", "", gain if best["gain"] >= 0.005 else "as run"


def _costs(case: CaseResult) -> Iterator[Entry]:
    yield "load", "ms", case.startup_ms.init
    yield "first call", "ms", case.startup_ms.first
    if cold := case.cold_startup_ms:
        yield "cold load", "ms", cold.init
        yield "cold first call", "ms", cold.first
    yield "peak memory", "MB", case.peak_memory_mb
    if case.energy and case.energy.per_inference_mj is not None:
        yield "energy", "mJ", ("" if case.energy.reliable else "~") + format_ms(case.energy.per_inference_mj)


def _checks(case: CaseResult) -> Iterator[Entry]:
    yield from ((name, "", check) for name, check in case.checks if isinstance(check, str))
    yield "rounds", "", str(case.rounds) if case.rounds > 1 else None
    for attempt in case.earlier_attempts:
        yield f"attempt {attempt.attempt}", "", f"{attempt.status} at {format_ms(attempt.latency_ms.p50)} ms"


def _locks(case: CaseResult) -> Iterator[Entry]:
    yield from ((lock.clock, "", describe_lock(lock).removeprefix(f"{lock.clock} ")) for lock in case.locks)
