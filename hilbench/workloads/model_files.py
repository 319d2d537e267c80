"""What the host can tell of a model from its file. Each format's library is optional, and imported late."""

import functools
import importlib.util
import mmap
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hilbench.device.shell.files import sha256_of
from hilbench.errors import install_command
from hilbench.scenario.workload import Workload
from hilbench.workloads.runner.engine import Port

# The suffix of each format that the host can open, its module, and the extra that installs it.
LIBRARIES = {".onnx": ("onnx", "onnx"), ".tflite": ("ai_edge_litert", "litert")}
KNOWN_FORMATS = frozenset(
    {".onnx", ".ort", ".tflite", ".param", ".gguf", ".mnn", ".ms", ".rknn", ".dlc", ".yaml"}
)
CPU_BACKENDS = (None, "cpu", "xnnpack", "builtin")

_ONNX_QUANTISED = re.compile(r"Quantize|Dequantize|^QLinear|Integer|NBits")
_NCNN_QUANTISED = re.compile(
    r"^((Convolution|ConvolutionDepthWise|InnerProduct) .* 8|(Gemm|MultiHeadAttention|Embed) .* 18)=[1-9]",
    re.MULTILINE,
)
# A tensor's `external_data` entry in protobuf's encoding, up to the length of the file's name. Searching for it
# needs no `onnx` on the host, and finds the tensors of subgraphs and attributes too.
_ONNX_LOCATION = re.compile(rb"\x6a[\x80-\xff]?[\x00-\x7f]\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")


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
    if workload.sha256 and (digest := sha256_of(model)) != workload.sha256:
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
    return absent_extra(*LIBRARIES[model.suffix.lower()], f"to read {model.name}")


def absent_extra(module: str, extra: str, purpose: str) -> list[str]:
    if importlib.util.find_spec(module):
        return []
    return [f"the '{extra}' extra on this machine, {purpose}: {install_command(extra)}"]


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


def onnx_inputs(model: Path) -> list[tuple[Port, list[str]]]:
    """Each input, with the names of its dimensions. A fixed one has none."""
    graph = _onnx_graph(model)
    weights = {item.name for item in graph.initializer}
    inputs = []
    for item in graph.input:
        if item.name not in weights:
            sizes = item.type.tensor_type.shape.dim
            shape = tuple(size.dim_value if size.dim_value > 0 else None for size in sizes)
            names = [size.dim_param for size in sizes]
            inputs.append((Port(item.name, shape, "float32", axes=tuple(names)), names))
    return inputs


def with_weights(model: Path) -> list[Path]:
    """`model`, and the files or folders beside it that hold its weights."""
    names = [f"{model.stem}.bin"] if model.suffix.lower() == ".param" else external_data(model)
    beside = dict.fromkeys(model.with_name(Path(name).parts[0]) for name in names)
    return [model, *(path for path in beside if path.exists())]


def external_data(model: Path) -> list[str]:
    """The files that an ONNX model names for its weights. ONNX Runtime refuses any outside the model's folder."""
    if not (model.suffix.lower() == ".onnx" and model.is_file() and model.stat().st_size):
        return []
    paths = map(Path, _locations(model, model.stat().st_mtime_ns))
    return [str(path) for path in paths if path.parts and not path.anchor and ".." not in path.parts]


@functools.lru_cache(maxsize=64)
def _locations(model: Path, _modified_ns: int) -> list[str]:
    names = []
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for match in _ONNX_LOCATION.finditer(content):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
            names.append(content[match.end() : match.end() + length].decode(errors="replace"))
    return list(dict.fromkeys(names))


def _onnx_graph(model: Path) -> Any:
    import onnx

    return onnx.load(model, format="protobuf", load_external_data=False).graph


def _tflite_interpreter(model: Path) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_path=str(model))
