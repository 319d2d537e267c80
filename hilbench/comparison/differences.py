"""What differed between two measurements of a case, apart from the time they took."""

import json
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from hilbench.results.folder import Run
from hilbench.results.labels import describe_lock
from hilbench.results.records import CaseResult

_DEVICE_FACTS = ("build", "android", "kernel", "gpu_driver", "gpu_driver_version", "npu_driver_version")
_CONDITIONS = ("screen_on", "battery_saver", "plugged")
# Checkouts lie in different folders, so files go by their names. A changed model shows in its hash.
_FILES = ("model", "inputs", "delegate", "program", "viewer", "files", "reference", "labels", "apk")


@dataclass(frozen=True)
class Difference:
    what: str
    baseline: str | None
    candidate: str | None

    def __str__(self) -> str:
        old, new = (
            (value or "none")[: 12 if self.what.endswith("sha256") else None]
            for value in (self.baseline, self.candidate)
        )
        return f"{self.what}: {old} -> {new}"


def device_facts(run: Run, case: CaseResult) -> dict[str, Any]:
    return next((facts for facts in run.manifest.devices if facts.get("address") == case.device.address), {})


def file_name(path: object) -> str:
    """Of a path from any kind of host."""
    return PureWindowsPath(str(path)).name


def circumstances(run: Run, case: CaseResult) -> dict[str, str]:
    device = device_facts(run, case)
    workloads = {name: case.settings.get(name) for name in ("workload", "streams", "qos")}
    facts = {
        "device": case.device.address,
        "device model": case.device.model,
        "soc": case.device.soc,
        "emulated": case.device.emulated,
        **{name: device.get(name) for name in _DEVICE_FACTS},
        **case.software,
        **{f"lock.{lock.clock}": describe_lock(lock).removeprefix(f"{lock.clock} ") for lock in case.locks},
        **_flat(workloads),
        **{name: case.conditions.get(name) for name in _CONDITIONS},
        "fallback": case.placement.fallback,
        "delegate": case.placement.delegate,
        "partitions": case.placement.partitions,
        "hilbench": run.manifest.hilbench,
    }
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in facts.items()
        if value is not None
    }


def differences(old: dict[str, str], new: dict[str, str]) -> list[Difference]:
    return [
        Difference(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)
    ]


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        elif key in _FILES and value:
            flat[prefix + key] = ", ".join(map(file_name, value if isinstance(value, list) else [value]))
        elif value != []:
            flat[prefix + key] = value
    return flat
