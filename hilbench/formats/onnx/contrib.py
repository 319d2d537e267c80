"""The outputs of ONNX Runtime's own operators, which its quantiser and optimiser write and ONNX does not know."""

from collections.abc import Sequence
from typing import Any

import onnx

from hilbench.formats.graph.builder import Shape

# An operator's standard twin, the inputs that the twin takes, and the input whose type the result has.
_TWINS: dict[str, tuple[str, slice, int]] = {
    op: twin
    for ops, twin in (
        ("FusedConv", ("Conv", slice(2), 0)),
        ("FusedGemm", ("Gemm", slice(2), 0)),
        ("QGemm", ("Gemm", slice(0, 4, 3), -1)),
        ("FusedMatMul DynamicQuantizeMatMul", ("MatMul", slice(2), 0)),
        ("MatMulIntegerToFloat", ("MatMul", slice(2), 2)),
        ("QLinearAdd QLinearMul", ("Add", slice(0, 4, 3), 0)),
        ("QLinearConcat", ("Concat", slice(2, None, 3), 2)),
        ("QLinearAveragePool", ("AveragePool", slice(1), 0)),
        ("QLinearGlobalAveragePool", ("GlobalAveragePool", slice(1), 0)),
        (
            """QLinearSigmoid QLinearLeakyRelu QLinearSoftmax Gelu BiasGelu FastGelu QuickGelu
            SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization""",
            ("Identity", slice(1), 0),
        ),
    )
    for op in ops.split()
}
_OPSET = 17


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}


def as_multiplied(shape: Shape, attributes: dict[str, Any], side: str) -> Shape:
    """Operand A or B of a matrix product, after the transpositions that the node has absorbed."""
    if attributes.get(f"transBatch{side}"):
        shape = (*shape[1:-1], shape[0], shape[-1])
    return (*shape[:-2], shape[-1], shape[-2]) if attributes.get(f"trans{side}") else shape


def infer(node: onnx.NodeProto, shapes: Sequence[Shape], types: Sequence[int]) -> dict[str, onnx.TypeProto]:
    """`shapes` and `types` go by the position of the input. What is not known is left out."""
    attributes, tensor = attributes_of(node), onnx.helper.make_tensor_type_proto
    match node.op_type if node.domain in ("", "com.microsoft") else "":
        case "MatMulNBits":
            results = [tensor(types[0], (*shapes[0][:-1], attributes["N"]))]
        case "Attention":
            width = attributes.get("qkv_hidden_sizes", [shapes[1][-1] // 3])[-1]
            results = [tensor(types[0], (*shapes[0][:-1], width))]
        case "EmbedLayerNormalization":
            results = [tensor(types[2], (*shapes[0], shapes[2][-1])), tensor(types[0], shapes[0][:1])]
        case op if op in _TWINS and not attributes.get("channels_last"):
            twin, operands, typed = _TWINS[op]
            given = list(shapes[operands])
            if op == "FusedMatMul":
                given = [
                    as_multiplied(shape, attributes, side) for shape, side in zip(given, "AB", strict=True)
                ]
            result = _by_twin(twin, node, given)
            # QGemm ends with its result's zero point, or else gives floats.
            result.tensor_type.elem_type = types[1 if op == "QGemm" and len(types) < 9 else typed]
            results = [result] * len(node.output)
        case _:
            results = []
    return dict(zip(node.output, results, strict=False))


def _by_twin(twin: str, node: onnx.NodeProto, shapes: Sequence[Shape]) -> onnx.TypeProto:
    schema = onnx.defs.get_schema(twin, _OPSET)
    floats = {
        str(index): onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape)
        for index, shape in enumerate(shapes)
    }
    plain = onnx.helper.make_node(twin, list(floats), ["result"])
    plain.attribute.extend(item for item in node.attribute if item.name in schema.attributes)
    return onnx.shape_inference.infer_node_outputs(schema, plain, floats)["result"]
