"""Choosing an execution provider and its settings. Both runners do it alike, so the host imports this too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hilbench.workloads.runner.loop.engine import JobError

from .trace import short_name

BY_BACKEND = {
    "cpu": ("CPU",),
    "xnnpack": ("Xnnpack",),
    "nnapi": ("Nnapi",),
    "gpu": ("CUDA", "MIGraphX", "ROCM", "WebGpu", "Dml"),
    "npu": ("QNN", "VSINPU", "Rknpu", "CANN", "VitisAI"),
}
BY_NAME_ONLY = ("Azure", "OpenVINO")
PLUGIN_PACKAGES = {"QNN": "onnxruntime_qnn", "WebGpu": "onnxruntime_ep_webgpu"}
SAVING_A_CONTEXT = ("QNN", "VitisAI", "OpenVINO")  # the others' cache is the optimised graph
QNN_OPTIONS = {"htp_performance_mode", "qnn_context_priority"}
DIMENSION_PREFIX = "free_dimension."

ENVIRONMENT = {
    # Recent builds upload usage data, which would go on beside the samples.
    "ORT_DISABLE_TELEMETRY": "1",
    # Otherwise WebGPU's plugin offers nothing unless ONNX Runtime itself has discovered a GPU.
    "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
}


@dataclass(frozen=True)
class SessionSetup:
    provider_options: dict[str, str]
    session_keys: dict[str, str]
    dimensions: dict[str, int]


def candidates(backend: str, accelerator: str | None) -> tuple[str, ...]:
    """Short names, the best first. A known `accelerator` is spelt as ONNX Runtime spells it."""
    if not accelerator:
        return BY_BACKEND[backend]
    known = {name.lower(): name for names in (*BY_BACKEND.values(), BY_NAME_ONLY) for name in names}
    return (known.get(short_name(accelerator).lower(), short_name(accelerator)),)


def for_c_api(backend: str | None, accelerator: str | None) -> str:
    """The native runner is told one provider. Of the GPU's, only WebGPU is in the published libraries."""
    return "WebGpu" if backend == "gpu" and not accelerator else candidates(backend or "cpu", accelerator)[0]


def plugins_for(backend: str, accelerator: str | None) -> dict[str, str]:
    """The module of each of the candidates that is published as a plugin."""
    return {
        name: module for name, module in PLUGIN_PACKAGES.items() if name in candidates(backend, accelerator)
    }


def choose(offered: Sequence[str], backend: str, accelerator: str | None) -> str:
    available = {name.lower(): name for name in offered}
    wanted = candidates(backend, accelerator)
    for name in wanted:
        if name.lower() in available:
            return available[name.lower()]
    advice = "".join(
        f". The package {module.replace('_', '-')} adds {name}"
        for name, module in plugins_for(backend, accelerator).items()
    )
    raise JobError(
        f"this build of ONNX Runtime has no provider for {accelerator or backend} "
        f"({', '.join(wanted)}). It has: {', '.join(offered)}{advice}"
    )


def with_qnn_defaults(given: Mapping[str, str], backend: str | None, precision: str | None) -> dict[str, str]:
    library = "libQnnGpu.so" if backend == "gpu" else "libQnnHtp.so"
    options = dict(given) if "backend_type" in given else {"backend_path": library, **given}
    if precision == "fp16":
        options.setdefault("enable_htp_fp16_precision", "1")
    return options


def session_setup(
    provider: str, backend: str, precision: str | None, threads: int | None, options: Mapping[str, str]
) -> SessionSetup:
    """Of the `options`, those with a dot in their name are the session's, and the others the provider's."""
    own = {key: value for key, value in options.items() if "." not in key}
    session_keys, dimensions = {"session.record_ep_graph_assignment_info": "1"}, {}
    if provider != "QNN" and (foreign := QNN_OPTIONS & own.keys()):
        raise JobError(f"only the QNN provider has {', '.join(sorted(foreign))}; this is {provider}")
    if provider in ("CPU", "Nnapi") and own:
        raise JobError(f"the {provider} provider takes no options, and {', '.join(own)} is no session key")
    if provider == "QNN":
        own = with_qnn_defaults(own, backend, precision)
    if provider == "Xnnpack":
        own.setdefault("intra_op_num_threads", str(threads or 1))
        # It has a pool of its own, which the other's would contend with.
        if own["intra_op_num_threads"] != "1":
            session_keys["session.intra_op.allow_spinning"] = "0"
    for key, value in options.items():
        if key.startswith(DIMENSION_PREFIX):
            if not value.isdecimal():
                raise JobError(f"{key} has to be a whole number, not '{value}'")
            dimensions[key[len(DIMENSION_PREFIX) :]] = int(value)
        elif "." in key:
            session_keys[key] = value
    return SessionSetup(own, session_keys, dimensions)
