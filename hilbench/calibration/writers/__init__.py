"""Writes a `Network` as a model file, the way that format's exporters would, and without that format's library."""

from dataclasses import replace
from pathlib import Path

from hilbench.calibration.network import Network
from hilbench.calibration.writers.base import DYNAMIC_INT8, Unwritable, Writer
from hilbench.calibration.writers.ncnn import NcnnWriter
from hilbench.calibration.writers.onnx import OnnxWriter
from hilbench.calibration.writers.tflite import TfliteWriter
from hilbench.formats.graph import Graph

__all__ = ["WRITERS", "Unwritable", "graph_of", "write"]

WRITERS: dict[str, type[Writer]] = {".onnx": OnnxWriter, ".tflite": TfliteWriter, ".param": NcnnWriter}


def write(net: Network, path: Path, precision: str = "fp32") -> Path:
    """In the format of the path's ending."""
    _lowered(net, path.suffix, precision).save(path)
    return path


def graph_of(net: Network, suffix: str, precision: str = "fp32") -> Graph:
    """As `load_graph` would read the file, for which it needs an extra."""
    return replace(_lowered(net, suffix, precision).graph(), float_activations=precision == DYNAMIC_INT8)


def _lowered(net: Network, suffix: str, precision: str) -> Writer:
    if suffix not in WRITERS:
        raise Unwritable(f"probes are written only as {', '.join(WRITERS)} files")
    writer = WRITERS[suffix](net, precision)
    writer.lower()
    return writer
