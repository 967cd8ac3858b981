"""A config's covariance and signal as arrays, and the spectrum's effective regularisation."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from selftrain.configs.fields import Covariance, PowerLaw, Spectrum, Spiked
from selftrain.configs.settings import Settings

Array = NDArray[np.float64]

LAST_STEP = 1e-9  # Newton's error after a relative step this small is its square
ROUNDING_SHARE = 1e-20  # of βᵀΣβ: the risk of coefficients that are right to ten digits
UNDERFLOW = 1e-140  # a smaller risk has a square that float64 cannot sum


class Eigenspaces(NamedTuple):
    """Distinct eigenvalues with their multiplicities. The coordinates with signal come first, one each."""

    values: Array
    counts: Array
    signal: Array

    @classmethod
    def of(cls, config: Settings, t: int = 0) -> Self:
        """Those of round t's rows. All rounds of a run are split into the same spaces."""
        unit_bulk = all(phase.spikes is not None for phase in config.phases)
        listed = max(config.spike_count, config.signal_length) if unit_bulk else config.p
        values = leading_eigenvalues(config.phase(t).covariance, min(listed + 1, config.p))
        counts = np.ones(len(values))
        counts[listed:] = config.p - listed
        return cls(values, counts, signal_of(config))

    @property
    def rank(self) -> float:
        return float(self.counts[self.values > 0].sum())

    def total(self, terms: Array) -> float:
        """The sum over all p coordinates. No BLAS, so no dependence on its kernel or threads."""
        return float(np.einsum("i,i", self.counts, terms))

    def kappa(self, rows: int, ridge: float) -> float:
        """The root κ of ridge/κ + Σ s/(s + κ) / rows = 1, or 0 for a ridgeless fit with rank < rows.

        The left side is convex and falls with κ, so Newton's steps from below rise to the root and
        never pass it. Directions with s > κ enter as 1 − κ/(s + κ), which keeps the small terms exact.
        """
        kappa = ridge + float(self.values[self.values > 0].min() * max(self.rank / rows - 1, 0))
        while kappa:
            kept, lost = self.values / (self.values + kappa), kappa / (self.values + kappa)
            strong = kept > 0.5
            excess = self.counts[strong].sum() - rows + self.total(np.where(strong, -lost, kept))
            step = (rows * ridge / kappa + excess) / (rows * ridge / kappa + self.total(kept * lost))
            kappa *= 1 + float(step)
            if step < LAST_STEP:
                break
        return kappa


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


def tracked_directions(config: Settings, t: int = 0) -> tuple[Array, Array]:
    """Each spike's strength in round t, and its signal. Signal in the unit bulk is one more spike, of 1."""
    spikes = config.spike_count
    signal = leading_signal(config, config.tracked)
    signal[spikes:] = np.sqrt(np.square(signal_of(config)[spikes:]).sum())
    return leading_eigenvalues(config.phase(t).covariance, config.tracked), signal


def null_risk(config: Settings) -> float:
    """βᵀΣβ, the risk of predicting zero."""
    return float(
        (leading_eigenvalues(config.covariance, config.signal_length) * signal_of(config) ** 2).sum()
    )


def rounding_floor(config: Settings) -> float:
    """A simulated risk below this cannot be told from 0."""
    return ROUNDING_SHARE * null_risk(config) + UNDERFLOW


def _power_law(law: PowerLaw, count: int) -> Array:
    return np.arange(1.0, count + 1) ** -law.alpha


def _padded(values: tuple[float, ...], count: int, fill: float) -> Array:
    padded = np.full(count, fill)
    padded[: len(values)] = values[:count]
    return padded
