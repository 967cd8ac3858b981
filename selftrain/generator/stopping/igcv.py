"""Iterated generalised cross-validation, from the labelled data alone."""

import numpy as np

from selftrain.generator.fits.ridge import Ridge
from selftrain.generator.spectrum import Array

RESCALED_BELOW = 1e-3  # the carried product decays, and would leave float32's range
# Smaller changes in the residuals (over the largest label) and in the leverage are rounding errors.
STILL_RESIDUALS, STILL_LEVERAGE = 1e-10, 1e-5


class IteratedGCV:
    """Estimates each round's risk + σ² as mean((y − X₀β̂_t + h_t g)²).

    g holds round 0's GCV residuals, and h_t = tr(P_t … P_1 P_0)/n is the mean leverage. With
    P_t = Q_tᵀQ_t, the carried product J_t = P_t … P_1 Q_0ᵀ has norm at most 1 however steep the
    spectrum is, which is what makes float32 safe for it.
    """

    def __init__(self, first: Ridge, y: Array) -> None:
        self._X, self._y, self._g = first.X, y, first.gcv_residuals(y)
        self._first_root = first.root().astype(np.float32)
        self._carried, self._scale = self._first_root, 1.0  # J_tᵀ is their product
        self._residuals = y - first.X @ first.fit(y)
        self.estimate = float(np.mean(self._g**2))
        self._leverage = self._trace()

    def _trace(self) -> float:
        rows = np.vecdot(self._first_root, self._carried)
        return self._scale * float(rows.sum(dtype=float)) / len(self._y)

    def advance(self, fit: Ridge, coef: Array) -> None:
        """Take in a round that was fitted on `fit` and gave `coef`."""
        root = fit.root().astype(np.float32, copy=False)
        inner = self._carried @ root.T
        size = float(np.linalg.norm(inner))
        if 0 < size < RESCALED_BELOW:
            inner /= size
            self._scale *= size
        self._carried = inner @ root
        residuals, leverage = self._y - self._X @ coef, self._trace()
        moved = np.abs(residuals - self._residuals).max() > STILL_RESIDUALS * np.abs(self._y).max()
        if moved or abs(leverage - self._leverage) > STILL_LEVERAGE:  # or rounding would break ties
            self.estimate = float(np.mean((residuals + leverage * self._g) ** 2))
        self._residuals, self._leverage = residuals, leverage
