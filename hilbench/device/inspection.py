"""What a device offers and what it does not, as plain data for `inspect`."""

from dataclasses import asdict
from typing import Any

from hilbench.device import qos, undo
from hilbench.device.advice import advice
from hilbench.device.clocks.clock import Clock
from hilbench.device.hardware import Hardware
from hilbench.device.locking import NEEDS_ROOT
from hilbench.device.target import Nodes, Target, read
from hilbench.device.vitals import read_vitals
from hilbench.results.records import FORMAT

_NO_NODE = {
    "cpu": "it shows no cpufreq policy",
    "gpu": "no GPU clock node was found; a profile's `nodes` can name one",
    "npu": "no NPU clock node was found; `lock.npu` asks the runtime for a performance profile instead",
    "ddr": "no DDR clock node was found; a profile's `nodes` can name one",
}


def inspection(target: Target, hardware: Hardware) -> dict[str, Any]:
    paths = [
        path
        for clock in hardware.clocks
        for path in (clock.governor_node, *(p.path for p in clock.probes()))
        if path
    ]
    nodes = read(target, paths)
    clocks = [_clock(clock, nodes, target.access.can_be_root) for clock in hardware.clocks]
    vitals = read_vitals(target, hardware)
    held = undo.decode(target.load_record("held"), target.access.boot_id)
    return {
        "format": FORMAT,
        "address": target.address,
        "emulated": target.emulated,
        "root": bool(target.access.root),
        "root_route": target.access.root or ("adb root, when needed" if target.access.can_be_root else None),
        "workload_uid": target.access.workload_uid,
        "software": asdict(hardware.identity) | {"python": target.python},
        "clocks": clocks,
        "sensors": [
            {"name": s.name, "celsius": s.celsius, "role": s.role, "source": s.source}
            for s in hardware.sensors
        ],
        "battery": asdict(vitals.battery),
        "thermal_status": vitals.thermal_status,
        "cooling_devices": [cooling.name for cooling in hardware.cooling],
        "held": [key.removeprefix("lock:") for key, entry in held.items() if entry.note],
        "cannot": _cannot(target, hardware, clocks),
        "advice": advice(target, hardware, vitals),
    }


def _clock(clock: Clock, nodes: Nodes, has_root: bool) -> dict[str, Any]:
    now = {probe.name.rpartition(".")[2]: probe.parse(nodes[probe.path] or "") for probe in clock.probes()}
    reason = clock.obstacle if has_root else NEEDS_ROOT
    return {
        "name": clock.name,
        "kind": clock.kind,
        "driver": clock.driver,
        "path": clock.path,
        "cpus": list(clock.cpus),
        "steps_hz": list(clock.steps_hz),
        "lockable": reason is None,
        "reason": reason,
        "note": clock.note,
        "governor": nodes.get(clock.governor_node or ""),
        "governors": list(clock.governors),
        **{name: now.get(name) for name in ("freq_hz", "min_hz", "max_hz", "load_pct")},
    }


def _cannot(target: Target, hardware: Hardware, clocks: list[dict[str, Any]]) -> dict[str, str]:
    kinds = {clock.kind for clock in hardware.clocks}
    cannot = {f"lock.{kind}": reason for kind, reason in _NO_NODE.items() if kind not in kinds}
    cannot |= {f"lock.{clock['name']}": clock["reason"] for clock in clocks if clock["reason"]}
    cannot |= {f"qos.{key}": reason for key, reason in qos.obstacles(hardware, target.android).items()}
    if not target.access.can_be_root:
        # What is denied looks absent, so nothing else can be said of it.
        cannot |= {f"lock.{kind}": NEEDS_ROOT for kind in ("gpu", "ddr") if kind not in kinds}
        cannot |= {f"qos.{key}": "it needs root" for key in qos.ROOT_ONLY}
    return cannot
