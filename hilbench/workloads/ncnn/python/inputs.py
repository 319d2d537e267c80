"""A net's inputs, as its .param file describes them. The host uses this too, for the native runner."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from hilbench.inputs.shapes import ncnn_shape, ncnn_sizes
from hilbench.workloads.runner.loop import example_files, tensors
from hilbench.workloads.runner.loop.engine import Port

if TYPE_CHECKING:
    from hilbench.inputs.shapes import AnyShape

SIZE_KEYS = ("2", "11", "1", "0")  # channels, depth, height, width
# Layers that hand their input's bits on as they are.
PASSING = ("Split", "Noop", "Reshape", "Flatten", "Squeeze", "ExpandDims")


def ports(param: str, names: Sequence[str], shape: AnyShape | None, files: Sequence[str]) -> list[Port]:
    """An input whose sizes the file leaves out takes `shape`, or the rank of its example, or is an image.

    ncnn has read the file and found `names` in it. Its tensors have no batch axis; here they get one of size 1.
    `shape` is in ncnn's own order, and the ports have taken all that it says.
    """
    with open(param, encoding="utf-8", errors="replace") as file:
        layers = [words for words in map(str.split, file) if len(words) > 4]
    settings = {words[4]: " ".join(words[5:]) for words in layers if words[0] == "Input"}
    ranks = example_files.ranks([Port(name, (), "") for name in names], files)
    integers = _token_ids(layers)
    found = []
    for index, name in enumerate(names):
        sizes = dict(re.findall(r"(?<!\S)(\d+)=([1-9]\d*)", settings.get(name, "")))
        own = [int(sizes[key]) for key in SIZE_KEYS if key in sizes]
        dims: tuple[int | None, ...] = (1, *own) if own else (1, None, None, None)[: ranks.get(index, 4)]
        if shape and not isinstance(shape, Mapping) and (index == 0 or not (own or index in ranks)):
            dims = tuple(ncnn_shape(shape))
        found.append(Port(name, dims, "int32" if name in integers else "float32"))
    if isinstance(shape, Mapping):
        with tensors.as_job_error():
            shapes = ncnn_sizes(tensors.declared(found), shape)
        return [dataclasses.replace(port, shape=shapes[index]) for index, port in enumerate(found)]
    return found


def _token_ids(layers: Sequence[Sequence[str]]) -> set[str]:
    """The blobs that lead to an Embed. It reads their bits as integers, and ncnn has no type to say so."""
    blobs: set[str] = set()
    for op, _, _, _, first_input, *rest in reversed(layers):
        if op == "Embed" or (op in PASSING and blobs.intersection(rest)):
            blobs.add(first_input)
    return blobs
