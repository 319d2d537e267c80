"""What a .pte file says of one of its methods. The host reads it too, and needs no ExecuTorch for that.

The file is a flatbuffer, and a field's number is its place in a table of ExecuTorch's schema/program.fbs.
"""

from __future__ import annotations

import mmap
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.runner.loop.flatbuffer import FlatTable

if TYPE_CHECKING:
    from numpy.typing import NDArray

_INTEGERS = {0: "uint8", 1: "int8", 2: "int16", 3: "int32", 4: "int64", 11: "bool", 27: "uint16"}
_DTYPES = {**_INTEGERS, 5: "float16", 6: "float32", 7: "float64", 15: "bfloat16"}
_TENSOR = 5  # in the union KernelTypes
_SCALARS = {2: "q", 3: "?", 4: "d"}  # its Int, Bool and Double
_KERNEL_CALL, _DELEGATE_CALL = 1, 2  # in the union InstructionArguments


@dataclass(frozen=True)
class PteTensor:
    name: str
    dtype: str
    shape: tuple[int, ...]  # the largest, unless it is static
    dim_order: tuple[int, ...]  # the axes as they lie in memory
    is_static: bool

    def in_memory_order(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(array.transpose(self.dim_order), order="C")

    def from_memory_order(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.transpose(np.argsort(self.dim_order).tolist())


@dataclass(frozen=True)
class PteMethod:
    """An argument that is no tensor is the number that the model was exported with, or None."""

    name: str
    is_first: bool
    arguments: tuple[PteTensor | float | None, ...]
    results: tuple[PteTensor | float | None, ...]
    kernels: tuple[str, ...]  # the operator of each call that runs on the CPU's own kernels
    delegates: tuple[str, ...]  # the backend of each call that is delegated

    @property
    def inputs(self) -> list[PteTensor]:
        return [each for each in self.arguments if isinstance(each, PteTensor)]

    def ports(self) -> list[Port]:
        for each in self.inputs:
            if each.dtype not in _DTYPES.values() or each.dtype == "bfloat16":
                raise JobError(f"{each.name} is of type {each.dtype}, for which hilbench cannot make values")
        return [Port(each.name, each.shape, each.dtype) for each in self.inputs]


def read_method(path: str, name: str | None) -> PteMethod:
    """Without a name: `forward`, or else the first."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content[4:6] != b"ET":
                raise ValueError("another identifier")
            _require_whole(content)
            plans = FlatTable.root_of(content).tables(1)
            names = [plan.text(0) for plan in plans]
            wanted = name or ("forward" if "forward" in names else names[0])
            if wanted not in names:
                raise JobError(f"the model has no method '{wanted}'. It has: {', '.join(names)}")
            return _method(plans[names.index(wanted)], wanted == names[0])
    except (ValueError, IndexError, struct.error) as error:
        raise JobError("the file is not an ExecuTorch program, or is cut short") from error


def _require_whole(content: mmap.mmap) -> None:
    """A file whose weights follow the flatbuffer has a header that says where they end."""
    if content[8:12] == b"eh00":
        header_bytes, _, weights_at, weights_bytes = struct.unpack_from("<IQQQ", content, 12)
        if weights_at + weights_bytes * (header_bytes >= 32) > len(content):
            raise ValueError("cut short")


def _method(plan: FlatTable, is_first: bool) -> PteMethod:
    values = plan.tables(2)
    operators = [operator.text(0) for operator in plan.tables(6)]
    backends = [delegate.text(0) for delegate in plan.tables(7)]
    steps = [step for chain in plan.tables(5) for step in chain.tables(2)]

    def called(kind: int, names: list[str]) -> tuple[str, ...]:
        return tuple(names[step.table(1).number(0, "i")] for step in steps if step.number(0, "B") == kind)

    def listed(field: int, noun: str) -> tuple[PteTensor | float | None, ...]:
        return tuple(
            _value(values[at], f"{noun}_{place}") for place, at in enumerate(plan.numbers(field, "i"))
        )

    kernels, delegates = called(_KERNEL_CALL, operators), called(_DELEGATE_CALL, backends)
    return PteMethod(plan.text(0), is_first, listed(3, "input"), listed(4, "output"), kernels, delegates)


def _value(value: FlatTable, name: str) -> PteTensor | float | None:
    kind = value.number(0, "B")
    if kind in _SCALARS:
        scalar: float = value.table(1).number(0, _SCALARS[kind])
        return scalar
    if kind != _TENSOR:
        return None
    tensor = value.table(1)
    scalar_type, shape, dim_order = tensor.number(0, "b"), tensor.numbers(2, "i"), tensor.numbers(3, "B")
    if sorted(dim_order) != list(range(len(shape))) or min(shape, default=0) < 0:
        raise ValueError("not a tensor")
    dtype = _DTYPES.get(scalar_type, f"number {scalar_type}")
    return PteTensor(name, dtype, shape, dim_order, is_static=not tensor.number(8, "b"))
