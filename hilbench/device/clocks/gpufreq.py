"""MediaTek's GPU. Neither version shows an earlier lock reliably, so the way back is always a release."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hilbench.device.change import Change, fixed_undo
from hilbench.device.clocks.clock import Clock
from hilbench.device.probe import Probe, scaled
from hilbench.device.steps import Await, Write
from hilbench.device.target import Nodes

V1, V2 = "/proc/gpufreq", "/proc/gpufreqv2"
CURRENT = "/sys/kernel/ged/hal/current_freqency"  # sic
LOAD = "/sys/kernel/ged/hal/gpu_utilization"

# On SoCs with two rails the index refers to the stack's table.
_TABLES = (f"{V2}/stack_working_opp_table", f"{V2}/gpu_working_opp_table", f"{V1}/gpufreq_opp_dump")
PATTERNS = (*_TABLES, CURRENT, LOAD)

FREQUENCY_PROBE = Probe("freq_hz", CURRENT, scaled(1000, field=1))
LOAD_PROBE = Probe("load_pct", LOAD, scaled(1))


@dataclass(frozen=True, kw_only=True)
class GpufreqClock(Clock):
    opps: tuple[tuple[int, int], ...]  # index and Hz; a frequency can repeat
    shows_current: bool

    def _limit(self, min_hz: int, max_hz: int) -> Change:
        khz = max_hz // 1000
        if self.path == V1:
            node, value, release = f"{V1}/gpufreq_opp_freq", khz, "0"
        else:
            # Here 0 is the top step, not a release.
            index = next(index for index, freq_hz in self.opps if freq_hz == max_hz)
            node, value, release = f"{V2}/fix_target_opp_index", index, "-1"
        settled = [Await(CURRENT, f"* {khz}")] if self.shows_current else []
        return fixed_undo(self.name, [Write(node, str(value)), *settled], [Write(node, release)])

    def _probes(self) -> Iterator[Probe]:
        if self.shows_current:
            yield FREQUENCY_PROBE


def _opps(text: str | None) -> tuple[tuple[int, int], ...]:
    rows = re.findall(r"\[\s*(\d{1,3})\*?\]\s*freq\s*[:=]\s*([1-9]\d{0,8})", text or "")
    return tuple((int(index), int(khz) * 1000) for index, khz in rows)


def discover(nodes: Nodes) -> Iterator[Clock]:
    table = next((table for table in _TABLES if _opps(nodes.get(table))), None)
    if table is None:
        return
    opps, folder = _opps(nodes[table]), table.rpartition("/")[0]
    yield GpufreqClock(
        name="gpufreq",
        kind="gpu",
        driver="gpufreq_v1" if folder == V1 else "gpufreq_v2",
        path=folder,
        steps_hz=tuple(sorted({freq_hz for _, freq_hz in opps})),
        opps=opps,
        shows_current=bool(nodes.get(CURRENT)),
        has_range=False,
        extra_probes=(LOAD_PROBE,) if nodes.get(LOAD) else (),
    )
