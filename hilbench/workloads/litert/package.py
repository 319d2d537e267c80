"""LiteRT's Python package, or TensorFlow Lite's older one."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

from hilbench.device.site import Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import PRECISIONS, is_cpu
from hilbench.workloads import placing
from hilbench.workloads.base import Execute, Pace
from hilbench.workloads.litert import assignment, options
from hilbench.workloads.litert.python import units
from hilbench.workloads.qnn import options as qualcomm
from hilbench.workloads.runner import vulkan
from hilbench.workloads.runner.base import COMMON_KEYS
from hilbench.workloads.runner.loop.engine import JobError
from hilbench.workloads.runner.python import PythonRunner
from hilbench.workloads.runner.records import Assignment, Records

_NOT_WHOLE = "Some ops are not accelerated"
_SURVEY = """import importlib.util
if importlib.util.find_spec("ai_edge_litert"):
    import ai_edge_litert.interpreter
    print("offers: ai_edge_litert")
    if importlib.util.find_spec("ai_edge_litert.compiled_model"):
        print("offers: compiled_model")
else:
    import tflite_runtime.interpreter
"""


class LiteRtPackage(PythonRunner):
    name = "litert"
    engine = "hilbench.workloads.litert.python"
    modules = ("ai_edge_litert", "tflite_runtime")
    package = "ai-edge-litert"
    formats = (".tflite",)
    keys = COMMON_KEYS | {"batch", "delegate", "performance_profile"}
    choices: ClassVar = {
        "backend": ("cpu", "xnnpack", "builtin", "gpu", "npu"),
        "precision": PRECISIONS,
        "performance_profile": qualcomm.PERFORMANCE_PROFILES,
    }
    survey = _SURVEY

    def require(self, workload: Workload, offered: list[str]) -> None:
        """Whether its GPU or NPU works shows only when a model is compiled for it."""
        asked = workload.backend or "cpu", workload.precision, workload.cache, workload.delegate
        if units.needs_compiled_model(*asked) and "compiled_model" not in offered:
            raise JobError(units.NO_COMPILED_MODEL)
        if workload.layers is True and "ai_edge_litert" not in offered:
            raise JobError(units.NO_LITERT_PROFILE)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        on_cpu = is_cpu(workload.backend)
        qnn = workload.delegate is not None and qualcomm.is_delegate(workload.delegate.name)
        if workload.delegate and on_cpu:
            yield "backend", "say which unit the delegate drives: gpu or npu"
        if workload.performance_profile and (workload.backend != "npu" or (workload.delegate and not qnn)):
            yield "performance_profile", "only a Qualcomm NPU has this setting"
        if workload.cache and (workload.delegate or workload.backend in ("builtin", "gpu")):
            yield "cache", "LiteRT's Python package caches only for XNNPACK and for its own NPU compiler"
        if workload.precision == "fp16" and not qnn and (workload.delegate or workload.backend == "builtin"):
            yield "precision", "this backend has no switch for fp16"
        if workload.precision == "fp32" and workload.backend == "npu" and (qnn or not workload.delegate):
            yield "precision", qualcomm.NO_FP32 if qnn else options.NO_FP32_ON_NPU
        allowed = set() if on_cpu else {"cpu_fallback"}
        if not workload.delegate and (others := workload.options.keys() - allowed):
            yield "options", f"{', '.join(sorted(others))}: there is no `delegate` to take it"

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        profile = workload.performance_profile
        if workload.delegate is None:
            mode = {"htp_performance_mode": qualcomm.profile_number(profile)} if profile else {}
            return {"options": workload.options | mode}
        own = {}
        if qualcomm.is_delegate(workload.delegate.name):
            own = qualcomm.delegate_options(workload.backend, workload.precision, profile, folder)
        return {"delegate": f"{folder}/{workload.delegate.name}", "options": own | workload.options}

    def failure(self, workload: Workload, records: Records, output: str) -> str | None:
        if _NOT_WHOLE in (records.error or ""):  # LiteRT's own advice is for C++
            error = f"LiteRT finds no {str(workload.backend).upper()}, or some operators are not accelerated"
            error += "" if workload.optional else ": `options: {cpu_fallback: true}` lets the CPU run those"
            records = records.model_copy(update={"error": error})
        return super().failure(workload, records, output)

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        found = records.placement or Assignment()
        if workload.delegate:
            return placing.listed("EXTERNAL", found.operators, partitions=found.partitions)
        if is_cpu(workload.backend):
            return placing.listed(None, found.operators)
        return assignment.placement(str(workload.backend).upper(), found, output)

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        """The package tells whether an accelerator took a whole model only by compiling it with no other unit."""
        if workload.delegate or is_cpu(workload.backend):
            return None
        strict = workload.model_copy(update={"options": {"cpu_fallback": "false"}, "cache": False})
        once = dataclasses.replace(pace, warmup=0, iterations=1, duration_s=None)
        transcript = execute(dataclasses.replace(self.launch(strict, once, site), streams=False))
        records = Records.of(transcript.info)
        if records.placement:
            return self.placement(strict, records, transcript.output)
        # Without `cpu_fallback`, the timed launch would have failed if the GPU had shown no sign of work.
        if "cpu_fallback" not in workload.options and _NOT_WHOLE in (records.error or ""):
            return assignment.partial("GPU")
        return None

    def simulator(self, workload: Workload, site: Site) -> str | None:
        """The package reaches the GPU through WebGPU."""
        return vulkan.software_gpu(workload, site) if options.is_for_own_gpu(workload) else None
