"""One round by the deterministic equivalent, from which the plain, filtered and rescaled theories follow."""

from typing import NamedTuple, Self

import numpy as np

from selftrain.generator.spectrum import UNDERFLOW, Array, dot
from selftrain.generator.theory.batch import Fits


class Course(NamedTuple):
    """What a theory says of a batch. Each array has the moving rounds on its first axis, and then runs."""

    bias: Array
    variance: Array
    floor: Array  # no later round's risk is below this
    spread: Array | float = 0.0  # how far, as a share of the risk, variation between trials may lift the mean

    @property
    def risk(self) -> Array:
        return self.bias + self.variance


class Shrinkage(NamedTuple):
    """What one round does to each eigenspace, whose eigenvalue is s. With the momentum m, η is 1 − m."""

    noise: Array
    kappa: Array
    spare: Array  # 1 − Σq/n, which is λ/κ: the share of the labels that a fit leaves in its residual
    slack: Array  # d = 1 − Σq²/n, which vanishes at the interpolation threshold
    kept: Array  # m + ηq, where q = s/(s + κ)
    lost: Array  # η (1 − q)
    unfitted: Array  # s (1 − q)², summed over the space: the label variance that a unit coefficient leaves
    intake: Array  # η²q²/(n s): the variance that a coefficient takes in from a unit of effective noise

    @classmethod
    def of(cls, fits: Fits) -> Self:
        spaces, rows, noise, ridge, momentum = fits
        kappa = spaces.kappa(rows, ridge)
        seen = spaces.values > 0  # a fit is 0 along the others, even where κ is
        scale = np.where(seen, spaces.values + kappa[:, None], 1)
        kept, lost = spaces.values / scale, np.where(seen, kappa[:, None] / scale, 1)
        spare = np.divide(ridge, kappa, out=(rows - spaces.rank) / rows, where=kappa > 0)
        slack = spare + spaces.total(kept * lost) / rows
        unfitted = spaces.counts * spaces.values * lost**2
        intake = kept / scale / rows[:, None]
        step = 1 - momentum[:, None]
        carried = momentum[:, None] + step * kept
        return cls(noise, kappa, spare, slack, carried, step * lost, unfitted, step**2 * intake)

    def taken_in(self, mean: Array, variance: Array) -> Array:
        """The variance that each coefficient gains, given the teacher's moments.

        It comes from γ²: the label noise, plus the part of the teacher that the student cannot fit.
        """
        unfitted = dot(self.unfitted[:, : mean.shape[1]], mean * mean) + dot(self.unfitted, variance)
        return ((self.noise + unfitted) / self.slack)[:, None] * self.intake

    def from_ridge(self, signal: Array) -> Array:
        """The share of a fit's variance that its ridge causes by leaving signal unfitted, if p is near n."""
        unfitted = dot(self.unfitted[:, : signal.shape[1]], signal * signal)
        from_signal = unfitted / (self.noise + unfitted + UNDERFLOW)
        return from_signal * self.spare / self.slack * (1 - self.slack)


def first_model(fits: Fits) -> tuple[Array, Array, Array]:
    """For a signal on one spike: round 0's mean and variance there, and the squared norm of its bulk."""
    step, (_, counts, signal) = Shrinkage.of(fits), fits.spaces
    variance = step.taken_in(signal, np.zeros(counts.shape))
    return step.kept[:, 0] * signal[:, 0], variance[:, 0], dot(counts[:, 1:], variance[:, 1:])


def clarity(fits: Fits) -> Array:
    """How well round 0 finds the signal: its squared mean on the spike, over its variance there."""
    mean, variance, _ = first_model(fits)
    energy = np.where(np.abs(mean) > UNDERFLOW, mean**2, 0)  # a fainter signal is lost to rounding
    return np.divide(energy, variance, out=np.where(energy, np.inf, 0), where=variance > 0)
