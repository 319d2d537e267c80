"""ncnn's Python package."""

from collections.abc import Iterator
from typing import Any, ClassVar

from hilbench.device.site import Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads import placing
from hilbench.workloads.python.base import COMMON_KEYS, PythonRuntime, Whereabouts
from hilbench.workloads.runner import units
from hilbench.workloads.runner.engine import JobError, ncnn_shape

SHADER_CACHE_VARIABLES = ("MESA_SHADER_CACHE_DIR", "MESA_GLSL_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")

_SURVEY = """import ncnn
if ncnn.cpu_support_arm_asimdhp():
    print("offers: fp16")
for index in range(ncnn.get_gpu_count() if hasattr(ncnn, "get_gpu_count") else 0):
    print("offers:", ncnn.get_gpu_info(index).device_name())
"""


class Ncnn(PythonRuntime):
    name = "ncnn"
    modules = ("ncnn",)
    package = "ncnn"
    formats = (".param",)
    keys = COMMON_KEYS | {"accelerator"}
    choices: ClassVar = {"backend": ("cpu", "gpu", "vulkan"), "precision": ("fp32", "fp16", "bf16", "int8")}
    survey = _SURVEY

    def require(self, workload: Workload, offered: list[str]) -> None:
        if workload.backend in ("gpu", "vulkan"):
            units.vulkan_device([name for name in offered if name != "fp16"], workload.accelerator)
        elif workload.precision == "fp16" and "fp16" not in offered:
            raise JobError(units.NO_NCNN_FP16)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        for key in ("cache", "accelerator"):
            if getattr(workload, key) and workload.backend in (None, "cpu"):
                yield key, "ncnn has this setting only on a GPU"

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        return {"shape": ncnn_shape(workload.shape) if workload.shape else None}

    def environment(self, workload: Workload, site: Site) -> dict[str, str]:
        """The package does not expose ncnn's pipeline cache, so the driver's stands in for it."""
        return dict.fromkeys(SHADER_CACHE_VARIABLES, site.scratch) if workload.cache else {}

    def placement(self, workload: Workload, found: Whereabouts, output: str) -> Placement:
        if found.device is None:
            return placing.listed(None, found.operators)
        if found.software and workload.backend == "gpu":
            evidence = f"{found.device} is Vulkan in software; `backend: vulkan` accepts that"
            return placing.fell_back("Vulkan", evidence, accelerators=[found.device])
        return placing.listed("Vulkan", found.operators, accelerators=[found.device])
