"""Fusion check: do the GPU and the NPU share the work?"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hilbench.analysis.evidence import TimedStretch
from hilbench.experiments.common import about, label, over_time
from hilbench.results.findings import finding
from hilbench.results.records import Answer, CaseResult, Chart, Finding, Series
from hilbench.results.telemetry import ColumnKind, Telemetry
from hilbench.scenario.experiment import Experiment

_WATCHED = ("gpu", "npu", "ddr")
IDLE_PCT = 3.0
LIGHT_PCT = 50.0
PEGGED_PCT = 75.0


def activity_facts(telemetry: Telemetry) -> dict[str, Any]:
    """From the columns `gpu.load_pct`, `npu.load_pct` and `ddr.load_pct`."""
    loads = {
        unit: values
        for unit in _WATCHED
        if not np.isnan(values := telemetry.read(ColumnKind.LOAD, unit)).all()
    }
    means = {unit: round(float(np.nanmean(values)), 1) for unit, values in loads.items()}
    series = [
        over_time(unit.upper(), telemetry.time_s, values).model_dump() for unit, values in loads.items()
    ]
    return {"verdict": _verdict(means), "mean_load_pct": means, "activity": series}


def _verdict(means: dict[str, float]) -> str:
    if "gpu" not in means or "npu" not in means:
        return "unknown"
    busier, quieter = sorted((means["gpu"], means["npu"]), reverse=True)
    if busier < LIGHT_PCT and means.get("ddr", 0.0) >= PEGGED_PCT:
        return "bandwidth-bound"
    return "complementary" if quieter > IDLE_PCT else "one-unit" if busier > IDLE_PCT else "idle"


def describe(facts: dict[str, Any], expect_fusion: bool) -> str:
    means = facts["mean_load_pct"]
    loads = ", ".join(f"{unit.upper()} {load:.0f}%" for unit, load in means.items())
    busier = "GPU" if means.get("gpu", 0) > means.get("npu", 0) else "NPU"
    unseen = " and ".join(unit.upper() for unit in _WATCHED[:2] if unit not in means)
    sentences = {
        "unknown": f"Unknown: the activity of the {unseen} cannot be observed here.",
        "bandwidth-bound": f"Both units wait for memory ({loads}): try a lower precision or fused operators.",
        "complementary": f"The GPU and the NPU share the work ({loads}).",
        "idle": f"Neither the GPU nor the NPU does the work ({loads}).",
        "one-unit": f"The {busier} works alone ({loads}).",
    }
    causes = " The usual causes are a driver and firmware mismatch, an unconverted model, or tensor layouts."
    return sentences[facts["verdict"]] + (
        causes if expect_fusion and facts["verdict"] in ("one-unit", "idle") else ""
    )


def observe(experiment: Experiment, stretch: TimedStretch) -> tuple[dict[str, Any], list[Finding]]:
    facts = activity_facts(stretch.telemetry)
    message, evidence = describe(facts, expect_fusion=False), facts["mean_load_pct"]
    if facts["verdict"] == "bandwidth-bound":
        return facts, [finding("bandwidth-bound", message, observed=True, **evidence)]
    if facts["verdict"] in ("one-unit", "idle") and experiment.expect_fusion:
        return facts, [finding("not-fused", message, **evidence)]
    return facts, []


def answer_from(
    facts: dict[str, Any], expect_fusion: bool, name: str = "", cases: Sequence[str] = ()
) -> Answer:
    chart = Chart(
        title="Activity", x_label="s", y_label="%", series=[Series(**line) for line in facts["activity"]]
    )
    return Answer(
        experiment="fusion",
        sentence=about(name, describe(facts, expect_fusion)),
        cases=list(cases),
        evidence={key: facts[key] for key in ("verdict", "mean_load_pct")},
        charts=[chart] if chart.series else [],
    )


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    return (
        answer_from(case.experiment, experiment.expect_fusion, label(case.params), [case.id])
        for case in cases
    )
