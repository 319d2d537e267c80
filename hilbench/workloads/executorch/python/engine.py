"""ExecuTorch's Python runtime."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError, Port, RunnerEngine, RunnerJob

from .library import VERSION, as_tensor, bindings, runtime
from .pte import PteTensor, read_method

if TYPE_CHECKING:
    from numpy.typing import NDArray


class LoadedMethod(RunnerEngine):
    version = VERSION

    def __init__(self, job: RunnerJob) -> None:
        self._declared = read_method(job.model, job.options.get("method"))
        self._ports = tensors.opened(self._declared.ports(), job.shape, job.batch)
        if job.threads:
            bindings._unsafe_reset_threadpool(job.threads)
        weights = {"data_path": job.options["data_path"]} if "data_path" in job.options else {}
        load_program = runtime.Runtime.get().load_program
        if weights and "data_path" not in inspect.signature(load_program).parameters:
            raise JobError(f"ExecuTorch {VERSION} cannot read a .ptd file from Python: install a later one")
        self._program = load_program(job.model, **weights)
        self._method = self._program.load_method(self._declared.name)

    def ports(self) -> list[Port]:
        return self._ports

    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        """The call sets the inputs too, since the model may use their memory for other tensors."""
        arrays = iter(inputs)
        arguments = [
            _argument(each, next(arrays)) if isinstance(each, PteTensor) else each
            for each in self._declared.arguments
        ]
        return functools.partial(self._method.execute, arguments)

    def outputs(self, returned: Any) -> dict[str, NDArray[Any]]:
        return {
            each.name: np.array(returned[place])
            for place, each in enumerate(self._declared.results)
            if isinstance(each, PteTensor)
        }

    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return list(self.outputs(self.bind(inputs)()).values())

    def profile(self, inputs: Sequence[NDArray[Any]], calls: int) -> list[dict[str, Any]]:
        raise JobError("ExecuTorch gives the times of layers only to its own Inspector")

    def threads(self) -> int | None:
        return int(bindings._threadpool_get_thread_count())


load = LoadedMethod


def _argument(declared: PteTensor, array: NDArray[Any]) -> Any:
    fits = all(size <= declared.shape[axis] for axis, size in enumerate(array.shape))
    if array.shape != declared.shape and (declared.is_static or not fits):
        exported, asked = ("x".join(map(str, shape)) for shape in (declared.shape, array.shape))
        limit = "fixed at" if declared.is_static else "at most"
        raise JobError(f"{declared.name} was exported as {limit} {exported}: it cannot be {asked}")
    return as_tensor(declared.from_memory_order(declared.in_memory_order(array)))
