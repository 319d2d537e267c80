"""Giving a model's open dimensions their sizes before it loads. An accelerator takes only what has a fixed shape."""

from collections.abc import Sequence

from hilbench.inputs.units import GivenShape
from hilbench.workloads.runner.loop.engine import Port


def sizes_by_name(ports: Sequence[Port], shapes: Sequence[Sequence[int]]) -> dict[str, set[int]]:
    """The sizes that each open dimension has in `shapes`. Those without a name are together under ''."""
    sizes: dict[str, set[int]] = {}
    for port, shape in zip(ports, shapes, strict=False):
        for own, name, size in zip(port.shape, port.axes, shape, strict=False):
            if own is None:
                sizes.setdefault(name or "", set()).add(size)
    return sizes


def fixable(ports: Sequence[Port], shapes: Sequence[Sequence[int]]) -> dict[str, int]:
    """ONNX Runtime sets a dimension by its name, so it needs one, and one size wherever that name stands."""
    return {
        name: min(sizes) for name, sizes in sizes_by_name(ports, shapes).items() if name and len(sizes) == 1
    }


def by_input(ports: Sequence[Port], examples: Sequence[Sequence[tuple[int, ...]]]) -> GivenShape:
    """The shapes that all `examples` share, as a `shape` that holds once the dimensions have lost their names."""
    return {
        port.name: shapes[0]
        for port, shapes in zip(ports, zip(*examples, strict=True), strict=True)
        if None in port.shape and len(set(shapes)) == 1 and all(shapes[0])
    }
