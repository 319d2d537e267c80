"""Nodes that belong to no clock: CPU times, QoS controls, the battery and the power rails."""

import errno
import re

from hilbench.emulator.soc import Soc
from hilbench.emulator.tree import Node, Tree, fail, stored

_NO_LATENCY_REQUEST = 2_000_000_000


def install(tree: Tree, soc: Soc) -> None:
    system, features = soc.system, soc.profile.features

    def online() -> str:
        return ",".join(f"{min(d.spec.cpus)}-{max(d.spec.cpus)}" for d in soc.of_kind("cpu") if d.spec.cpus)

    def request_latency(text: str) -> None:
        # With its newline, a text of three characters is taken for a binary integer.
        if len(text) != 3 and not re.fullmatch(r"(0x)?[0-9a-f]{1,8}", text):
            raise fail(errno.EINVAL)
        system.dma_latency_us = (
            int.from_bytes(f"{text}\n".encode(), "little") if len(text) == 3 else int(text, 16)
        )

    def drop_latency() -> None:
        system.dma_latency_us = None

    def wake_unlock(name: str) -> None:
        if name not in system.wake_locks:
            raise fail(errno.EINVAL)
        system.wake_locks.remove(name)

    def latency() -> int:
        return _NO_LATENCY_REQUEST if system.dma_latency_us is None else system.dma_latency_us

    tree.add(
        "",
        {
            "sys/devices/system/cpu/online": online,
            "proc/stat": lambda: f"cpu  {system.busy_ticks:.0f} 0 0 {system.idle_ticks:.0f} 0 0 0 0 0 0",
            "dev/cpu_dma_latency": Node(latency, request_latency, root_only=True, closed=drop_latency),
        },
    )
    if len(soc.of_kind("cpu")) > 1:
        tree.add("/proc/sys/kernel", {"sched_energy_aware": stored("1", "[01]")})
    if soc.profile.properties:
        wake_lock = Node(lambda: " ".join(sorted(system.wake_locks)), system.wake_locks.add, root_only=True)
        tree.add(
            "/sys/power", {"wake_lock": wake_lock, "wake_unlock": Node(str, wake_unlock, root_only=True)}
        )
        for group in ("top-app", "foreground", "background"):
            tree.add(f"/dev/cpuset/{group}", {"cpus": online, "tasks": stored("", r"\d+")})
    if "battery" in features:
        _install_battery(tree, soc)
    if "odpm" in features:
        tree.add(
            "/sys/bus/iio/devices/iio:device0", {"energy_value": Node(lambda: _rails(soc), root_only=True)}
        )


def _install_battery(tree: Tree, soc: Soc) -> None:
    cell, sign = soc.battery, -1 if "inverted_current" in soc.profile.features else 1
    charger_amps, hidden = 1.5, not soc.profile.root and soc.profile.shell_may_read is None
    readers = {
        "capacity": lambda: round(cell.level_pct),
        "temp": lambda: round(soc.celsius("battery") * 10),
        "status": lambda: "Charging" if cell.plugged else "Discharging",
        "voltage_now": lambda: round(cell.volts * 1e6),
        "current_now": lambda: sign * round((charger_amps * cell.plugged - soc.watts / cell.volts) * 1e6),
    }
    tree.add(
        "/sys/class/power_supply/battery",
        {name: Node(read, root_only=hidden) for name, read in readers.items()},
    )


def _rails(soc: Soc) -> str:
    time_ms = soc.now_ns // 10**6
    rails = (
        f"CH{index}(T={time_ms})[S{index}M_VDD_{name.upper()}], {round(joules * 1e6)}"
        for index, (name, joules) in enumerate(soc.joules.items())
    )
    return "\n".join([f"t={time_ms}", *rails])
