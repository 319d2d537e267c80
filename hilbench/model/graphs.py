"""The manual's way to a network's graph. `hilbench.formats` does the reading."""

from hilbench.formats import load_graph
from hilbench.formats.graph import Graph
from hilbench.formats.graph import GraphLayer as Layer

__all__ = ["Graph", "Layer", "load_graph"]
