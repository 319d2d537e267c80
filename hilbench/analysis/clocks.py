"""Did the locks hold, and did anything throttle?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hilbench.analysis.evidence import DeviceEvidence
from hilbench.device.sensors import never_moved
from hilbench.inputs.units import format_hz
from hilbench.results.findings import finding
from hilbench.results.records import Check, Checks, Finding, LockRecord
from hilbench.results.telemetry import ColumnKind, Mask, Telemetry, Values, merged_spans, streaks

MAX_SPANS = 20
MAX_NAMED = 3
LONGEST_GAP_S = 1.5
MIN_COVERAGE = 0.9
_HEAT_SIGNALS = (ColumnKind.THERMAL_CAP, ColumnKind.CEILING, ColumnKind.COOLING, ColumnKind.MITIGATION)
_OFF_STEP = 0.05  # a PLL or a measured frequency lands beside a step, but not further than this


@dataclass(frozen=True)
class WatchedClock:
    """A clock, its lock if it has one, and its ceiling before the workload began."""

    name: str
    kind: str
    steps_hz: Sequence[int]
    lock: LockRecord | None = None
    ceiling_hz: float | None = None

    def freq(self, telemetry: Telemetry) -> Values:
        """Snapped to the steps, lowered to a cap that the frequency node misses, and NaN while powered off."""
        read, steps = telemetry.read(ColumnKind.FREQUENCY, self.name), np.asarray(self.steps_hz, dtype=float)
        nearest = steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, np.nan_to_num(read))]
        snapped = np.where(
            np.abs(read - nearest) <= _OFF_STEP * nearest, nearest, np.where(read > 0, read, np.nan)
        )
        return telemetry.capped(self.name, snapped)

    def limits(self, telemetry: Telemetry) -> tuple[Values, Values]:
        """Its thermal cap, and its ceiling."""
        cap = telemetry.read(ColumnKind.THERMAL_CAP, self.name)
        return cap, telemetry.read(ColumnKind.CEILING, self.name)

    def held_down(self, telemetry: Telemetry, limit: Values) -> Mask:
        """Where `limit` keeps the clock below what it would otherwise reach."""
        wanted = self.lock.max_hz if self.lock and self.lock.max_hz else self.steps_hz[-1]
        is_low = limit < wanted
        return is_low & ~(self.freq(telemetry) < limit) if is_low.any() else is_low


def check_device(
    device: DeviceEvidence, locks: Sequence[LockRecord], telemetry: Telemetry, start_s: float, length_s: float
) -> tuple[Checks, list[Finding]]:
    """The checks of clocks and heat. `telemetry` is that of the timed stretch."""
    applied = {lock.clock: lock for lock in locks if lock.applied and lock.max_hz}
    watched = [
        WatchedClock(
            clock.name,
            clock.kind,
            clock.steps_hz,
            applied.get(clock.name),
            device.before.get(ColumnKind.CEILING.column(clock.name)),
        )
        for clock in device.hardware.clocks
        if clock.steps_hz
    ]
    clocks, lock_findings = check_locks(watched, telemetry, length_s)
    heat, heat_findings = check_heat(watched, telemetry, length_s, device.kernel_log)
    if clocks == "verified" and any(not lock.applied or lock.mode == "requested" for lock in locks):
        clocks = "unobserved"
    gap_s = float(np.diff(telemetry.time_s, prepend=0.0).max())
    if gap_s > _longest_gap_s(device) and "verified" in (clocks, heat):
        clocks, heat = weakest({clocks, "unobserved"}), weakest({heat, "unobserved"})
        heat_findings.append(finding("unverified", f"The telemetry has a gap of {gap_s:.1f} s.", gap_s=gap_s))
    elif blind := blind_spots(device, _relied_on(device, watched), start_s, length_s):
        # Heat may show in nothing but the frequency of a locked clock.
        heat = weakest({heat, "unobserved"})
        if ColumnKind.FREQUENCY.among(blind):
            clocks = weakest({clocks, "unobserved"})
        listed = "; ".join(f"{name} {how}" for name, how in list(blind.items())[:MAX_NAMED])
        more = f"; and {len(blind) - MAX_NAMED} more" if len(blind) > MAX_NAMED else ""
        heat_findings.append(
            finding("unverified", f"Readings are missing: {listed}{more}.", signals=list(blind))
        )
    heat_findings += capped_from_the_start(watched, telemetry)
    return Checks(clocks=clocks, heat=heat), [*lock_findings, *heat_findings]


def without_placeholders(telemetry: Telemetry, device: DeviceEvidence) -> tuple[Telemetry, list[Finding]]:
    """A constant would pass for the hottest part of the die."""
    still = never_moved(
        {
            sensor: device.telemetry.get(sensor.column)
            for sensor in device.hardware.sensors
            if sensor.column in telemetry.columns
        }
    )
    if not still:
        return telemetry, []
    dropped, names = {sensor.column for sensor in still}, [sensor.name for sensor in still]
    message = f"Left out as placeholders, since they never moved while the die warmed or cooled: {', '.join(names)}."
    columns = {name: values for name, values in telemetry.columns.items() if name not in dropped}
    return Telemetry(telemetry.time_s, columns), [finding("placeholder-sensor", message, sensors=names)]


def _longest_gap_s(device: DeviceEvidence) -> float:
    return max(LONGEST_GAP_S, 3 / device.sample_rate_hz)


def _relied_on(device: DeviceEvidence, clocks: Sequence[WatchedClock]) -> list[str]:
    """The columns on which `verified` rests."""
    locked = [ColumnKind.FREQUENCY.column(clock.name) for clock in clocks if clock.lock]
    signals = [column.name for kind in _HEAT_SIGNALS for column in kind.among(device.asked)]
    return [name for name in (*locked, *signals, ColumnKind.THERMAL_STATUS.column()) if name in device.asked]


def blind_spots(
    device: DeviceEvidence, columns: Sequence[str], start_s: float, length_s: float
) -> dict[str, str]:
    """Those that the device answers, but too seldom during the timed stretch, each with how seldom."""
    blind = {}
    for name in columns:
        rows = np.flatnonzero(device.asked[name])
        times_s, values = device.telemetry.time_s[rows] - start_s, device.telemetry.get(name)[rows]
        # A GPU or an NPU reads 0 while it is powered off. A CPU that runs the workload cannot be.
        answered = values > 0 if name.startswith("cpu") else ~np.isnan(values)
        timed = (times_s >= 0) & (times_s <= length_s)
        if not answered.any():
            continue
        looks, readings = int(timed.sum()), int((answered & timed).sum())
        # From the first of a row of misses to its last, which a slow look at a service does not lengthen.
        firsts, ends = streaks(timed & ~answered).T
        blind_s = float((times_s[ends - 1] - times_s[firsts]).max(initial=0))
        if readings < MIN_COVERAGE * looks:
            blind[name] = f"gave {readings} of {looks}"
        elif blind_s > _longest_gap_s(device):
            blind[name] = f"gave none for {blind_s:.1f} s"
    return blind


def weakest(checks: set[Check]) -> Check:
    return "violated" if "violated" in checks else "unobserved" if "unobserved" in checks else "verified"


def check_locks(
    clocks: Sequence[WatchedClock], telemetry: Telemetry, length_s: float
) -> tuple[Check, list[Finding]]:
    findings, unseen, locked = [], [], [(clock, clock.lock) for clock in clocks if clock.lock]
    for clock, lock in locked:
        assert lock.min_hz and lock.max_hz
        freq = clock.freq(telemetry)
        astray = (freq < lock.min_hz) | (freq > lock.max_hz)
        if np.isnan(freq).all():
            unseen.append(clock.name)
        elif astray.any():
            when, evidence = _when(telemetry.spans(astray, ~np.isnan(freq), length_s), length_s)
            low, high = int(freq[astray].min()), int(freq[astray].max())
            asked = _span(lock.min_hz, lock.max_hz)
            message = f"{clock.name} was locked at {asked} but ran at {_span(low, high)} {when}."
            findings.append(
                finding("lock-not-held", message, clock=clock.name, min_hz=low, max_hz=high, **evidence)
            )
    check: Check = "violated" if findings else "verified" if locked and not unseen else "unobserved"
    if unseen:
        findings.append(
            finding("unverified", f"The frequency of {', '.join(unseen)} cannot be read.", clocks=unseen)
        )
    return check, findings


def check_heat(
    clocks: Sequence[WatchedClock], telemetry: Telemetry, length_s: float, kernel_log: Sequence[str] = ()
) -> tuple[Check, list[Finding]]:
    signals = list(_signals(clocks, telemetry))
    fired = {name: (active, ~np.isnan(values)) for name, values, active in signals if active.any()}
    if not fired and not kernel_log:
        if any(not np.isnan(values).all() for name, values, _ in signals if not name.endswith("ceiling")):
            return "verified", []
        return "unobserved", [finding("unverified", "The device shows no sign by which to tell throttling.")]
    names = [*fired, *(["LMh in the kernel log"] if kernel_log else [])]
    # A signal that was read only once cannot say when.
    timed = [masks for masks in fired.values() if masks[1].sum() > 1] or list(fired.values())
    spans = merged_spans([span for masks in timed for span in telemetry.spans(*masks, length_s)])
    when, evidence = _when(spans, length_s) if spans else ("", {})
    peaks = {column: float(np.nanmax(v)) for column, v in telemetry.all_of(ColumnKind.TEMPERATURE).items()}
    message = f"Throttled {when or 'during the launch'}: {', '.join(names)}."
    if peaks:
        hottest = max(peaks, key=peaks.__getitem__)
        message += f" Hottest: {hottest.source} at {peaks[hottest]:.1f} C."
    peak_c = {column.name: celsius for column, celsius in peaks.items()}
    return "violated", [
        finding("throttled", message, signals=names, peak_c=peak_c, log=list(kernel_log[:5]), **evidence)
    ]


def capped_from_the_start(clocks: Sequence[WatchedClock], telemetry: Telemetry) -> Iterator[Finding]:
    """Such a ceiling may be the user's or a thermal daemon's, and nothing tells which."""
    for clock in clocks:
        ceiling = telemetry.read(ColumnKind.CEILING, clock.name)
        if (
            not clock.lock
            and clock.ceiling_hz
            and (clock.held_down(telemetry, ceiling) & (ceiling == clock.ceiling_hz)).any()
        ):
            limit, top = format_hz(clock.ceiling_hz), format_hz(clock.steps_hz[-1])
            message = f"{clock.name} ran at a ceiling of {limit}, of {top}, that was there before the case."
            yield finding("capped", message, clock=clock.name, ceiling_hz=clock.ceiling_hz)


def _signals(clocks: Sequence[WatchedClock], telemetry: Telemetry) -> Iterator[tuple[str, Values, Mask]]:
    """Each sign of throttling: its name, its readings, and where it slowed something."""
    for clock in clocks:
        cap, ceiling = clock.limits(telemetry)
        yield f"{clock.name} thermal cap", cap, clock.held_down(telemetry, cap)
        if (not clock.lock or clock.lock.mode != "pin") and clock.ceiling_hz:
            # Daemons that write limits themselves leave no other trace.
            yield (
                f"{clock.name} lowered ceiling",
                ceiling,
                clock.held_down(telemetry, ceiling) & (ceiling < clock.ceiling_hz),
            )
    for (_, _, kind, device), state in telemetry.all_of(ColumnKind.COOLING).items():
        cooled = [
            clock for clock in clocks if clock.kind == kind or (kind == "other" and clock.kind != "cpu")
        ]
        yield f"cooling device {device}", state, (state > 0) & ~_harmless(cooled, telemetry)
    for column, state in telemetry.all_of(ColumnKind.MITIGATION).items():
        yield f"cooling device {column.source}", state, state > 0
    # Status 1 is "light", which a lock that is watched directly can ride out.
    status = telemetry.read(ColumnKind.THERMAL_STATUS)
    yield "Android's thermal status", status, status >= (2 if any(clock.lock for clock in clocks) else 1)


def _harmless(cooled: Sequence[WatchedClock], telemetry: Telemetry) -> Mask:
    """Where a cooling device is seen to cap only above the frequencies in use."""
    explained = np.zeros(len(telemetry.time_s), dtype=bool)
    slowed = explained.copy()
    for clock in cooled:
        limit = np.fmin(*clock.limits(telemetry))
        if clock.lock and clock.lock.min_hz:
            slowed |= ~(clock.freq(telemetry) >= clock.lock.min_hz)
        explained |= (limit < clock.steps_hz[-1]) | bool(clock.lock)
        slowed |= clock.held_down(telemetry, limit)
    return explained & ~slowed


def _when(spans: Sequence[tuple[float, float]], length_s: float) -> tuple[str, dict[str, Any]]:
    start_s, duration_s = spans[0][0], round(sum(duration for _, duration in spans), 3)
    text = f"from {start_s:.1f} s, for {duration_s:.1f} s of {length_s:.1f} s"
    return text, {
        "start_s": start_s,
        "duration_s": duration_s,
        "spans": [list(span) for span in spans[:MAX_SPANS]],
    }


def _span(low_hz: int, high_hz: int) -> str:
    return format_hz(low_hz) if low_hz == high_hz else f"{format_hz(low_hz)} to {format_hz(high_hz)}"
