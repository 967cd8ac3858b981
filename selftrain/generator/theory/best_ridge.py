"""The best single ridge fit to round 0's data, by the deterministic equivalent.

The search runs over κ, which rises with the ridge λ = κ (1 − Σq/n), so that no step solves for κ. With
q = s/(s + κ), the bias B = Σ s β² (1 − q)² and d = 1 − Σq²/n, the risk is (B + σ² Σq²/n)/d.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selftrain.configs.fields import LEAST_RIDGE
from selftrain.configs.settings import LATER_ROUNDS, OBSERVERS
from selftrain.configs.support import ANY_COVARIANCE, ZERO_EIGENVALUES, Support
from selftrain.generator.spectrum import Array, Eigenspaces, dot
from selftrain.generator.theory.accuracy import one_fit_error
from selftrain.generator.theory.batch import Batch

FEATURES = {
    *ANY_COVARIANCE,
    ZERO_EIGENVALUES,
    "signal=power_law",
    "covariates=rademacher",
    "covariates=student_t",
}
SUPPORT = Support(FEATURES, ignored=OBSERVERS | LATER_ROUNDS | {"ridge"})

LARGEST_RIDGE = 1e12  # that a config may have
GRID_STEP = 0.25  # in log κ. One eigenvalue's q takes about 4 to fall from 0.9 to 0.1.
GRID_MARGIN = 5.0  # in log κ. Further than this from every eigenvalue, the slope changes sign at most once.
GRID_FLOATS = 2**15  # evaluated at once, which keeps memory linear in p and the arrays in cache
MANY_SPACES = 1000  # with more, it pays to take each run alone and merge its equal eigenvalues
# A root is found once its bracket in log κ, or its slope, is this small.
ROOT_WIDTH, ROOT_SLOPE = 1e-13, 1e-15
LEAST_EFFECT = 1e-7  # of λ/(κd) = ∂log κ/∂log λ. A ridge that moves κ by less is rounding error.


class TunedRidge(NamedTuple):
    ridge: float
    risk: float
    error: float  # an estimate of that risk's relative distance from the true mean


class _Paths(NamedTuple):
    """Round 0's fits as functions of κ, which is (runs, points). These are (runs, 1, spaces) or (runs, 1)."""

    values: Array
    counts: Array
    energy: Array  # s β², by eigenspace
    rows: Array
    noise: Array  # σ²

    def select(self, runs: NDArray[np.intp]) -> _Paths:
        return _Paths(*(array[runs] for array in self))

    def merged(self) -> _Paths:
        """One run's, with each eigenvalue once."""
        values, space = np.unique(self.values.ravel(), return_inverse=True)
        sums = (np.bincount(space, array.ravel()) for array in (self.counts, self.energy))
        values, counts, energy = np.array([values, *sums])[:, None, None]
        return _Paths(values, counts, energy, self.rows, self.noise)

    def _terms(self, kappa: Array) -> tuple[Array, Array, Array, Array]:
        """q, 1 − q, λ/κ and d. As in `Eigenspaces.kappa`, a q near 1 enters by its complement."""
        scale = self.values + kappa[..., None]
        kept, lost = self.values / scale, kappa[..., None] / scale
        strong = kept > 0.5
        spare = self.rows - dot(self.counts, strong) + dot(self.counts, np.where(strong, lost, -kept))
        share = np.maximum(spare, 0) / self.rows
        return kept, lost, share, share + dot(self.counts, kept * lost) / self.rows

    def slope(self, log_kappa: Array) -> Array:
        """The risk's derivative in log κ, scaled to lie between −1 and 1."""
        kept, lost, _, slack = self._terms(np.exp(log_kappa))
        more_bias = slack * dot(self.energy, lost**2 * kept)
        less_variance = (
            (dot(self.energy, lost**2) + self.noise) * dot(self.counts, kept**2 * lost) / self.rows
        )
        return (more_bias - less_variance) / (more_bias + less_variance + np.finfo(float).tiny)

    def fit(self, kappa: Array) -> tuple[Array, Array, Array]:
        """The ridge, the risk and d."""
        kept, lost, share, slack = self._terms(kappa)
        risk = (dot(self.energy, lost**2) + self.noise * dot(self.counts, kept**2) / self.rows) / slack
        return np.where(share > LEAST_EFFECT * slack, kappa * share, 0), risk, slack


def tuned_ridge(batch: Batch) -> list[TunedRidge]:
    """The ridge from 0 to 10¹² with the least risk in round 0, by the equivalent, and that risk.

    Where the zero model is best, as with no signal, the ridge is 10¹². Among equal risks the least is taken.
    """
    (values, counts, signal), rows, noise, *_ = batch.phases[0]
    energy = np.zeros(values.shape)
    energy[:, : signal.shape[1]] = values[:, : signal.shape[1]] * signal**2
    paths = _Paths(*(array[:, None] for array in (values, counts, energy, rows, noise)))
    if values.shape[1] <= MANY_SPACES:
        ridge, risk, slack = _search(paths)
    else:
        one_by_one = [_search(paths.select(run).merged()) for run in np.arange(len(rows))[:, None]]
        ridge, risk, slack = np.hstack(one_by_one)
    error = one_fit_error(batch.example.covariates, rows, rows * slack)

    can_fit_all = ~energy.any(axis=-1) | (batch.phases[0].spaces.rank <= rows)
    is_perfect = (noise == 0) & can_fit_all  # the ridgeless fit is β itself
    return list(map(TunedRidge, *np.where(is_perfect, 0.0, [ridge, risk, error]).tolist(), strict=True))


def _search(paths: _Paths) -> Array:
    """The ridge, the risk and d at each run's best fit, as (3, runs)."""
    spaces = Eigenspaces(paths.values, paths.counts, np.empty(0))
    ends = spaces.kappa(paths.rows, np.array([LEAST_RIDGE, LARGEST_RIDGE]))
    grid = _grid(spaces, *np.hsplit(np.log(ends), 2))
    chunk_count = min(grid.shape[1], math.ceil(grid.size * paths.values.shape[-1] / GRID_FLOATS))
    slopes = np.hstack([paths.slope(chunk) for chunk in np.array_split(grid, chunk_count, axis=1)])
    falling = slopes < 0

    # A local minimum lies at an end of the grid, or in one of its cells. Other places get an infinite risk.
    minima = np.full((3, len(grid), grid.shape[1] + 1), np.inf)
    ridges, risks, slacks = minima

    # An end is one if the risk rises away from it.
    _, risk_at_ends, slacks[:, [0, -1]] = paths.fit(ends)
    ridges[:, [0, -1]] = 0, LARGEST_RIDGE
    risks[:, 0] = np.where(falling[:, 0], np.inf, risk_at_ends[:, 0])
    risks[:, -1] = np.where(falling[:, -1], risk_at_ends[:, 1], np.inf)

    # A cell has one if the slope turns upwards in it.
    runs, cells = np.nonzero(falling[:, :-1] & ~falling[:, 1:])
    turning = paths.select(runs)
    bracket = runs[:, None], np.column_stack([cells, cells + 1])
    roots = _roots(turning, grid[bracket], slopes[bracket])
    minima[:, runs, cells + 1] = np.array(turning.fit(np.exp(roots)))[..., 0]

    return np.asarray(minima[:, np.arange(len(grid)), risks.argmin(axis=1)])


def _grid(spaces: Eigenspaces, low: Array, high: Array) -> Array:
    """In log κ: both ends, and even steps wherever κ is near the eigenvalues. A short row repeats its end."""
    start = np.maximum(low, np.log(spaces.least) - GRID_MARGIN)
    stop = np.minimum(high, np.log(spaces.values.max(axis=-1)) + GRID_MARGIN)
    steps = start + np.arange(0, (stop - start).max() + GRID_STEP, GRID_STEP)
    return np.hstack([low, np.where(steps < stop, steps, high), high])


def _roots(paths: _Paths, brackets: Array, slopes: Array) -> Array:
    """By the Illinois rule: cut at the secant's root, and halve the slope at an end that stays."""
    (other, latest), (other_slope, slope) = np.hsplit(brackets, 2), np.hsplit(slopes, 2)
    while (open_ := (np.abs(latest - other) > ROOT_WIDTH) & (np.abs(slope) > ROOT_SLOPE)).any():
        share = np.divide(slope, slope - other_slope, out=np.zeros(slope.shape), where=open_)
        cut = latest + share * (other - latest)
        at_cut = paths.slope(cut)
        crossed = (at_cut < 0) != (slope < 0)
        other, other_slope = np.where(crossed, [latest, slope], [other, other_slope / 2])
        latest, slope = cut, at_cut
    return latest
