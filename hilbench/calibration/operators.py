"""Single operators, each set between two products, as the survey of an accelerator tries them."""

import random
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hilbench.calibration.network import Activation, Network

Step = Callable[[Network, Activation], Activation]

_IMAGE, _TOKENS = (8, 8, 8), (8, 16)
_UNARY = """relu relu6 prelu leaky_relu hard_sigmoid hard_swish abs neg floor ceil round sign square sigmoid tanh
    swish gelu erf elu selu celu mish softplus softsign thresholded_relu sqrt rsqrt reciprocal exp log sin cos tan
    asin acos atan sinh cosh hardmax log_softmax"""
_BINARY = "add sub mul div max min pow"
_REDUCING = "mean sum max min prod l1 l2 sum_square log_sum_exp"


class Operator(NamedTuple):
    apply: Step
    on_tokens: bool = False


def _unary(name: str) -> Operator:
    return Operator(lambda net, x: net.unary(x, name))


def _binary(name: str) -> Operator:
    return Operator(lambda net, x: net.binary(x, net.conv(x, x.channels), name))


def _reducing(name: str) -> Operator:
    return Operator(lambda net, x: net.reduce(x, name), on_tokens=True)


def _product(net: Network, x: Activation) -> Activation:
    return net.dense(x, _TOKENS[-1]) if len(x.shape) == 2 else net.conv(x, _IMAGE[0])


# The cheapest come first, since the first that is refused is planted to time a hand-off.
OPERATORS = {
    **{name: _unary(name) for name in _UNARY.split()},
    **{name: _binary(name) for name in _BINARY.split()},
    "batch_norm": Operator(lambda net, x: net.batch_norm(net.pool(x, "max", 3, 1))),
    "lrn": Operator(Network.lrn),
    "conv": Operator(lambda net, x: net.conv(x, x.channels, 3)),
    "depthwise": Operator(lambda net, x: net.conv(x, x.channels, 3, groups=x.channels)),
    "deconv": Operator(lambda net, x: net.deconv(x, x.channels, 2, 2)),
    "max_pool": Operator(lambda net, x: net.pool(x, "max", 3, 1)),
    "average_pool": Operator(lambda net, x: net.pool(x, "average", 3, 1)),
    "global_pool": Operator(Network.global_pool),
    "concat": Operator(lambda net, x: net.concat([x, net.conv(x, x.channels)])),
    "slice": Operator(lambda net, x: net.slice(x, x.channels // 2)),
    "pad": Operator(lambda net, x: net.pad(x, border=1)),
    "nearest": Operator(lambda net, x: net.resize(x, 2, "nearest")),
    "bilinear": Operator(lambda net, x: net.resize(x, 2, "bilinear")),
    "dense": Operator(_product, on_tokens=True),
    "transpose": Operator(lambda net, x: net.transpose(x, (1, 0)), on_tokens=True),
    "matmul": Operator(lambda net, x: net.matmul(net.dense(x, x.shape[0]), x), on_tokens=True),
    "softmax": Operator(Network.softmax, on_tokens=True),
    "layer_norm": Operator(Network.layer_norm, on_tokens=True),
    "gather": Operator(lambda net, x: net.binary(x, net.gather(16, *x.shape[::-1]), "add"), on_tokens=True),
    **{f"reduce_{name}": _reducing(name) for name in _REDUCING.split()},
}


def side_by_side(names: Iterable[str]) -> Network:
    """In branches of their own, so that no operator's fate decides another's."""
    net, inputs = Network(), {}
    for operator in map(OPERATORS.__getitem__, names):
        shape = _TOKENS if operator.on_tokens else _IMAGE
        if shape not in inputs:
            inputs[shape] = net.input(shape)
        _product(net, operator.apply(net, _product(net, inputs[shape])))
    return net


def planted(name: str, seed: int) -> Network:
    """A chain that keeps leaving the accelerator. Even seeds hand over few bytes, and odd ones many."""
    dice, net = random.Random(seed), Network()
    side, operator = dice.choice((56, 80, 112)) if seed % 2 else dice.choice((2, 4)), OPERATORS[name]
    x = _product(
        net, net.input((side * side, _TOKENS[-1]) if operator.on_tokens else (_IMAGE[0], side, side))
    )
    for _ in range(dice.randint(3, 8)):
        if (result := operator.apply(net, x)).shape != x.shape:
            raise ValueError(f"{name} changes the shape")
        x = _product(net, result)
    return net
