"""How much slower or faster than its roofline each kind of kernel is, as a calibration has found.

The logarithm of the factor is a Gaussian process's mean: a weighted sum of a layer's similarity to the layers
that were probed. Far from all of them it returns to the kernel's usual factor, and the roofline alone scales it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from hilbench.formats.graph import GraphLayer
from hilbench.formats.graph.kinds import CONVOLUTIONS, HEAVY
from hilbench.inputs.schema import Schema
from hilbench.vocabulary import ELEMENT_BYTES, Precision

Array = NDArray[np.float64]

# What tells two layers of one kernel apart. Each is a logarithm to the base 2, or 0 for no and 1 for yes.
Trait = Literal[
    "positions",  # pixels or rows; for an operator that does not multiply, its values
    "channels",
    "depth",  # the channels that each sum is over, or the values that lie together
    "window",
    "stride",
    "shrinking",  # the input over the output
    "channel_block",  # the largest power of two, up to 16, that divides the channels
    "depth_block",
    "grouped",  # or, if each sum is over one channel, it has several outputs for each
    "footprint",  # the weights of the whole network, which decide how many stay in a cache
    "after_convolution",  # a runtime may have to change the layout there
]
TRAITS: tuple[Trait, ...] = get_args(Trait)

_SIZES = [TRAITS.index(trait) for trait in ("positions", "channels", "depth", "window")]
_BEYOND = 2.0  # four times the largest size that was probed, or a quarter of the smallest
_LARGEST_BLOCK = 16
_LARGEST_LOG_FACTOR = 8.0


@dataclass(frozen=True)
class Kernels:
    """Layers as a correction sees them. A label is a precision, a class of operator and a kernel's name."""

    labels: NDArray[np.str_]
    traits: Array

    @classmethod
    def of(cls, layers: Sequence[GraphLayer], precisions: Sequence[Precision]) -> "Kernels":
        pairs = list(zip(layers, precisions, strict=True))
        footprint = sum(layer.weight_elements * ELEMENT_BYTES[precision] for layer, precision in pairs)
        is_mixed = any(layer.precision == "fp32" for layer in layers)
        labels = [
            (precision, layer.kind, "dynamic-" * (is_mixed and precision == "int8") + layer.kernel_name)
            for layer, precision in pairs
        ]
        sizes = np.array([_sizes(layer, layers, footprint) for layer in layers], dtype=float)
        return cls(np.array(labels), np.log2(np.maximum(sizes, 1e-9)).round(1))

    @classmethod
    def joined(cls, parts: Sequence["Kernels"]) -> "Kernels":
        return cls(
            *(np.concatenate([getattr(part, name) for part in parts]) for name in ("labels", "traits"))
        )

    def __len__(self) -> int:
        return len(self.traits)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Kernels":
        return Kernels(self.labels[rows], self.traits[rows])

    def distinct(self) -> tuple["Kernels", NDArray[np.intp]]:
        """Each kernel once, and where in those each of these is."""
        codes = np.unique(self.labels, return_inverse=True)[1].reshape(self.labels.shape)
        _, firsts, places = np.unique(np.hstack([codes, self.traits]), True, True, axis=0)
        return self[firsts], places.ravel()

    def by_kind(self) -> dict[str, NDArray[np.intp]]:
        kinds = self.labels[:, 1]
        return {str(kind): np.flatnonzero(kinds == kind) for kind in np.unique(kinds)}


def _sizes(layer: GraphLayer, layers: Sequence[GraphLayer], footprint: int) -> tuple[float, ...]:
    """In the order of `TRAITS`. A yes is 2, and a no 1."""
    read, written, multiplies = (
        max(layer.input_elements, 1),
        max(layer.output_elements, 1),
        layer.kind in HEAVY,
    )
    positions = written / layer.channels if multiplies else max(read, written)
    is_grouped = (
        layer.kind in ("conv", "pointwise") and read > 1.9 * layer.depth * positions * layer.stride**2
    )
    is_grouped |= layer.kind == "depthwise" and written * layer.stride**2 > 2.9 * read
    depth = layer.depth if multiplies else layer.contiguous
    return (
        positions,
        layer.channels,
        depth,
        layer.kernel,
        layer.stride,
        1 if multiplies else read / written,
        math.gcd(layer.channels, _LARGEST_BLOCK),
        math.gcd(depth, _LARGEST_BLOCK) if multiplies else 1,
        1 + is_grouped,
        max(footprint, 1 << 16) if multiplies and layer.weight_elements else 1,
        1 + (not multiplies and any(layers[source].kind in CONVOLUTIONS for source in layer.sources)),
    )


Scale = Annotated[float, Field(ge=1e-3, le=1e3)]
Variance = Annotated[float, Field(ge=0, le=1e3)]


class Covariance(Schema):
    """How alike the factors of two layers are expected to be. A profile stores it, since its weights depend on it.

    The variances are those of a class of operator, of a kernel in it, of a single trait's effect on either, and
    of the traits' joint effect. Two precisions share `across_precisions` of each. `own` is what a layer shares
    with none but its equals.
    """

    length_scales: Annotated[tuple[Scale, ...], Field(min_length=len(TRAITS), max_length=len(TRAITS))]
    kind: Variance
    kernel: Variance
    single: Variance
    joint: Variance
    own: Variance = 0.0
    across_kernels: Annotated[float, Field(ge=0, le=1)]
    across_precisions: Annotated[float, Field(ge=0, le=1)]

    def between(self, first: Kernels, second: Kernels) -> Array:
        """For kernels of one class of operator. Different classes have nothing in common."""
        precision, name = (np.equal.outer(first.labels[:, at], second.labels[:, at]) for at in (0, 2))
        squares, single = np.zeros(name.shape), np.zeros(name.shape)
        for ours, theirs, scale in zip(first.traits.T, second.traits.T, self.length_scales, strict=True):
            distance = np.abs(np.subtract.outer(ours, theirs)) / scale
            squares += distance**2
            single += np.exp(-distance) / len(TRAITS)
        by_shape = self.single * single + self.joint * np.exp(-np.sqrt(squares))
        alike = self.kind + self.kernel * name + by_shape * np.where(name, 1, self.across_kernels)
        equal = precision & name & (squares == 0)
        return np.asarray(alike * np.where(precision, 1, self.across_precisions) + self.own * equal)


class Corrections(Schema):
    """`kernels` has a text for each label, with a line for each probed layer: its weight, then its traits."""

    covariance: Covariance
    kernels: dict[str, str] = Field(default_factory=dict)

    @field_validator("kernels")
    @classmethod
    def _are_tables(cls, kernels: dict[str, str]) -> dict[str, str]:
        _parsed(kernels)
        return kernels

    @classmethod
    def of(cls, covariance: Covariance, probed: Kernels, weights: Array) -> "Corrections":
        lines: dict[str, list[str]] = {}
        for label, weight, traits in zip(probed.labels.tolist(), weights, probed.traits, strict=True):
            lines.setdefault(" ".join(label), []).append(
                f"{weight:.4g} {' '.join(f'{t:g}' for t in traits)}\n"
            )
        return cls(covariance=covariance, kernels={label: "".join(lines[label]) for label in sorted(lines)})

    @cached_property
    def _probed(self) -> tuple[Kernels, Array]:
        return _parsed(self.kernels)

    def factors(self, layers: Kernels) -> Array:
        (probed, weights), (distinct, places) = self._probed, layers.distinct()
        known, logarithms = probed.by_kind(), np.zeros(len(distinct))
        for kind, rows in distinct.by_kind().items():
            if kind in known:
                others = known[kind]
                logarithms[rows] = self.covariance.between(distinct[rows], probed[others]) @ weights[others]
        return np.asarray(np.exp(np.clip(logarithms, -_LARGEST_LOG_FACTOR, _LARGEST_LOG_FACTOR))[places])

    def unprobed(self, layers: Kernels) -> list[str | None]:
        """For each layer, what no probe was like."""
        probed, (distinct, places) = self._probed[0], layers.distinct()
        lacks: list[str | None] = []
        for label, traits in zip(distinct.labels, distinct.traits[:, _SIZES], strict=True):
            sizes = probed.traits[(probed.labels == label).all(axis=1)][:, _SIZES]
            kernel = f"{label[2]} in {label[0]}"
            if not len(sizes):
                lacks.append(kernel)
            else:
                is_beyond = (traits < sizes.min(axis=0) - _BEYOND) | (traits > sizes.max(axis=0) + _BEYOND)
                lacks.append(f"{kernel} of such sizes" if is_beyond.any() else None)
        return [lacks[place] for place in places]


def _parsed(kernels: dict[str, str]) -> tuple[Kernels, Array]:
    labels, tables = [], [np.empty((0, 1 + len(TRAITS)))]
    for label, text in kernels.items():
        rows = [line.split() for line in text.splitlines() if line.strip()]
        if len(label.split()) != 3 or any(len(row) != 1 + len(TRAITS) for row in rows):
            raise ValueError(f"'{label}' is not as `hilbench calibrate` wrote it")
        labels += [label.split()] * len(rows)
        tables.append(np.array(rows, dtype=float).reshape(-1, 1 + len(TRAITS)))
    table = np.concatenate(tables)
    if not np.isfinite(table).all():
        raise ValueError("a weight or a trait is not a finite number")
    return Kernels(np.array(labels, dtype=str).reshape(-1, 3), table[:, 1:]), table[:, 0]
