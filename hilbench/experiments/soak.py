"""Soak: when does the throttling cliff come, what causes it, and what is left after it?"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hilbench.analysis.evidence import TimedStretch
from hilbench.analysis.generation import tokens_of
from hilbench.analysis.stats import summarize
from hilbench.experiments.common import about, describe_speed, label, over_time
from hilbench.inputs.units import format_ms
from hilbench.results.records import Answer, CaseResult, Chart, Finding, Series
from hilbench.results.telemetry import ColumnKind, Values
from hilbench.results.tokens import TokenTimes
from hilbench.scenario.experiment import Experiment

SLOWDOWN = 1.05  # less than this is no cliff
BIN_S = 0.5
LASTS_BINS = 10
STAYS_BINS = 60
NEAR_TRIP_C = 1.5
SIGN_LAG_S = 6.0  # the slowest signs of throttling are read every five seconds

# What is watched for a cliff, by its key in a case's `experiment`: the name of its line, and its chart's title.
_SERIES = {
    "latency": ("latency", "Latency during the soak"),
    "next_token": ("at the middle position", "The next token during the soak"),
    "first_token": ("first token", "The first token during the soak"),
}


def find_cliff(time_s: Values, times_ms: Values) -> float | None:
    """The first moment from which the calls stay slower than at the start, beyond their own noise."""
    per_bin = max(round(BIN_S * len(time_s) / max(float(time_s[-1]), BIN_S)), 1)
    bins = len(time_s) // per_bin
    if bins < 3 * LASTS_BINS:
        return None
    levels = np.median(np.log(np.maximum(times_ms[: bins * per_bin], 1e-9)).reshape(bins, per_bin), axis=1)
    noise = 1.05 * float(np.median(np.abs(np.diff(levels))))  # the deviation of one bin
    ahead = np.median(np.lib.stride_tricks.sliding_window_view(levels, LASTS_BINS), axis=1)
    # Beside a large drop, a small wobble before it is not the cliff.
    rise = max(np.log(SLOWDOWN), 3 * noise, 0.2 * float(np.quantile(ahead, 0.9) - ahead.min()))
    # A device can still be speeding up at first, so its peak is the best stretch so far.
    slow = ahead > np.minimum.accumulate(ahead) + rise
    for found in np.flatnonzero(slow & ~np.roll(slow, 1)).tolist():
        since = max(found - 4 * LASTS_BINS, 0)
        peak = float(np.median(levels[since : max(found, 1)]))
        if float(np.median(levels[found : found + STAYS_BINS])) < peak + rise / 2:
            continue  # a passing disturbance
        # The onset is where the running excess over half the rise was last at its lowest.
        excess = np.cumsum(np.concatenate([[0.0], levels[since : found + LASTS_BINS] - peak - rise / 2]))
        return round(float(time_s[min(since + int(np.argmin(excess)), bins - 1) * per_bin]), 2)
    return None


def observe(experiment: Experiment, stretch: TimedStretch) -> tuple[dict[str, Any], list[Finding]]:
    if not stretch.timings:
        return {}, []
    time_s = (stretch.timings.start_ns - stretch.timings.start_ns[0]) / 1e9
    times_ms = stretch.timings.service_ms
    tokens = stretch.tokens
    watched = _token_series(tokens) if tokens else {"latency": (time_s, times_ms)}
    cliffs_s = [found for series in watched.values() if (found := find_cliff(*series)) is not None]
    cliff_s, length_s = min(cliffs_s, default=None), max(float(x[-1]) for x, _ in watched.values())
    peak_until_s = min(cliff_s or length_s, length_s / 4)
    peak = times_ms[time_s <= peak_until_s]
    sustained_from_s = min(max(cliff_s or 0.0, 0.75 * length_s), time_s[-1])
    sustained = times_ms[time_s >= sustained_from_s]
    throttled = next((item.evidence for item in stretch.findings if item.code == "throttled"), {})
    temps = stretch.telemetry.all_of(ColumnKind.TEMPERATURE)
    hottest = sorted(temps, key=lambda sensor: (sensor.part != "skin", -np.nanmax(temps[sensor])))[:3]
    facts = {
        "length_s": round(length_s, 1),
        "cliff_s": cliff_s,
        "throttled_from_s": throttled.get("start_s"),
        "limiters": throttled.get("signals", []),
        "peak_ms": summarize(peak).model_dump(include={"n", "p50", "p95", "p99"}),
        "sustained_ms": summarize(sustained).model_dump(include={"n", "p50", "p95", "p99"}),
        **{key: over_time(_SERIES[key][0], *series).model_dump() for key, series in watched.items()},
        "temperatures": [
            over_time(sensor.source, stretch.telemetry.time_s, temps[sensor]).model_dump()
            for sensor in hottest
        ],
    }
    if tokens:
        facts |= _peak_and_sustained(tokens, peak_until_s, sustained_from_s)
    return facts | (_cause(stretch, cliff_s) if cliff_s is not None else {}), []


def _token_series(tokens: TokenTimes) -> dict[str, tuple[Values, Values]]:
    """Prefill needs the cores and decode the memory, so either can slow down without the other."""
    first, later, began_ns = tokens.first, tokens.next, tokens.start_ns[0]
    series = {"first_token": ((first.start_ns - began_ns) / 1e9, first.duration_ns / 1e6)}
    if len(later):
        series["next_token"] = (later.start_ns - began_ns) / 1e9, _at_middle_position(later)
    return series


def _at_middle_position(later: TokenTimes) -> Values:
    """A token is slower the longer the cache behind it, which over a long answer would look like a cliff."""
    times_ms, position = later.latency_ms, later.position.astype(float)
    lag = max(int(np.ptp(position)) // 4, 1)
    in_one_request = position[lag:] - position[:-lag] == lag
    if not in_one_request.any():
        return times_ms
    growth_ms = float(np.median((times_ms[lag:] - times_ms[:-lag])[in_one_request])) / lag
    middle_ms = max(float(np.median(times_ms)), 1e-6)
    expected: Values = 1 + max(growth_ms, 0) * (position - position.mean()) / middle_ms
    return times_ms / np.maximum(expected, 0.1)


def _peak_and_sustained(tokens: TokenTimes, peak_until_s: float, sustained_from_s: float) -> dict[str, Any]:
    """Each is of whole requests, so that both have tokens of every position."""
    request = tokens.request
    starts_s = (tokens.first.start_ns - tokens.start_ns[0]) / 1e9
    ends_s = starts_s + np.bincount(request, tokens.duration_ns) / 1e9
    stretches = {
        "peak_tokens": ends_s <= max(peak_until_s, ends_s[0]),
        "sustained_tokens": starts_s >= min(sustained_from_s, starts_s[-1]),
    }
    facts = {}
    for name, requests in stretches.items():
        figures = tokens_of(tokens.where(requests[request]))
        facts[name] = figures.model_dump(include={"prefill_per_s", "decode_per_s"}) | {
            "first_p50_ms": figures.first_ms.p50,
            "next_p50_ms": figures.next_ms.p50,
            "next_p99_ms": figures.next_ms.p99,
        }
    return facts


def _cause(stretch: TimedStretch, cliff_s: float) -> dict[str, Any]:
    """The sensor that stood at one of its trip points at the cliff."""
    near = np.abs(stretch.telemetry.time_s - cliff_s) <= 3.0
    readings = {s: stretch.telemetry.get(s.column)[near] for s in stretch.sensors}
    at_cliff = {
        sensor: float(np.nanmax(values)) for sensor, values in readings.items() if not np.isnan(values).all()
    }
    gaps = [
        (abs(celsius - trip), sensor.name, trip)
        for sensor, celsius in at_cliff.items()
        for trip in sensor.trips_c
    ]
    gap, name, trip_c = min(gaps, default=(np.inf, "", 0.0))
    cause = {"sensor": name, "trip_c": trip_c} if gap <= NEAR_TRIP_C else {"sensor": None}
    return cause | {
        "skin_c": max((celsius for s, celsius in at_cliff.items() if s.role == "skin"), default=None),
        "celsius_at_cliff": {sensor.name: celsius for sensor, celsius in at_cliff.items()},
    }


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    for case in cases:
        facts = case.experiment
        if not facts:
            yield Answer(
                experiment="soak",
                sentence="The program gives no timed samples, so no cliff can be located.",
                inconclusive=True,
                cases=[case.id],
            )
            continue
        marks = {} if facts["cliff_s"] is None else {"cliff": facts["cliff_s"]}
        charts = [(title, "ms", [facts[key]]) for key, (_, title) in _SERIES.items() if key in facts]
        charts.append(("Temperatures during the soak", "C", facts["temperatures"]))
        yield Answer(
            experiment="soak",
            sentence=about(label(case.params), f"{_cliff_sentence(facts)}{_energy_sentence(case)}"),
            cases=[case.id],
            evidence={key: value for key, value in facts.items() if key not in (*_SERIES, "temperatures")},
            charts=[
                Chart(
                    title=title,
                    x_label="s",
                    y_label=unit,
                    series=[Series(**line) for line in lines],
                    x_marks=marks,
                )
                for title, unit, lines in charts
                if lines
            ],
        )


def _cliff_sentence(facts: dict[str, Any]) -> str:
    if "peak_tokens" in facts:
        return _token_sentence(facts)
    peak, sustained = facts["peak_ms"], facts["sustained_ms"]
    if facts["cliff_s"] is None:
        first, last = format_ms(peak["p50"]), format_ms(sustained["p50"])
        return f"No cliff in {facts['length_s']:.0f} s: P50 was {first} ms at first and {last} ms at the end."
    return (
        f"The cliff came after {facts['cliff_s']:.0f} s{_why(facts)}. Plan for the sustained P50 and P99 of "
        f"{format_ms(sustained['p50'])} and {format_ms(sustained['p99'])} ms, not the peak "
        f"{format_ms(peak['p50'])} and {format_ms(peak['p99'])} ms."
    )


def _token_sentence(facts: dict[str, Any]) -> str:
    peak, sustained = (
        describe_speed(each["decode_per_s"], each["first_p50_ms"])
        for each in (facts["peak_tokens"], facts["sustained_tokens"])
    )
    if facts["cliff_s"] is None:
        return f"No cliff in {facts['length_s']:.0f} s: {peak} at first, and {sustained} at the end."
    return (
        f"The cliff came after {facts['cliff_s']:.0f} s{_why(facts)}. "
        f"Plan for the sustained {sustained}, not the peak {peak}."
    )


def _why(facts: dict[str, Any]) -> str:
    throttled_s = facts["throttled_from_s"]
    if not facts["limiters"]:
        return ", with no sign of throttling, so look for other work on the device"
    if throttled_s is not None and throttled_s > facts["cliff_s"] + SIGN_LAG_S:
        return f", but throttling began only after {throttled_s:.0f} s, so look for other work on the device"
    limiters = f". Signs of throttling: {'; '.join(facts['limiters'])}"
    if facts["sensor"]:
        return f", when {facts['sensor']} reached its trip point of {facts['trip_c']:g} C{limiters}"
    # A thermal daemon's thresholds are not shown anywhere, and most of them follow the skin.
    if facts["skin_c"] is not None:
        return f", with the skin at {facts['skin_c']:.1f} C{limiters}"
    return limiters


def _energy_sentence(case: CaseResult) -> str:
    energy = case.energy
    if not (energy and energy.reliable):
        return ""
    each_mj, step = (
        (energy.per_token_mj, "token") if energy.per_token_mj else (energy.per_inference_mj, "call")
    )
    return f" It drew {energy.mean_w:.1f} W, {format_ms(each_mj)} mJ a {step}."
