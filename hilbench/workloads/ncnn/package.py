"""ncnn's Python package."""

from collections.abc import Iterator
from typing import Any, ClassVar

from hilbench.device.site import Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads import placing
from hilbench.workloads.ncnn.python import units
from hilbench.workloads.runner import vulkan
from hilbench.workloads.runner.base import COMMON_KEYS
from hilbench.workloads.runner.loop.engine import JobError
from hilbench.workloads.runner.python import PythonRunner
from hilbench.workloads.runner.records import Assignment, Records

SHADER_CACHE_VARIABLES = ("MESA_SHADER_CACHE_DIR", "MESA_GLSL_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")

_SURVEY = """import ncnn
if ncnn.cpu_support_arm_asimdhp():
    print("offers: fp16")
for index in range(ncnn.get_gpu_count() if hasattr(ncnn, "get_gpu_count") else 0):
    print("offers:", ncnn.get_gpu_info(index).device_name())
"""


class NcnnPackage(PythonRunner):
    name = "ncnn"
    engine = "hilbench.workloads.ncnn.python"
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
        return {"shape": units.ncnn_shape(workload.shape) if workload.shape else None}

    def environment(self, workload: Workload, site: Site) -> dict[str, str]:
        """The package does not expose ncnn's pipeline cache, so the driver's stands in for it."""
        return dict.fromkeys(SHADER_CACHE_VARIABLES, site.scratch) if workload.cache else {}

    def simulator(self, workload: Workload, site: Site) -> str | None:
        return None if workload.backend in (None, "cpu") else vulkan.software_gpu(workload, site)

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        found = records.placement or Assignment()
        if found.device is None:
            return placing.listed(None, found.operators)
        return placing.listed("Vulkan", found.operators, accelerators=[found.device])
