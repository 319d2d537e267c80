"""The decoder in an ONNX file: its products with weights, and its attention over the cache that it is given.

Exporters spell one architecture in thousands of small operators, which the runtime folds or fuses. What they all
share is read here, so no shape has to be inferred and external weights need not be there.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hilbench.errors import MissingExtraError
from hilbench.formats.graph.builder import GraphError, Shape
from hilbench.formats.graph.decoder import CachedAttention, DecoderBlock, DecoderModel, Projection
from hilbench.formats.graph.kinds import kind_of
from hilbench.inputs.text import read_bytes
from hilbench.vocabulary import Precision

try:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

    from hilbench.formats.onnx.contrib import attributes_of
    from hilbench.formats.onnx.graph import MAX_BYTES
except ImportError as error:
    raise MissingExtraError("Reading an ONNX model", "onnx") from error

_CACHE_INPUT = re.compile(r"past|cache")
_FUSED_ATTENTION = ("GroupQueryAttention", "MultiHeadAttention", "Attention")
# On a weight, the runtime applies these once, or fuses them into the product.
_FOLDED = ("Transpose", "Cast", "Identity", "DequantizeLinear")
_INT8_ACCURACY_LEVEL = 4


@dataclass(frozen=True)
class _Weight:
    shape: Shape
    element_type: int

    @property
    def element_bytes(self) -> float:
        name = onnx.TensorProto.DataType.Name(self.element_type)
        return (
            0.5 if name.endswith("INT4") else onnx.helper.tensor_dtype_to_np_dtype(self.element_type).itemsize
        )

    @property
    def total_bytes(self) -> float:
        return math.prod(self.shape) * self.element_bytes

    @property
    def precision(self) -> Precision:
        return "int8" if self.element_bytes < 2 else "fp16" if self.element_bytes == 2 else "fp32"


def read(path: Path) -> DecoderModel | None:
    """None for a model that takes no KV cache."""
    try:
        graph = onnx.load_model_from_string(read_bytes(path, MAX_BYTES)).graph
        caches = [
            value.type.tensor_type
            for value in graph.input
            if _CACHE_INPUT.search(value.name) and len(value.type.tensor_type.shape.dim) in (4, 5)
        ]
        takes_tokens = any(value.name in ("input_ids", "inputs_embeds") for value in graph.input)
        return _decoder(path.stem, graph, caches[0]) if caches and takes_tokens else None
    except GraphError:
        raise
    except (DecodeError, LookupError, ArithmeticError, TypeError, ValueError) as error:
        raise GraphError("not an ONNX model, or cut short") from error


def _decoder(name: str, graph: onnx.GraphProto, cache: onnx.TypeProto.Tensor) -> DecoderModel:
    weights: dict[str, _Weight] = {}
    nodes = list(_with_cache(graph, weights))
    # The products before each attention, and those after the last.
    runs: list[list[Projection]] = [[]]
    attending, last_product = [], 0
    for index, node in enumerate(nodes):
        products = list(_projections(node, weights))
        runs[-1] += products
        last_product = index if products else last_product
        if node.op_type in _FUSED_ATTENTION or _is_attention_softmax(node, runs[-1]):
            attending.append(node)
            runs.append([])
    if not (attending and all(runs)):
        raise GraphError(
            "it takes a KV cache, but its attention is in no form that the scheduler model knows"
        )
    head = runs[-1].pop()
    # The first run is only a query, a key and a value, so each later run ends with as many of the next block's.
    leading = len(runs[0])
    blocks = []
    for number, node in enumerate(attending):
        following = runs[number + 1]
        after = following if node is attending[-1] else following[:-leading]
        attention = _attention(node, cache, following[0].depth if following else head.depth)
        blocks.append(DecoderBlock(tuple(runs[number][-leading:]), attention, tuple(after)))
    return DecoderModel(name, tuple(blocks), head, all_logits=not _takes_last_token(nodes, last_product))


def _with_cache(graph: onnx.GraphProto, weights: dict[str, _Weight]) -> Iterator[onnx.NodeProto]:
    """The nodes in order, noting the weights. A merged model has an `If`, whose first branch uses the cache."""
    weights.update({each.name: _Weight(tuple(each.dims), each.data_type) for each in graph.initializer})
    for node in graph.node:
        if node.op_type == "If":
            yield from _with_cache(attributes_of(node)["then_branch"], weights)
        elif node.op_type == "Constant" and node.attribute[0].name == "value":
            weights[node.output[0]] = _Weight(tuple(node.attribute[0].t.dims), node.attribute[0].t.data_type)
        elif node.op_type in _FOLDED and (weight := weights.get(node.input[0])):
            if node.op_type == "Transpose":
                weight = replace(weight, shape=weight.shape[::-1])
            elif node.op_type == "Cast":
                weight = replace(weight, element_type=attributes_of(node)["to"])
            weights[node.output[0]] = weight
        else:
            yield node


def _projections(node: onnx.NodeProto, weights: dict[str, _Weight]) -> Iterator[Projection]:
    stored = [weights[name] for name in node.input[1:] if name in weights]
    matrices = [weight for weight in stored if len(weight.shape) > 1]
    if not matrices or node.input[0] in weights:
        return
    name, attributes, matrix = node.name or node.output[0], attributes_of(node), matrices[0]
    if node.op_type == "MatMulNBits":
        depth, channels = attributes["K"], attributes["N"]
        in_int8 = attributes.get("accuracy_level") == _INT8_ACCURACY_LEVEL
        weight_bytes = sum(weight.total_bytes for weight in stored) / (depth * channels)
        yield Projection(name, depth, channels, weight_bytes, "int8" if in_int8 else stored[1].precision)
    elif kind_of(node.op_type) == "gemm" or (node.op_type == "Attention" and len(matrix.shape) == 2):
        depth, channels = matrix.shape[-2:][:: -1 if attributes.get("transB") else 1]
        yield Projection(name, depth, channels, matrix.element_bytes, matrix.precision)


def _is_attention_softmax(node: onnx.NodeProto, products_before: Sequence[Projection]) -> bool:
    return node.op_type == "Softmax" and bool(products_before)


def _attention(node: onnx.NodeProto, cache: onnx.TypeProto.Tensor, attended_width: int) -> CachedAttention:
    """A cache is batch x KV heads x positions x head size. `attended_width` is that of all heads' results."""
    attributes = attributes_of(node)
    kv_heads, _, size = (axis.dim_value for axis in cache.shape.dim[-3:])
    heads = attributes.get("num_heads") or attributes.get("q_num_heads") or (size and attended_width // size)
    if heads < 1:
        raise GraphError("its KV cache does not state the size of a head")
    size = size or attended_width // heads
    kv_heads = attributes.get("kv_num_heads") or kv_heads or heads
    window = max(attributes.get("local_window_size", 0), 0) or None
    element_bytes = _Weight((), cache.elem_type).element_bytes
    return CachedAttention(
        heads, kv_heads, size, size, element_bytes, window, fused=node.op_type != "Softmax"
    )


def _takes_last_token(nodes: Sequence[onnx.NodeProto], head: int) -> bool:
    """Whether the head's input is cut from the hidden states, within a few operators."""
    makers = {output: node for node in nodes[:head] for output in node.output}
    tensor = nodes[head].input[0]
    while (maker := makers.pop(tensor, None)) and maker.input:
        if maker.op_type in ("Slice", "Gather"):
            return True
        if kind_of(maker.op_type) != "view" and maker.op_type not in ("Cast", "DynamicQuantizeLinear"):
            break
        tensor = maker.input[0]
    return False
