"""A config's covariance and signal as arrays, and the spectrum's effective regularisation."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from selftrain.configs.fields import Covariance, Isotropic, PowerLaw, Spectrum, Spiked
from selftrain.configs.settings import Settings

Array = NDArray[np.float64]

LAST_STEP = 1e-9  # Newton's error after a relative step this small is its square
ROUNDING_SHARE = 1e-20  # of βᵀΣβ: the risk of coefficients that are right to ten digits
UNDERFLOW = 1e-140  # a smaller risk has a square that float64 cannot sum


class Eigenspaces(NamedTuple):
    """Distinct eigenvalues with their multiplicities. The coordinates with signal come first, one each.

    Spaces lie on the last axis. The arrays of a batch of runs have one more axis before it.
    """

    values: Array
    counts: Array
    signal: Array

    @classmethod
    def of(cls, config: Settings, t: int = 0) -> Self:
        """The eigenspaces of round t's rows. All rounds of a run are split into the same spaces."""
        return cls._first(space_count(config), config.phase(t).covariance, config.p, signal_of(config))

    @classmethod
    def without_signal(cls, covariance: Covariance, p: int) -> Self:
        count = min(len(covariance.spikes) + 1, p) if isinstance(covariance, Spiked) else p
        return cls._first(1 if isinstance(covariance, Isotropic) else count, covariance, p, np.empty(0))

    @classmethod
    def _first(cls, count: int, covariance: Covariance, p: int, signal: Array) -> Self:
        counts = np.ones(count)
        counts[-1] += p - count
        return cls(leading_eigenvalues(covariance, count), counts, signal)

    @property
    def rank(self) -> Array:
        return self.total(self.values > 0)

    @property
    def least(self) -> Array:
        """The least eigenvalue above 0."""
        return np.asarray(self.values.min(axis=-1, where=self.values > 0, initial=np.inf))

    def total(self, terms: NDArray[Any]) -> Array:
        """The sum over all p coordinates."""
        return dot(self.counts, terms)

    def kappa(self, rows: Array | float, ridge: Array | float) -> Array:
        """The root κ of ridge/κ + Σ s/(s + κ) / rows = 1, or 0 for a ridgeless fit with rank < rows.

        The left side is convex and falls with κ, so Newton's steps from below rise to the root and
        never pass it. Directions with s > κ enter as 1 − κ/(s + κ), which keeps the small terms exact.
        """
        kappa = np.asarray(ridge + self.least * np.maximum(self.rank / rows - 1, 0))
        unsolved = kappa > 0
        while unsolved.any():
            at = np.where(unsolved, kappa, 1)
            scale = self.values + at[..., None]
            kept, lost = self.values / scale, at[..., None] / scale
            strong, by_ridge = kept > 0.5, rows * ridge / at
            excess = self.total(strong) - rows + self.total(np.where(strong, -lost, kept))
            step = (by_ridge + excess) / (by_ridge + self.total(kept * lost))
            kappa = np.where(unsolved, kappa * (1 + step), kappa)
            unsolved &= step >= LAST_STEP
        return kappa


def dot(left: NDArray[Any], right: NDArray[Any]) -> Array:
    """Along the last axis. No BLAS, so no dependence on its kernel or threads."""
    products: Array = np.einsum("...i,...i->...", left, right)
    return products


def space_count(config: Settings) -> int:
    """Over a unit bulk, all that follows the spikes and the signal is one space."""
    if any(phase.spikes is None for phase in config.phases):
        return config.p
    return min(max(config.spike_count, config.signal_length) + 1, config.p)


def leading_eigenvalues(covariance: Covariance, count: int) -> Array:
    if isinstance(covariance, PowerLaw):
        return _power_law(covariance, count)
    if isinstance(covariance, Spectrum):
        return np.array(covariance.eigenvalues[:count])
    return _padded(covariance.spikes if isinstance(covariance, Spiked) else (), count, 1.0)


def leading_signal(config: Settings, count: int) -> Array:
    signal = config.signal
    return _power_law(signal, count) if isinstance(signal, PowerLaw) else _padded(signal, count, 0.0)


def signal_of(config: Settings) -> Array:
    """β's coordinates, as far as the config gives them."""
    return leading_signal(config, config.signal_length)


def null_risk(config: Settings) -> float:
    """βᵀΣβ, the risk of predicting zero."""
    return float(
        (leading_eigenvalues(config.covariance, config.signal_length) * signal_of(config) ** 2).sum()
    )


def rounding_floor(config: Settings) -> float:
    """A simulated risk below this cannot be told from 0."""
    return ROUNDING_SHARE * null_risk(config) + UNDERFLOW


def _power_law(law: PowerLaw, count: int) -> Array:
    return np.asarray(np.arange(1.0, count + 1) ** -law.alpha)


def _padded(values: tuple[float, ...], count: int, fill: float) -> Array:
    padded = np.full(count, fill)
    padded[: len(values)] = values[:count]
    return padded
