"""Operator fusion: by a general rule, or by what a calibration has seen a runtime do.

A fusion is written as its operators in the order in which the data passes them, joined by `+`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from hilbench.formats.graph import Graph, GraphLayer
from hilbench.formats.graph.kinds import CONVOLUTIONS, HEAVY, plain_name

_ABSORBING = (*HEAVY, "elementwise", "activation")
# These fold into the weights or the sum, so the kernel can still take another operator after them.
_LINEAR = ("batchnorm", "scale", "bias", "add", "add-constant", "mul-constant")
_CONVERSIONS = ("quantizelinear", "dequantizelinear")
# What ONNX spells out after an integer product to return to floats.
_RESCALING = ("dense+cast", "dense+mul", "dense+add-constant")


def fuse_operators(graph: Graph, apart: Collection[str] = ()) -> Graph:
    """Conv+ReLU and the like become one layer, which saves a dispatch and a trip through memory.

    The operators named in `apart` run on another unit, so they join nothing and nothing joins them.
    """
    elsewhere = set(map(plain_name, apart))

    def joins(layer: GraphLayer, host: GraphLayer, alone: bool) -> bool:
        can_join = alone and layer.kind == "activation" and host.kind in _ABSORBING
        return can_join and not (elsewhere and elsewhere & {plain_name(layer.op), plain_name(host.op)})

    return _into_sources(graph, joins)


def fuse_as_listed(graph: Graph, fusions: Collection[str]) -> Graph:
    """A pair keeps its first operator's cost. A longer chain, such as a spelt-out GELU, is a kernel of its own."""
    chains = sorted((each.split("+") for each in fusions if each.count("+") > 1), key=len, reverse=True)
    words, readers = [*map(fusion_word, graph.layers), "output"], _readers(graph)
    groups: dict[int, tuple[GraphLayer, Sequence[int]]] = {}
    taken: set[int] = set()

    def with_followers(host: int) -> list[int]:
        members = [host]
        while len(after := readers[members[-1]]) == 1 and after[0] not in taken:
            if f"{words[host]}+{words[after[0]]}" not in fusions:
                break
            if graph.layers[after[0]].output_elements != graph.layers[host].output_elements:
                break
            members += after
            if words[after[0]] not in _LINEAR:
                break
        return members

    for index, layer in enumerate(graph.layers):
        if index in taken:
            continue
        found = (_chain_from(index, chain, words, readers) for chain in chains)
        if members := next((each for each in found if each and taken.isdisjoint(each)), None):
            last, op = graph.layers[members[-1]], "+".join(graph.layers[each].op for each in members)
            layer = replace(layer, op=op, output_elements=last.output_elements, channels=last.channels)
        members = members or with_followers(index)
        taken.update(members)
        groups[members[-1]] = layer, members
    return _merged(graph, groups)


def with_quantisation_folded(graph: Graph) -> Graph:
    """The operators that only say how to read a quantised file become part of the layers that they serve."""
    if graph.float_activations:
        own = tuple(
            layer if layer.kind in HEAVY and layer.weight_elements else replace(layer, precision="fp32")
            for layer in graph.layers
        )
        graph = replace(graph, layers=own)
        for step in _RESCALING:
            graph = fuse_as_listed(graph, [step])
        return graph
    return _into_sources(graph, lambda layer, source, _: layer.kernel_name in _CONVERSIONS)


def fusion_word(layer: GraphLayer) -> str:
    return "conv" if layer.kind in CONVOLUTIONS else layer.kernel_name


def _into_sources(graph: Graph, joins: Callable[[GraphLayer, GraphLayer, bool], bool]) -> Graph:
    """`joins` is given a layer, its one source, and whether nothing else reads that source."""
    readers = _readers(graph)
    layers: list[GraphLayer] = []
    moved_to: list[int] = []
    for layer in graph.layers:
        sources = tuple(moved_to[source] for source in layer.sources)
        has_host = len(sources) == 1 and layers[sources[0]].kind != "input"
        if has_host and joins(layer, layers[sources[0]], len(readers[layer.sources[0]]) == 1):
            layers[sources[0]] = _absorbing(layers[sources[0]], [layer])
            moved_to.append(sources[0])
        else:
            moved_to.append(len(layers))
            layers.append(replace(layer, sources=sources))
    return replace(graph, layers=tuple(layers), outputs=tuple(moved_to[index] for index in graph.outputs))


def _readers(graph: Graph) -> list[list[int]]:
    """Of each layer. The network's outputs are read by a layer past the last."""
    readers: list[list[int]] = [[] for _ in graph.layers]
    for index, sources in enumerate([*(layer.sources for layer in graph.layers), graph.outputs]):
        for source in sources:
            readers[source].append(index)
    return readers


def _chain_from(
    first: int, chain: Sequence[str], words: Sequence[str], readers: Sequence[Sequence[int]]
) -> list[int] | None:
    """The layers that spell the chain, if nothing else needs what they compute on the way."""
    members: list[int] = []
    for word in chain:
        choices = readers[members[-1]] if members else [first]
        found = next((index for index in choices if words[index] == word), None)
        if found is None:
            return None
        members.append(found)
    return members if all(set(readers[index]) <= set(members) for index in members[:-1]) else None


def _merged(graph: Graph, groups: Mapping[int, tuple[GraphLayer, Sequence[int]]]) -> Graph:
    """Each group runs in the place of its last member, by when all that it reads is there."""
    layers: list[GraphLayer] = []
    moved_to: dict[int, int] = {}
    for last, (kernel, members) in sorted(groups.items()):
        read = (source for member in members for source in graph.layers[member].sources)
        sources = tuple(dict.fromkeys(moved_to[source] for source in read if source not in members))
        moved_to[last] = len(layers)
        absorbed = [graph.layers[member] for member in members[1:]]
        layers.append(_absorbing(replace(kernel, sources=sources), absorbed))
    return replace(graph, layers=tuple(layers), outputs=tuple(moved_to[index] for index in graph.outputs))


def _absorbing(host: GraphLayer, others: Sequence[GraphLayer]) -> GraphLayer:
    fused = (name for layer in others for name in (layer.name, *layer.fused))
    tensors = (name for layer in others for name in layer.tensors)
    return replace(host, fused=(*host.fused, *fused), tensors=(*host.tensors, *tensors))
