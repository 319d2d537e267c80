"""A scenario's `requires:` against a device."""

import operator
import re

from hilbench.device.identity import Identity
from hilbench.scenario.settings import Requires

_RELATIONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}

# Adreno: `V@0762.10 (GIT@...)`. Mali: `v1.r38p1-01eac0`. Anything else: its first dotted number.
_VERSIONS = (r"V@(\d+(?:\.\d+)*)", r"r(\d+p\d+)", r"(\d+(?:\.\d+)+)", r"(\d+)")


def unmet(requires: Requires, identity: Identity) -> list[str]:
    """What is not known does not meet a requirement."""
    reasons = []
    for key in ("api_level", "kernel", "gpu_driver_version", "npu_driver_version"):
        bound, found = getattr(requires, key), getattr(identity, key)
        if bound and not _version_meets(str(found or ""), bound):
            reasons.append(f"{key} is {found or 'unknown'}, and {bound} is required")
    if requires.soc and not any(name.lower() in (identity.soc or "").lower() for name in requires.soc):
        reasons.append(f"the SoC is {identity.soc or 'unknown'}, and {' or '.join(requires.soc)} is required")
    if requires.gpu_driver and requires.gpu_driver != (identity.gpu_driver or "").lower():
        reasons.append(
            f"the GPU driver is {identity.gpu_driver or 'unknown'}, and {requires.gpu_driver} is required"
        )
    return reasons


def _version_meets(text: str, bound: str) -> bool:
    version = next((match[1] for pattern in _VERSIONS if (match := re.search(pattern, text[:200]))), None)
    if version is None:
        return False
    found, wanted = ([int(part) for part in re.findall(r"\d+", source)] for source in (version, bound))
    compare = _RELATIONS[bound.rstrip("0123456789. ") or ">="]
    return bool(compare((found + [0] * len(wanted))[: len(wanted)], wanted))
