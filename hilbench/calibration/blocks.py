"""The blocks that networks are commonly built from. Each takes a tensor to one of `channels`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from hilbench.calibration.network import EPSILON, Activation, Network

ACTIVATIONS = ("relu", "relu6", "prelu", "leaky_relu", "hard_swish", "clipped_hard_swish", "swish", "gelu")


def activate(net: Network, x: Activation, name: str) -> Activation:
    """Besides the single operators, the forms in which exporters spell some of them out."""
    match name:
        case "swish":
            return net.binary(x, net.unary(x, "sigmoid"), "mul")
        case "spelt_hard_swish":
            return net.binary(x, net.unary(x, "hard_sigmoid"), "mul")
        case "clipped_hard_swish":
            return net.binary(net.binary(x, net.unary(net.binary(x, 3.0, "add"), "relu6"), "mul"), 6.0, "div")
        case "spelt_gelu":
            gate = net.binary(net.unary(net.binary(x, math.sqrt(2), "div"), "erf"), 1.0, "add")
            return net.binary(net.binary(x, gate, "mul"), 0.5, "mul")
        case "tanh_gelu":
            cubic = net.binary(x, net.binary(net.binary(x, 3.0, "pow"), 0.044715, "mul"), "add")
            gate = net.binary(net.unary(net.binary(cubic, math.sqrt(2 / math.pi), "mul"), "tanh"), 1.0, "add")
            return net.binary(net.binary(x, 0.5, "mul"), gate, "mul")
        case _:
            return net.unary(x, name)


def spelt_layer_norm(net: Network, x: Activation) -> Activation:
    centred = net.binary(x, net.mean(x), "sub")
    variance = net.mean(net.binary(centred, 2.0, "pow"))
    scaled = net.binary(centred, net.unary(net.binary(variance, EPSILON, "add"), "sqrt"), "div")
    return net.binary(net.binary(scaled, "channel", "mul"), "channel", "add")


def attention(net: Network, x: Activation, heads: int) -> Activation:
    rows, width = x.shape
    query, key, value = (
        net.transpose(net.reshape(net.dense(x, width), (rows, heads, width // heads)), order)
        for order in ((1, 0, 2), (1, 2, 0), (1, 0, 2))
    )
    weights = net.softmax(net.binary(net.matmul(query, key), math.sqrt(width // heads), "div"))
    return net.dense(net.reshape(net.transpose(net.matmul(weights, value), (1, 0, 2)), x.shape), width)


@dataclass(frozen=True)
class Style:
    """What stays the same throughout one network."""

    net: Network
    activation: str
    kernel: int
    expansion: int
    gated: bool

    def conv(
        self, x: Activation, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> Activation:
        return activate(self.net, self.net.conv(x, channels, kernel, stride, groups), self.activation)

    def shortcut(self, x: Activation, y: Activation) -> Activation:
        return self.net.binary(x, y, "add") if x.shape == y.shape else y

    def reduced(self, x: Activation, stride: int) -> Activation:
        return self.net.pool(x, "max", self.kernel if self.kernel == 3 else 2, stride) if stride > 1 else x


def squeeze_and_excite(net: Network, x: Activation) -> Activation:
    squeezed = net.unary(net.conv(net.global_pool(x), max(x.channels // 4, 4)), "relu")
    return net.binary(x, net.unary(net.conv(squeezed, x.channels), "sigmoid"), "mul")


def _plain(style: Style, x: Activation, channels: int, stride: int) -> Activation:
    return style.conv(style.reduced(x, stride), channels, 3)


def _residual(style: Style, x: Activation, channels: int, stride: int) -> Activation:
    y = style.net.conv(style.conv(x, channels, 3, stride), channels, 3)
    return activate(style.net, style.shortcut(x, y), style.activation)


def _bottleneck(style: Style, x: Activation, channels: int, stride: int) -> Activation:
    narrow = max(channels // 16, 1) * 4
    y = style.net.conv(style.conv(style.conv(x, narrow), narrow, 3, stride), channels)
    bypass = x if x.shape == y.shape else style.net.conv(x, channels, 1, stride)
    return activate(style.net, style.shortcut(bypass, y), style.activation)


def _separable(style: Style, x: Activation, channels: int, stride: int) -> Activation:
    y = style.net.conv(style.net.conv(x, x.channels, style.kernel, stride, x.channels), channels)
    bypass = style.reduced(x, stride)
    if channels > x.channels:
        bypass = style.net.pad(bypass, channels - x.channels)
    return activate(style.net, style.shortcut(bypass, y), style.activation)


def _inverted(style: Style, x: Activation, channels: int, stride: int) -> Activation:
    wide = x.channels * style.expansion
    y = style.conv(style.conv(x, wide), wide, style.kernel, stride, wide)
    return style.shortcut(x, style.net.conv(squeeze_and_excite(style.net, y) if style.gated else y, channels))


def _branched(style: Style, x: Activation, channels: int, stride: int) -> Activation:
    x, quarter = style.reduced(x, stride), max(channels // 16, 1) * 4
    branches = [style.conv(x, quarter), style.conv(style.conv(x, quarter), 2 * quarter, style.kernel)]
    pooled = style.net.pool(x, "average" if style.gated else "max", 3, 1)
    return style.net.concat([*branches, style.conv(pooled, quarter)])


def _concatenating(style: Style, x: Activation, channels: int, stride: int) -> Activation:
    if stride > 1:
        x = style.net.pool(style.net.conv(x, channels), "average", 2, stride)
    growth = max(channels // 64, 1) * 8
    y = style.conv(style.net.unary(style.net.batch_norm(x), "relu"), 4 * growth)
    return style.net.concat([x, style.net.conv(y, growth, 3)])


def _shuffled(style: Style, x: Activation, channels: int, stride: int) -> Activation:
    groups = 4 if x.channels % 4 == channels % 4 == 0 else 1
    y = (
        style.net.channel_shuffle(style.conv(x, channels, groups=groups), groups)
        if groups > 1
        else style.conv(x, channels)
    )
    y = style.net.conv(style.net.conv(y, channels, 3, stride, channels), channels, groups=groups)
    return activate(style.net, style.shortcut(x, y), style.activation)


Block = Callable[[Style, Activation, int, int], Activation]
BLOCKS: tuple[Block, ...] = (
    *(_plain, _residual, _bottleneck, _branched, _concatenating, _shuffled),
    *(_separable, _inverted) * 2,  # phones run these most
)
