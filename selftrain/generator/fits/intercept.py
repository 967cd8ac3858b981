"""An unpenalised intercept, by fitting the contrasts of the rows.

The contrasts of n rows are QᵀX, where Q's n − 1 orthonormal columns each sum to 0. They have the same
fit as the centred rows, but not the dependence that centring brings, so Cholesky can still factor them.
"""

from functools import cached_property

import numpy as np

from selftrain.generator.fits.residuals import ResidualMap
from selftrain.generator.fits.ridge import factor
from selftrain.generator.spectrum import Array


def contrasts(rows: Array) -> Array:
    """QᵀX, with Q from the Householder reflection that swaps the first axis and the all-ones direction."""
    shifted = rows[1:] - rows[0]  # exactly 0 in a constant column, however large
    shifted -= shifted.sum(axis=0) / (len(rows) + np.sqrt(len(rows)))
    return np.asarray(shifted)


def from_contrasts(values: Array) -> Array:
    """QA, with one row more than A."""
    count, total = len(values) + 1, values.sum(axis=0, keepdims=True)
    return np.concatenate([-total / np.sqrt(count), values - total / (count + np.sqrt(count))])


def residual_map_with_intercept(of_contrasts: ResidualMap) -> ResidualMap:
    """The map on the n rows themselves."""
    root, basis = from_contrasts(of_contrasts.root), of_contrasts.basis
    if basis is not None:
        basis = with_constant(from_contrasts(basis), len(root) ** -0.5)
    return ResidualMap(basis, root, of_contrasts.penalty)


def with_constant(rows: Array, value: float = 1.0) -> Array:
    """The rows, with one more column."""
    return np.column_stack([rows, np.full(len(rows), value)])


class WithIntercept:
    """A ridge fit whose design `X` ends in a column of ones, and whose models end in the intercept."""

    def __init__(self, rows: Array, ridge: float) -> None:
        self.X, self.mean = with_constant(rows), rows.mean(axis=0)
        if len(rows) == 1:  # it has no contrast, and so no slopes
            self.slopes = factor(np.zeros_like(rows), ridge)
        else:
            self.slopes = factor(contrasts(rows), ridge * len(rows) / (len(rows) - 1))

    def fit(self, y: Array) -> Array:
        slopes = self.slopes.fit(contrasts(y) if len(y) > 1 else y)
        return np.append(slopes, y.mean() - self.mean @ slopes)

    def students(self, teachers: Array) -> Array:
        slopes = self.slopes.students(teachers[:, :-1])
        return np.column_stack([slopes, teachers @ np.append(self.mean, 1) - slopes @ self.mean])

    def influence(self) -> Array:
        slopes = from_contrasts(self.slopes.influence())
        return np.column_stack([slopes, 1 / len(slopes) - slopes @ self.mean])

    @cached_property
    def residual_map(self) -> ResidualMap:
        return residual_map_with_intercept(self.slopes.residual_map)
