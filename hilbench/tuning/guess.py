"""What a figure may be at the settings that were not tried, going by those that were: a Gaussian process."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Array = NDArray[np.float64]

MAX_KNOWN = 300  # the work grows with the cube
# The data choose how far a setting speaks for others, and how much of the figure follows no pattern.
_REACHES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)
_ROUGHNESSES = tuple(4.0**power for power in range(-5, 4))


@dataclass(frozen=True)
class Guess:
    """For every setting."""

    mean: Array
    deviation: Array

    def chance_below(self, limit: float) -> Array:
        return np.asarray(ndtr((limit - self.mean) / self.deviation))


def places_of(settings: Sequence[Mapping[str, Any]]) -> Array:
    """A row for each setting, a column for each key. Numbers lie in order from 0 to 1; names count 0, 1, 2."""
    columns = []
    for key in dict.fromkeys(key for setting in settings for key in setting):
        values = [setting.get(key) for setting in settings]
        ordered = all(isinstance(value, int | float) for value in values)
        ranks = np.unique(np.array(values if ordered else list(map(str, values))), return_inverse=True)[1]
        columns.append(ranks / (max(ranks.max(), 1) if ordered else 1))
    return np.array(columns).T


def guess(places: Array, known: Mapping[int, float]) -> Guess:
    """`known` has the figure by index in `places`."""
    indices = list(known)[:: math.ceil(len(known) / MAX_KNOWN)]
    values = np.array([known[index] for index in indices])
    if values.min() == values.max():
        return Guess(np.full(len(places), values[0]), np.full(len(places), 1e-9))
    offsets = values - values.mean()
    # Any two names are as far apart as a key's smallest and largest number.
    distances = np.sqrt(sum(np.minimum((key[:, None] - key[indices]) ** 2, 1) for key in places.T))
    fits = []
    for reach in _REACHES:
        strengths, patterns = np.linalg.eigh(_likeness(distances[indices], reach))
        squares = (offsets @ patterns) ** 2
        for roughness in _ROUGHNESSES:
            variances = strengths + roughness
            scale = (squares / variances).mean()
            misfit = len(indices) * math.log(scale) + np.log(variances).sum()
            fits.append((misfit, reach, roughness, scale, patterns, variances))
    _, reach, roughness, scale, patterns, variances = min(fits, key=lambda fit: fit[0])
    whitening = patterns / np.sqrt(variances)
    shared = _likeness(distances, reach) @ whitening
    unexplained = np.maximum(1 - (shared**2).sum(axis=1), 0) + roughness
    return Guess(values.mean() + shared @ (offsets @ whitening), np.sqrt(scale * unexplained))


def _likeness(distances: Array, reach: float) -> Array:
    """Matérn's 3/2 kernel, which allows for kinks."""
    scaled = math.sqrt(3) * distances / reach
    return np.asarray((1 + scaled) * np.exp(-scaled))
