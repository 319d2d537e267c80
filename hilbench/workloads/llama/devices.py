"""The devices that a build of llama.cpp finds, by the names that its `-dev` takes."""

import re
from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from hilbench.device.site import Site
from hilbench.vocabulary import unit_of

_HEADING = "Available devices:"
_TIME_LIMIT_S = 120.0  # OpenCL may compile its kernels as it starts
_LISTED: WeakKeyDictionary[Site, dict[tuple[str, ...], list[str] | None]] = WeakKeyDictionary()


def listed(program: str, environment: Mapping[str, str], site: Site) -> list[str] | None:
    """None for a build that is too old to have `--list-devices`, and so `-dev`."""
    argv = ("env", *(f"{name}={value}" for name, value in environment.items()), program, "--list-devices")
    known = _LISTED.setdefault(site, {})
    if argv not in known:
        _, heading, rows = site.run(argv, _TIME_LIMIT_S).stdout.partition(_HEADING)
        known[argv] = re.findall(r"(?m)^  (\w[\w:.-]*): .* MiB free\)", rows) if heading else None
    return known[argv]


def chosen(names: Sequence[str], backend: str | None) -> str:
    """The first of the backend's kind. With `none` the model runs on the CPU, which then shows as a fallback."""
    wanted = unit_of(backend)
    kinds = {name: unit_of(re.split(r"[\d-]", name)[0]) or "gpu" for name in names}
    return next((name for name, kind in kinds.items() if kind == wanted != "cpu"), "none")
