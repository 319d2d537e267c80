"""Backends, units, precisions and fallbacks: the words that scenarios, runtimes and reports share."""

from typing import Literal, get_args

Unit = Literal["cpu", "gpu", "npu"]
Precision = Literal["fp32", "fp16", "int8"]
Fallback = Literal["unknown", "none", "partial", "full"]

UNITS: tuple[Unit, ...] = get_args(Unit)
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
FALLBACKS: tuple[Fallback, ...] = get_args(Fallback)  # from the least grave to the gravest
ELEMENT_BYTES: dict[Precision, int] = {"fp32": 4, "fp16": 2, "int8": 1}

# A backend, as a scenario asks for it or as a runtime reports it. NNAPI is absent: it chooses the unit itself.
_BACKENDS: dict[Unit, tuple[str, ...]] = {
    "cpu": ("xnnpack", "ynnpack", "builtin", "nnapi-reference", "acl", "armnn", "dnnl", "blas"),
    "gpu": ("vulkan", "opencl", "opengl", "webgpu", "cuda"),
    "npu": ("htp", "dsp", "hexagon", "qnn", "rknpu", "tpu", "edgetpu", "apu", "hiai"),
}
_UNIT_OF = {backend: unit for unit, backends in _BACKENDS.items() for backend in (unit, *backends)}
_NEAREST_PRECISION: dict[str, Precision] = {"bf16": "fp16", "int16": "fp16", "uint8": "int8", "int4": "int8"}


def unit_of(backend: str | None) -> Unit | None:
    """A workload that names no backend runs on the CPU. None where the backend does not settle the unit."""
    return _UNIT_OF.get((backend or "cpu").lower())


def is_cpu(backend: str | None) -> bool:
    return unit_of(backend) == "cpu"


def nearest_precision(name: str | None) -> Precision | None:
    """The one of `PRECISIONS` that costs about the same."""
    return next((each for each in PRECISIONS if each == name), _NEAREST_PRECISION.get(name or ""))
