"""Choosing among the providers that a build offers. The host does it too, to tell what a device lacks."""

from __future__ import annotations

from collections.abc import Sequence

from hilbench.workloads.runner.loop.engine import JobError

from .trace import short_name

ORT_PROVIDERS = {
    "cpu": ("CPU",),
    "xnnpack": ("Xnnpack",),
    "gpu": ("CUDA", "MIGraphX", "ROCM", "WebGpu", "Dml"),
    "npu": ("QNN", "VSINPU", "Rknpu", "CANN", "VitisAI"),
}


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
