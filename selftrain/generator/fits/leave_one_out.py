"""Exact leave-one-out errors of every round, without refitting."""

from collections.abc import Sequence

import numpy as np

from selftrain.generator.fits.residuals import Rows
from selftrain.generator.fits.ridge import Fitter
from selftrain.generator.spectrum import Array

# A round that moves no prediction or leverage by more than this share has changed only rounding errors.
UNMOVED = 1e-9


class LeaveOneOut:
    """Each labelled row's error under the current round's model, had round 0 not seen the row or its group.

    Row j of the carried matrix H is what label j adds to the model. Leaving out a group G is the same as
    lowering each of its labels by e_j, that row's left-out error in round 0. Later rounds are linear and
    never see the labelled rows, so the model is then lower by Σ_G e_j H_j.
    """

    def __init__(self, first: Fitter, y: Array, coef: Array, groups: Sequence[Rows] = ()) -> None:
        self._X, self._y, self._groups = first.X, y, groups
        self._influence, residual_map = first.influence(), first.residual_map
        self._first_errors = residual_map.left_out(y, groups)
        self._gcv_residuals = residual_map.scaled(y) / residual_map.scaled_diagonal.mean()
        self._residuals, self._leverages = y - first.X @ coef, np.vecdot(first.X, self._influence)
        self.errors = self._first_errors
        self.igcv = _mean_square(self._gcv_residuals)  # `loo`, with every leverage at their mean
        self.loo = _mean_square(self.errors)
        self.moved = True  # whether the latest round changed anything

    def advance(self, fit: Fitter, coef: Array) -> None:
        """Take in a round that was fitted on `fit` and gave `coef`."""
        self._influence = fit.students(self._influence)
        residuals, leverages = self._y - self._X @ coef, np.vecdot(self._X, self._influence)
        self.moved = bool(
            np.abs(residuals - self._residuals).max() > UNMOVED * np.abs(self._y).max()
            or np.abs(leverages - self._leverages).max() > UNMOVED * np.abs(leverages).max()
        )
        if not self.moved:  # the estimates stay as they are, or rounding would choose among equal rounds
            return
        self._residuals, self._leverages = residuals, leverages
        self.errors = residuals + leverages * self._first_errors
        for rows in self._groups:
            lowered = self._first_errors[rows] @ self._influence[rows]
            self.errors[rows] = residuals[rows] + self._X[rows] @ lowered
        self.loo = _mean_square(self.errors)
        self.igcv = _mean_square(residuals + leverages.mean() * self._gcv_residuals)


def _mean_square(errors: Array) -> float:
    return float(errors @ errors) / len(errors)
