"""A case's figures besides its percentiles, as short texts that can be told equal across cases."""

from collections.abc import Iterator
from typing import NamedTuple

from hilbench.inputs.units import format_ms
from hilbench.results.figures import FIGURES, LISTED, metrics_of
from hilbench.results.labels import describe_lock, one_line
from hilbench.results.records import CaseResult
from hilbench.vocabulary import UNITS

Entry = tuple[str, str, str | None]  # name, unit, value

_PLACES = {figure.label: 2 * place for place, figure in enumerate(LISTED)}
_ON_UNIT: dict[str, str] = {unit: f"predicted on the {unit.upper()}" for unit in UNITS}
_PLACES |= dict.fromkeys(_ON_UNIT.values(), _PLACES["ratio"] + 1)
_LIKELY = "likely range"
_PLACES[_LIKELY] = _PLACES["predicted"] + 1
_PLAINER = {"ratio": "measured over predicted"}
_LEAST_GAIN = 0.1  # of one prediction over another


class Fact(NamedTuple):
    """Where there is no room for all, those of the lowest `rank` are shown."""

    rank: tuple[int, int]
    name: str
    unit: str

    @property
    def heading(self) -> str:
        return f"{self.name} {self.unit}".strip()

    def spelt(self, value: str) -> str:
        return f"{self.name} {value} {self.unit}".replace(" /", "/").strip()


def facts_of(case: CaseResult) -> dict[Fact, str]:
    if case.status == "skipped":
        return {}
    return {
        Fact((rank, _PLACES.get(name, 0)), _PLAINER.get(name) or one_line(name), unit): one_line(value)
        for rank, entries in enumerate((_pacing, _request, _figures, _checks, _locks))
        for name, unit, value in entries(case)
        if value is not None
    }


def standing(case: CaseResult) -> list[str]:
    """Its status, and `missed` if it missed an expectation."""
    has_missed = any(result.verdict == "missed" for result in case.expectations)
    return [case.status, "missed"] if has_missed else [case.status]


def faster_unit(case: CaseResult) -> tuple[str, float] | None:
    """The unit that is predicted to be fastest, with its milliseconds, if that is clearly better than as it ran."""
    if not (prediction := case.prediction):
        return None
    bar_ms = (1 - _LEAST_GAIN) * prediction["latency_ms"]
    faster = [(unit, ms) for unit, ms in prediction["policies_ms"].items() if unit in UNITS and ms < bar_ms]
    return min(faster, key=lambda pair: pair[1], default=None)


def _pacing(case: CaseResult) -> Iterator[Entry]:
    streams = [(f"{stream.name} ", stream.pacing) for stream in case.streams] or [("", case.pacing)]
    for prefix, pacing in streams:
        if pacing:
            yield f"{prefix}rate", "Hz", f"{pacing.achieved_hz:.3g} of {pacing.rate_hz:g}"
            if pacing.misses is not None:
                yield f"{prefix}deadline", "ms", format_ms(pacing.deadline_ms)
                streak = f" ({pacing.longest_streak} in a row)" if (pacing.longest_streak or 0) > 1 else ""
                yield f"{prefix}misses", "", f"{pacing.misses}{streak}"


def _request(case: CaseResult) -> Iterator[Entry]:
    if tokens := case.tokens:
        prompt = "uncached prompt" if case.workload.get("prompt_cache") else "prompt"
        yield prompt, "tokens", str(tokens.prompt_tokens)
        yield "answer", "tokens", str(tokens.generated_tokens)
        yield "request P50", "ms", None if case.streams else format_ms(case.latency_ms.p50)


def _figures(case: CaseResult) -> Iterator[Entry]:
    for figure in (LISTED[0], *metrics_of([case]), *LISTED[1:]):
        if figure.name == "energy" and case.tokens and not case.streams:
            figure = FIGURES["token_energy"]
        if (value := figure.of(case)) is not None:
            yield figure.label, figure.quantity.symbol, figure.quantity.format(value)
        elif (unreliable := figure.stored_in(case)) is not None:
            yield figure.label, figure.quantity.symbol, f"~{figure.quantity.format(unreliable)}"
    if interval_ms := case.prediction and case.prediction.get("interval_ms"):
        yield _LIKELY, "ms", " to ".join(map(format_ms, interval_ms))
    if faster := faster_unit(case):
        yield _ON_UNIT[faster[0]], "ms", format_ms(faster[1])


def _checks(case: CaseResult) -> Iterator[Entry]:
    yield from ((name, "", check) for name, check in case.checks if isinstance(check, str))
    yield "outputs", "", case.accuracy.compared if case.accuracy else None
    yield "rounds", "", str(case.rounds) if case.rounds > 1 else None
    for attempt in case.earlier_attempts:
        yield f"attempt {attempt.attempt}", "", f"{attempt.status} at {format_ms(attempt.latency_ms.p50)} ms"


def _locks(case: CaseResult) -> Iterator[Entry]:
    yield from ((lock.clock, "", describe_lock(lock).removeprefix(f"{lock.clock} ")) for lock in case.locks)
