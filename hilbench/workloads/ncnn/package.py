"""ncnn's Python package."""

from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads.ncnn.base import NcnnRunner
from hilbench.workloads.ncnn.python import units
from hilbench.workloads.runner.base import COMMON_KEYS
from hilbench.workloads.runner.loop.engine import JobError
from hilbench.workloads.runner.python import PythonRunner

_SURVEY = """import ncnn
if ncnn.cpu_support_arm_asimdhp():
    print("offers: fp16")
for index in range(ncnn.get_gpu_count() if hasattr(ncnn, "get_gpu_count") else 0):
    print("offers:", ncnn.get_gpu_info(index).device_name())
"""


class NcnnPackage(NcnnRunner, PythonRunner):
    engine = "hilbench.workloads.ncnn.python"
    modules = ("ncnn",)
    package = "ncnn"
    keys = COMMON_KEYS | {"accelerator"}
    survey = _SURVEY

    def require(self, workload: Workload, offered: list[str]) -> None:
        if not is_cpu(workload.backend):
            units.vulkan_device([name for name in offered if name != "fp16"], workload.accelerator)
        elif workload.precision == "fp16" and "fp16" not in offered:
            raise JobError(units.NO_NCNN_FP16)
