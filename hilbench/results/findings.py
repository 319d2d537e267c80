"""The closed list of findings: how much each weighs, and what to do about it."""

from collections.abc import Collection, Iterable
from typing import Any

from hilbench.results.records import Finding, Severity, Status

CATALOGUE: dict[str, tuple[Severity, str]] = {
    "workload-failed": ("failed", "The program's last output is in the case's output.txt."),
    "no-samples": ("suspect", "Read the case's output.txt, and check `samples.pattern` and the warm-up."),
    "missing-samples": ("suspect", "Make the program go on for longer, or ask for as much as it gives."),
    "wrong-length": (
        "suspect",
        "Check that the model's context holds both lengths, and that no cache serves the prompt.",
    ),
    "requirement-unmet": ("failed", "Use another device, or change `requires`."),
    "refused": ("note", "Mend the condition, or change its limit under `conditions`."),
    "aborted": ("failed", "Let the battery cool; lower the clocks or shorten the case."),
    "lock-not-held": (
        "suspect",
        "If the case is also throttled, cool the device or lock lower. Otherwise a service rewrites the "
        "limits: try `qos: {stop_services: true}`.",
    ),
    "not-held": ("suspect", "The case did not run as it was asked to. Remove the cause, or the setting."),
    "throttled": ("suspect", "Cool the device, lock lower clocks, or set `measure.retries`."),
    "few-samples": ("note", "Raise `measure.iterations` or `measure.time_limit`."),
    "outliers": (
        "note",
        "They are kept in every figure. If they are many, look for other work on the device.",
    ),
    "unsteady": ("note", "Set `measure.warmup`, or lock the clocks."),
    "capped": ("note", "If the limit is not yours, let the device cool, or lock the clock."),
    "unlocked": (
        "note",
        "Governors chose the clocks. Add a `lock:` where `hilbench inspect` shows lockable clocks.",
    ),
    "unverified": ("note", "`hilbench inspect` shows what this device lets hilbench observe."),
    "placeholder-sensor": ("note", "A profile can give such a sensor the role `other`."),
    "nearest-step": ("note", "`hilbench inspect` lists the steps."),
    "not-applied": ("note", "`hilbench inspect` shows which controls this device has."),
    "restarted": (
        "note",
        "No finished round was repeated. If it happens often, check the cable or the network.",
    ),
    "cleanup-failed": (
        "note",
        "The figures hold. `hilbench restore` makes sure that the device is put back.",
    ),
    "busy-device": ("note", "Close other apps, or wait for background work to end."),
    "contended": (
        "note",
        "Stop other work on the device, or give the workload its own cores with `qos.cpus`.",
    ),
    "hot-start": ("suspect", "Cool the device, or raise `conditions.max_skin` or `conditions.cool_timeout`."),
    "fallback": ("suspect", "Check the delegate's library, the driver and the unsupported operators."),
    "simulated": ("suspect", "Use a device that has the hardware. The placement and the outputs still hold."),
    "ambiguous-number": ("note", ""),
    "unchecked": ("note", ""),
    "no-layers": ("note", ""),
    "made-up-inputs": ("note", "If the model's work depends on them, give `values`, `inputs` or `shape`."),
    "zero-weights": ("note", "That suits timing. For real outputs, put the .bin beside the .param."),
    "backend-absent": ("note", ""),
    "latency-step": ("note", "Set the time of the step against the telemetry and the runtime's log."),
    "slower-than-cpu": ("note", "Look for many partitions or CPU operators in the per-layer profile."),
    "implausibly-fast": (
        "suspect",
        "Check that the model loaded, and that the timer or `samples.pattern` shows the time.",
    ),
    "wrong-output": (
        "suspect",
        "Try a higher precision or another backend, or recalibrate the model. If you can accept the error, "
        "change the limit under `check`.",
    ),
    "not-needed": ("note", ""),
    "hook-failed": ("failed", "Run the hook's command by hand, or raise its `timeout`."),
    "not-fused": (
        "suspect",
        "Check that the GPU driver and the NPU firmware belong together, that the model was converted for "
        "fusion, and that its tensor layouts suit both units.",
    ),
    "over-split": ("note", "Set a minimum segment length, or run the model on one unit."),
    "bandwidth-bound": ("note", "Move fewer bytes: a lower precision, fused operators, a faster DDR clock."),
    "below-model": ("note", "Compare the layers with the prediction, and check placement and clocks."),
}

# These come and go with the state of the device, so they can strike one launch and spare the next.
TRANSIENT = frozenset({"throttled", "hot-start", "lock-not-held", "contended"})


def finding(code: str, message: str, *, severity: Severity | None = None, **evidence: Any) -> Finding:
    usual_severity, advice = CATALOGUE[code]
    return Finding(
        code=code, message=message, severity=severity or usual_severity, advice=advice, evidence=evidence
    )


def reweigh(findings: Iterable[Finding], allow: Collection[str], deny: Collection[str]) -> list[Finding]:
    """`allow` makes a finding a note, and `deny` makes it count against the case. A failure stays one."""

    def severity(item: Finding) -> Severity:
        if item.severity == "failed":
            return "failed"
        return "note" if item.code in allow else "suspect" if item.code in deny else item.severity

    # What a scenario allows calls for no action.
    return [
        item.model_copy(
            update={"severity": severity(item), "advice": "" if item.code in allow else item.advice}
        )
        for item in findings
    ]


def status_of(findings: Iterable[Finding]) -> Status:
    severities = {item.severity for item in findings}
    return "failed" if "failed" in severities else "suspect" if "suspect" in severities else "valid"
