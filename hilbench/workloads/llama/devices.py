"""The devices that a build of llama.cpp finds, by the names that its `-dev` takes."""

import re
from collections.abc import Mapping, Sequence

from hilbench.device.site import Site
from hilbench.vocabulary import unit_of
from hilbench.workloads.errands import run_once, with_env

# How the names of a backend's devices begin.
PREFIXES = {"opencl": "GPUOpenCL", "vulkan": "Vulkan", "cuda": "CUDA", "hexagon": "HTP", "htp": "HTP"}
_HEADING = "Available devices:"
_TIME_LIMIT_S = 120.0  # OpenCL may compile its kernels as it starts


def listed(program: str, environment: Mapping[str, str], site: Site) -> list[str] | None:
    """None for a build that is too old to have `--list-devices`, and so `-dev`."""
    done = run_once(site, with_env(environment, program, "--list-devices"), _TIME_LIMIT_S)
    _, heading, rows = done.stdout.partition(_HEADING)
    return re.findall(r"(?m)^  (\w[\w:.-]*): .* MiB free\)", rows) if heading else None


def chosen(names: Sequence[str], backend: str | None) -> str:
    """The first of the backend's kind. With `none` the model runs on the CPU, which then shows as a fallback."""
    wanted, prefix = unit_of(backend), PREFIXES.get(backend or "", "")
    kinds = {name: unit_of(re.split(r"[\d-]", name)[0]) or "gpu" for name in names if name.startswith(prefix)}
    return next((name for name, kind in kinds.items() if kind == wanted != "cpu"), "none")
