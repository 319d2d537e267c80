"""What a reader has to know about a case's breakdown, and what to run where there is none."""

from collections.abc import Iterator

from hilbench.explanation.advice.base import Situation
from hilbench.explanation.against import Contrast
from hilbench.explanation.trial import can_time_layers
from hilbench.formats import FORMATS
from hilbench.results.labels import why_unmeasured
from hilbench.results.records import CaseResult
from hilbench.results.samples import was_measured

_PROFILE_FLAGS = {
    "benchmark_model": "Run the program with `--enable_op_profiling=true`, and import that log.",
    "onnxruntime_perf_test": "Run the program with `-p profile`, and import the JSON file that it writes.",
    "benchncnn": "A build with `NCNN_BENCHMARK` prints them.",
    "mindspore": "Run the program with `--timeProfiling=true`, and import that log.",
    "qnn-net-run": "Run the program with `--profiling_level detailed`, and import what the viewer prints.",
}


def notes_on(situation: Situation) -> Iterator[str]:
    case = situation.case
    if not was_measured(case):
        yield why_unmeasured(case)
        return
    for item in case.findings:
        if item.severity == "suspect" or item.code in ("throttled", "simulated", "contended"):
            yield f"{item.code}: {item.message}"
    if situation.breakdown.operators:
        yield from _on_layers(situation)
    else:
        yield f"There are no layer times. {_how_to_get_layers(situation)}"


def _on_layers(situation: Situation) -> Iterator[str]:
    case, breakdown = situation.case, situation.breakdown
    if breakdown.layers_ms is None:
        yield "This profile counts cycles and not time, so the shares are of cycles."
    if not all(layer.op for layer in case.layers):
        yield "Where the profile does not give a layer's type, its name stands for it."
    if case.device.emulated:
        return
    runtime = situation.workload.get("runtime")
    if runtime == "litert" and "python" in case.software:
        yield "LiteRT's Python package has no profiler, so each operator was timed as a model of its own."
    if runtime == "ncnn" and case.placement.delegate:
        yield "On a GPU, each of ncnn's layers was timed with a submit and a download of its own."
    if case.placement.fallback == "partial" and not breakdown.overhead("hand-off"):
        yield "This profile does not time the hand-offs between the units. They are within the layers, or the rest."


def _how_to_get_layers(situation: Situation) -> str:
    case, name = situation.case, str(situation.workload.get("runtime"))
    if case.device.is_imported:
        return _PROFILE_FLAGS.get(name, f"A log of {name} has none.")
    if situation.streams:
        return "Only a workload that runs by itself has them: measure each stream as a `workload` with `layers: true`."
    if failure := situation.case.finding("no-layers"):
        return failure.message
    if case.layers:
        return "Every layer in the profile took no time."
    if not can_time_layers(case):
        able = ", ".join(sorted({each.runtime for each in FORMATS.values() if each.module and each.extra}))
        return f"The runtime {name} gives none. These do, with `layers: true`: {able}."
    return "To get them, add `layers: true` under `workload:` and run it again. `--trial FILE` writes that scenario."


def notes_on_contrast(case: CaseResult, contrast: Contrast | None) -> Iterator[str]:
    if not was_measured(case):
        return
    if contrast is None:
        yield "No measured case under `--against` is clearly its counterpart."
        return
    other = contrast.case
    if not contrast.breakdown.layers_ms:
        yield f"{contrast.label} has no layer times, so no operators are compared. It needs `layers: true` too."
    if other.device.emulated and not case.device.emulated:
        yield f"{contrast.label} is emulated: its numbers come from a model of the SoC, not from hardware."
    elif other.device.address != case.device.address:
        yield f"{contrast.label} was measured on another device, {other.device.address}."
    if other.status != "valid":
        codes = ", ".join(item.code for item in other.findings if item.severity != "note")
        yield f"{contrast.label} is {other.status} ({codes}), so the changes may not be the case's own."
