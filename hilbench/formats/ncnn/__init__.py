"""ncnn's text `.param` files. Shapes are outermost first, (channels, height, width), with no batch."""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hilbench.errors import InputError
from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import (
    GraphBuilder,
    GraphError,
    Shape,
    Work,
    attention,
    convolution,
    recurrence,
)
from hilbench.formats.graph.kinds import CONVOLUTIONS, kind_of
from hilbench.formats.graph.lookups import rows_by_input
from hilbench.formats.ncnn.expressions import evaluate
from hilbench.inputs.shapes import DeclaredInput, ShapeError, ncnn_sizes
from hilbench.inputs.text import MIB, read_text
from hilbench.inputs.units import GivenShape
from hilbench.vocabulary import Precision

MAGIC = "7767517"
_ARRAY = -23300  # An array's key is this, less its id.
_REST = -233  # "Whatever remains" as a size, and "keep the size" as a padding.
_SAME = (_REST, -234)
_SHAPE_HINTS = 30
_QUANTISED = re.compile(
    r"^((Convolution|ConvolutionDepthWise|InnerProduct) .* 8|(Gemm|MultiHeadAttention|Embed) .* 18)=[1-9]",
    re.MULTILINE,
)


@dataclass(frozen=True)
class _Line:
    op: str
    name: str
    inputs: list[str]
    outputs: list[str]
    params: dict[int, list[str]]

    def get(self, key: int, default: int = 0) -> int:
        return int(self.params[key][0]) if key in self.params else default

    def array(self, key: int) -> list[int]:
        return [int(value) for value in self.params.get(key, ())]

    def evaluated(self, key: int, shapes: Sequence[Shape]) -> list[int]:
        """An expression's values. Empty if the layer has none."""
        return evaluate(",".join(self.params.get(key, ())), shapes)

    def pair(self, key: int, default: int) -> tuple[int, int]:
        """Height and width: a height's id is ten above its width's, and the width is its default."""
        return self.get(key + 10, self.get(key, default)), self.get(key, default)

    def extent(self) -> Shape:
        return tuple(size for key in (2, 11, 1, 0) if (size := self.get(key)) not in (0, _REST))


Inferred = tuple[list[Shape], Work]


def weights(path: Path) -> list[str]:
    return [f"{path.stem}.bin"]


def stored_precision(path: Path) -> Precision:
    return "int8" if _QUANTISED.search(read_text(path, 32 * MIB)) else "fp32"


def read(path: Path, shape: GivenShape | None) -> Graph:
    return graph_in(read_text(path, 32 * MIB), path, shape)


def graph_in(text: str, path: Path, shape: GivenShape | None) -> Graph:
    rows = [(number, line.split()) for number, line in enumerate(text.split("\n"), 1)]
    rows = [(number, words) for number, words in rows if words]
    if len(rows) < 2 or rows[0][1] != [MAGIC]:
        raise GraphError(f"not an ncnn text .param file, which starts with {MAGIC}")
    declared = rows[1][1][0]
    if not declared.isdecimal() or int(declared) > len(rows) - 2:
        raise GraphError(f"cut short: it declares {declared} layers and has {len(rows) - 2}")
    builder = GraphBuilder()
    named = sizes_by_input(path, shape) if isinstance(shape, dict) else {}
    plain = None if isinstance(shape, dict) else shape
    quantised, has_input = set(), False
    for number, words in rows[2 : 2 + int(declared)]:
        try:
            line = _parse(words)
            # `shape` is for the first input, and for any other that has no size of its own.
            asked = None if has_input and line.op == "Input" and line.extent() else plain
            _add(builder, line, named.get(line.outputs[0], asked) if line.op == "Input" else None)
        except GraphError as error:
            raise InputError(f"{path}:{number}: {error}") from error
        except (ValueError, LookupError, ArithmeticError) as error:
            cause = f"the parameters of this {words[0]} are malformed, or do not suit its input"
            raise InputError(f"{path}:{number}: {cause}") from error
        has_input |= line.op == "Input"
        if _QUANTISED.match(" ".join(words)):
            quantised.add(line.name)
    # ncnn fuses operators in a tool of its own, and runs a file as it is written.
    graph = replace(builder.finish(path.stem), runtime_fuses=False)
    return _in_int8(graph, quantised) if quantised else graph


def _in_int8(graph: Graph, quantised: set[str]) -> Graph:
    """Only convolutions pass bytes on. Without those, every layer that is not quantised itself computes in floats."""
    layers = graph.layers
    if not any(layer.kind in CONVOLUTIONS and layer.name in quantised for layer in layers):
        layers = tuple(each if each.name in quantised else replace(each, precision="fp32") for each in layers)
    return replace(graph, layers=layers, precision="int8")


def sizes_by_input(path: Path, named: Mapping[str, int | Shape]) -> dict[str, Shape]:
    """In ncnn's own order, innermost first. An input that is still without a size has an empty one."""
    try:
        lines = _lines_of(path, "Input")
        inputs = [DeclaredInput(line.outputs[0], (1, *(line.extent() or (None,) * 3))) for line in lines]
        shapes = ncnn_sizes(inputs, named)
    except ShapeError as error:
        raise GraphError(str(error)) from error
    except (ValueError, LookupError) as error:
        raise GraphError("the parameters of an Input are malformed") from error
    return {
        each.name: () if None in sizes else tuple(filter(None, sizes[:0:-1]))
        for each, sizes in zip(inputs, shapes, strict=True)
    }


def vocabularies(path: Path) -> dict[str, int]:
    copying = _lines_of(path, "Split", "Noop", "Reshape", "Flatten", "Squeeze", "ExpandDims")
    return rows_by_input(
        [line.outputs[0] for line in _lines_of(path, "Input")],
        [(line.inputs[0], line.get(1)) for line in _lines_of(path, "Embed")],
        {output: line.inputs[0] for line in copying for output in line.outputs},
    )


def _lines_of(path: Path, *ops: str) -> list[_Line]:
    rows = map(str.split, read_text(path, 32 * MIB).split("\n"))
    return [_parse(words) for words in rows if words and words[0] in ops]


def _parse(words: Sequence[str]) -> _Line:
    op, name, reads, writes, *rest = words
    first_output, first_param = int(reads), int(reads) + int(writes)
    params = {}
    for word in rest[first_param:]:
        key, value = word.split("=", 1)
        values = value.split(",")
        params.update({_ARRAY - int(key): values[1:]} if int(key) <= _ARRAY else {int(key): values})
    return _Line(op, name, rest[:first_output], rest[first_output:first_param], params)


def _add(builder: GraphBuilder, line: _Line, asked: Shape | None) -> None:
    if line.op == "Input":
        shape = asked[::-1] if asked else line.extent()
        if not shape:
            raise GraphError(f"input '{line.name}' has no size: give a shape, width x height x channels")
        builder.add_input(line.outputs[0], shape)
    elif line.op == "MemoryData":
        builder.add_constant(line.outputs[0], line.extent())
    else:
        shapes = [builder.shape(tensor) for tensor in line.inputs]
        outputs, work = _RULES.get(line.op, _unchanged)(line, shapes)
        if work.channels is None and len(outputs[0]) >= 3:
            work = replace(work, channels=outputs[0][0])
        builder.add(line.name, line.op, line.inputs, dict(zip(line.outputs, outputs, strict=True)), work)


def _unchanged(line: _Line, shapes: list[Shape]) -> Inferred:
    """Also the guess for a custom layer, unless the file's own hint of its shape is there."""
    hint = line.array(_SHAPE_HINTS)
    if kind_of(line.op) == "custom" and len(line.outputs) == 1 and hint:
        return [tuple(hint[1 : 1 + hint[0]][::-1])], Work()
    shape = max(shapes, key=math.prod)
    # Split only shares a reference.
    return [shape] * len(line.outputs), Work("view" if line.op == "Split" else None)


def _image(shape: Shape) -> Shape:
    """A convolution takes a vector as one pixel."""
    return (*shape, 1, 1) if len(shape) == 1 else (1, *shape) if len(shape) == 2 else shape


def _slid(size: int, window: int, stride: int, padding: int, round_up: bool = False) -> int:
    if size + padding < window:
        raise GraphError(f"a window of {window} does not fit an input of {size}; check the input's shape")
    return (size + padding - window + (stride - 1) * round_up) // stride + 1


def _convolution(line: _Line, shapes: list[Shape]) -> Inferred:
    given, *space = _image(shapes[0])
    channels, kernel, stride = line.get(0), line.pair(1, 0), line.pair(3, 1)
    groups = line.get(7, 1) if "DepthWise" in line.op else 1
    depth = line.get(6) // (channels * math.prod(kernel)) or given // groups
    if depth * groups != given:
        raise GraphError(
            f"{line.name} takes {depth * groups} channels, not {given}; a shape is width x height x channels"
        )
    left, top = line.get(4), line.get(14, line.get(4))
    padding = (top + line.get(16, top), left + line.get(15, left))
    window = [dilation * (size - 1) + 1 for dilation, size in zip(line.pair(2, 1), kernel, strict=True)]
    axes = list(zip(space, window, stride, padding, strict=True))
    work = convolution(channels, depth, math.prod(kernel), max(stride))
    if line.op.startswith("Deconvolution"):
        grown = [(size - 1) * step + span - max(pad, 0) + line.get(18) for size, span, step, pad in axes]
        fixed = (line.get(21, line.get(20)), line.get(20))
        flops = 2.0 * math.prod(space) * (work.weights or 0)
        return [(channels, *(fixed if min(fixed) > 0 else grown))], replace(work, flops=flops)
    sizes = [math.ceil(axis[0] / axis[2]) if left in _SAME else _slid(*axis) for axis in axes]
    return [(channels, *sizes)], work


def _convolution_1d(line: _Line, shapes: list[Shape]) -> Inferred:
    given, size = shapes[0]
    kernel, stride, left = line.get(1), line.get(3, 1), line.get(4)
    window, padding = line.get(2, 1) * (kernel - 1) + 1, left + line.get(15, left)
    length = math.ceil(size / stride) if left in _SAME else _slid(size, window, stride, padding)
    return [(line.get(0), length)], convolution(line.get(0), given // line.get(7, 1), kernel, stride)


def _pooling(line: _Line, shapes: list[Shape]) -> Inferred:
    channels, *space = _image(shapes[0])
    if line.get(4):
        return [(channels,)], Work("reduce")
    if line.get(7):
        wanted = (line.get(18, line.get(8)), line.get(8))
        sizes = [old if new == _REST else new for old, new in zip(space, wanted, strict=True)]
        return [(channels, *sizes)], Work("reduce")
    kernel, stride, mode = line.pair(1, 0), line.pair(2, 1), line.get(5)
    left, top = line.get(3), line.get(13, line.get(3))
    padding = (top + line.get(15, top), left + line.get(14, left))
    sizes = [
        math.ceil(size / step) if mode >= 2 else _slid(size, window, step, pad, round_up=mode == 0)
        for size, window, step, pad in zip(space, kernel, stride, padding, strict=True)
    ]
    return [(channels, *sizes)], Work(kernel=math.prod(kernel), stride=max(stride))


def _inner_product(line: _Line, shapes: list[Shape]) -> Inferred:
    channels, depth = line.get(0), line.get(2) // line.get(0)
    rows = shapes[0][:1] if shapes[0][1:] == (depth,) else ()
    return [(*rows, channels)], Work(depth=depth, weights=line.get(2))


def _gemm(line: _Line, shapes: list[Shape]) -> Inferred:
    constant_a, constant_b = line.get(4), line.get(5)
    operands = iter(shapes)

    def matrix(transposed: int) -> Shape:
        *rows, columns = next(operands)
        return (columns, math.prod(rows)) if transposed else (math.prod(rows), columns)

    rows, depth = (line.get(7), line.get(9)) if constant_a else matrix(line.get(2))
    columns = line.get(8) if constant_b else matrix(line.get(3))[1]
    weights = depth * (rows * constant_a + columns * constant_b)
    return [(columns, rows) if line.get(14) else (rows, columns)], Work(depth=depth, weights=weights)


def _matmul(line: _Line, shapes: list[Shape]) -> Inferred:
    left, right = shapes
    columns = () if len(right) == 1 else (right[-2 if line.get(0) else -1],)
    return [(*left[:-1], *columns)], Work(depth=left[-1])


def _attention(line: _Line, shapes: list[Shape]) -> Inferred:
    return [shapes[0]] * len(line.outputs), attention(shapes[0][0], line.get(0))


def _recurrent(line: _Line, shapes: list[Shape]) -> Inferred:
    steps, features = shapes[0]
    hidden, directions = line.get(0), 2 if line.get(2) == 2 else 1
    work = recurrence(steps, 1, features, hidden, directions * {"LSTM": 4, "GRU": 3, "RNN": 1}[line.op])
    return [(steps, hidden * directions), *((directions, hidden) for _ in line.outputs[1:])], work


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def _concat(line: _Line, shapes: list[Shape]) -> Inferred:
    axis = line.get(0)
    return [_resized(shapes[0], axis, sum(shape[axis] for shape in shapes))], Work()


def _slice(line: _Line, shapes: list[Shape]) -> Inferred:
    axis, whole = line.get(1), shapes[0][line.get(1)]
    cuts = line.array(2)
    sizes = [len(range(whole)[start:end]) for start, end in zip([0, *cuts], [*cuts, whole], strict=True)]
    if not cuts:
        sizes = []
        for size in line.array(0):
            sizes.append((whole - sum(sizes)) // (len(line.outputs) - len(sizes)) if size == _REST else size)
    return [_resized(shapes[0], axis, size) for size in sizes], Work()


def _crop(line: _Line, shapes: list[Shape]) -> Inferred:
    shape = shapes[0]
    starts, ends, axes = (line.evaluated(key, shapes) for key in (19, 20, 21))
    if not starts and len(shapes) == 2:
        return [(*shape[: len(shape) - len(shapes[1])], *shapes[1])], Work()
    if not starts:
        starts, ends, axes = map(line.array, (9, 10, 11))
    if starts:
        for axis, start, end in zip(axes or range(len(starts)), starts, ends, strict=True):
            kept = range(shape[axis])[0 if start == _REST else start : None if end == _REST else end or None]
            shape = _resized(shape, axis, len(kept))
        return [shape], Work()
    for key in range(min(len(shape), 3)):
        left = shape[-1 - key] - line.get(key) - line.get(key + 6)
        shape = _resized(shape, -1 - key, min(line.get(key + 3), left) if line.get(key + 3) > 0 else left)
    return [shape], Work()


def _padding(line: _Line, shapes: list[Shape]) -> Inferred:
    added = [line.get(key) + line.get(key + 1) for key in (2, 0, 7)] + [0]
    return [tuple(size + more for size, more in zip(shapes[0][::-1], added, strict=False))[::-1]], Work()


def _by_key(sizes: Sequence[int]) -> dict[int, int]:
    """Sizes that are innermost first, by the ids that ncnn gives to width, height, depth and channels."""
    return dict(zip((0, 1, 11, 2) if len(sizes) == 4 else (0, 1, 2), sizes, strict=False))


def _reshape(line: _Line, shapes: list[Shape]) -> Inferred:
    given = {key: line.get(key) for key in (0, 1, 11, 2) if line.get(key, _REST) != _REST}
    if computed := line.evaluated(6, shapes):
        given = _by_key(computed)
    if line.op == "Flatten" or not given:
        return [(math.prod(shapes[0]),) if line.op == "Flatten" else shapes[0]], Work()
    old = _by_key(shapes[0][::-1])
    sizes = [size or old.get(key, 1) for key, size in reversed(given.items())]
    return [
        tuple(math.prod(shapes[0]) // -math.prod(sizes) if size == -1 else size for size in sizes)
    ], Work()


def _permute(line: _Line, shapes: list[Shape]) -> Inferred:
    orders = list(itertools.permutations(shapes[0]))
    return [orders[line.get(0)] if len(shapes[0]) > 1 else shapes[0]], Work()


def _reduction(line: _Line, shapes: list[Shape]) -> Inferred:
    shape, keep = shapes[0], line.get(4)
    axes = range(len(shape)) if line.get(1, 1) else [axis % len(shape) for axis in line.array(3)]
    sizes = tuple(1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes)
    return [sizes or (1,)], Work()


def _interp(line: _Line, shapes: list[Shape]) -> Inferred:
    channels, *space = _image(shapes[0])
    if computed := line.evaluated(9, shapes):
        width, height, *_ = *computed, space[0]
        return [(space[0], width) if len(shapes[0]) == 2 else (channels, height, width)], Work()
    scaled = [int(size * float(line.params.get(key, ["1"])[0])) for key, size in enumerate(space, 1)]
    sizes = shapes[1][-2:] if len(shapes) == 2 else (line.get(3) or scaled[0], line.get(4) or scaled[1])
    return [(channels, *sizes)], Work()


def _pixel_shuffle(line: _Line, shapes: list[Shape]) -> Inferred:
    (channels, height, width), factor = shapes[0], line.get(0, 1)
    if line.op == "Reorg":
        return [(channels * factor**2, height // factor, width // factor)], Work()
    return [(channels // factor**2, height * factor, width * factor)], Work()


def _squeeze(line: _Line, shapes: list[Shape]) -> Inferred:
    sizes = list(shapes[0])
    if line.op == "Squeeze":
        axes = [axis % len(sizes) for axis in line.array(3)] or range(len(sizes))
        return [
            tuple(size for axis, size in enumerate(sizes) if size > 1 or axis not in axes) or (1,)
        ], Work()
    for axis in line.array(3):
        sizes.insert(axis if axis >= 0 else len(sizes) + 1 + axis, 1)
    return [tuple(sizes)], Work()


def _embed(line: _Line, shapes: list[Shape]) -> Inferred:
    return [(math.prod(shapes[0]), line.get(0))], Work(weights=math.prod(shapes[0]) * line.get(0))


def _prior_box(line: _Line, shapes: list[Shape]) -> Inferred:
    smallest, largest, ratios = (len(line.params.get(key, ())) for key in range(3))
    boxes = smallest * (1 + ratios * (1 + line.get(7, 1))) + largest
    return [(2, 4 * boxes * math.prod(shapes[0][-2:]))], Work("copy")


def _detections(line: _Line, shapes: list[Shape]) -> Inferred:
    """How many boxes come out depends on the picture."""
    return [(1, 6)], Work(dynamic=True)


_RULES: dict[str, Callable[[_Line, list[Shape]], Inferred]] = {
    op: rule
    for ops, rule in {
        "Convolution ConvolutionDepthWise Deconvolution DeconvolutionDepthWise": _convolution,
        "Convolution1D ConvolutionDepthWise1D": _convolution_1d,
        "Pooling": _pooling,
        "InnerProduct": _inner_product,
        "Gemm": _gemm,
        "MatMul": _matmul,
        "MultiHeadAttention": _attention,
        "LSTM GRU RNN": _recurrent,
        "Concat": _concat,
        "Slice": _slice,
        "Crop": _crop,
        "Padding": _padding,
        "Reshape Flatten": _reshape,
        "Permute": _permute,
        "Reduction": _reduction,
        "Interp": _interp,
        "PixelShuffle Reorg": _pixel_shuffle,
        "Squeeze ExpandDims": _squeeze,
        "Embed": _embed,
        "PriorBox": _prior_box,
        "DetectionOutput YoloDetectionOutput Yolov3DetectionOutput": _detections,
    }.items()
    for op in ops.split()
}
