"""Faults of a design's columns: scales too far apart to fit, and means that were taken out."""

import numpy as np
from scipy.linalg import svdvals
from scipy.special import chdtri

from selftrain.errors import InputError
from selftrain.generator.fits.residuals import ResidualMap
from selftrain.generator.fits.ridge import Ridge, Singular
from selftrain.generator.spectrum import Array
from selftrain.own_data.limits import CHANCE, LEAST_RATIO

CLEAR = 100  # how far above the SVD's cut-off a direction must be, in even units, to be surely real
NEGLIGIBLE = 1e-6  # the share of a direction that a ridge may keep, and still be said to drop it


def require_comparable_scales(name: str, fit: Ridge, rows: Array) -> None:
    """Refuse a fit that dropped a direction as rounding error only because of the columns' units."""
    if not isinstance(fit, Singular) or fit.rank in (0, min(fit.X.shape)):
        return
    cut = np.finfo(float).eps * max(fit.X.shape)
    if (cut * fit.values[0]) ** 2 < NEGLIGIBLE * fit.penalty:
        return
    sizes = np.abs(rows).max(axis=0)
    (used,) = np.nonzero(np.abs(fit.X).max(axis=0))
    values = svdvals(fit.X[:, used] / sizes[used])
    if np.count_nonzero(values > CLEAR * cut * max(values[0], 1)) > fit.rank:
        small, large = used[sizes[used].argmin()], used[sizes[used].argmax()]
        raise InputError(
            f"{name}'s columns have scales too far apart to fit: column {large} reaches {sizes[large]:.2g}, "
            f"and column {small} only {sizes[small]:.2g}. Rescale them, and fit an intercept in place of "
            "a constant column"
        )


def recentred(X: Array, residual_map: ResidualMap) -> Array | None:
    """X with its columns centred exactly, if they were centred and that misleads leave-one-out; else None.

    Each centred row is minus the sum of the rest. If the all-ones direction holds a share s of the residual
    degrees of freedom, this shrinks the left-out errors by about 1 − s.
    """
    share = residual_map.scaled(np.ones(len(X))).mean() / residual_map.scaled_diagonal.sum()
    if (1 - share) ** 2 > LEAST_RATIO:
        return None
    varying = np.ptp(X, axis=0) > 0
    if not varying.any():
        return None
    # Half of the squared singular values exceed their median. So for independent rows, the squared norm of
    # their sum is at least about that median times a χ² variate.
    squares, total = svdvals(X[:, varying]) ** 2, X.sum(axis=0) * varying
    if total @ total >= np.median(squares) * chdtri(max(len(squares) // 2, 1), 1 - CHANCE):
        return None
    return np.asarray(X - total / len(X))
