"""The profile that ONNX Runtime's library writes on the device."""

from hilbench.device.site import Site
from hilbench.results.records import Layer
from hilbench.workloads.base import PassError
from hilbench.workloads.onnxruntime import log


def prefix(site: Site) -> str:
    return f"{site.scratch}/profile"


def fetch(site: Site) -> tuple[Layer, ...]:
    """The library adds the date to the prefix. Renaming the file also keeps it apart from the next one."""
    site.run(["sh", "-c", 'rm -f "$1.json"; mv "$1"_*.json "$1.json"', "sh", prefix(site)])
    layers = log.profile((site.fetch(f"{prefix(site)}.json") or b"").decode(errors="replace"))
    if not layers:
        raise PassError("ONNX Runtime wrote no profile")
    return layers
