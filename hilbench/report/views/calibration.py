"""What a calibration has found, for a terminal and as JSON."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hilbench.calibration.calibrate import CalibrationRun
from hilbench.calibration.costs import MIN_CHECKED_NETWORKS
from hilbench.calibration.fusions import ASSUMED_FUSION
from hilbench.model.compute import Calibration
from hilbench.model.confidence import POOR_FIT_PERCENT
from hilbench.report.terminal import line
from hilbench.results.labels import counted
from hilbench.results.records import FORMAT


def as_json(run: CalibrationRun) -> dict[str, Any]:
    """What was not measured is null."""
    survey, costs, subject = run.found.survey, run.found.costs, run.subject
    unit = run.found.compute.units[subject.unit]
    calibration = unit.calibration or Calibration(networks=1)
    return {
        "format": FORMAT,
        "profile": str(run.profile),
        "kept": run.kept and str(run.kept),
        "run": str(run.folder),
        "runtime": subject.runtime,
        "unit": subject.unit,
        "threads": calibration.threads,
        "emulated": survey.first.device.emulated,
        "simulator": survey.simulator,
        "spent_s": run.found.spent_s,
        "probes": calibration.probes or 0,
        "left_out": dict(run.found.left_out),
        "refused_precisions": survey.refused_precisions,
        "supported_operators": survey.support and survey.support.taken,
        "unsupported_operators": survey.support and survey.support.refused,
        "failing_operators": survey.support and survey.support.failing,
        "fuses": survey.fusions and [each for each in survey.fusions if each != ASSUMED_FUSION],
        "dispatch_us": costs and unit.dispatch_us,
        "handoff_us": costs and costs.handoff_us,
        "bandwidth_gbps": costs and costs.bandwidth_gbps,
        "clock_exponent": unit.clock_exponent if costs and costs.follows_clock else None,
        "networks": len(costs.errors) if costs else 0,
        "error_percent": calibration.error_percent,
        "spread_percent": calibration.spread_percent,
    }


def is_rough(run: CalibrationRun) -> bool:
    unit = run.found.compute.units[run.subject.unit]
    error = unit.calibration.error_percent if unit.calibration else None
    return unit.is_calibrated and (error is None or error > POOR_FIT_PERCENT)


def as_text(run: CalibrationRun) -> Iterator[RenderableType]:
    facts = as_json(run)
    threads = f" with {counted(facts['threads'], 'thread')}" if facts["threads"] else ""
    device = run.device.get("model") or run.device.get("soc") or run.device["address"]
    timed = f": {counted(facts['probes'], 'probe')} in {facts['spent_s']:.0f} s" if facts["probes"] else ""
    yield line(f"{facts['runtime']} on the {facts['unit']} of {device}{threads}{timed}")
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True, style="bold")
    for name, text in (*_surveyed(facts), *(_timed(facts) if facts["probes"] else ())):
        table.add_row(name, Text(text))
    yield from ("", table, "")
    yield from map(line, _accuracy(facts, is_rough(run)))


def _surveyed(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    seen = facts["fuses"] or ()
    for precision, reason in facts["refused_precisions"].items():
        yield f"no {precision}", reason
    if facts["supported_operators"] is not None:
        yield "takes", f"{counted(len(facts['supported_operators']), 'operator')} of those tried"
        yield "refuses", ", ".join(facts["unsupported_operators"]) or "none"
        if facts["failing_operators"]:
            yield (
                "fails on",
                ", ".join(facts["failing_operators"]) + ": with one of these, the model did not run",
            )
    elif facts["unit"] != "cpu":
        yield "takes", "not seen, since the runtime does not say where operators ran"
    yield (
        "fuses",
        "not seen, so the usual is assumed" if facts["fuses"] is None else ", ".join(seen) or "none seen",
    )


def _timed(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    bandwidth, exponent, handoff = facts["bandwidth_gbps"], facts["clock_exponent"], facts["handoff_us"]
    yield "dispatch", f"{facts['dispatch_us']:.3g} us for each kernel"
    if handoff:
        yield "hand-off", f"at least {handoff:,.0f} us for each operator that goes back to the CPU"
    elif facts["unit"] != "cpu":
        yield "hand-off", "not measured, since no operator could be made to fall back between two partitions"
    yield (
        "bandwidth",
        f"{bandwidth:.3g} GB/s for weights that no cache holds" if bandwidth else "not measured",
    )
    if exponent is None:
        yield "clock", "not measured, since it was not locked at several speeds"
    else:
        yield "clock", f"at half the speed, arithmetic takes {2**exponent:.2f} times as long"
    if facts["left_out"]:
        yield "left out", ", ".join(f"{count} {reason}" for reason, count in facts["left_out"].items())


def _accuracy(facts: dict[str, Any], is_rough: bool) -> Iterator[str]:
    error = facts["error_percent"]
    if facts["simulator"]:
        yield f"This is {facts['simulator']}. It places operators truly, but nothing was timed: costs stay estimates."
        return
    if error is None:
        yield f"With fewer than {MIN_CHECKED_NETWORKS} whole networks among the probes, the error is unknown."
    else:
        spreads = ", ".join(f"{spread:.0f}% in {name}" for name, spread in facts["spread_percent"].items())
        yield f"Median error {error:.1f}% on {facts['networks']} whole networks, each left out in turn."
        yield f"Nine in ten predictions should be within {spreads}."
    if facts["emulated"]:
        yield "These are emulated numbers, which say nothing of a real device."
    elif is_rough:
        yield "Its predictions will be called rough."
