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
# Checkouts lie in different folders, so files go by their content, or by their names where a run has no digest.
_FILES = {"model", "inputs", "library", "runner", "delegate", "program", "viewer", "files"}
_FILES |= {"reference", "labels", "apk"}
_DIGEST = "_sha256"
_FILE_DIGESTS = tuple(f".{key}{_DIGEST}" for key in _FILES)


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
        **_flat(case.software),
        **{f"lock.{lock.clock}": describe_lock(lock).removeprefix(f"{lock.clock} ") for lock in case.locks},
        **_flat(workloads),
        **{key + _DIGEST: digest for key, digest in case.file_sha256.items() if key != "workload.model"},
        **{name: case.conditions.get(name) for name in _CONDITIONS},
        "fallback": case.placement.fallback,
        "delegate": case.placement.delegate,
        "partitions": case.placement.partitions,
        "hilbench": run.manifest.hilbench,
    }
    return {name: _spelt(value) for name, value in facts.items() if value is not None}


def _spelt(value: object) -> str:
    if isinstance(value, str):
        return value
    return str(value).lower() if isinstance(value, int) else json.dumps(value)


def differences(old: dict[str, str], new: dict[str, str]) -> list[Difference]:
    if old == new:
        return []
    digests = {name for name in old | new if name.endswith(_FILE_DIGESTS)}
    same_content = {name.removesuffix(_DIGEST) for name in digests if old.get(name) == new.get(name)}
    ignored = same_content | (digests - (old.keys() & new.keys()))
    return [
        Difference(name, old.get(name), new.get(name))
        for name in old | new
        # A switch that an earlier release did not have was off.
        if old.get(name, "false") != new.get(name, "false") and name not in ignored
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
