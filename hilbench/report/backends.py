"""One model across a device's backends: one table, and a sentence that names the best."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from hilbench.inputs.units import format_ms
from hilbench.report.facts import standing
from hilbench.report.terminal import grid, line, spaced, stacked
from hilbench.results.figures import FIGURES, PERCENTILES
from hilbench.results.labels import counted
from hilbench.results.records import CaseResult
from hilbench.vocabulary import UNITS, is_cpu

BACKEND = "workload.backend"
TIE = 1.03  # one launch of each cannot tell a smaller difference

_COLUMNS = {
    **{f"{figure.label}\nms": figure for figure in PERCENTILES},
    "mean\nms": FIGURES["mean"],
    "start-up\nms": FIGURES["cold_start"],
    "memory\nMB": FIGURES["memory"],
}
_TOKEN_COLUMNS = {
    "decode\ntok/s": FIGURES["decode_per_s"],
    "prefill\ntok/s": FIGURES["prefill_per_s"],
    "first\ntoken\nP50 ms": FIGURES["first_token_p50"],
    "next\ntoken\nP99 ms": FIGURES["next_token_p99"],
    "load\nms": FIGURES["init"],
    "memory\nMB": FIGURES["memory"],
}


def by_device(cases: Sequence[CaseResult]) -> dict[str, list[CaseResult]]:
    """Each device's cases under its heading, or nothing unless they differ in the backend alone."""
    if any(list(case.params) != [BACKEND] or case.pacing for case in cases):
        return {}
    devices: dict[str, list[CaseResult]] = {}
    for case in cases:
        devices.setdefault(f"{case.device.address}: ", []).append(case)
    return devices if len(devices) != 1 else {"": list(cases)}


def tables(cases: Sequence[CaseResult]) -> Iterator[RenderableType]:
    for device, own in by_device(cases).items():
        if device:
            yield line(device, "bold")
        yield _table(own)


def _table(cases: Sequence[CaseResult]) -> RenderableType:
    """Of one device's cases. The mean stands in where a program gives no percentiles."""
    known = _TOKEN_COLUMNS if any(case.tokens for case in cases) else _COLUMNS
    columns = {name: figure for name, figure in known.items() if any(figure.of(case) for case in cases)}
    if "P50\nms" in columns:
        columns.pop("mean\nms", None)
    is_checked = any(case.accuracy for case in cases)
    rows = grid("backend", "status", "ran on", "n", *columns, *["output\nerror"] * is_checked, left=3)
    rows.columns[0].no_wrap = rows.columns[1].no_wrap = True
    for case in cases:
        error = FIGURES["max_error"].of(case)
        rows.add_row(
            line(case.params[BACKEND]),
            stacked(standing(case)),
            line(ran_on(case)),
            str(case.latency_ms.n or "-"),
            *(format_ms(figure.of(case)) for figure in columns.values()),
            *["-" if error is None else f"{error:.2g}"] * is_checked,
        )
    return Group(spaced(rows), *_notes(cases))


def best(cases: Sequence[CaseResult]) -> str:
    """Of one device's cases. Only a valid one can be the best."""
    valid = sorted((case for case in cases if case.status == "valid" and _typical_ms(case)), key=_typical_ms)
    if not valid:
        return "No backend gave a valid result, so none is the best."
    first = valid[0]
    figure = "P50" if first.latency_ms.p50 else "a mean of"
    speed = f"{figure} {format_ms(_typical_ms(first))} ms"
    if decode_per_s := FIGURES["decode_per_s"].of(first):
        speed = f"{format_ms(decode_per_s)} tokens/s"
    winner = f"The best backend is {first.params[BACKEND]}, with {speed}"
    if len(valid) == 1:
        return f"{winner}. No other gave a valid result." if len(cases) > 1 else f"{winner}."
    other, ratio = valid[1].params[BACKEND], _typical_ms(valid[1]) / _typical_ms(first)
    if ratio < TIE:
        return f"{winner}, but {other} is about as fast.{_sooner(valid)}"
    return f"{winner}: {ratio:.3g} times as fast as {other}.{_sooner(valid)}"


def _typical_ms(case: CaseResult) -> float:
    """Of a call, or of a step of decoding."""
    decode_per_s = FIGURES["decode_per_s"].of(case)
    return 1000 / decode_per_s if decode_per_s else case.latency_ms.typical or 0.0


def _sooner(ranked: Sequence[CaseResult]) -> str:
    """Decode is bound by the memory and prefill by compute, so they often have different winners."""
    waits_ms = [FIGURES["first_token_p50"].of(case) or 0.0 for case in ranked]
    if waits_ms[0] <= TIE * min(waits_ms):
        return ""
    soonest = ranked[waits_ms.index(min(waits_ms))].params[BACKEND]
    times = f"after {format_ms(min(waits_ms))} ms, not {format_ms(waits_ms[0])}"
    return f" {soonest} gives the first token sooner: {times}."


def ran_on(case: CaseResult) -> str:
    placement = case.placement
    if case.status in ("failed", "skipped"):
        return "-"
    name = placement.delegate or ""
    name = name.upper() if name in UNITS else name
    if placement.fallback == "unknown":
        return "unknown"
    if case.finding("simulated"):
        return f"{name} (simulated)"
    if placement.fallback == "partial":
        share = placement.delegated_share
        return f"{name}{f' {min(max(share, 0.01), 0.99):.0%}' if share else ''} + CPU"
    if placement.fallback == "none" and not is_cpu(placement.delegate):
        return name
    return f"CPU x{case.threads}" if case.threads else "CPU"


def _notes(cases: Sequence[CaseResult]) -> Iterator[Text]:
    notes, tokens = [], next((case.tokens for case in cases if case.tokens), None)
    if tokens:
        read = counted(tokens.prompt_tokens, "token")
        notes.append(f"Each request read {read} and generated {tokens.generated_tokens}.")
    if any(ran_on(case).startswith("CPU x") for case in cases):
        start_up = "" if tokens else " Start-up is loading and the first call."
        notes.append(f"CPU xN is the CPU with N threads.{start_up}")
    notes += [absent.message for case in cases if (absent := case.finding("backend-absent"))]
    yield from (line(note, "dim") for note in notes)
    if notes:
        yield Text()
