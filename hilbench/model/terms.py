"""The terms of a layer's cost. Each is an amount of work that a unit does at some share of its peak."""

import math
from typing import Literal, get_args

from hilbench.formats.graph import GraphLayer
from hilbench.formats.graph.kinds import CostedKind

ArithmeticTerm = Literal[
    # The operator's FLOPs, by class, and for two shapes that have kernels of their own.
    CostedKind,
    "conv3x3",
    "wide_depthwise",
    # What a convolution's shape adds to them.
    "unaligned",
    "remainders",
    "inputs",
    "outputs",
    "patches",
    "tiles",
    # A decoder's FLOPs for a single token, for which runtimes have other kernels.
    "token_gemm",
    "token_attention",
    # What a prompt's products spend on each weight, however many tokens share it.
    "unpacking",
]
MemoryTerm = Literal["activations", "weights"]
Term = Literal[ArithmeticTerm, MemoryTerm]

ARITHMETIC: tuple[Term, ...] = get_args(ArithmeticTerm)
MEMORY: tuple[Term, ...] = get_args(MemoryTerm)
TERMS = (*ARITHMETIC, *MEMORY)
# A profile states these only if it was fitted to a language model. Until then each follows another term.
TOKEN_TERMS: dict[Term, Term] = {"token_gemm": "gemm", "token_attention": "attention", "unpacking": "gemm"}
# These cost nothing unless a profile states them.
OPTIONAL_TERMS: tuple[Term, ...] = ("remainders", "inputs")

_UNPACKING_OPERATIONS = 4  # mask, shift, convert and scale
_TILE = 4
_CHANNEL_BLOCK = 16
_MIN_TILED_DEPTH = 16


def padded(size: float, step: int) -> float:
    return math.ceil(size / step) * step


def arithmetic(layer: GraphLayer, lanes: int) -> dict[str, float]:
    """Operations by term, on a unit that takes `lanes` channels at a time whether or not they are there."""
    filled = layer.flops * padded(layer.channels, lanes) / layer.channels
    match layer.kind:
        case "input":
            return {}
        case "conv" | "pointwise":
            return _convolution(layer, filled * padded(layer.depth, lanes) / layer.depth, lanes)
        case "depthwise":
            return {"depthwise" if layer.kernel <= 9 else "wide_depthwise": filled}
        case "gemm" | "attention" if layer.single_token:
            return {f"token_{layer.kind}": filled}
        case "gemm" if layer.stored_bytes is not None:
            return {"gemm": filled, "unpacking": _UNPACKING_OPERATIONS * layer.weight_elements}
        case "gemm" | "attention" | "recurrent":
            return {layer.kind: filled}
        case "activation":
            return {"elementwise": layer.flops}
        case _:
            return {layer.kind: layer.flops}


def _convolution(layer: GraphLayer, flops: float, lanes: int) -> dict[str, float]:
    # Packing each input, gathering each patch and storing each sum weigh most where there are few channels.
    amounts = {
        "inputs": float(layer.input_elements),
        "patches": layer.flops / 2 / layer.channels,
        "outputs": float(layer.output_elements),
    }
    if layer.depth % _CHANNEL_BLOCK or layer.channels % _CHANNEL_BLOCK:
        # The fastest kernels work on whole blocks of channels.
        amounts["remainders"] = layer.flops
    if layer.kernel == 9 and layer.stride == 1 and layer.depth >= _MIN_TILED_DEPTH:
        # Winograd's method: fewer multiplications, but whole tiles, each transformed on its way in and out.
        side = math.sqrt(max(layer.output_elements / layer.channels / layer.batch, 1))
        flops *= (padded(side, _TILE) / side) ** 2
        amounts |= {"conv3x3": flops, "tiles": layer.input_elements + layer.output_elements}
    else:
        amounts[layer.kind] = flops
    if layer.depth > lanes and (layer.depth % lanes or layer.channels % lanes):
        amounts["unaligned"] = flops
    return amounts


def traffic(layer: GraphLayer, element_bytes: int, cache_bytes: float) -> dict[str, float]:
    """Bytes to and from DDR. Activations miss the unit's cache the more, the larger they are beside it."""
    touched = (layer.input_elements + layer.output_elements) * element_bytes
    if layer.kind == "input" or not touched:
        return {}
    weights = layer.weight_elements * element_bytes if layer.stored_bytes is None else layer.stored_bytes
    return {
        "activations": touched * touched / (touched + cache_bytes),
        "weights": weights * (layer.steps if weights > cache_bytes else 1),
    }
