"""Is a device's Vulkan GPU a real one? Mesa and SwiftShader offer one that computes on the CPU."""

from hilbench import native
from hilbench.device.site import Site
from hilbench.errors import InputError
from hilbench.scenario.workload import Workload
from hilbench.workloads.errands import place_file, remembered
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner.base import query
from hilbench.workloads.runner.records import Records


def devices(workload: Workload, site: Site) -> list[tuple[str, bool]]:
    """Each one's name, and whether it is software. The workload's `env` counts, since it may choose the driver."""

    def ask() -> list[tuple[str, bool]]:
        try:
            runner = native.runner_on(platform_of(site))
        except InputError:
            return []
        return Records.of(query(site, [place_file(site, runner), "gpus"], workload.env).info).gpus

    return remembered(site, ("gpus", *workload.env.items()), ask)


def software_gpu(workload: Workload, site: Site) -> str | None:
    """Its name, if the device has no other. Every runtime prefers a real one."""
    found = devices(workload, site)
    return found[0][0] if found and all(is_software for _, is_software in found) else None
