"""The shapes in an ONNX graph, node by node.

ONNX's whole-graph inference loses track of the shape arithmetic that exporters put into transformers. Here
small constants are evaluated along the way, so that each `Reshape` knows its target.
"""

import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from hilbench.formats.graph.builder import GraphError, Shape
from hilbench.formats.onnx import contrib

Axes = tuple[int | None, ...]

_MAX_EVALUATED_ELEMENTS = 1024
_OF_SHAPE = ("Shape", "Size")
_CONTROL_FLOW = ("If", "Loop", "Scan")


def axes_of(kind: onnx.TypeProto) -> Axes | None:
    if not kind.tensor_type.HasField("shape"):
        return None
    return tuple(
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else None
        for axis in kind.tensor_type.shape.dim
    )


class Shapes:
    """A size that cannot be inferred is taken from the node's largest input that is not a weight.

    `dynamic` has the tensors whose size depends on the data, and `stored` the file's own word on shapes,
    which is all there is for a custom operator.
    """

    def __init__(self, model: onnx.ModelProto, stored: Iterable[onnx.ValueInfoProto]) -> None:
        self.dynamic: set[str] = set()
        self._guessed: set[str] = set()
        self._shapes: dict[str, Shape] = {}
        self._types: dict[str, onnx.TypeProto] = {}
        self._values: dict[str, onnx.TensorProto] = {}
        self._makers: dict[str, onnx.NodeProto] = {}
        self._stored = {value.name: value.type for value in stored}
        self._opsets = {
            "" if opset.domain == "ai.onnx" else opset.domain: opset.version for opset in model.opset_import
        }
        for tensor in model.graph.initializer:
            self.declare(tensor.name, tensor.data_type, tuple(tensor.dims))
            if _is_small(tuple(tensor.dims)) and tensor.data_location != onnx.TensorProto.EXTERNAL:
                self._values[tensor.name] = tensor

    def declare(self, name: str, element_type: int, shape: Shape) -> None:
        self._shapes[name] = shape
        self._types[name] = onnx.helper.make_tensor_type_proto(element_type, shape)

    def follow(self, node: onnx.NodeProto, live: Sequence[str]) -> dict[str, Shape]:
        """The shapes of the node's outputs. `live` are its inputs that are not constants."""
        inputs, outputs = [name for name in node.input if name], [name for name in node.output if name]
        largest = max(live or inputs, key=self._elements, default="")
        like, unsure = self._shapes.get(largest, ()), not self._guessed.isdisjoint(inputs)
        inferred = self._infer(node, inputs, unsure)
        if any(map(_is_open, inferred.values())):
            for name in self._makers.keys() & inputs:
                # What the reference implementation cannot run merely stays unknown.
                with contextlib.suppress(RuntimeError, TypeError, ValueError):
                    self._array(name)
            inferred = self._infer(node, inputs, unsure)
        for name in outputs:
            kind = inferred.get(name) or self._stored.get(name) or onnx.TypeProto()
            axes, is_open = axes_of(kind), _is_open(kind)
            if is_open or unsure:
                self._guessed.add(name)
            if (is_open and name in inferred) or not self.dynamic.isdisjoint(inputs):
                self.dynamic.add(name)
            self.declare(name, kind.tensor_type.elem_type or onnx.TensorProto.FLOAT, _closed(axes, like))
        if self._guessed.isdisjoint(outputs):
            if node.op_type == "Reshape" and self._elements(outputs[0]) != self._elements(inputs[0]):
                raise GraphError("it reshapes to a fixed size, which this input does not fill")
            self._remember(node, inputs, outputs)
        return {name: self._shapes[name] for name in outputs}

    def _elements(self, name: str) -> int:
        return math.prod(self._shapes[name])

    def _infer(self, node: onnx.NodeProto, inputs: list[str], unsure: bool) -> dict[str, onnx.TypeProto]:
        try:
            return {} if node.op_type in _CONTROL_FLOW else self._by_schema(node, inputs)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            if unsure:
                return {}
            raise GraphError(str(error).strip().splitlines()[0]) from error

    def _by_schema(self, node: onnx.NodeProto, inputs: list[str]) -> dict[str, onnx.TypeProto]:
        try:
            schema = onnx.defs.get_schema(node.op_type, self._opsets.get(node.domain, 1), node.domain)
        except onnx.defs.SchemaError:
            kinds = [self._types[name].tensor_type.elem_type if name else 0 for name in node.input]
            return contrib.infer(node, [self._shapes.get(name, ()) for name in node.input], kinds)
        types = {name: self._types[name] for name in inputs}
        values = {name: self._values[name] for name in inputs if name in self._values}
        return onnx.shape_inference.infer_node_outputs(schema, node, types, values)

    def _remember(self, node: onnx.NodeProto, inputs: list[str], outputs: list[str]) -> None:
        """Note how to compute the outputs, if they are constant and few enough to be a shape."""
        known = all(name in self._values or name in self._makers for name in inputs)
        external = any(item.t.external_data for item in node.attribute)
        if (
            node.op_type in _CONTROL_FLOW
            or external
            or not all(_is_small(self._shapes[name]) for name in outputs)
        ):
            return
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            self._values[outputs[0]] = node.attribute[0].t
        elif known or node.op_type in _OF_SHAPE:
            self._makers.update(dict.fromkeys(outputs, node))

    def _array(self, name: str) -> Any:
        """A constant's value, worked out on demand: most are never needed."""
        if name not in self._values:
            node = self._makers[name]
            feeds = {
                source: np.broadcast_to(0, self._shapes[source])
                if node.op_type in _OF_SHAPE
                else self._array(source)
                for source in node.input
                if source
            }
            # Given a bare node, the evaluator ignores `opsets` and takes the operator's newest form.
            graph = onnx.helper.make_graph([node], "node", [], [])
            with np.errstate(all="ignore"):
                (result,) = ReferenceEvaluator(graph, opsets=self._opsets).run([name], feeds)
            self._values[name] = onnx.numpy_helper.from_array(np.asarray(result), name)
        return onnx.numpy_helper.to_array(self._values[name])


def _is_open(kind: onnx.TypeProto) -> bool:
    axes = axes_of(kind)
    return axes is None or None in axes


def _is_small(shape: Shape) -> bool:
    return math.prod(shape) <= _MAX_EVALUATED_ELEMENTS


def _closed(axes: Axes | None, like: Shape) -> Shape:
    if axes is None:
        return like
    sizes = like if len(like) == len(axes) else (1,) * len(axes)
    return tuple(size if axis is None else axis for axis, size in zip(axes, sizes, strict=True))
