"""The decoder in an ONNX file: its products with weights, and its attention over the cache that it is given.

Exporters spell one architecture in thousands of small operators, which the runtime folds or fuses. What they all
share is read here, so no shape has to be inferred and external weights need not be there.
"""

import bisect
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
_TOKEN_INPUTS = {"input_ids", "inputs_embeds"}
_EXPERT_INPUTS = {"MoE": (2, 4, 6), "QMoE": (2, 5, 8)}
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


@dataclass(frozen=True)
class _Product:
    place: int
    projection: Projection


def read(path: Path) -> DecoderModel | None:
    """None for a model that takes no tokens or no KV cache, or that also attends to an encoder's output."""
    try:
        graph = onnx.load_model_from_string(read_bytes(path, MAX_BYTES)).graph
        inputs = {value.name: value.type.tensor_type for value in graph.input}
        caches = [
            kind for name, kind in inputs.items() if _CACHE_INPUT.search(name) and len(kind.shape.dim) > 3
        ]
        if not (caches and inputs.keys() & _TOKEN_INPUTS) or any("encoder" in name for name in inputs):
            return None
        return _decoder(path.stem, graph, caches[0])
    except GraphError:
        raise
    except (DecodeError, LookupError, ArithmeticError, TypeError, ValueError) as error:
        raise GraphError("not an ONNX model, or cut short") from error


def _decoder(name: str, graph: onnx.GraphProto, cache: onnx.TypeProto.Tensor) -> DecoderModel:
    weights: dict[str, _Weight] = {}
    nodes = list(_with_cache(graph, weights))
    products = [_Product(at, each) for at, node in enumerate(nodes) for each in _projections(node, weights)]
    attending = list(_attention_places(nodes, {product.place for product in products}))
    if not (attending and products and products[-1].place > attending[-1]):
        raise GraphError(
            "it takes a KV cache, but its attention is in no form that the scheduler model knows"
        )
    head = products.pop()
    logits = [value.type.tensor_type.shape.dim[-1:] for value in graph.output if value.name == "logits"]
    if any(axis.dim_value not in (0, head.projection.channels) for axes in logits for axis in axes):
        raise GraphError("its logits come from no product with weights that the scheduler model knows")
    # The products before each attention, and those after the last.
    runs: list[list[Projection]] = [[] for _ in range(len(attending) + 1)]
    for product in products:
        runs[bisect.bisect_left(attending, product.place)].append(product.projection)
    # The first run is only a query, a key and a value, so each later run ends with as many of the next block's.
    leading = max(len(runs[0]), 1)
    width = _attended_width(nodes, attending[0], [*products, head])
    blocks = tuple(
        DecoderBlock(
            tuple(runs[number][-leading:]),
            _attention(nodes[place], cache, width),
            tuple(runs[number + 1][: None if place == attending[-1] else -leading]),
        )
        for number, place in enumerate(attending)
    )
    return DecoderModel(name, blocks, head.projection, all_logits=not _takes_last_token(nodes, head.place))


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
    elif node.op_type in _EXPERT_INPUTS:
        yield from _experts(node, weights)


def _experts(node: onnx.NodeProto, weights: dict[str, _Weight]) -> Iterator[Projection]:
    """Each matrix is experts x channels x depth. A quantised one is packed into bytes, and followed by its scales."""
    attributes, inputs = attributes_of(node), [weights.get(name) for name in node.input]
    for number, place in enumerate(_EXPERT_INPUTS[node.op_type], 1):
        if place >= len(inputs) or not (matrix := inputs[place]):
            continue
        experts, channels, depth = matrix.shape
        stored_bytes, precision = matrix.total_bytes, matrix.precision
        if node.op_type == "QMoE" and (scales := inputs[place + 1]):
            depth = depth * 8 // attributes.get("expert_weight_bits", 4)
            stored_bytes, precision = stored_bytes + scales.total_bytes, scales.precision
        weight_bytes, used = stored_bytes / (experts * channels * depth), min(attributes.get("k", 1), experts)
        yield Projection(f"{node.name}/fc{number}", depth, channels, weight_bytes, precision, experts, used)


def _attention_places(nodes: Sequence[onnx.NodeProto], with_weights: set[int]) -> Iterator[int]:
    """Plain attention is a softmax after a product of two activations. A router's follows one with weights."""
    scores: set[str] = set()
    for place, node in enumerate(nodes):
        if node.op_type in _FUSED_ATTENTION or (node.op_type == "Softmax" and node.input[0] in scores):
            scores.clear()
            yield place
        elif place not in with_weights and (
            kind_of(node.op_type) == "gemm" or scores.intersection(node.input)
        ):
            scores.update(node.output)


def _attended_width(nodes: Sequence[onnx.NodeProto], attention: int, products: Sequence[_Product]) -> int:
    """The size of all the heads' results together, which is the depth of the first product that reads them."""
    depths = {product.place: product.projection.depth for product in products}
    attended = set(nodes[attention].output)
    for place, node in enumerate(nodes[attention + 1 :], attention + 1):
        if attended.intersection(node.input):
            if place in depths:
                return depths[place]
            attended.update(node.output)
    raise GraphError("nothing reads the result of its attention")


def _attention(node: onnx.NodeProto, cache: onnx.TypeProto.Tensor, attended_width: int) -> CachedAttention:
    """A cache is batch x KV heads x positions x head size."""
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
    """Whether the head's input is cut from the hidden states, with only views and casts between."""
    makers = {output: node for node in nodes[:head] for output in node.output}
    tensor = nodes[head].input[0]
    while (maker := makers.pop(tensor, None)) and maker.input:
        if maker.op_type in ("Slice", "Gather"):
            return True
        if kind_of(maker.op_type) != "view" and maker.op_type not in ("Cast", "DynamicQuantizeLinear"):
            break
        tensor = maker.input[0]
    return False
