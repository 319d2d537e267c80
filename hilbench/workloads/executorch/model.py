"""A workload's .pte file. Export fixes where each operator runs, and a backend that is absent fails to load."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hilbench.device.site import Site
from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import UNITS, Unit, unit_of
from hilbench.workloads.executorch.python.pte import PteMethod, read_method
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner import vulkan
from hilbench.workloads.runner.loop.engine import JobError

CHOICES = {"backend": (*UNITS, "xnnpack", "vulkan")}

# By a backend's name without `Backend`. Any other, such as Core ML, chooses the unit itself.
_BACKENDS: dict[Unit, tuple[str, ...]] = {
    "cpu": ("Xnnpack",),
    "gpu": ("Vulkan", "Cuda", "Metal", "MPS", "Vgf"),
    "npu": ("Qnn", "Neuropilot", "Enn", "EthosU", "Neutron"),
}
_UNIT_OF = {name: unit for unit, names in _BACKENDS.items() for name in names}
# Exporters leave the conversion of a quantised model's inputs and outputs to the CPU on purpose.
_CONVERSIONS = ("quantized_decomposed::quantize_per_tensor", "quantized_decomposed::dequantize_per_tensor")


def method_of(workload: Workload) -> PteMethod:
    """Raises JobError."""
    return read_method(str(workload.model), workload.options.get("method"))


def delegates_of(workload: Workload) -> list[str]:
    """One for each partition."""
    return [name.removesuffix("Backend") for name in method_of(workload).delegates]


def data_file(workload: Workload) -> Path | None:
    """The weights that were exported apart."""
    return next((path for path in workload.files if path.suffix.lower() == ".ptd"), None)


def problems(workload: Workload) -> Iterator[tuple[str, str]]:
    for key in workload.options.keys() - {"method"}:
        yield "options", unknown("ExecuTorch option", key, ["method"])
    if not (workload.model and workload.model.is_file() and workload.model.suffix.lower() == ".pte"):
        return
    try:
        method_of(workload).ports()
    except (JobError, OSError) as error:
        yield "model", f"{workload.model.name}: {error}"
        return
    if cause := _other_backend(workload):
        yield "backend", f"{workload.model.name} {cause}"


def _other_backend(workload: Workload) -> str | None:
    delegates, backend = list(dict.fromkeys(delegates_of(workload))), workload.backend or "cpu"
    units = {_UNIT_OF.get(name) for name in delegates} - {"cpu"} or {"cpu"}
    is_named = backend in UNITS or backend in map(str.lower, delegates)
    if is_named and (None in units or unit_of(backend) in units):
        return None
    target = " and ".join(delegates) or "the CPU's own kernels"
    fitting = " or ".join(f"`backend: {unit}`" for unit in UNITS if unit in units or None in units)
    return f"was exported for {target}, so it runs only as {fitting}. Another backend needs another export"


def placement(workload: Workload) -> Placement:
    """A partition counts as one operator, since the file does not show what is inside. So there is no share."""
    kernels, delegates = method_of(workload).kernels, delegates_of(workload)
    operators = dict(Counter(delegates) + Counter(CPU=len(kernels)))
    accelerated = [name for name in delegates if _UNIT_OF.get(name) != "cpu"]
    if not accelerated:
        return Placement(fallback="none", delegate="XNNPACK" if delegates else None, operators=operators)
    left = [name for name in dict.fromkeys(kernels) if name not in _CONVERSIONS]
    is_partial = bool(left) or len(accelerated) < len(delegates)
    return Placement(
        fallback="partial" if is_partial else "none" if set(accelerated) <= set(_UNIT_OF) else "unknown",
        delegate=accelerated[0],
        partitions=len(accelerated),
        operators=operators,
        unsupported=left,
    )


def simulator(workload: Workload, site: Site) -> str | None:
    delegates = delegates_of(workload)
    if "Vulkan" in delegates:
        return vulkan.software_gpu(workload, site)
    with contextlib.suppress(InputError):
        if "Qnn" in delegates and platform_of(site).architecture.name == "x86_64":
            return "Qualcomm's HTP simulator"
    return None
