"""Samsung's /sys/kernel/gpu. Three drivers offer it in kHz, and each releases a limit in its own way."""

from collections.abc import Iterator

from hilbench.device.clocks.clock import Clock, listed_steps
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.probe import Probe, integer, scaled
from hilbench.device.target import Nodes

GPU = "/sys/kernel/gpu"
LOAD, CURRENT = f"{GPU}/gpu_busy", f"{GPU}/gpu_clock"
PATTERNS = (LOAD, CURRENT, f"{GPU}/gpu_freq_table", f"{GPU}/gpu_max_clock", f"{GPU}/gpu_model")

LARGEST_MHZ = 10_000


def discover(nodes: Nodes) -> Iterator[Clock]:
    table_khz = listed_steps(nodes.get(f"{GPU}/gpu_freq_table"))
    # kgsl has aliases at the same paths, in MHz.
    if not table_khz or table_khz[-1] <= LARGEST_MHZ:
        return
    driver, release = _driver_and_release(table_khz, nodes)
    yield LimitClock(
        name="sgpu" if driver == "xclipse" else "mali",
        kind="gpu",
        driver=driver,
        path=GPU,
        steps_hz=tuple(step * 1000 for step in table_khz),
        min_node=f"{GPU}/gpu_min_clock",
        max_node=f"{GPU}/gpu_max_clock",
        cur_node=CURRENT,
        unit_hz=1000,
        release=release,
        extra_probes=(Probe("load_pct", LOAD, scaled(1)),) if nodes.get(LOAD) else (),
    )


def _driver_and_release(table_khz: tuple[int, ...], nodes: Nodes) -> tuple[str, tuple[str, str] | None]:
    ceiling_khz = integer(nodes.get(f"{GPU}/gpu_max_clock")) or 0
    if "xclipse" in (nodes.get(f"{GPU}/gpu_model") or "").lower() or ceiling_khz > table_khz[-1]:
        # It shows the request itself, and would take a ceiling of 0 at its word.
        return "xclipse", None
    if any(path.startswith("/sys/kernel/ged/") for path in nodes):
        # MediaTek's takes steps only.
        return "ged_ski", (str(table_khz[0]), str(table_khz[-1]))
    return "exynos_mali", ("0", "0")
