"""Operator fusion: a function of one value runs inside the layer that makes the value."""

from collections import Counter
from dataclasses import replace

from hilbench.formats.graph import Graph, GraphLayer
from hilbench.formats.graph.kinds import HEAVY

_ABSORBING = (*HEAVY, "elementwise", "activation")


def fuse_operators(graph: Graph) -> Graph:
    """Conv+ReLU and the like become one layer, which saves a dispatch and a trip through memory."""
    readers = Counter(source for layer in graph.layers for source in layer.sources)
    readers.update(graph.outputs)
    layers: list[GraphLayer] = []
    moved_to: list[int] = []
    for layer in graph.layers:
        sources = tuple(moved_to[source] for source in layer.sources)
        alone = layer.kind == "activation" and len(sources) == 1 and readers[layer.sources[0]] == 1
        if alone and (host := layers[sources[0]]).kind in _ABSORBING:
            layers[sources[0]] = replace(
                host, fused=(*host.fused, layer.name), tensors=host.tensors + layer.tensors
            )
            moved_to.append(sources[0])
        else:
            moved_to.append(len(layers))
            layers.append(replace(layer, sources=sources))
    return replace(graph, layers=tuple(layers), outputs=tuple(moved_to[index] for index in graph.outputs))
