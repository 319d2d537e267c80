"""Which compute profile a device gets: its calibrations, which are kept by kind of device, or the shipped one."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hilbench.errors import InputError
from hilbench.libraries.cache import cache_folder
from hilbench.model.compute import Compute, compute_in, load_compute
from hilbench.profile import profile_document, shipped_profile_for


def kept_profile(device: Mapping[str, Any]) -> Path | None:
    """Where the calibrations of devices like this one are. `device` is as a run's manifest lists it."""
    names = [str(device[key]) for key in ("soc", "model", "abi") if device.get(key)]
    if not (device.get("soc") or device.get("model")):
        return None
    # The device chose these names, so they reach a path only as plain letters and a digest.
    label = re.sub(r"[^a-z0-9]+", "-", " ".join(["emulated"] * bool(device.get("emulated")) + names).lower())
    digest = hashlib.sha256(repr([bool(device.get("emulated")), names]).encode()).hexdigest()[:8]
    folder = Path(os.environ.get("HILBENCH_PROFILES") or cache_folder() / "profiles").expanduser()
    return folder / f"{label[:60].strip('-')}-{digest}.yaml"


def calibrated_compute(device: Mapping[str, Any]) -> Compute | None:
    path = kept_profile(device)
    try:
        return load_compute(path) if path and os.path.isfile(path) else None
    except InputError as error:
        raise InputError(
            f"{error}\nThat is the copy that hilbench keeps of this device's calibration: mend it, or delete it."
        ) from error


def shipped_compute(device: Mapping[str, Any]) -> Compute | None:
    name = shipped_profile_for(device.get("soc"))
    return compute_in(profile_document(name)) if name else None
