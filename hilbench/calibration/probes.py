"""The probes that calibration times: families of small networks, whose sizes are drawn from a seed.

Most repeat one kind of kernel, in the company that it has in real networks, since a runtime chooses layouts and
fusions by a layer's neighbours. The whole networks show how well the kernels' times add up.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from hilbench.calibration.blocks import (
    ACTIVATIONS,
    BLOCKS,
    Style,
    activate,
    attention,
    spelt_layer_norm,
    squeeze_and_excite,
)
from hilbench.calibration.network import Activation, Network

# A stored run names its probes by family and seed, so this must grow whenever what they give changes.
VERSION = 2

_USUAL_SIDES = (4, 7, 8, 13, 14, 16, 20, 26, 28, 32, 40, 56, 64, 80, 112, 128, 160, 224, 256, 320)
_UNFUSED = ("prelu", "leaky_relu", "hard_swish", "hard_sigmoid", "sigmoid", "tanh", "swish")
_LARGEST_CHANNELS_BY_SIDE = 14336  # as 2,048 channels at 7x7, or 64 at 224x224


class Dice(random.Random):
    def size(self, low: float, high: float) -> int:
        return round(math.exp(self.uniform(math.log(low), math.log(high))))

    def rounded(self, size: float) -> int:
        """Most networks keep to multiples of 8 or 16, for which runtimes have their fastest kernels."""
        [step] = self.choices((16, 8, 4, 1), (60, 22, 11, 7))
        return max(round(size / step), 1) * step

    def side(self, smallest: int = 3) -> int:
        if self.random() < 0.7:
            return self.choice([side for side in _USUAL_SIDES if side >= smallest])
        return self.size(smallest, 200)

    def channels(self, side: int) -> int:
        most = min(_LARGEST_CHANNELS_BY_SIDE / side, 2048)
        return self.rounded(self.size(min(max(most / 20, 8), 32), most))

    def image(self, net: Network) -> Activation:
        side = self.side()
        return net.input((self.channels(side), side, side))

    def tokens(self, net: Network) -> Activation:
        return net.input((self.size(8, 768), self.rounded(self.size(64, 1536))))

    def stride(self) -> int:
        return self.choice((1, 1, 1, 2))

    def style(self, net: Network) -> Style:
        activation = self.choice(("relu", "relu", "relu", *ACTIVATIONS[:-1]))
        return Style(net, activation, self.choice((3, 3, 5)), self.choice((2, 3, 4, 6)), self.random() < 0.3)


def _depthwise(net: Network, x: Activation, kernel: int = 3, stride: int = 1) -> Activation:
    return net.conv(x, x.channels, kernel, stride, x.channels)


def _stem(net: Network, dice: Dice) -> None:
    side = dice.side(96)
    kernel, stride = dice.choice(((3, 1), (3, 2), (3, 2), (5, 2), (7, 2), (4, 4), (11, 4), (16, 16)))
    channels = dice.rounded(dice.size(8, 96) * max(stride // 2, 1))
    x = net.unary(
        net.conv(net.input((dice.choice((3, 3, 3, 1)), side, side)), channels, kernel, stride), "relu"
    )
    _depthwise(net, x, 3, 2)


def _convolutions(kernels: tuple[int, ...]) -> Callable[[Network, Dice], None]:
    def build(net: Network, dice: Dice) -> None:
        x, kernel, groups = dice.image(net), dice.choice(kernels), dice.choice((1,) * 9 + (2, 4))
        widths = [x.channels, dice.rounded(min(x.channels * 2 ** dice.uniform(-2.5, 2.5), 2048))]
        if any(width % groups or width < 4 * groups for width in widths):
            groups = 1
        stride = dice.stride() if kernel > 1 or dice.random() < 0.3 else 1
        for place in range(1, dice.randint(2, 3 if stride > 1 else 7)):
            x = net.unary(net.conv(x, widths[place % 2], kernel, stride, groups), "relu")

    return build


def _depthwises(net: Network, dice: Dice) -> None:
    x, kernel, stride = dice.image(net), dice.choice((3, 3, 3, 5, 5, 7)), dice.stride()
    for _ in range(2 if stride > 1 else dice.randint(3, 10)):
        x = net.unary(_depthwise(net, x, kernel, stride), "relu")


def _halved(net: Network, x: Activation) -> Activation:
    return net.pool(x, "max", 2, 2)


_BETWEEN: dict[str, Callable[[Network, Activation, Dice], Activation]] = {
    "activation": lambda net, x, dice: activate(
        net, x, dice.choice((*ACTIVATIONS[2:], "sigmoid", "tanh", "hard_sigmoid", "spelt_hard_swish"))
    ),
    "binary": lambda net, x, dice: net.binary(
        x, _depthwise(net, x), dice.choice(("add", "add", "mul", "sub"))
    ),
    "constant": lambda net, x, dice: net.binary(
        net.pool(x, "max", 3, 1) if dice.random() < 0.5 else x,
        dice.choice(("channel", "scalar")),
        dice.choice(("add", "mul", "div")),
    ),
    "concat": lambda net, x, dice: net.slice(net.concat([x, x]), x.channels),
    "joined": lambda net, x, dice: net.conv(net.concat([x, _depthwise(net, x), x]), 16),
    "normalised": lambda net, x, dice: net.unary(
        net.batch_norm(net.binary(x, x, "add")), dice.choice(("relu", "relu6"))
    ),
    "pool": lambda net, x, dice: net.pool(
        x, dice.choice(("max", "max", "average")), *dice.choice(((2, 2), (3, 2), (3, 1), (5, 1), (7, 7)))
    ),
    "gate": lambda net, x, dice: squeeze_and_excite(net, x),
    "pad": lambda net, x, dice: net.pad(x, *dice.choice(((8, 0), (x.channels // 2, 0), (0, 1)))),
    "resize": lambda net, x, dice: net.resize(_halved(net, x), 2, dice.choice(("nearest", "bilinear"))),
    "deconv": lambda net, x, dice: net.deconv(
        _halved(net, x), dice.choice((1, 16, x.channels)), dice.choice((2, 4)), 2
    ),
    "shuffle": lambda net, x, dice: net.channel_shuffle(x, 2),
    "transpose": lambda net, x, dice: net.transpose(
        net.transpose(net.unary(net.transpose(x, (1, 2, 0)), "relu"), (1, 0, 2)), (2, 0, 1)
    ),
    "lrn": lambda net, x, dice: net.lrn(x),
    "softmax": lambda net, x, dice: net.softmax(x),
}


def _between_convolutions(net: Network, dice: Dice) -> None:
    """Depthwise ones, which are cheap enough to let the operator's time show."""
    x, name, seed = _depthwise(net, dice.image(net)), dice.choice(list(_BETWEEN)), dice.random()
    shape = x.shape
    for _ in range(dice.randint(2, 5)):
        x = _depthwise(net, _BETWEEN[name](net, x, Dice(seed)))
        if x.shape != shape:
            return


def _activations(net: Network, dice: Dice) -> None:
    """Several in a row. One alone is lost beside a convolution, and would be charged with that one's error."""
    x, name = _depthwise(net, dice.image(net)), dice.choice(_UNFUSED)
    for _ in range(dice.randint(8, 16)):
        x = activate(net, x, name)
    _depthwise(net, x)


def _upsampling(net: Network, dice: Dice) -> None:
    x, kernel = dice.image(net), dice.choice((2, 2, 3, 4))
    net.deconv(x, dice.choice((1, 2, 16, dice.rounded(x.channels / 2))), kernel, 2)


def _blocks(net: Network, dice: Dice) -> None:
    style, block, x = dice.style(net), dice.choice(BLOCKS), dice.image(net)
    channels = x.channels
    for stride in (dice.stride(), 1, 1):
        x = block(style, x, channels, stride)


def _dense(net: Network, dice: Dice) -> None:
    x = dice.tokens(net)
    widths = [x.channels, dice.rounded(x.channels * dice.choice((0.25, 1, 1, 3, 4, 4)))]
    for place in range(1, dice.randint(2, 7)):
        x = net.dense(x, widths[place % 2])


def _classifier(net: Network, dice: Dice) -> None:
    """With one row, each weight is used once, so this runs at the speed of the memory or of a cache."""
    width = dice.rounded(dice.size(128, 2048))
    x = net.input((dice.choice((1, 1, 1, 2, 4)), width))
    for _ in range(dice.randint(1, 4)):
        x = net.unary(net.dense(x, width), "relu")


def _attention(net: Network, dice: Dice) -> None:
    heads, rows = dice.choice((2, 4, 8, 12)), dice.size(16, 512)
    width = dice.choice((16, 32, 32, 64, 64, 128))
    x = net.input((rows, heads, width))
    has_softmax = dice.random() < 0.6
    for _ in range(dice.randint(1, 3)):
        query, key = net.transpose(x, (1, 0, 2)), net.transpose(x, (1, 2, 0))
        scores = net.binary(net.matmul(query, key), math.sqrt(width), "div")
        weights = net.softmax(scores) if has_softmax else scores
        x = net.transpose(net.matmul(weights, query), (1, 0, 2))
        if not has_softmax:  # a second round would overflow
            return


_ON_TOKENS: dict[str, Callable[[Network, Activation], Activation]] = {
    "layer_norm": Network.layer_norm,
    "spelt_layer_norm": spelt_layer_norm,
    "softmax": Network.softmax,
    "residual": lambda net, x: net.binary(x, net.unary(x, "relu"), "add"),
    "transpose": lambda net, x: net.unary(net.transpose(x, (1, 0)), "relu"),
    "centre": lambda net, x: net.binary(x, net.mean(x), "sub"),
    "embedding": lambda net, x: net.binary(x, net.gather(1000, x.shape[1], x.shape[0]), "add"),
    "gelu": lambda net, x: activate(net, x, "gelu"),
    "spelt_gelu": lambda net, x: activate(net, x, "spelt_gelu"),
    "tanh_gelu": lambda net, x: activate(net, x, "tanh_gelu"),
    "swish": lambda net, x: activate(net, x, "swish"),
}


def _on_tokens(net: Network, dice: Dice) -> None:
    x, operate = dice.tokens(net), dice.choice(list(_ON_TOKENS.values()))
    for _ in range(dice.randint(2, 6)):
        x = operate(net, x)


def _vision_network(net: Network, dice: Dice) -> None:
    style, block, side = dice.style(net), dice.choice(BLOCKS), dice.choice((96, 128, 160, 192, 224, 256))
    width, growth, step = dice.size(12, 64), dice.uniform(1.4, 2), dice.choice((16, 16, 8, 8, 4))
    x = style.conv(net.input((3, side, side)), max(width // step, 1) * step, dice.choice((3, 3, 5, 7)), 2)
    skips = []
    for stage in range(1, 5):
        skips.append(x)
        for stride in (2, *[1] * dice.randint(0, 2)):
            x = block(style, x, max(round(width * growth**stage / step), 1) * step, stride)
    if dice.random() < 0.7:
        net.softmax(net.dense(net.global_pool(x), dice.size(10, 1000)))
        return
    mode = dice.choice(("nearest", "bilinear"))
    for skip in reversed(skips):
        x = style.conv(net.concat([net.resize(net.conv(x, skip.channels), 2, mode), skip]), skip.channels)
    net.unary(net.conv(x, 2), "sigmoid")


def _transformer(net: Network, dice: Dice) -> None:
    heads, is_spelt = dice.choice((2, 4, 6, 8, 12)), dice.random() < 0.5
    width, normalise = heads * dice.choice((32, 64)), spelt_layer_norm if is_spelt else Network.layer_norm
    x = net.gather(1000, width, dice.size(16, 256))
    for _ in range(dice.randint(1, 3)):
        x = normalise(net, net.binary(x, attention(net, x, heads), "add"))
        wide = activate(net, net.dense(x, 4 * width), "spelt_gelu" if is_spelt else "gelu")
        x = normalise(net, net.binary(x, net.dense(wide, width), "add"))


def _dispatches(net: Network, dice: Dice) -> None:
    """So little arithmetic that starting the kernels is all there is."""
    x = net.input((8, 2, 2))
    for _ in range(dice.size(80, 200)):
        x = net.conv(_depthwise(net, x), 8)


def _streamed_weights(net: Network, dice: Dice) -> None:
    """More than any phone's caches hold."""
    x = net.input((1, 2048))
    for _ in range(dice.randint(5, 7)):
        x = net.dense(x, 2048)


def _arithmetic(net: Network, _: Dice) -> None:
    """Small enough for the caches, so that the unit's own clock sets the pace."""
    x = net.input((64, 28, 28))
    for _step in range(6):
        x = net.conv(x, 64, 3)


@dataclass(frozen=True)
class Family:
    """`share` is of the probes that are drawn by chance. It follows the time that real networks spend on each."""

    build: Callable[[Network, Dice], None]
    share: float = 0.0
    has_tokens: bool = False
    is_network: bool = False


FAMILIES = {
    "stem": Family(_stem, 5),
    "conv": Family(_convolutions((3, 3, 3, 3, 5, 7)), 13),
    "pointwise": Family(_convolutions((1,)), 12),
    "depthwise": Family(_depthwises, 8),
    "between": Family(_between_convolutions, 17),
    "activations": Family(_activations, 7),
    "upsampling": Family(_upsampling, 2),
    "blocks": Family(_blocks, 10),
    "dense": Family(_dense, 8, has_tokens=True),
    "classifier": Family(_classifier, 2, has_tokens=True),
    "attention": Family(_attention, 4, has_tokens=True),
    "tokens": Family(_on_tokens, 7, has_tokens=True),
    "vision-network": Family(_vision_network, 10, is_network=True),
    "transformer": Family(_transformer, 3, has_tokens=True, is_network=True),
    "dispatch": Family(_dispatches),
    "bandwidth": Family(_streamed_weights),
    "clock": Family(_arithmetic),
}


def drawn(family: str, seed: int) -> Network:
    """Raises ValueError where the sizes that were drawn do not fit together."""
    net = Network()
    FAMILIES[family].build(net, Dice(f"{family} {seed}"))
    return net
