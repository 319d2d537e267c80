"""Which of the runner's two LiteRT engines serves a workload with given libraries."""

import functools
import mmap
import re
from collections.abc import Sequence
from pathlib import Path

from hilbench.errors import InputError
from hilbench.libraries import elf
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads.litert import options

# LiteRT opens these by itself, and only if it needs them. Some load nowhere else than on their own SoC.
_OPENED_BY_LITERT = re.compile(r"libLiteRt(Dispatch|CompilerPlugin|\w+Accelerator)|libQnn(?!TFLiteDelegate)")
_GPU_KERNELS = {"opencl": b"LITERT_CL", "opengl": b"LITERT_OPENGL"}


def is_opened_by_litert(library: Path) -> bool:
    return bool(_OPENED_BY_LITERT.match(library.name))


def is_compiled_model(workload: Workload, libraries: Sequence[Path]) -> bool:
    """The interpreter is kept wherever it will do, since every version of the runner has it."""
    if options.is_for_own_npu(workload):
        return True
    if workload.delegate or options.uses_nnapi(workload):
        return False

    def has(function: str) -> bool:
        names = (
            _dynamic_names(path, path.stat().st_mtime_ns)
            for path in libraries
            if not is_opened_by_litert(path)
        )
        return any(function in each for each in names)

    if is_cpu(workload.backend):
        return has("LiteRtCreateCompiledModel") and not has("TfLiteInterpreterCreate")
    if has("TfLiteGpuDelegateV2Create"):
        return False
    return has("LiteRtCreateCompiledModel") or not has("TfLiteInterpreterCreate")


def lacks_gpu_api(backend: str | None, libraries: Sequence[Path]) -> bool:
    """An accelerator that lacks the API which was asked for uses its own without a word."""
    kernel = _GPU_KERNELS.get(backend or "")
    return kernel is not None and not any(mentions(path, kernel) for path in libraries)


def mentions(program: Path, text: bytes) -> bool:
    if not program.stat().st_size:
        return False
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0


@functools.lru_cache(maxsize=32)
def _dynamic_names(library: Path, modified_ns: int) -> frozenset[str]:
    """The deciding functions that it exports or takes from another library.

    Its table of names is searched, since going through 200,000 symbols would take seconds.
    """
    try:
        names = elf.dynamic_names(library)
    except InputError:  # the device's loader will say what is wrong with it
        return frozenset()
    deciding = ("TfLiteInterpreterCreate", "TfLiteGpuDelegateV2Create", "LiteRtCreateCompiledModel")
    return frozenset(name for name in deciding if name.encode() + b"\0" in names)
