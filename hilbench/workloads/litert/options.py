"""The vocabulary as flags of the two programs called `benchmark_model`, and of the runner's two engines.

The engine for the interpreter has the flags of TensorFlow Lite's program.
Each function gives the flags, and for each key that this backend cannot honour, the reason.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from hilbench.scenario.workload import Workload
from hilbench.vocabulary import PRECISIONS, is_cpu, unit_of
from hilbench.workloads.litert.python.units import XNNPACK_FP16
from hilbench.workloads.qnn import options as qualcomm

NNAPI_PREFERENCES = {
    **dict.fromkeys(("fast_single_answer", "burst", "high_performance"), "fast_single_answer"),
    **dict.fromkeys(("sustained_speed", "sustained_high_performance"), "sustained_speed"),
    **dict.fromkeys(("low_power", "power_saver", "low_power_saver", "extreme_power_saver"), "low_power"),
    "default": "undefined",
}
NNAPI_PRIORITIES = {
    "default": "default",
    "low": "low",
    "normal": "medium",
    "medium": "medium",
    "high": "high",
}
CHOICES: dict[str, Collection[str]] = {
    "backend": ("cpu", "xnnpack", "builtin", "gpu", "opencl", "opengl", "nnapi", "npu", "dsp"),
    "precision": PRECISIONS,
    "performance_profile": NNAPI_PREFERENCES.keys() | qualcomm.PERFORMANCE_PROFILES,
}
NO_FP32_ON_NPU = f"LiteRT cannot make an NPU compute in fp32. {qualcomm.NO_FP32}"
# The keys whose meaning depends on the backend.
_BACKEND_KEYS = ("accelerator", "delegate", "performance_profile", "priority", "options", "cache")


@dataclass
class Flags:
    """`honoured` are the keys of `_BACKEND_KEYS` that went into `values`."""

    unit: str
    values: dict[str, object]
    honoured: set[str] = field(default_factory=set)
    refused: dict[str, str] = field(default_factory=dict)
    toml: list[tuple[str, str]] = field(default_factory=list)

    def add(self, key: str, **values: object) -> None:
        self.honoured.add(key)
        self.values |= values

    def add_toml(self, key: str, group: str, **values: object) -> None:
        """Options in one of LiteRT's own groups, whose flag is repeated for each line."""
        self.honoured.add(key)
        self.toml += [
            (group, f"{name} = {json.dumps(value, ensure_ascii=False)}") for name, value in values.items()
        ]

    def pairs(self) -> list[tuple[str, object]]:
        return [*self.values.items(), *self.toml]

    def refusals(self, workload: Workload) -> dict[str, str]:
        dropped = [key for key in _BACKEND_KEYS if getattr(workload, key) and key not in self.honoured]
        return dict.fromkeys(dropped, f"benchmark_model cannot set this for {self.unit}") | self.refused


def uses_nnapi(workload: Workload) -> bool:
    """NNAPI is the way to a DSP, and to an NPU that is named as `accelerator`."""
    return not workload.delegate and _is_for_nnapi_or_npu(workload) and not is_for_own_npu(workload)


def _is_for_nnapi_or_npu(workload: Workload) -> bool:
    return workload.backend == "nnapi" or unit_of(workload.backend) == "npu"


def is_for_own_npu(workload: Workload) -> bool:
    return workload.backend == "npu" and not (workload.delegate or workload.accelerator)


def is_for_own_gpu(workload: Workload) -> bool:
    return unit_of(workload.backend) == "gpu" and not workload.delegate


def for_interpreter(workload: Workload, tools: str, scratch: str) -> Flags:
    if workload.delegate:
        return _external(workload, f"{tools}/{workload.delegate.name}", tools, scratch)
    if _is_for_nnapi_or_npu(workload):
        return _nnapi(workload, scratch)
    if unit_of(workload.backend) == "gpu":
        return _gpu(workload, scratch)
    if workload.backend == "builtin":
        flags = Flags("the built-in kernels", {"use_xnnpack": False})
        if workload.precision == "fp16":
            flags.refused["precision"] = "on the CPU only XNNPACK computes in fp16"
        return flags
    flags = Flags("XNNPACK", {"use_xnnpack": True} if workload.backend == "xnnpack" else {})
    if workload.precision == "fp16":
        flags.add("precision", use_xnnpack=True, xnnpack_force_fp16=True)
    if workload.cache:
        flags.add("cache", use_xnnpack=True, xnnpack_weight_cache_file_path=f"{scratch}/weights")
    return flags


def _gpu(workload: Workload, scratch: str) -> Flags:
    flags = Flags("the GPU delegate", {"use_gpu": True})
    if workload.backend != "gpu":
        flags.add("backend", gpu_backend="cl" if workload.backend == "opencl" else "gl")
    if workload.precision in ("fp32", "fp16"):
        flags.add("precision", gpu_precision_loss_allowed=workload.precision == "fp16")
    preference = NNAPI_PREFERENCES.get(workload.performance_profile or "")
    if preference in ("sustained_speed", "fast_single_answer", "undefined"):
        flags.add("performance_profile", gpu_inference_for_sustained_speed=preference == "sustained_speed")
    if workload.cache and workload.backend != "opengl":
        flags.add("cache", delegate_serialize_dir=scratch, delegate_serialize_token="model")
    return flags


def _nnapi(workload: Workload, scratch: str) -> Flags:
    flags = Flags("NNAPI", {"use_nnapi": True, "nnapi_allow_fp16": workload.precision == "fp16"})
    if workload.accelerator:
        flags.add("accelerator", nnapi_accelerator_name=workload.accelerator)
    elif workload.backend != "nnapi":
        flags.refused["backend"] = (
            "name the vendor's library as `delegate`, or an NNAPI device as `accelerator`"
        )
    if workload.performance_profile in NNAPI_PREFERENCES:
        flags.add(
            "performance_profile", nnapi_execution_preference=NNAPI_PREFERENCES[workload.performance_profile]
        )
    if workload.priority in NNAPI_PRIORITIES:
        flags.add("priority", nnapi_execution_priority=NNAPI_PRIORITIES[workload.priority])
    if workload.cache:
        flags.add("cache", delegate_serialize_dir=scratch, delegate_serialize_token="model")
    return flags


def _external(workload: Workload, library: str, tools: str, scratch: str) -> Flags:
    flags = Flags("this delegate; its own keys go under `options`", {}, {"options"})
    flags.add("delegate", external_delegate_path=library)
    if workload.backend not in ("gpu", "npu", "dsp"):
        flags.refused["backend"] = "say which unit the delegate drives: gpu, npu or dsp"
    options: dict[str, str] = {}
    if qualcomm.is_delegate(library.rpartition("/")[2]):
        usable = workload.performance_profile in qualcomm.PERFORMANCE_PROFILES and workload.backend != "gpu"
        profile = workload.performance_profile if usable else None
        options = qualcomm.delegate_options(workload.backend, workload.precision, profile, tools)
        options |= {"cache_dir": scratch, "model_token": "model"} if workload.cache else {}
        flags.honoured |= {"cache", "performance_profile"} if usable else {"cache"}
    if workload.precision in ("fp32", "fp16") and not any(key.endswith("_precision") for key in options):
        flags.refused["precision"] = f"hilbench knows no option for {workload.precision} here: use `options`"
    if workload.precision == "fp32" and options.get("backend_type") in ("htp", "dsp"):
        flags.refused["precision"] = qualcomm.NO_FP32
    if any(";" in word or ":" in word for option in workload.options.items() for word in option):
        flags.refused["options"] = "benchmark_model cannot take : or ; in a delegate's option"
    if options := options | workload.options:
        flags.add("options", external_delegate_options=";".join(map(":".join, options.items())))
    return flags


def for_compiled_model(
    workload: Workload, tools: str, scratch: str, has_flag: Callable[[str], bool]
) -> Flags:
    flags = Flags("the CompiledModel build", {})
    if unit_of(workload.backend) == "gpu":
        flags.add("backend", use_gpu=True)
        if workload.backend != "gpu":
            flags.add("backend", gpu_backend=workload.backend)
        if workload.precision in ("fp32", "fp16") and has_flag("gpu-precision"):
            flags.values["gpu-precision"] = workload.precision
        elif workload.precision in ("fp32", "fp16"):
            flags.add("precision", allow_fp16=workload.precision == "fp16")
    elif workload.backend == "npu":
        if workload.precision == "fp32":
            flags.refused["precision"] = NO_FP32_ON_NPU
        flags.add("backend", use_npu=True, dispatch_library_path=tools, compiler_plugin_library_path=tools)
        if workload.cache:
            flags.add("cache", compiler_cache_path=scratch)
        if workload.performance_profile in qualcomm.PERFORMANCE_PROFILES and has_flag(
            "qualcomm_htp_performance_mode"
        ):
            flags.add("performance_profile", qualcomm_htp_performance_mode=workload.performance_profile)
    elif workload.backend == "builtin" or not is_cpu(workload.backend):
        flags.refused["backend"] = "the CompiledModel build has cpu, gpu and npu"
    if workload.precision == "fp16" and "use_gpu" not in flags.values:
        flags.refused["precision"] = "the CompiledModel build sets the precision only on the GPU"
    for key in ("shape", "batch", "inputs", "check"):
        if getattr(workload, key):
            flags.refused[key] = "the CompiledModel build makes up its own inputs and keeps its outputs"
    return flags


def for_compiled_model_engine(workload: Workload, folder: str, scratch: str) -> Flags:
    unit = str(unit_of(workload.backend))
    values: dict[str, object] = {"engine": "litert-compiled-model", "unit": unit, "library_folder": folder}
    flags = Flags(f"the {unit.upper()} with LiteRT's CompiledModel", values)
    if not is_cpu(unit) and workload.options in ({"cpu_fallback": "true"}, {"cpu_fallback": "false"}):
        flags.add("options", **workload.options)
    {"cpu": _compiled_cpu, "gpu": _compiled_gpu, "npu": _compiled_npu}[unit](flags, workload, scratch)
    return flags


def _compiled_cpu(flags: Flags, workload: Workload, scratch: str) -> None:
    if workload.backend == "builtin":
        flags.add("backend", use_xnnpack=False)
        flags.refused = for_interpreter(workload, "", "").refused
        return
    if workload.precision == "fp16":
        flags.add_toml("precision", "cpu_option", flags=XNNPACK_FP16)
    if workload.cache:
        flags.add_toml("cache", "cpu_option", weight_cache_file_path=f"{scratch}/weights")


def _compiled_gpu(flags: Flags, workload: Workload, scratch: str) -> None:
    if workload.backend != "gpu":
        flags.add_toml("backend", "gpu_option", backend=1 if workload.backend == "opencl" else 3)
    if workload.precision in ("fp32", "fp16"):
        flags.add_toml("precision", "gpu_option", precision=1 if workload.precision == "fp16" else 2)
    if workload.cache and workload.backend != "opengl":
        flags.add_toml(
            "cache",
            "gpu_option",
            serialization_dir=scratch,
            model_cache_key="model",
            serialize_program_cache=True,
        )


def _compiled_npu(flags: Flags, workload: Workload, scratch: str) -> None:
    if workload.precision == "fp32":
        flags.refused["precision"] = NO_FP32_ON_NPU
    if workload.performance_profile in qualcomm.PERFORMANCE_PROFILES:
        mode = int(qualcomm.profile_number(workload.performance_profile))
        flags.add_toml("performance_profile", "qualcomm_option", htp_performance_mode=mode)
    if workload.cache:
        flags.add("cache", compiler_cache=scratch)
