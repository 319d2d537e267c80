"""ncnn's `benchncnn`, and the layer times of a library built with NCNN_BENCHMARK."""

import dataclasses
import re

from hilbench.results.records import Layer, Placement
from hilbench.workloads import placing
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs.lines import COUNT, MS_PER, NUMBER, lines_with
from hilbench.workloads.logs.reading import Reading, averaged, failure_in, own_figures, stated
from hilbench.workloads.runner.base import simulated

_TIME = r"\s*=\s*(\d{1,9}\.\d{2,9})"  # fewer decimals mean that the line was cut
_ROW = re.compile(rf"\s*(\S.{{0,500}}?)\s+min{_TIME}\s+max{_TIME}\s+avg{_TIME}")
_SKIPPED = re.compile(r"\s*(\S.{0,500}?)\s+(skipped \(.*)")
_LAYER = re.compile(rf"^[ \t]*(\w+)[ \t]+(\S+)[ \t]+({NUMBER}) ?(ms|us)[ \t]*\|", re.MULTILINE)
_BANNER = re.compile(rf"\s*\[({COUNT}) (.+?)\]\s+(?:queueC|bug|fp16|subgroup)")
_SETTING = re.compile(r"\s*(loop_count|num_threads|powersave|gpu_device)\s*=\s*(-?\d{1,9})$")
_SOFTWARE_GPU = re.compile("llvmpipe|SwiftShader")
_NO_VULKAN = (
    r"vkCreateInstance failed|no vulkan device|vkEnumeratePhysicalDevices failed|vkCreateDevice failed"
)
FAILURES = (
    r"fopen .* failed|network graph not ready|not exists or registered|param is too old"
    r"|tensors while model has|input tensor shape empty|load_(param|model) .*failed"
    r"|(create_pipeline|upload_model) .*failed|ModelBin read .*failed|compile spir-v module failed"
    # A GPU that is lost or full. ncnn goes on, and the times that follow are of no inference.
    r"|vk(QueueSubmit|WaitForFences|ResetFences|Allocate\w+|\w+CommandBuffer|CreateComputePipelines) failed"
)


def read(text: str, backend: str | None = None) -> list[Reading]:
    """`backend` is the one that was asked for, which decides how grave a software GPU is."""
    readings: list[Reading] = []
    settings: dict[str, int] = {}
    gpus: dict[int, str] = {}
    preamble = since_row = ""
    for line in text.split("\n"):
        banner, setting = _BANNER.match(line), _SETTING.match(line)
        if (banner or setting) and settings and not preamble:
            settings, gpus = {}, {}  # another run of the program begins
        if banner:
            gpus[int(banner[1])] = banner[2]
        if setting:
            settings[setting[1]] = int(setting[2])
        if banner or setting:
            preamble += f"{line}\n"
        elif row := ("min" in line and _ROW.match(line)) or ("skipped" in line and _SKIPPED.match(line)):
            readings.append(_reading(row, since_row, settings, gpus, backend))
            preamble = since_row = ""
        else:
            since_row += f"{line}\n"
    unfinished = _reading(None, since_row, settings, gpus, backend)
    started = "loop_count" in settings and (preamble or unfinished.outcome.failure)
    # An excerpt lacks the settings.
    in_excerpt = re.search(FAILURES, since_row) if readings else unfinished.outcome.layers
    return [*readings, unfinished] if started or in_excerpt else readings


def _reading(
    row: re.Match[str] | None,
    before: str,
    settings: dict[str, int],
    gpus: dict[int, str],
    backend: str | None,
) -> Reading:
    model = row[1] if row else None
    printed = _LAYER.findall(before)
    if row and (loops := settings.get("loop_count")):  # the warm-up prints its layers too
        printed = printed[-loops * len({name for _, name, _, _ in printed}) :]
    layers = averaged(
        Layer(name=name, op=op, unit="CPU" if unit == "ms" else "Vulkan", time_ms=float(time) * MS_PER[unit])
        for op, name, time, unit in printed
    )
    timed = row is not None and row.re is _ROW
    outcome = Outcome(
        reported=own_figures(
            settings.get("loop_count"), min=float(row[2]), max=float(row[3]), mean=float(row[4])
        )
        if row and timed
        else None,
        placement=_placement(model or "", before, layers, settings.get("gpu_device"), gpus),
        layers=layers,
        failure=f"the model was {row[2]}" if row and not timed else failure_in(before, FAILURES),
    )
    if not row and outcome.placement.fallback == "none":  # the layers still to come may run on the CPU
        unsure = outcome.placement.model_copy(update={"fallback": "unknown", "delegated_share": None})
        outcome = dataclasses.replace(outcome, placement=unsure)
    if _SOFTWARE_GPU.match(gpu := gpus.get(settings.get("gpu_device", -1), "")):
        outcome = simulated(outcome, gpu, backend)
    others = {key: settings.get(key) for key in ("gpu_device", "powersave")}
    return Reading(model, outcome, stated(threads=settings.get("num_threads"), **others))


def _placement(
    model: str,
    text: str,
    layers: tuple[Layer, ...],
    index: int | None,
    gpus: dict[int, str],
) -> Placement:
    names = list(gpus.values())
    rows = [(layer.unit or "", layer.op or "") for layer in layers]
    if index is not None and index < 0:
        return placing.listed(None, rows, accelerators=names)
    if index is None and all(unit == "CPU" for unit, _ in rows):
        return Placement(accelerators=names)
    if index is not None and index not in gpus:
        evidence = lines_with(_NO_VULKAN, text) or [
            f"gpu_device = {index}, but no such Vulkan device is listed"
        ]
        return placing.fell_back("Vulkan", *evidence, accelerators=names)
    if rows:
        return placing.listed("Vulkan", rows, accelerators=names)
    if "int8" in model:
        doubt = "most builds run int8 layers on the CPU without saying so"
        return Placement(delegate="Vulkan", accelerators=names, evidence=[doubt])
    return Placement(
        fallback="none", delegate="Vulkan", accelerators=names, evidence=[f"gpu_device = {index}"]
    )
