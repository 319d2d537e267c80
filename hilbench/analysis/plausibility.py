"""Timings that hint at a fallback or a failure which the runtime did not report."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hilbench.analysis.expectations import weigh
from hilbench.inputs.units import format_ms
from hilbench.results.findings import finding
from hilbench.results.labels import case_label
from hilbench.results.records import CaseResult, Finding, Latency
from hilbench.vocabulary import ELEMENT_BYTES, is_cpu, nearest_precision

# Calling into a runtime and back, with nothing to compute, takes about this long.
FASTEST_INFERENCE_MS = 0.01
MAX_SHARE_OF_ZEROS = 0.05

MIN_STEP_RATIO = 1.3
MIN_STEP_SIDE = 20
MAX_STEP_WINDOW = 200
MIN_SLOWDOWN = 1.05
_WINDOWS_AT_ONCE = 100_000

# Settings that choose or tune the unit. Cases that differ in any other did not do the same work.
UNIT_KEYS = frozenset(
    {"backend", "accelerator", "delegate", "performance_profile", "priority", "options", "precision"}
    | {"threads", "cache", "layers", "check", "scheduler", "sha256", "files"}
)


def latency_findings(
    times_ms: NDArray[Any], starts_ns: NDArray[Any] | None, latency: Latency, has_model: bool
) -> list[Finding]:
    found = _step(np.asarray(times_ms, float), starts_ns)
    typical_ms = latency.typical
    too_fast = has_model and (typical_ms or 0) < FASTEST_INFERENCE_MS
    zeros = int(np.count_nonzero(times_ms <= 0))
    if zeros > MAX_SHARE_OF_ZEROS * len(times_ms) or typical_ms == 0:
        which = f"{zeros} of {len(times_ms)} samples are" if zeros else "The program's figure is"
        message = f"{which} 0 ms: nothing was timed, or the timer is too coarse."
        is_note = typical_ms and not too_fast  # a timer of whole milliseconds still gives a median
        found.append(
            finding("implausibly-fast", message, severity="note" if is_note else None, typical_ms=typical_ms)
        )
    elif typical_ms and too_fast:
        message = f"{format_ms(typical_ms)} ms is no more than an empty call into a runtime takes."
        found.append(finding("implausibly-fast", message, typical_ms=typical_ms))
    return found


def _step(times_ms: NDArray[Any], starts_ns: NDArray[Any] | None) -> list[Finding]:
    """A change of level that is large, sudden and lasting.

    No significance test is used: autocorrelated noise passes those, and so does any drift in a long run.
    Instead the two sides must hardly overlap, both next to the change and over the whole run.
    """
    count = len(times_ms)
    if count < 2 * MIN_STEP_SIDE or times_ms.min() <= 0:
        return []
    at = _likeliest_split(times_ms)
    window = int(np.clip(count // 20, MIN_STEP_SIDE, MAX_STEP_WINDOW))
    before, after = times_ms[:at], times_ms[at:]
    if not (_apart(before, after) and _apart(before[-window:], after[:window])):
        return []
    before_ms, after_ms = float(np.median(before)), float(np.median(after))
    evidence: dict[str, Any] = {"sample": at, "before_ms": before_ms, "after_ms": after_ms}
    when = f"at sample {at}"
    if starts_ns is not None:
        evidence["after_s"] = float(starts_ns[at] - starts_ns[0]) / 1e9
        when += f", {evidence['after_s']:.1f} s in"
    message = f"Latency stepped from {format_ms(before_ms)} to {format_ms(after_ms)} ms {when}."
    return [finding("latency-step", message, **evidence)]


def _likeliest_split(times_ms: NDArray[Any]) -> int:
    count = len(times_ms)
    # A running median keeps spikes from drawing the split to themselves, and leaves a step where it is.
    windows = sliding_window_view(np.pad(times_ms, 2, mode="reflect"), 5)
    pieces = np.array_split(windows, count // _WINDOWS_AT_ONCE + 1)
    sums = np.concatenate([np.log(np.median(piece, axis=1)) for piece in pieces])
    del windows, pieces  # there may be ten million samples, so the rest is done in place
    sums -= sums.mean()
    contrast = np.cumsum(sums, out=sums)[MIN_STEP_SIDE - 1 : count - MIN_STEP_SIDE]
    splits = np.arange(MIN_STEP_SIDE, count - MIN_STEP_SIDE + 1, dtype=float)
    splits *= count - splits
    contrast /= np.sqrt(splits, out=splits)
    return MIN_STEP_SIDE + int(np.abs(contrast, out=contrast).argmax())


def _apart(one: NDArray[Any], other: NDArray[Any]) -> bool:
    low, high = sorted((one, other), key=lambda side: float(np.median(side)))
    large = np.median(high) >= MIN_STEP_RATIO * np.median(low)
    return bool(large and np.quantile(low, 0.85) < np.quantile(high, 0.15))


def with_cpu_comparison(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """Each that is newly found `slower-than-cpu` is judged again; the others are returned as they are."""
    slower = slower_than_cpu(cases)
    return [
        weigh(case.model_copy(update={"findings": [*case.findings, slower[case.id]]}))
        if case.id in slower and all(item.code != slower[case.id].code for item in case.findings)
        else case
        for case in cases
    ]


def slower_than_cpu(cases: Sequence[CaseResult]) -> dict[str, Finding]:
    """Accelerated cases that lose to a valid CPU case of the same work, device, CPU and memory locks, and QoS.

    A CPU case at a lower precision does less work, and does not count.
    """
    on_cpu: dict[str, list[CaseResult]] = {}
    for case in cases:
        if asks_for_cpu(case) and case.status == "valid":
            on_cpu.setdefault(_conditions(case), []).append(case)
    found = {}
    for case in cases:
        if asks_for_cpu(case) or case.status == "failed":
            continue
        rivals = [cpu for cpu in on_cpu.get(_conditions(case), ()) if _bits(cpu) >= _bits(case)]
        if losses := [loss for part in _timed_parts(case) if (loss := _loss(part, case, rivals))]:
            found[case.id] = losses[0].model_copy(
                update={"message": " ".join(each.message for each in losses)}
            )
    return found


def _timed_parts(case: CaseResult) -> dict[str, Latency]:
    """A decoder's prefill and decode often have different winners, which a whole request's time would blend."""
    tokens = case.tokens
    parts = (
        {"next token": tokens.next_ms, "first token": tokens.first_ms} if tokens else {"": case.latency_ms}
    )
    return {part: times for part, times in parts.items() if times.typical}


def _loss(part: str, case: CaseResult, rivals: Sequence[CaseResult]) -> Finding | None:
    timed = [(times, cpu) for cpu in rivals if (times := _timed_parts(cpu).get(part))]
    if not timed:
        return None
    own, (fastest, cpu) = _timed_parts(case)[part], min(timed, key=lambda pair: pair[0].typical or 0)
    time_ms, cpu_ms = own.typical or 0, fastest.typical or 0
    if time_ms <= MIN_SLOWDOWN * cpu_ms or _intervals_overlap(own, fastest):
        return None
    whose = part and f"The {part}'s "
    return finding(
        "slower-than-cpu",
        f"{whose}{format_ms(time_ms)} ms is {time_ms / cpu_ms:.2f} times the {format_ms(cpu_ms)} ms "
        f"of the same work on the CPU ({case_label(cpu.name, cpu.params)}).",
        cpu_case=cpu.id,
        cpu_ms=cpu_ms,
        ratio=time_ms / cpu_ms,
    )


def _bits(case: CaseResult) -> int:
    return 8 * ELEMENT_BYTES[nearest_precision(case.workload.get("precision")) or "fp32"]


def asks_for_cpu(case: CaseResult) -> bool:
    workload = case.workload
    return is_cpu(workload.get("backend")) and not (workload.get("accelerator") or workload.get("delegate"))


def _conditions(case: CaseResult) -> str:
    workload = case.workload
    work = {key: value for key, value in workload.items() if key not in UNIT_KEYS and value}
    # An accelerator's clock means nothing to the CPU case.
    locks = {name: lock for name, lock in case.settings.get("lock", {}).items() if name not in ("gpu", "npu")}
    return json.dumps([case.device.address, work, locks, case.settings.get("qos")], sort_keys=True)


def _intervals_overlap(slower: Latency, faster: Latency) -> bool:
    low, _ = slower.intervals.get("p50", (None, None))
    _, high = faster.intervals.get("p50", (None, None))
    return low is not None and high is not None and low <= high
