"""What an operator's name says, in the spelling of any runtime's profile."""

import re
from typing import Literal

from hilbench.formats.graph.kinds import HEAVY, Kind, kind_of, plain_name
from hilbench.results.records import Layer

Conversion = Literal["cast", "quantisation", "layout"]

_CONVERSIONS: dict[Conversion, str] = {
    "cast": "cast castlike",
    "quantisation": "quantize dequantize requantize quantizelinear dequantizelinear dynamicquantizelinear",
    "layout": "transpose permute reorderinput reorderoutput packing",
}
_CONVERSION_OF = {name: conversion for conversion, names in _CONVERSIONS.items() for name in names.split()}
# ONNX Runtime names a compiled partition after its provider and a hash, which differs from model to model.
_PARTITION = re.compile(r"[A-Za-z]+_\w*\d{6,}\w*")
_MULTIPLYING = re.compile(r"conv(?!ert)|gemm|matmul|matrixmul|fullyconn|attention|lstm|sdpa|einsum")

# What a runtime's optimiser makes of several operators, with those that are left over where it does not.
FUSIONS = {
    "Attention": ("Softmax",),
    "MultiHeadAttention": ("Softmax",),
    "BiasGelu": ("Erf", "Gelu"),
    "Gelu": ("Erf",),
    "FastGelu": ("Tanh",),
    "QuickGelu": ("Sigmoid",),
    "LayerNormalization": ("ReduceMean", "Pow", "Sqrt"),
    "SimplifiedLayerNormalization": ("ReduceMean", "Pow", "Sqrt"),
    "SkipLayerNormalization": ("LayerNormalization", "ReduceMean", "Pow", "Sqrt"),
    "EmbedLayerNormalization": ("Gather", "LayerNormalization", "ReduceMean"),
    "FusedMatMul": ("MatMul",),
    "FusedConv": ("Conv", "Relu", "Clip"),
    "FusedGemm": ("Gemm", "Relu"),
    "QLinearConv": ("Conv",),
    "QLinearMatMul": ("MatMul",),
    "DynamicQuantizeMatMul": ("MatMulInteger", "MatMulIntegerToFloat"),
    "MatMulIntegerToFloat": ("MatMulInteger",),
}
# What fusion does away with: the parts of a normalisation or a GELU, and an activation with the reordering around it.
UNFUSED = (
    *("ReduceMean", "Sub", "Pow", "Sqrt", "Div", "Mul", "Erf", "Tanh"),
    *("Relu", "Clip", "ReorderInput", "ReorderOutput"),
)


def operator_of(layer: Layer) -> str:
    if layer.op and layer.unit and _PARTITION.fullmatch(layer.op):
        return f"{layer.unit} partition"
    return layer.op or layer.name


def _plain(op: str) -> str:
    """XNNPACK adds the layout, the types and the kernel, as in `Max Pooling (NHWC, F32)`."""
    return plain_name(op.partition(" (")[0].replace(" ", ""))


def kind(op: str) -> Kind:
    return kind_of(_plain(op))


def multiplies(op: str) -> bool:
    """Whether it is a convolution or a matrix product, which is where a sound network spends its time."""
    return kind(op) in (*HEAVY, "recurrent") or bool(_MULTIPLYING.search(_plain(op)))


def is_integer(op: str) -> bool:
    """Of ONNX Runtime's convolutions and matrix products."""
    return multiplies(op) and bool(re.search(r"^Q|Integer|Quantize|NBits", op))


def conversion_of(op: str) -> Conversion | None:
    if _plain(op) == "convert":
        return "quantisation" if re.search(r"\bQ", op) else "cast"
    return _CONVERSION_OF.get(_plain(op))


def is_copy_between_units(op: str) -> bool:
    return _plain(op) in ("memcpyfromhost", "memcpytohost")
