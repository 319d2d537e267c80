"""What a fit believes before it has seen a device: a typical SoC, and how devices differ from it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from hilbench.model.compute import Compute, load_compute, prior
from hilbench.model.costs import Array
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.solver import UNKNOWNS, assumed_covariance
from hilbench.vocabulary import Unit

NCNN_TYPICAL = Path(__file__).with_name("ncnn_typical.yaml")
NCNN_COVARIANCE = Path(__file__).with_name("ncnn_covariance.json")


@dataclass(frozen=True)
class Prior:
    """`covariances` are those of the solver's unknowns, for the units where they have been learnt."""

    typical: Compute
    covariances: Mapping[Unit, Array] = field(default_factory=dict)

    def covariance(self, unit: Unit) -> Array:
        return self.covariances.get(unit, assumed_covariance())


def prior_for(measurements: Sequence[Measurement]) -> Prior:
    """What many devices have shown of ncnn's kernels would mislead a fit to another runtime."""
    if all(Path(measurement.network).suffix.lower() == ".param" for measurement in measurements):
        return _ncnn_prior()
    return Prior(prior())


@cache
def _ncnn_prior() -> Prior:
    rows_by_unit = json.loads(NCNN_COVARIANCE.read_bytes())
    return Prior(
        load_compute(NCNN_TYPICAL),
        {unit: _covariance(rows) for unit, rows in rows_by_unit.items()},
    )


def _covariance(rows: Mapping[str, Sequence[float]]) -> Array:
    """The file has a row for each unknown by name, and its columns are in the order of its rows."""
    order = [list(rows).index(name) for name in UNKNOWNS]
    return np.array(list(rows.values()))[np.ix_(order, order)]
