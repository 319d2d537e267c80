"""A Gaussian process: what a figure may be at the settings that were not tried, going by those that were."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Array = NDArray[np.float64]

MAX_OBSERVATIONS = 300  # the work grows with the cube
# The grid on which the marginal likelihood is maximised. The noise is a share of the signal's variance.
_LENGTH_SCALES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)
_NOISES = tuple(4.0**power for power in range(-5, 4))


@dataclass(frozen=True)
class Posterior:
    """For every setting."""

    mean: Array
    stdev: Array

    def probability_below(self, limit: float) -> Array:
        return np.asarray(ndtr((limit - self.mean) / self.stdev))


def coordinates_of(settings: Sequence[Mapping[str, Any]]) -> Array:
    """A row for each setting, a column for each key. Numbers lie in order from 0 to 1; names count 0, 1, 2."""
    columns = []
    for key in dict.fromkeys(key for setting in settings for key in setting):
        values = [setting.get(key) for setting in settings]
        ordered = all(isinstance(value, int | float) for value in values)
        ranks = np.unique(np.array(values if ordered else list(map(str, values))), return_inverse=True)[1]
        columns.append(ranks / (max(ranks.max(), 1) if ordered else 1))
    return np.array(columns).T


def posterior(coordinates: Array, observed: Mapping[int, float]) -> Posterior:
    """`observed` has the figure by index in `coordinates`."""
    indices = list(observed)[:: math.ceil(len(observed) / MAX_OBSERVATIONS)]
    values = np.array([observed[index] for index in indices])
    if values.min() == values.max():
        return Posterior(np.full(len(coordinates), values[0]), np.full(len(coordinates), 1e-9))
    centred = values - values.mean()
    # Any two names are as far apart as a key's smallest and largest number.
    distances = np.sqrt(sum(np.minimum((key[:, None] - key[indices]) ** 2, 1) for key in coordinates.T))
    fits = []
    for length_scale in _LENGTH_SCALES:
        # One decomposition serves every noise, which only shifts the eigenvalues.
        eigenvalues, eigenvectors = np.linalg.eigh(_kernel(distances[indices], length_scale))
        squares = (centred @ eigenvectors) ** 2
        for noise in _NOISES:
            variances = eigenvalues + noise
            signal_variance = (squares / variances).mean()
            deviance = len(indices) * math.log(signal_variance) + np.log(variances).sum()
            fits.append((deviance, length_scale, noise, signal_variance, eigenvectors / np.sqrt(variances)))
    _, length_scale, noise, signal_variance, whitening = min(fits, key=lambda fit: fit[0])
    covariances = _kernel(distances, length_scale) @ whitening
    unexplained = np.maximum(1 - (covariances**2).sum(axis=1), 0) + noise
    mean = values.mean() + covariances @ (centred @ whitening)
    return Posterior(mean, np.sqrt(signal_variance * unexplained))


def _kernel(distances: Array, length_scale: float) -> Array:
    """Matérn 3/2, which allows for kinks."""
    scaled = math.sqrt(3) * distances / length_scale
    return np.asarray((1 + scaled) * np.exp(-scaled))
