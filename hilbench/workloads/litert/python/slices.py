"""A TFLite model cut into models of one operator, each with the inputs that it gets in the whole."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import flatbuffers  # type: ignore[import-untyped]
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

if TYPE_CHECKING:
    from numpy.typing import NDArray

# These refer to other subgraphs, or to state that other operators keep.
NOT_SEPARABLE = {"WHILE", "IF", "CALL_ONCE", "STABLEHLO_COMPOSITE", "ASSIGN_VARIABLE", "READ_VARIABLE"}


@dataclass(frozen=True)
class Slice:
    name: str
    op: str
    model: bytes | None
    inputs: list[NDArray[Any]]


def operators(path: str, inputs: Sequence[NDArray[Any]]) -> Iterator[Slice]:
    whole = _run_keeping_tensors(path, inputs)
    with open(path, "rb") as file:
        content = file.read()
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    for buffer in model.buffers:
        if getattr(buffer, "offset", 0) > 1:  # a large model keeps its weights behind the flatbuffer
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    graph, nodes = model.subgraphs[0], whole._get_ops_details()
    computed = set(map(int, graph.inputs))
    constant_makers = {}
    for index, operator in enumerate(graph.operators):
        fed = [tensor for tensor in dict.fromkeys(map(int, operator.inputs)) if tensor in computed]
        outputs = list(map(int, operator.outputs))
        if not fed:
            constant_makers.update(dict.fromkeys(outputs, operator))
            continue
        computed.update(outputs)
        op = nodes[index]["op_name"]
        name = (outputs and (graph.tensors[outputs[0]].name or b"").decode(errors="replace")) or op
        if op in NOT_SEPARABLE:
            yield Slice(name, op, None, [])
            continue
        values = {tensor: whole.get_tensor(tensor) for tensor in fed}
        chain = [*_makers_of(operator, constant_makers), operator]
        yield Slice(name, op, _packed(model, chain, values), list(values.values()))


def _run_keeping_tensors(path: str, inputs: Sequence[NDArray[Any]]) -> Any:
    interpreter = Interpreter(model_path=path, experimental_preserve_all_tensors=True)
    indices = [details["index"] for details in interpreter.get_input_details()]
    for position, index in enumerate(indices):
        interpreter.resize_tensor_input(index, inputs[position].shape)
    interpreter.allocate_tensors()
    for position, index in enumerate(indices):
        interpreter.set_tensor(index, inputs[position])
    interpreter.invoke()
    return interpreter


def _makers_of(operator: Any, constant_makers: dict[int, Any]) -> list[Any]:
    """The operators that unpack this one's weights, which the runtime folds away as it does in the whole."""
    chain: dict[int, Any] = {}
    for tensor in map(int, operator.inputs):
        if tensor in constant_makers:
            for maker in [*_makers_of(constant_makers[tensor], constant_makers), constant_makers[tensor]]:
                chain[id(maker)] = maker
    return list(chain.values())


def _packed(model: Any, chain: list[Any], inputs: dict[int, NDArray[Any]]) -> bytes:
    part, graph = schema.ModelT(), schema.SubGraphT()
    part.version, part.subgraphs = model.version, [graph]
    part.buffers, part.operatorCodes = [schema.BufferT()], []
    graph.tensors, graph.operators = [], []
    renumbered = {-1: -1}  # an optional input that is left out

    def kept(indices: Any) -> list[int]:
        for index in map(int, () if indices is None else indices):
            if index not in renumbered:
                renumbered[index] = len(graph.tensors)
                tensor = copy.copy(model.subgraphs[0].tensors[index])
                part.buffers.append(model.buffers[tensor.buffer])
                tensor.buffer = len(part.buffers) - 1
                if index in inputs:
                    tensor.shape, tensor.shapeSignature = list(inputs[index].shape), None
                graph.tensors.append(tensor)
        return [renumbered[int(index)] for index in (() if indices is None else indices)]

    for original in chain:
        operator = copy.copy(original)
        operator.inputs, operator.outputs = kept(original.inputs), kept(original.outputs)
        operator.intermediates = kept(original.intermediates)
        part.operatorCodes.append(model.operatorCodes[original.opcodeIndex])
        operator.opcodeIndex = len(part.operatorCodes) - 1
        graph.operators.append(operator)
    graph.inputs, graph.outputs = kept(inputs), graph.operators[-1].outputs
    builder = flatbuffers.Builder()
    builder.Finish(part.Pack(builder), b"TFL3")
    return bytes(builder.Output())
