"""Self-training from many ridges and outputs at once, for about the price of one."""

from collections.abc import Sequence

import numpy as np

from selftrain.generator.fits.intercept import (
    contrasts,
    from_contrasts,
    residual_map_with_intercept,
    with_constant,
)
from selftrain.generator.fits.residuals import ResidualMap, Rows
from selftrain.generator.fits.ridge import Fitter, Singular
from selftrain.generator.spectrum import Array


class RidgePath:
    """The current round's models and left-out errors, for every ridge of round 0.

    With X = USVᵀ, each first model is a mix of V's columns and, with an intercept, the constant model.
    Later rounds are linear, so it is enough to carry those. `LeaveOneOut` explains the errors' formula.
    """

    def __init__(self, X: Array, intercept: bool) -> None:
        self.svd, self._intercept = Singular(contrasts(X) if intercept else X, 0.0), intercept
        self._X, self._left, self._carried = X, self.svd.left, self.svd.right
        if intercept:
            self._X, self._left = with_constant(X), with_constant(from_contrasts(self._left), 1 / len(X))
            slopes = np.column_stack([self._carried, -self._carried @ X.mean(axis=0)])
            self._carried = np.vstack([slopes, np.append(np.zeros(X.shape[1]), 1)])

    def residual_map(self, ridge: float) -> ResidualMap:
        """Of round 0."""
        residual_map = self.svd.residual_map_at(len(self._X) * ridge)
        return residual_map_with_intercept(residual_map) if self._intercept else residual_map

    def start(self, Y: Array, ridges: Array, groups: Sequence[Rows]) -> None:
        """Fit the labels Y, outputs × n, with each ridge."""
        values = self.svd.values
        gains = values / (values**2 + len(self._X) * ridges[:, None])
        self._Y, self._groups, self._gains = Y, groups, with_constant(gains) if self._intercept else gains
        self._mixes = (Y @ self._left)[:, None] * self._gains
        by_ridge = [
            [residual_map.left_out(y, groups) for y in Y] for residual_map in map(self.residual_map, ridges)
        ]
        self._first_errors = np.array(by_ridge).swapaxes(0, 1)

    def advance(self, fit: Fitter) -> None:
        """Run one more round, on `fit`."""
        self._carried = fit.students(self._carried)

    def models(self) -> Array:
        """Outputs × ridges × coefficients, with any intercept last."""
        return np.asarray(self._mixes @ self._carried)

    def errors(self) -> Array:
        """The left-out errors on the labelled rows: outputs × ridges × n."""
        reach = self._X @ self._carried.T
        residuals = self._Y[:, None] - self._mixes @ reach.T
        errors = residuals + self._gains @ (reach * self._left).T * self._first_errors
        for rows in self._groups:
            lowered = self._first_errors[..., rows] @ self._left[rows] * self._gains
            errors[..., rows] = residuals[..., rows] + lowered @ reach[rows].T
        return np.asarray(errors)
