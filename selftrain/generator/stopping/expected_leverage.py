"""iGCV with `"leverage": "expected"`: the one definition that every engine samples.

iGCV is mean((y − X₀β̂ₜ + hₜg)²), with hₜ = tr(Pₜ ⋯ P₁P₀)/n and g = nK⁻¹y/tr K⁻¹. Each later Pₜ is replaced by
diag(q), the deterministic equivalent of its mean, so that hₜ = Σᵢ qᵢᵗ (P₀)ᵢᵢ/n.
The covariance decides the rest:

- Over a unit bulk, round 0 stays as it was drawn, so iGCV at t = 0 is the exact GCV.
- Otherwise (P₀)ᵢᵢ is replaced by round 0's qᵢ too, and tr K⁻¹ by 1/κ. That is coarser, but no sampler
  has those traces at O(p).

This uses Σ, so it is a device for simulation, and no rule for users' data.
"""

from functools import lru_cache

import numpy as np

from selftrain.configs import Config
from selftrain.generator.fits.ridge import Ridge
from selftrain.generator.spectrum import Array, Eigenspaces, leading_eigenvalues


class ExpectedTraces:
    """A config's expected traces, over its first `count` coordinates. The last may stand for a whole bulk."""

    def __init__(self, config: Config, count: int) -> None:
        self._n, self._rounds = config.n, config.T + 1
        self._kappa, self._first = _kappa(config, 0), _kept_shares(config, 0, count)
        self._later = _kept_shares(config, min(config.T, 1), count)
        self.wide = config.phase(0).rank(config.p) >= config.n

    def leverages(self, diagonal: Array | None = None) -> Array:
        """hₜ by round, from P₀'s diagonal (with trials on a second axis, if any), or else from its mean."""
        diagonal = self._first if diagonal is None else diagonal
        leverages, power = np.empty((self._rounds, *diagonal.shape[1:])), np.ones(len(diagonal))
        for t in range(self._rounds):
            leverages[t] = power @ diagonal / self._n
            power *= self._later
        return leverages

    def from_dual(self, dual: Array) -> Array:
        """g from K⁻¹y, with tr K⁻¹ replaced. For a `wide` design, whose residuals may be 0."""
        return self._n * self._kappa * dual

    def from_residuals(self, residuals: Array) -> Array:
        """The same g from y − X₀β̂₀, for a design that is not `wide`, whose K may be singular."""
        return residuals / (1 - float(self._first.sum()) / self._n)


class ExpectedIGCV:
    """The estimate on explicit matrices: `first` is round 0's design, and y its labels."""

    def __init__(self, config: Config, first: Ridge, y: Array) -> None:
        self._X, self._y, self._g = first.X, y, first.gcv_residuals(y)
        traces = ExpectedTraces(config, config.p)
        if config.spikes is not None:
            self._leverages = traces.leverages(np.square(first.root(), dtype=float).sum(axis=0))
            return
        self._leverages, coef = traces.leverages(), first.fit(y)
        # Rademacher rows can repeat. With no ridge K then has no inverse, and the trial keeps its own g.
        invertible = first.penalty or first.rank == len(y)
        if not traces.wide:
            self._g = traces.from_residuals(y - first.X @ coef)
        elif invertible and y.any():  # g is a multiple of K⁻¹y, and X₀ᵀK⁻¹y = β̂₀ says which
            self._g = traces.from_dual(self._g * (np.linalg.norm(coef) / np.linalg.norm(self._g @ first.X)))

    def estimate(self, t: int, coef: Array) -> float:
        """iGCV for round t's coefficients."""
        return float(np.mean((self._y - self._X @ coef + self._leverages[t] * self._g) ** 2))


@lru_cache(maxsize=2)  # a run's two phases; each dense trial, and each block of others, asks again
def _kappa(config: Config, t: int) -> float:
    return float(Eigenspaces.of(config, t).kappa(config.phase(t).rows, config.phase(t).ridge))


def _kept_shares(config: Config, t: int, count: int) -> Array:
    """q = s/(s + κ) for round t's first `count` eigenvalues s. Where s is 0, so is q."""
    values = leading_eigenvalues(config.phase(t).covariance, count)
    return np.divide(values, values + _kappa(config, t), out=np.zeros(count), where=values > 0)
