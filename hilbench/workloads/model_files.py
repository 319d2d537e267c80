"""What the host can tell of a model from its file. Each format's library is optional, and imported late."""

import functools
import hashlib
import importlib.util
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hilbench.scenario.workload import Workload
from hilbench.workloads.runner.engine import Port

# The suffix of each format that the host can open, its module, and the extra that installs it.
LIBRARIES = {".onnx": ("onnx", "onnx"), ".tflite": ("ai_edge_litert", "litert")}
KNOWN_FORMATS = frozenset(
    {".onnx", ".ort", ".tflite", ".param", ".gguf", ".mnn", ".ms", ".rknn", ".dlc", ".yaml"}
)
CPU_BACKENDS = (None, "cpu", "xnnpack", "builtin")

_ONNX_QUANTISED = re.compile(r"Quantize|Dequantize|^QLinear|Integer|NBits")
_NCNN_QUANTISED = re.compile(r"^(Convolution|ConvolutionDepthWise|InnerProduct) .* 8=[1-9]", re.MULTILINE)


def problems(workload: Workload, runtime: str, formats: Sequence[str]) -> Iterator[tuple[str, str]]:
    model = workload.model
    if model is None:
        if workload.sha256:
            yield "sha256", "there is no `model` to check"
        return
    if not model.is_file():
        yield "model", f"{model} is not a file"
        return
    if formats and model.suffix.lower() in KNOWN_FORMATS - set(formats):
        yield "model", f"{runtime} loads {' and '.join(formats)} files, not {model.suffix}"
        return
    if workload.sha256 and (digest := _sha256(model, model.stat().st_mtime_ns)) != workload.sha256:
        yield "sha256", f"{model} is another file: its SHA-256 is {digest}"
    if not (workload.precision or workload.check):
        return
    stored = stored_precision(model)
    if workload.precision == "int8" and stored in ("fp32", "fp16"):
        yield "precision", f"{model.name} is not quantised. int8 is another file: pair them under `variants`"
    # An accelerator may unpack quantised weights and compute in floating point.
    if workload.precision not in (None, "int8") and stored == "int8" and workload.backend in CPU_BACKENDS:
        yield "precision", f"{model.name} is quantised, so it cannot run as {workload.precision}"
    if workload.check and not workload.check.reference and stored in ("int8", "fp16"):
        yield "check", f"{model.name} is {stored}: name its fp32 original as `check.reference`"


def unreadable(model: Path) -> list[str]:
    """What the host lacks to read the inputs and outputs of `model`."""
    module, extra = LIBRARIES[model.suffix.lower()]
    found = importlib.util.find_spec(module)
    return (
        []
        if found
        else [f"the '{extra}' extra on this machine, to read {model.name}: pip install '.[{extra}]'"]
    )


def stored_precision(model: Path) -> str | None:
    """fp32, fp16 or int8, or None where that cannot be told. A float TFLite file computes in fp32."""
    return _stored_precision(model, model.stat().st_mtime_ns)


@functools.lru_cache(maxsize=64)
def _stored_precision(model: Path, _modified_ns: int) -> str | None:
    try:
        match model.suffix.lower():
            case ".param":
                return "int8" if _NCNN_QUANTISED.search(model.read_text(errors="replace")) else "fp32"
            case ".onnx":
                graph = _onnx_graph(model)
                if any(_ONNX_QUANTISED.search(node.op_type) for node in graph.node):
                    return "int8"
                halves = any(weights.data_type == weights.FLOAT16 for weights in graph.initializer)
                return "fp16" if halves else "fp32"
            case ".tflite":
                tensors = _tflite_interpreter(model).get_tensor_details()
                return (
                    "int8"
                    if any(len(item["quantization_parameters"]["scales"]) for item in tensors)
                    else "fp32"
                )
    except Exception:  # The library is absent, or the file is damaged, which the runtime will report.
        return None
    return None


@functools.lru_cache(maxsize=64)
def _sha256(model: Path, _modified_ns: int) -> str:
    with model.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def onnx_inputs(model: Path) -> list[tuple[Port, list[str]]]:
    """Each input, with the names of its dimensions. A fixed one has none."""
    graph = _onnx_graph(model)
    weights = {item.name for item in graph.initializer}
    return [
        (
            Port(item.name, tuple(size.dim_value or None for size in sizes), "float32"),
            [size.dim_param for size in sizes],
        )
        for item in graph.input
        if item.name not in weights
        for sizes in [item.type.tensor_type.shape.dim]
    ]


def with_weights(model: Path) -> list[Path]:
    """`model`, and the files beside it that hold its weights."""
    names = {".onnx": (f"{model.name}.data", f"{model.name}_data"), ".param": (f"{model.stem}.bin",)}
    beside = (model.with_name(name) for name in names.get(model.suffix.lower(), ()))
    return [model, *(path for path in beside if path.exists())]


def _onnx_graph(model: Path) -> Any:
    import onnx

    return onnx.load(model, format="protobuf", load_external_data=False).graph


def _tflite_interpreter(model: Path) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_path=str(model))
