"""What ncnn's Python package and its C library have in common, as the host sees them."""

from collections.abc import Iterator
from typing import ClassVar

from hilbench.device.site import Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import placing
from hilbench.workloads.base import PassError
from hilbench.workloads.ncnn import log
from hilbench.workloads.ncnn.python import units
from hilbench.workloads.runner import vulkan
from hilbench.workloads.runner.base import Runner
from hilbench.workloads.runner.loop.engine import JobError
from hilbench.workloads.runner.records import Assignment, Records

SHADER_CACHE_VARIABLES = ("MESA_SHADER_CACHE_DIR", "MESA_GLSL_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")


class NcnnRunner(Runner):
    name = "ncnn"
    formats = (".param",)
    choices: ClassVar = {"backend": ("cpu", "gpu", "vulkan"), "precision": ("fp32", "fp16", "bf16", "int8")}
    complaint = log.FAILURES

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        for key in ("cache", "accelerator"):
            if getattr(workload, key) and is_cpu(workload.backend):
                yield key, "ncnn has this setting only on a GPU"
        for key, text in workload.options.items():
            try:
                units.option_value(key, text)
            except JobError as error:
                yield "options", str(error)

    def environment(self, workload: Workload, site: Site) -> dict[str, str]:
        """A driver's own shader cache would make a cold start warm, so it begins empty too."""
        return dict.fromkeys(SHADER_CACHE_VARIABLES, site.scratch) if workload.cache else {}

    def simulator(self, workload: Workload, site: Site) -> str | None:
        if is_cpu(workload.backend):
            return None
        if not workload.accelerator:
            return vulkan.software_gpu(workload, site)
        try:
            name, is_software = vulkan.devices(workload, site)[chosen_gpu(workload, site)]
        except PassError:
            return None  # the launch fails, and says why
        return name if is_software else None

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        found = records.placement or Assignment()
        if found.device is None:
            return placing.listed(None, found.operators)
        if not found.operators and found.active == ["CPU"]:
            return placing.fell_back("Vulkan", "ncnn turned Vulkan off", accelerators=[found.device])
        return placing.listed("Vulkan", found.operators, accelerators=[found.device])


def chosen_gpu(workload: Workload, site: Site) -> int:
    """The number of the Vulkan device that `accelerator` names. ncnn numbers them as Vulkan lists them."""
    assert workload.accelerator
    names = [name for name, _ in vulkan.devices(workload, site)]
    try:
        return units.vulkan_device(names, workload.accelerator) or 0
    except JobError as error:
        raise PassError(str(error)) from error
