"""Did the model run on the unit that was asked for?"""

from hilbench.results.findings import finding
from hilbench.results.records import Check, Finding, Placement

MAX_NAMED = 8


def placement_findings(placement: Placement) -> list[Finding]:
    if placement.fallback not in ("partial", "full"):
        return []
    delegate = placement.delegate or "The accelerator"
    if placement.fallback == "full":
        message = f"{delegate} ran none of the model: these are the CPU's timings."
    elif placement.delegated_share is None:
        message = f"{delegate} ran only part of the model, and the CPU the rest."
    else:
        message = (
            f"{delegate} ran {_percent(placement.delegated_share)} of the operators, and the CPU the rest."
        )
    if placement.fallback == "partial" and (placement.partitions or 0) > 1:
        message += f" Its share is in {placement.partitions} partitions."
    if placement.unsupported:
        more = len(placement.unsupported) - MAX_NAMED
        message += f" Not supported: {', '.join(placement.unsupported[:MAX_NAMED])}"
        message += f" and {more} more." if more > 0 else "."
    return [
        finding(
            "fallback",
            message,
            severity="suspect" if placement.fallback == "full" else "note",
            **placement.model_dump(exclude_defaults=True),
        )
    ]


def _percent(share: float) -> str:
    """Never 0% or 100%, which would contradict a partial fallback."""
    return f"{min(max(share, 0.01), 0.99):.0%}"


def placement_check(placement: Placement) -> Check:
    if placement.fallback == "unknown":
        return "unobserved"
    return "verified" if placement.fallback == "none" else "violated"
