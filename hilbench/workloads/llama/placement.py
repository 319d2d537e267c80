"""Where llama.cpp ran a model.

`backends` names what was built in, and both `n_gpu_layers` and "offloaded N/M layers" repeat the request. Only
the buffers that hold the weights, in a verbose log, show an offload.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hilbench.results.records import Placement
from hilbench.vocabulary import is_cpu
from hilbench.workloads import placing
from hilbench.workloads.logs.lines import COUNT, NUMBER, count, first, lines_with

_NO_DEVICE = r"ggml_\w+: (No devices found|.*failed to initialize|.*could not find any)"
_OFFLOADED = rf"offloaded ({COUNT})/({COUNT}) layers to GPU"
_BUFFER = rf"(?<!\S)(\S{{1,60}}) model buffer size = +({NUMBER}) MiB"
# Of a prompt and then of a token, where those differ.
_SPLITS = rf"(?:graph|,) splits = (?:{COUNT}(?: /| \(with bs={COUNT}\),) )?({COUNT})(?!, n_same|\d)"
_HOST_MEMORY = re.compile(r"CPU|AMX|BLAS|.*_Host$")
_REPACKED_FOR_THE_CPU = re.compile(r"CPU_(?!Mapped)|AMX")


@dataclass(frozen=True)
class Request:
    backends: Sequence[str]  # built in
    devices: Sequence[str]  # of `-dev`, such as HTP0 or none. Empty if it was left to the program.
    gpu_layers: int | None
    gpu_info: str | None


@dataclass(frozen=True)
class _Load:
    """One loading of a model."""

    layers_asked: int
    layers: int
    buffers_mib: tuple[tuple[str, float], ...]
    splits: int | None  # the runs of operators on one device each, for a token
    evidence: tuple[str, ...]

    @property
    def on_devices(self) -> list[tuple[str, float]]:
        return [(name, size) for name, size in self.buffers_mib if size and not _HOST_MEMORY.match(name)]


def read(request: Request, text: str) -> Placement:
    built_in = [name for name in request.backends if not is_cpu(name)]
    devices = [name for name in request.devices if name != "none" and not is_cpu(name)]
    if request.gpu_layers == 0 or (request.backends and not built_in) or (request.devices and not devices):
        return Placement(fallback="none")
    delegate = _backend_of(devices[0], built_in) if devices else built_in[0] if len(built_in) == 1 else None
    # A device that was named is there, or the program would have refused it.
    if not devices and (request.gpu_info == "" or (len(built_in) < 2 and first(_NO_DEVICE, text))):
        return placing.fell_back(delegate, *lines_with(_NO_DEVICE, text) or ["llama-bench lists no GPU"])
    # `gpu_info` describes the devices of every backend, used or not.
    accelerators = [request.gpu_info] if request.gpu_info and len(built_in) < 2 else devices
    loads = _loads(text)
    if len(loads) > 1 and devices:
        loads = {
            load for load in loads if all(name.startswith(delegate or "") for name, _ in load.on_devices)
        }
    if len(loads) != 1:
        return Placement(delegate=delegate, accelerators=accelerators)
    load = loads.pop()
    if load.on_devices and not delegate:
        delegate = _backend_of(load.on_devices[0][0], built_in)
    return _verdict(load, delegate or "GPU").model_copy(
        update={"accelerators": accelerators, "evidence": list(load.evidence)}
    )


def _verdict(load: _Load, delegate: str) -> Placement:
    if not load.buffers_mib:
        if load.layers_asked >= load.layers:
            return Placement(delegate=delegate)
        return placing.counted(
            delegate, {delegate: load.layers_asked, "CPU": load.layers - load.layers_asked}
        )
    if not load.on_devices:
        return placing.fell_back(delegate)
    share = sum(size for _, size in load.on_devices) / sum(size for _, size in load.buffers_mib)
    if _leaves_only_embeddings(load, share):
        return Placement(fallback="none", delegate=delegate, delegated_share=1.0)
    return Placement(fallback="partial", delegate=delegate, delegated_share=share)


def _leaves_only_embeddings(load: _Load, share: float) -> bool:
    """The CPU always keeps the table of token embeddings, and looks tokens up in a split of its own."""
    if load.layers_asked < load.layers:
        return False
    if load.splits is not None:
        return load.splits <= 1 + len({re.split(r"[-_]", name)[0] for name, _ in load.on_devices})
    # The output layer is about the size of that table, so the table alone is less than half of the weights.
    return share >= 0.5 and not any(
        size and _REPACKED_FOR_THE_CPU.match(name) for name, size in load.buffers_mib
    )


def _loads(text: str) -> set[_Load]:
    """Without the trial loads by which the program fits a model to the memory, whose buffers are empty."""
    loads = set()
    if "layers to GPU" in text:
        for part in re.split(r"(?m)^(?=.*offloaded \d+/\d+ layers to GPU)", text):
            buffers = tuple((name, float(size)) for name, size in re.findall(_BUFFER, part))
            if (asked := re.search(_OFFLOADED, part)) and (not buffers or any(size for _, size in buffers)):
                splits = count(_SPLITS, part)
                evidence = lines_with(f"{_OFFLOADED}|{_BUFFER}", part) + lines_with(_SPLITS, part)[:1]
                loads.add(_Load(int(asked[1]), int(asked[2]), buffers, splits, tuple(evidence)))
    return loads


def _backend_of(device: str, built_in: Sequence[str]) -> str:
    """HTP for HTP0, and OpenCL for GPUOpenCL."""
    return next((name for name in built_in if name in device), re.split(r"\d", device)[0] or device)
