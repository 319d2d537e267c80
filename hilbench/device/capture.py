"""A real device as a profile. Only listed facts are copied, so no serial number can slip in."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from hilbench.device import power, throttling
from hilbench.device.clocks import devfreq, ppm
from hilbench.device.clocks.clock import Clock
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.hardware import Hardware
from hilbench.device.services import KNOWN_SERVICES
from hilbench.device.target import Target
from hilbench.profile import FORMAT

HEADER = """\
# Captured by `hilbench inspect --save`. Tables, zone names and versions are the device's own.
# Watts and thermal constants are defaults, and any `compute` an estimate: see `hilbench model fit`.
"""

PROPERTIES = (
    *("ro.product.model", "ro.soc.model", "ro.board.platform", "ro.product.cpu.abi"),
    *("ro.build.version.release", "ro.build.version.sdk", "ro.build.fingerprint"),
)
_EMULATED_AS = {"cpufreq+ppm": "cpufreq", "profile": "devfreq", "ged_ski": "gpufreq_v2"}
_SKIN_TRIP_C = 42


def capture(target: Target, hardware: Hardware, name: str, compute: Any = None) -> str:
    identity, nodes = hardware.identity, hardware.nodes
    clocks = [clock for clock in hardware.clocks if clock.steps_hz]
    features = {
        "battery": power.battery_from(nodes).level_pct is not None
        or any(s.role == "battery" for s in hardware.sensors),
        "odpm": any(path.endswith("/energy_value") for path in nodes),
        "ppm": any(isinstance(clock, ppm.PpmCluster) for clock in clocks),
        "lmh": any(path.endswith("/dcvsh_freq_limit") for path in nodes),
        "core_ctl": bool(throttling.parking_clusters(clocks, nodes)),
        "pi_firmware": bool(throttling.firmware_node(nodes)),
        "npu_manager": bool(identity.npu_feature),
    }
    throttled = [clock.name for clock in clocks if clock.kind in ("cpu", "gpu")]
    profile = {
        "format": FORMAT,
        "name": name,
        "description": f"Captured from {identity.model or 'a device'}",
        "soc": [identity.soc] if identity.soc else None,
        "kernel": match[0] if (match := re.match(r"\d+\.\d+(\.\d+)?", identity.kernel or "")) else None,
        "root": bool(target.access.root),
        "properties": {key: hardware.properties[key] for key in PROPERTIES if key in hardware.properties},
        "services": [service for service in KNOWN_SERVICES if f"init.svc.{service}" in hardware.properties],
        "features": [feature for feature, present in features.items() if present],
        "commands": dict(_commands(hardware)),
        "files": dict(_files(hardware)) or None,
        "clocks": [_clock(clock, hardware) for clock in clocks],
        "thermal": {
            "zones": [_zone(sensor.name, sensor.role, clocks) for sensor in hardware.sensors],
            "trips": [{"follows": "skin", "at": _SKIN_TRIP_C, "limits": throttled}] if target.android else [],
        },
        "compute": compute,
    }
    known = {key: value for key, value in profile.items() if value is not None}
    return HEADER + yaml.safe_dump(
        known, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _files(hardware: Hardware) -> Iterator[tuple[str, str]]:
    if version := hardware.identity.npu_driver_version:
        yield "/proc/rknpu/version", version
    # A clock without a table cannot be emulated, so its gauges stand still.
    for probe in (probe for clock in hardware.clocks if not clock.steps_hz for probe in clock.extra_probes):
        yield probe.path, hardware.nodes.get(probe.path) or ""


def _commands(hardware: Hardware) -> Iterator[tuple[str, str]]:
    """Answers from which the emulated twin's identity comes out the same."""
    identity = hardware.identity
    if identity.api_level is None:
        yield "strings /sys/firmware/devicetree/base/model", identity.model or ""
        yield "strings /sys/firmware/devicetree/base/compatible", f"vendor,{identity.soc or ''}"
    if identity.api_level and identity.gpu_driver_version:
        yield "dumpsys SurfaceFlinger", f"GLES: OpenGL ES 3 {identity.gpu_driver_version}"
    if identity.nnapi_devices:
        yield "service list", " ".join(f"neuralnetworks.IDevice/{name}" for name in identity.nnapi_devices)


def _clock(clock: Clock, hardware: Hardware) -> dict[str, Any]:
    folder, is_devfreq = clock.path.rpartition("/")[2], clock.driver in ("devfreq", "bandwidth")
    governor = hardware.nodes.get(clock.governor_node or "")
    spec = {
        "name": clock.name,
        "kind": clock.kind,
        "driver": _EMULATED_AS.get(clock.driver, clock.driver),
        "node": devfreq.name_of(clock.path, hardware.nodes)
        if is_devfreq
        else clock.name
        if clock.driver == "profile"
        else folder,
        "cpus": list(clock.cpus),
        "governors": sorted(clock.governors, key=lambda name: name != governor),
        "kernel_driver": devfreq.driver_of(clock.path, hardware.nodes),
        "khz": is_devfreq and isinstance(clock, LimitClock) and clock.unit_hz == 1000,
        "load": is_devfreq and bool(clock.extra_probes),
        "steps_mhz": [step / 1e6 for step in clock.steps_hz],
    }
    return {key: value for key, value in spec.items() if value}


def _zone(name: str, role: str, clocks: list[Clock]) -> dict[str, str]:
    dies = [clock.name for clock in clocks if clock.kind == role]
    return {"type": name, "follows": dies[-1] if dies else "battery" if role == "battery" else "skin"}
