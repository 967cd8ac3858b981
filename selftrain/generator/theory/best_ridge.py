"""The best single ridge fit to round 0's data, by the deterministic equivalent.

The search runs over κ, which rises with the ridge λ = κ (1 − Σq/n), so that no step solves for κ. With
q = s/(s + κ), the bias B = Σ s β² (1 − q)² and d = 1 − Σq²/n, the risk is (B + σ² Σq²/n)/d.
"""

import math
from typing import NamedTuple

import numpy as np

from selftrain.configs import Config
from selftrain.configs.fields import LEAST_RIDGE
from selftrain.generator.spectrum import Array, Eigenspaces

LARGEST_RIDGE = 1e12  # that a config may have
GRID_STEP = 0.25  # in log κ. One eigenvalue's q takes about 4 to fall from 0.9 to 0.1.
GRID_MARGIN = 5.0  # in log κ. Further than this from every eigenvalue, the slope changes sign at most once.
GRID_FLOATS = 2**15  # evaluated at once, which keeps memory linear in p and the arrays in cache
ROOT_TOLERANCE = 1e-14  # in log κ
MAX_STEPS = 500  # bisection alone would take under 60
LEAST_EFFECT = 1e-7  # of λ/(κd) = ∂log κ/∂log λ. A ridge that moves κ by less is rounding error.


class TunedRidge(NamedTuple):
    ridge: float
    risk: float


class _Path(NamedTuple):
    """Round 0's fit as a function of κ. Directions with no variance play no part, and are left out."""

    spaces: Eigenspaces
    energy: Array  # s β², by eigenspace
    rows: int
    noise: float  # σ²

    def _terms(self, kappa: Array) -> tuple[Array, Array, Array, Array]:
        """q, 1 − q, λ/κ and d for each κ. As in `Eigenspaces.kappa`, a q near 1 enters by its complement."""
        values, counts = self.spaces.values, self.spaces.counts
        scale = values + kappa[:, None]
        kept, lost = values / scale, kappa[:, None] / scale
        strong = kept > 0.5
        spare = self.rows - _sums(counts, np.where(strong, 1.0, 0.0))
        spare += _sums(counts, np.where(strong, lost, -kept))
        share = np.maximum(spare, 0) / self.rows
        return kept, lost, share, share + _sums(counts, kept * lost) / self.rows

    def slope(self, log_kappa: Array) -> Array:
        """The risk's derivative in log κ, times d²/2."""
        kept, lost, _, slack = self._terms(np.exp(log_kappa))
        biases = lost**2
        more_bias = slack * _sums(self.energy, biases * kept)
        less_variance = (_sums(self.energy, biases) + self.noise) * _sums(self.spaces.counts, kept**2 * lost)
        return more_bias - less_variance / self.rows

    def fit(self, kappa: float) -> TunedRidge:
        kept, lost, share, slack = self._terms(np.array([kappa]))
        variance = self.noise * _sums(self.spaces.counts, kept**2) / self.rows
        risk = (_sums(self.energy, lost**2) + variance) / slack
        ridge = kappa * share[0] if share[0] > LEAST_EFFECT * slack[0] else 0
        return TunedRidge(float(ridge), float(risk[0]))


def _sums(weights: Array, rows: Array) -> Array:
    """No BLAS, so no dependence on its kernel or threads."""
    sums: Array = np.einsum("i,ki->k", weights, rows)
    return sums


def tuned_ridge(config: Config) -> TunedRidge:
    """The ridge from 0 to 10¹² with the least risk in round 0, by the equivalent, and that risk.

    It depends only on n, p, the covariance, the signal and σ. Where the zero model is best, as with no
    signal, the ridge is 10¹². Among equal risks the least ridge is taken.
    """
    path = _path(config)
    if not path.noise and (not path.energy.any() or path.spaces.rank <= path.rows):
        return TunedRidge(0.0, 0.0)  # the ridgeless fit is β itself
    least, largest = (path.spaces.kappa(path.rows, ridge) for ridge in (LEAST_RIDGE, LARGEST_RIDGE))
    grid = _grid(path.spaces.values, least, largest)
    chunks = np.array_split(grid, min(len(grid), math.ceil(len(grid) * len(path.energy) / GRID_FLOATS)))
    falling = np.concatenate([path.slope(chunk) for chunk in chunks]) < 0

    minima = [] if falling[0] else [path.fit(least)._replace(ridge=0.0)]
    for i in np.flatnonzero(falling[:-1] & ~falling[1:]):
        minima.append(path.fit(math.exp(_root(path, grid[i], grid[i + 1]))))
    if falling[-1]:
        minima.append(path.fit(largest)._replace(ridge=LARGEST_RIDGE))
    return min(minima, key=lambda fit: fit.risk)


def _path(config: Config) -> _Path:
    values, counts, signal = Eigenspaces.of(config)
    energy = np.zeros(len(values))
    energy[: len(signal)] = values[: len(signal)] * signal**2
    distinct, space = np.unique(values, return_inverse=True)
    seen = distinct > 0
    spaces = Eigenspaces(distinct[seen], np.bincount(space, counts)[seen].astype(float), signal[:0])
    return _Path(spaces, np.bincount(space, energy)[seen].astype(float), config.n, config.sigma**2)


def _grid(eigenvalues: Array, least: float, largest: float) -> Array:
    """In log κ: both ends, and even steps wherever κ is near the eigenvalues."""
    low, high = math.log(least), math.log(largest)
    start = max(low, math.log(eigenvalues.min()) - GRID_MARGIN)
    stop = min(high, math.log(eigenvalues.max()) + GRID_MARGIN)
    return np.unique([low, *np.arange(start, stop, GRID_STEP), high])


def _root(path: _Path, low: float, high: float) -> float:
    from scipy.optimize import brentq  # slow to import, and most commands never get here

    def slope(log_kappa: float) -> float:
        return float(path.slope(np.array([log_kappa]))[0])

    if slope(low) >= 0:  # an end can be the root itself, and then rounding decides its sign
        return low
    return high if slope(high) <= 0 else brentq(slope, low, high, xtol=ROOT_TOLERANCE, maxiter=MAX_STEPS)
