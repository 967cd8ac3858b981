"""A linear fit's residuals, and from them its errors on rows that are left out of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from selftrain.generator.spectrum import Array

Rows = NDArray[np.intp]

# A row this near to leverage 1 is needed for the fit's rank. Rounding moves a leverage by about 1e-15.
ROUNDING = 1e-11


@dataclass(frozen=True)
class ResidualMap:
    """The n × n matrix M that takes labels to a fit's residuals: M = (I − BBᵀ) + penalty·FFᵀ.

    B (`basis`) is an orthonormal basis of the labels that the design can match, so the first term is the
    residual that it forces. With None, it forces none. F (`root`) has its columns in that span, where
    FFᵀ = (XXᵀ + penalty)⁻¹. Keeping the terms apart avoids the 0/0 of a fit that passes through its rows.
    """

    basis: Array | None
    root: Array
    penalty: float

    @cached_property
    def forced_diagonal(self) -> Array:
        if self.basis is None:
            return np.zeros(len(self.root))
        diagonal = 1 - np.vecdot(self.basis, self.basis)
        return np.asarray(np.where(diagonal > ROUNDING, diagonal, 0))

    @cached_property
    def _inverse_diagonal(self) -> Array:
        return np.asarray(np.vecdot(self.root, self.root))

    @property
    def scaled_diagonal(self) -> Array:
        """M's diagonal, 1 − leverage, in the units of `scaled`."""
        if self.basis is None:
            return self._inverse_diagonal
        return self.forced_diagonal + self.penalty * self._inverse_diagonal

    def scaled(self, y: Array) -> Array:
        """The residuals My. If none is forced they are divided by the penalty, which may then be 0."""
        return self._scaled(y, _combined(self.root, y @ self.root))

    def _scaled(self, y: Array, solved: Array) -> Array:
        """`scaled`, given FFᵀy."""
        if self.basis is None:
            return solved
        return np.asarray(y - _combined(self.basis, y @ self.basis) + self.penalty * solved)

    def distances(self) -> Array:
        """1/(K⁻¹)ᵢᵢ for K = XXᵀ + penalty. With no penalty, a row's squared distance to the rest's span."""
        forced = self.forced_diagonal > 0
        numerators = np.where(forced, self.penalty, 1)
        return numerators / np.where(forced, self.scaled_diagonal, self._inverse_diagonal)

    def left_out(self, y: Array, groups: Sequence[Rows] = ()) -> Array:
        """Each row's error under the fit without it, or without its group if it is in one of `groups`.

        y is n labels, or outputs × n, and the errors have its shape.
        """
        whitened = y @ self.root
        solved = _combined(self.root, whitened)
        residuals = self._scaled(y, solved)
        forced = self.forced_diagonal > 0
        numerators = np.where(forced, residuals, solved)
        errors = numerators / np.where(forced, self.scaled_diagonal, self._inverse_diagonal)
        for rows in groups:  # a group G's errors e solve M[G, G] e = (My)[G]
            if self.basis is None:
                errors[..., rows] = np.linalg.lstsq(self.root[rows].T, whitened.T)[0].T
            else:
                errors[..., rows] = self._group_errors(
                    self.basis[rows], self.root[rows], residuals[..., rows].T, whitened.T
                ).T
        return errors

    def _group_errors(self, basis: Array, root: Array, residuals: Array, whitened: Array) -> Array:
        """A group's errors, from its rows of B, F and My, and from Fᵀy. Any outputs are columns here.

        M[G, G] is the identity outside the span of B[G]. Inside it, the forced term is diagonal on B[G]'s
        singular axes. Along an axis where nothing is forced, the penalty cancels from both sides.
        """
        axes, cosines, _ = np.linalg.svd(basis, full_matrices=False)
        forced_share = 1 - cosines**2
        root_on_axes = axes.T @ root
        residuals_on_axes = axes.T @ residuals

        system = root_on_axes @ root_on_axes.T
        sides = root_on_axes @ whitened
        (forced,) = np.nonzero(forced_share > ROUNDING)
        system[forced] *= self.penalty
        system[forced, forced] += forced_share[forced]
        sides[forced] = residuals_on_axes[forced]

        errors_on_axes = np.linalg.solve(system, sides)
        return np.asarray(residuals + axes @ (errors_on_axes - residuals_on_axes))


def left_out_by_penalty(
    basis: Array, left: Array, values: Array, penalties: Array, Y: Array, groups: Sequence[Rows]
) -> Array:
    """`ResidualMap.left_out` for many ridge fits, as outputs × penalties × n.

    `left` and `values` are U and S of the design's SVD, and the fit can match the labels in `basis`'s span.
    """
    weights = 1 / (values**2 + penalties[:, None])
    forcing = basis if basis.shape[1] < len(basis) else None
    if groups:
        errors = np.empty((len(Y), len(penalties), len(basis)))
        for i, penalty in enumerate(penalties):
            errors[:, i] = ResidualMap(forcing, left * np.sqrt(weights[i]), penalty).left_out(Y, groups)
        return errors

    # Single rows need only My and M's diagonal, which take one product for all the penalties.
    unpenalised = ResidualMap(forcing, left, 0.0)
    forced = unpenalised.forced_diagonal
    factors = np.where(forced > 0, penalties[:, None], 1)  # where nothing is forced, the penalty cancels
    errors = ((Y @ left)[:, None] * weights) @ left.T
    errors *= factors
    errors += np.where(forced > 0, unpenalised.scaled(Y), 0)[:, None]
    errors /= forced + factors * (weights @ np.square(left).T)
    return np.asarray(errors)


def _combined(columns: Array, weights: Array) -> Array:
    """The weighted sum of the columns, for one vector of weights or for each row of them."""
    return np.asarray(columns @ weights if weights.ndim == 1 else weights @ columns.T)
