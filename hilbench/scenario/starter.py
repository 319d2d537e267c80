"""A first scenario for a model, written for a device as it stands."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hilbench.errors import InputError

# For each kind of model file: the runtime on a device with Python, and the stock program for one without.
_RUNTIMES = {
    ".onnx": ("onnxruntime", "onnxruntime_perf_test"),
    ".ort": ("onnxruntime", "onnxruntime_perf_test"),
    ".tflite": ("litert", "benchmark_model"),
    ".param": ("ncnn", "benchncnn"),
    ".gguf": ("llama-bench", "llama-bench"),
    ".rknn": ("rknn_benchmark", "rknn_benchmark"),
    ".mnn": ("mnn", "mnn"),
    ".ms": ("mindspore", "mindspore"),
    ".yaml": ("litert", "litert"),
}
_NPU_BACKENDS = {
    "benchmark_model": "nnapi",
    "onnxruntime_perf_test": "nnapi",
    "mnn": "nnapi",
    "mindspore": "npu",
}
_NO_PRECISION = ("benchncnn", "llama-bench", "onnxruntime", "onnxruntime_perf_test")


def starter(model: Path, written_as: str, device: Mapping[str, Any], file_name: str) -> str:
    """`device` is what `inspect` gives, and `written_as` the model's path from the scenario's folder."""
    if model.suffix.lower() not in _RUNTIMES or (model.suffix.lower() == ".yaml" and not device["emulated"]):
        raise InputError(f"{model}: no runtime loads this. Known endings: {', '.join(list(_RUNTIMES)[:-1])}")
    with_python, stock = _RUNTIMES[model.suffix.lower()]
    runtime = with_python if device["emulated"] or device["software"]["python"] else stock
    choices = _choices(runtime, device)
    lines = [
        f"# See what it would do:  hilbench run {file_name} --dry-run",
        f"# Find the best setting: hilbench tune {file_name} --for p99",
        "format: 1",
        f"device: {_quoted(device['address'])}  # -d overrules it",
        "",
        *_workload(runtime, written_as, is_stock=runtime == stock and not device["emulated"]),
        "",
        *_variants(choices),
        "",
        *_locks(device, runtime, choices),
        "",
        "# Without counts, hilbench warms up until steady and measures until P99 is bounded.",
        *_measure(runtime, device),
        "",
        "expect:  # a miss exits 1",
        '  p99: "<= 20ms"',
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _workload(runtime: str, model: str, is_stock: bool) -> Iterator[str]:
    yield from ("workload:", f"  runtime: {runtime}", f"  model: {_quoted(model)}  # relative to this file")
    if runtime in ("ncnn", "benchncnn"):
        yield "  shape: 224x224x3  # set this to the model's input"
    if is_stock:
        yield f"  # program: tools/{runtime}  # pushed for you; otherwise it must be on the device's PATH"
    if runtime == "benchmark_model":
        yield "  # It gives no P99. For every sample, use `runtime: litert` with `library: litert.aar`."
    if runtime in ("onnxruntime", "litert", "ncnn", "benchmark_model"):
        yield "  # layers: true  # a per-layer profile"


def _choices(runtime: str, device: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """The backend and the precision of each variant, by its name."""
    kinds, emulated = {clock["kind"] for clock in device["clocks"]}, device["emulated"]
    precisions = ("fp32", "fp16") if emulated or runtime not in _NO_PRECISION else ("",)
    backends: dict[str, tuple[str, ...]] = {} if runtime == "rknn_benchmark" else {"cpu": precisions[:1]}
    if backends and ("gpu" in kinds or device["software"]["android"]):
        backends["gpu"] = precisions
    if emulated or runtime == "rknn_benchmark":
        backends["npu"] = precisions[1:] if emulated else ("",)
    elif device["software"]["nnapi_devices"] and runtime in _NPU_BACKENDS:
        backends[_NPU_BACKENDS[runtime]] = ("",)
    pairs = [(backend, precision) for backend, listed in backends.items() for precision in listed]
    return {"-".join(filter(None, pair)): pair for pair in pairs}


def _variants(choices: Mapping[str, tuple[str, str]]) -> Iterator[str]:
    yield "variants:  # values that go together; a backend that falls back to the CPU is caught"
    for name, (backend, precision) in choices.items():
        yield f"  {name}: {{workload: {{backend: {backend}{f', precision: {precision}' if precision else ''}}}}}"
    yield "  # int8: {workload: {model: model-int8.ext, precision: int8}}"


def _locks(device: Mapping[str, Any], runtime: str, choices: Mapping[str, tuple[str, str]]) -> Iterator[str]:
    lockable = dict.fromkeys(c["kind"] for c in device["clocks"] if c["lockable"] and c["kind"] != "other")
    if not lockable:
        yield f"# No clock can be locked here, because {'it shows none' if device['root'] else 'there is no root'}."
        if device["software"]["android"]:
            yield "qos: {fixed_performance: true}  # the one control that needs no root"
        if len(choices) == 1 and runtime != "rknn_benchmark":
            yield from ("sweep:", "  workload.threads: [1, 2, 4]")
        return
    used = [unit for unit in ("gpu", "npu", "cpu") if unit in lockable and unit in dict(choices.values())]
    swept = next(iter(used or lockable))
    if levels := ", ".join(
        f"{kind}: {'75%' if kind == 'cpu' else 'max'}" for kind in lockable if kind != swept
    ):
        yield f"lock: {{{levels}}}  # top CPU clocks throttle within seconds"
    yield from ("sweep:", f"  lock.{swept}: [50%, 75%, max]  # or `all` of its steps")
    if used and (others := [name for name, (backend, _) in choices.items() if backend != swept]):
        yield f"exclude:  # the {swept.upper()}'s clock means nothing to these"
        yield f"  - {{variant: [{', '.join(others)}], lock.{swept}: [75%, max]}}"


def _measure(runtime: str, device: Mapping[str, Any]) -> Iterator[str]:
    counts = "measure: {warmup: 10, iterations: 700}"
    yield (
        counts
        if runtime in ("onnxruntime_perf_test", "rknn_benchmark") and not device["emulated"]
        else f"# {counts}"
    )
