"""MediaTek's ppm, which overrules cpufreq's limits on the SoCs that have it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hilbench.device.change import Change
from hilbench.device.clocks.clock import Setting
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.steps import Await, Read, Result, Step, Write
from hilbench.device.target import Nodes

FIX = "/proc/ppm/policy/ut_fix_freq_idx"
FREE = -1


@dataclass(frozen=True, kw_only=True)
class PpmCluster(LimitClock):
    clusters: tuple[LimitClock, ...]

    def changes(self, settings: Mapping[str, Setting]) -> list[Change]:
        # One write names every cluster, so those without a lock are free while it holds.
        indexes = [_index(cluster, settings.get(cluster.name, Setting())) for cluster in self.clusters]
        return [*super().changes(settings), Change("cpu:ppm", _fix(indexes), _undo, (Read(FIX),))]


def with_ppm(clusters: list[LimitClock], nodes: Nodes) -> Sequence[LimitClock]:
    found = _indexes(nodes.get(FIX) or "")
    if len(found) != len(clusters) or "disabled" in (nodes.get("/proc/ppm/enabled") or ""):
        return clusters
    return [
        PpmCluster(**vars(replace(cluster, driver="cpufreq+ppm")), clusters=tuple(clusters))
        for cluster in clusters
    ]


def _index(cluster: LimitClock, setting: Setting) -> int:
    pinned = setting.max_hz is not None and setting.min_hz == setting.max_hz
    return cluster.steps_hz[::-1].index(setting.max_hz) if pinned else FREE


def _indexes(text: str) -> tuple[int, ...]:
    return tuple(int(index) for index in re.findall(r"idx = (-?\d{1,4})", text))


def _fix(indexes: Sequence[int]) -> tuple[Step, ...]:
    # The driver reports success for a write that it ignored.
    shown = "*".join(f"{number} fix freq idx = {index}" for number, index in enumerate(indexes))
    return Write(FIX, " ".join(map(str, indexes))), Await(FIX, f"*{shown}*")


def _undo(found: Sequence[Result]) -> Sequence[Step] | None:
    indexes = _indexes(found[0].text)
    return _fix(indexes) if indexes else None
