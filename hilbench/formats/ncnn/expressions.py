"""Sizes that a layer works out from its inputs' shapes, such as `*(0w,2),1h`. They follow ncnn's expression.cpp."""

import math
import operator
import re
import struct
from collections.abc import Callable, Sequence

from hilbench.formats.graph.builder import Shape

Number = int | float  # ncnn keeps the two apart, as C does

_MATH = "acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log log10 sin sinh sqrt tan tanh trunc"
_UNARY: dict[str, Callable[..., Number]] = {
    **{name: getattr(math, name) for name in _MATH.split()},
    "abs": abs,
    "neg": operator.neg,
    "sign": lambda a: (a > 0) - (a < 0) + 0 * a,
    "square": lambda a: a * a,
    "round": lambda a: math.trunc(a + math.copysign(0.5, a)),
    "reciprocal": lambda a: 1 / a,
    "rsqrt": lambda a: 1 / math.sqrt(a),
}
_BINARY: dict[str, Callable[..., Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda a, b: math.trunc(a / b) if isinstance(a + b, int) else float(math.floor(_stored(a / b))),
    "max": max,
    "min": min,
    "pow": math.pow,
    "fmod": math.fmod,
    "remainder": lambda a, b: float(a % b),
    "atan2": math.atan2,
    "logaddexp": lambda a, b: math.log(math.exp(a) + math.exp(b)),
    "and": lambda a, b: int(a) & int(b),
    "or": lambda a, b: int(a) | int(b),
    "xor": lambda a, b: int(a) ^ int(b),
    "lshift": lambda a, b: int(a) << min(int(b), 32),
    "rshift": lambda a, b: int(a) >> int(b),
}


def evaluate(expression: str, shapes: Sequence[Shape]) -> list[int]:
    """Operators come before their operands, so the words are read from the end, onto a stack."""
    stack: list[Number] = []
    for word in reversed(re.findall(r'[^(),"]+', expression)):
        if word in _UNARY:
            value = _UNARY[word](stack.pop())
        elif word in _BINARY:
            value = _BINARY[word](stack.pop(), stack.pop())
        elif re.fullmatch("[0-9][whdc]", word):
            value = _size(shapes[int(word[0])], word[1])
        else:
            value = int(float(word)) if float(word).is_integer() else float(word)
        stack.append(_stored(value))
    return [int(value) for value in reversed(stack)]


def _size(shape: Shape, axis: str) -> int:
    axes = "whdc" if len(shape) == 4 else "whc"
    return dict(zip(axes, reversed(shape), strict=False)).get(axis, 1)


def _stored(value: Number) -> Number:
    """In 32 bits, where 0.7 times 10 is 7 and no less."""
    if isinstance(value, float):
        return float(struct.unpack("f", struct.pack("f", value))[0])
    if abs(value) > 2**31:
        raise OverflowError(value)
    return value
