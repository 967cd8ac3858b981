"""A config's covariance and signal as arrays, and the spectrum's effective regularisation."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from selftrain.configs import Config
from selftrain.configs.fields import PowerLaw, Spectrum

Array = NDArray[np.float64]


class Eigenspaces(NamedTuple):
    """Distinct eigenvalues with their multiplicities. The coordinates with signal come first, one each."""

    values: Array
    counts: Array
    signal: Array

    @classmethod
    def of(cls, config: Config) -> Self:
        listed = config.p if config.spikes is None else max(len(config.spikes), len(config.signal))
        values = leading_eigenvalues(config, min(listed + 1, config.p))
        counts = np.ones(len(values))
        counts[listed:] = config.p - listed
        return cls(values, counts, np.array(config.signal, dtype=float))

    def total(self, terms: Array) -> float:
        """The sum over all p coordinates. No BLAS, so no dependence on its kernel or threads."""
        return float(np.einsum("i,i", self.counts, terms))

    def kappa(self, rows: int, ridge: float) -> float:
        """The root κ of ridge/κ + Σ λ/(λ + κ) / rows = 1, or 0 for a ridgeless fit with p < rows.

        The left side is convex and falls with κ, so Newton's steps from below rise to the root and
        never pass it. Directions with λ > κ enter as 1 − κ/(λ + κ), which keeps the small terms exact.
        """
        p = self.counts.sum()
        kappa = ridge + float(self.values.min() * max(p / rows - 1, 0))
        while kappa:
            kept, lost = self.values / (self.values + kappa), kappa / (self.values + kappa)
            strong = kept > 0.5
            excess = self.counts[strong].sum() - rows + self.total(np.where(strong, -lost, kept))
            step = (rows * ridge / kappa + excess) / (rows * ridge / kappa + self.total(kept * lost))
            kappa *= 1 + float(step)
            if step < 1e-9:
                break
        return kappa


def leading_eigenvalues(config: Config, count: int) -> Array:
    if isinstance(config.covariance, PowerLaw):
        return np.arange(1.0, count + 1) ** -config.covariance.alpha
    listed = config.covariance.eigenvalues if isinstance(config.covariance, Spectrum) else config.spikes
    return _padded(listed or (), count, 1.0)


def leading_signal(config: Config, count: int) -> Array:
    return _padded(config.signal, count, 0.0)


def tracked_directions(config: Config) -> tuple[Array, Array]:
    """Strength and signal of each spike over a unit bulk. Signal in the bulk is one more spike, of 1."""
    spikes = len(config.spikes or ())
    signal = leading_signal(config, config.tracked)
    signal[spikes:] = np.sqrt(np.square(config.signal[spikes:]).sum())
    return leading_eigenvalues(config, config.tracked), signal


def null_risk(config: Config) -> float:
    """βᵀΣβ, the risk of predicting zero."""
    return float((leading_eigenvalues(config, len(config.signal)) * np.square(config.signal)).sum())


def rounding_floor(config: Config) -> float:
    """A simulated risk below this cannot be told from 0."""
    return 1e-20 * null_risk(config) + 1e-140  # below the second term, a risk's square underflows


def _padded(values: tuple[float, ...], count: int, fill: float) -> Array:
    padded = np.full(count, fill)
    padded[: len(values)] = values[:count]
    return padded
