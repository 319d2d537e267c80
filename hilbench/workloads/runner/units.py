"""Choosing among the units that a runtime offers. The host does it too, to tell what a device lacks."""

from __future__ import annotations

from collections.abc import Sequence

from .engine import JobError
from .ort_trace import short_name

ORT_PROVIDERS = {
    "cpu": ("CPU",),
    "xnnpack": ("Xnnpack",),
    "gpu": ("CUDA", "MIGraphX", "ROCM", "WebGpu", "Dml"),
    "npu": ("QNN", "VSINPU", "Rknpu", "CANN", "VitisAI"),
}
NO_NCNN_FP16 = "for fp16 ncnn needs a GPU, or an Arm CPU from v8.2"
NO_COMPILED_MODEL = "an accelerator, fp16 and `cache` need ai-edge-litert 2.1 or later, or a `delegate`"
NO_LITERT_PROFILE = "a per-layer profile needs ai-edge-litert in place of tflite-runtime"


def ort_provider(offered: Sequence[str], backend: str, accelerator: str | None) -> str:
    """Its short name."""
    available = {short_name(name).lower(): short_name(name) for name in offered}
    wanted = (short_name(accelerator),) if accelerator else ORT_PROVIDERS[backend]
    for name in wanted:
        if name.lower() in available:
            return available[name.lower()]
    raise JobError(
        f"this build of ONNX Runtime has no provider for {accelerator or backend} "
        f"({', '.join(wanted)}). It has: {', '.join(available.values())}"
    )


def needs_compiled_model(backend: str, precision: str | None, cache: object, delegate: object) -> bool:
    """Whether LiteRT's Interpreter cannot do it."""
    return not delegate and (backend in ("gpu", "npu") or precision == "fp16" or bool(cache))


def vulkan_device(names: Sequence[str], accelerator: str | None) -> int | None:
    """Its number, or None for the default one. `accelerator` is a number or part of a name."""
    if not names:
        raise JobError("there is no Vulkan device")
    if accelerator is None:
        return None
    for index, name in enumerate(names):
        if str(index) == accelerator if accelerator.isdigit() else accelerator.lower() in name.lower():
            return index
    raise JobError(f"no Vulkan device is '{accelerator}'. There are: {', '.join(names)}")
