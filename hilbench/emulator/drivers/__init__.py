"""The kernel's side of each node, with the quirks of the real drivers."""

import fnmatch
from collections.abc import Callable

from hilbench.emulator.domain import Domain
from hilbench.emulator.drivers import boards, cpufreq, devfreq, mali, qualcomm, system, thermal
from hilbench.emulator.soc import Soc
from hilbench.emulator.tree import Tree

_CLOCK_DRIVERS: dict[str, Callable[[Tree, Soc, Domain], None]] = {
    "cpufreq": cpufreq.install,
    "devfreq": devfreq.install,
    "bandwidth": devfreq.install,
    "kgsl": qualcomm.install_kgsl,
    "bus_dcvs": qualcomm.install_bus_dcvs,
    "pixel_mali": mali.install_pixel,
    "exynos_mali": mali.install_exynos,
    "xclipse": mali.install_xclipse,
    "bpmp": boards.install_emc,
    "gpufreq_v1": mali.install_gpufreq_v1,
    "gpufreq_v2": mali.install_gpufreq_v2,
}
# AOSP's policy lets the shell user read these, where their mode allows it.
_AOSP_SHELL_READS = ("/sys/devices/system/cpu/*", "/dev/cpuset/*", "/proc/stat")


def build_tree(soc: Soc) -> Tree:
    tree = Tree()
    for spec in soc.profile.clocks:
        if spec.decoy_of:
            devfreq.install_decoy(tree, spec)
        elif spec.driver != "none":
            _CLOCK_DRIVERS[spec.driver](tree, soc, soc.domains[spec.name])
    if "ppm" in soc.profile.features:
        cpufreq.install_ppm(tree, soc)
    if "core_ctl" in soc.profile.features:
        qualcomm.install_core_ctl(tree, soc)
    boards.install(tree, soc)
    thermal.install(tree, soc)
    system.install(tree, soc)
    tree.add("", {path.lstrip("/"): text for path, text in soc.profile.files.items()})
    if soc.profile.shell_may_read is not None and not soc.profile.root:
        allowed = (*_AOSP_SHELL_READS, *soc.profile.shell_may_read)
        for path in [p for p in tree.nodes if not any(fnmatch.fnmatchcase(p, glob) for glob in allowed)]:
            tree.deny(path)
    return tree
