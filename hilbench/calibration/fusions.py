"""Which operators a runtime fuses, read from how many kernels its profile lists with and without each.

The trials are in one chain, each between two softmaxes, which every profiler names. So one launch shows them all.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from hilbench.calibration.blocks import activate, spelt_layer_norm
from hilbench.calibration.network import Activation, Network
from hilbench.calibration.prober import Prober
from hilbench.calibration.writers import Unwritable, graph_of
from hilbench.formats.graph import GraphLayer
from hilbench.formats.graph.fusing import fuse_as_listed, fusion_word
from hilbench.results.records import Layer

Host = Callable[[Network, Activation], Activation]
Follower = Callable[[Network, Activation, Activation], Activation]  # of the host's input and its result
Row = TypeVar("Row", Layer, GraphLayer)

# Every probe's products have a bias, so its cost cannot be told from theirs.
ASSUMED_FUSION = "dense+add-constant"


class FusionTrial(NamedTuple):
    host: Host
    follower: Follower | None


def _conv(net: Network, x: Activation) -> Activation:
    return net.conv(x, x.channels, 3)


def _dense(net: Network, x: Activation) -> Activation:
    return net.dense(x, x.channels)


def _activations(names: str) -> list[Follower]:
    def follower(name: str) -> Follower:
        return lambda net, _, x: activate(net, x, name)

    return list(map(follower, names.split()))


_PER_CHANNEL: list[Follower] = [
    lambda net, _, x: net.binary(x, "channel", "mul"),
    lambda net, _, x: net.binary(x, "channel", "add"),
]
# Exponentials and the like are absent: they take their time whether or not they are fused.
_ON_IMAGES: dict[Host, list[Follower]] = {
    _conv: [
        *_activations("relu relu6 leaky_relu prelu hard_sigmoid hard_swish swish"),
        *_PER_CHANNEL,
        lambda net, _, x: net.batch_norm(x),
        lambda net, before, x: net.binary(x, before, "add"),
    ],
    lambda net, x: net.binary(x, net.pool(x, "max", 3, 1), "add"): _activations("relu relu6"),
    lambda net, x: net.batch_norm(net.pool(x, "max", 3, 1)): [*_activations("relu"), *_PER_CHANNEL],
}
_ON_TOKENS: dict[Host, list[Follower]] = {
    _dense: [*_activations("relu spelt_gelu"), lambda net, _, x: spelt_layer_norm(net, x)]
}
_CHAINS = {"images": ((32, 8, 8), _conv, _ON_IMAGES), "tokens": ((16, 32), _dense, _ON_TOKENS)}


def survey_fusions(prober: Prober) -> tuple[str, ...] | None:
    """None if the runtime times no single kernels on this backend."""
    suffix, fusions = prober.subject.suffix, [ASSUMED_FUSION]
    for name, (shape, spacer, hosts) in _CHAINS.items():
        wanted = [FusionTrial(host, follower) for host in hosts for follower in (None, *hosts[host])]
        trials = [trial for trial in wanted if _is_writable(_chain(shape, spacer, [trial]), suffix)]
        net = _chain(shape, spacer, trials)
        ran = _between_softmaxes(prober.try_out({"probe": "fusions", "on": name}, net, layers=True).layers)
        if len(ran) != len(trials):
            return None
        written = _between_softmaxes(fuse_as_listed(graph_of(net, suffix), [ASSUMED_FUSION]).layers)
        for trial, kernels, layers in zip(trials, ran, written, strict=True):
            words = list(map(fusion_word, layers))
            if trial.follower is None:
                plain_kernels, plain = len(kernels), words
            elif more_layers := len(words) - len(plain):
                first = next(
                    at for at, (ours, theirs) in enumerate(zip(words, plain, strict=False)) if ours != theirs
                )
                host, added = words[first - 1], words[first : first + more_layers]
                fusions += _fusions(host, added, len(kernels) - plain_kernels)
    return tuple(dict.fromkeys(fusions))


def _fusions(host: str, added: Sequence[str], more_kernels: int) -> list[str]:
    if len(added) == 1 and more_kernels <= 0:
        return [f"{host}+{added[0]}"]
    return ["+".join(added)] if len(added) > 1 and more_kernels <= 1 else []


def _chain(shape: Sequence[int], spacer: Host, trials: Sequence[FusionTrial]) -> Network:
    """The spacers put each trial into the layout that it would have inside a real network."""
    net = Network()
    x = net.softmax(net.input(shape))
    for host, follower in trials:
        before = spacer(net, x)
        x = host(net, before)
        x = net.softmax(spacer(net, follower(net, before, x) if follower else x))
    return net


def _is_writable(net: Network, suffix: str) -> bool:
    try:
        graph_of(net, suffix)
    except Unwritable:
        return False
    return True


def _between_softmaxes(rows: Sequence[Row]) -> list[Sequence[Row]]:
    marks = [place for place, row in enumerate(rows) if "softmax" in (row.op or "").lower()]
    return [rows[start + 1 : end] for start, end in itertools.pairwise(marks)]
