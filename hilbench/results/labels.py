"""Names from users and devices, as text in every format."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from hilbench.inputs.secrets import without_secrets
from hilbench.inputs.units import format_hz, format_ms
from hilbench.results.records import CaseResult, DeviceRecord, Latency, LockRecord

EMULATED = "Emulated numbers: they come from a model of the SoC, not from hardware."
INTERVALS = "Intervals have 98% confidence; ? is an end that too few calls leave open."

# After the control codes: those that reverse the text's direction, and those that XML or UTF-8 cannot hold.
_CONTROL = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """Without secrets, and without the control codes that would steer a terminal."""
    return _CONTROL.sub("", without_secrets(str(text)))


def one_line(text: object) -> str:
    return " ".join(printable(text).split())


def shortened(text: object, width: int) -> str:
    """Cut in the middle, since names that are alike tend to differ at their ends."""
    line = one_line(text)
    return line if len(line) <= width else f"{line[: (width - 1) // 2]}…{line[-(width // 2) :]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    return "; ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def case_label(name: str, params: Mapping[str, Any]) -> str:
    """The parameters without their section, where that leaves them distinct."""
    short = [key.partition(".")[2] or key for key in params]
    keys = short if len(set(short)) == len(short) else list(params)
    parts = [
        str(value) if key == "variant" else f"{key}={value}"
        for key, value in zip(keys, params.values(), strict=True)
    ]
    return one_line(" ".join(parts) or name)


def case_labels(cases: Sequence[CaseResult]) -> list[str]:
    """With the scenario's name and the device only where the cases differ in them."""
    names = {case.name for case in cases if case.params}
    several_devices = len({case.device.address for case in cases}) > 1
    labels = []
    for case in cases:
        label = case_label(case.name, case.params)
        # An imported case is named after its parameters.
        if len(names) > 1 and case.params and not case.device.is_imported:
            label = f"{case.name} {label}"
        labels.append(one_line(f"{label} on {case.device.address}" if several_devices else label))
    return labels


def why_unmeasured(case: CaseResult) -> str:
    """Of a case that failed or was skipped."""
    failures = [item for item in case.findings if item.severity == "failed"]
    return next((item.message for item in failures or case.findings), "")


def with_stream(label: str, stream: str | None) -> str:
    return one_line(f"{label} [{stream}]") if stream else label


def percent(change_pct: float | None) -> str:
    return "?" if change_pct is None else f"{change_pct:+.{1 if abs(change_pct) < 100 else 0}f}%"


def interval(latency: Latency, percentile: str) -> str:
    ends = latency.intervals.get(percentile, (None, None))
    return "" if ends == (None, None) else " to ".join("?" if end is None else format_ms(end) for end in ends)


def device_label(device: DeviceRecord) -> str:
    return one_line(device.address + (" (emulated)" if device.emulated else ""))


def describe_lock(lock: LockRecord) -> str:
    if not lock.applied or lock.mode == "requested":
        return f"{lock.clock} {lock.requested} ({'requested' if lock.applied else 'not applied'})"
    limits = [format_hz(end) for end in dict.fromkeys((lock.min_hz, lock.max_hz)) if end]
    text = f"at least {limits[0]}" if lock.mode == "floor" else "..".join(limits)
    return " ".join(filter(None, [lock.clock, text, lock.governor]))
