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
    def _forced_diagonal(self) -> Array:
        if self.basis is None:
            return np.zeros(len(self.root))
        diagonal = 1 - np.vecdot(self.basis, self.basis)
        return np.where(diagonal > ROUNDING, diagonal, 0)

    @cached_property
    def _inverse_diagonal(self) -> Array:
        return np.asarray(np.vecdot(self.root, self.root))

    @property
    def scaled_diagonal(self) -> Array:
        """M's diagonal, 1 − leverage, in the units of `scaled`."""
        if self.basis is None:
            return self._inverse_diagonal
        return self._forced_diagonal + self.penalty * self._inverse_diagonal

    def scaled(self, y: Array) -> Array:
        """The residuals My. If none is forced they are divided by the penalty, which may then be 0."""
        inverse = self.root @ (y @ self.root)
        if self.basis is None:
            return inverse
        return np.asarray(y - self.basis @ (y @ self.basis) + self.penalty * inverse)

    def distances(self) -> Array:
        """1/(K⁻¹)ᵢᵢ for K = XXᵀ + penalty. With no penalty, a row's squared distance to the rest's span."""
        forced = self._forced_diagonal > 0
        numerators = np.where(forced, self.penalty, 1)
        return numerators / np.where(forced, self.scaled_diagonal, self._inverse_diagonal)

    def left_out(self, y: Array, groups: Sequence[Rows] = ()) -> Array:
        """Each row's error under the fit without it, or without its group if it is in one of `groups`."""
        forced = self._forced_diagonal > 0
        residuals, whitened = self.scaled(y), y @ self.root
        numerators = np.where(forced, residuals, self.root @ whitened)
        errors = numerators / np.where(forced, self.scaled_diagonal, self._inverse_diagonal)
        for rows in groups:  # a group G's errors e solve M[G, G] e = (My)[G]
            if self.basis is None:
                errors[rows] = np.linalg.lstsq(self.root[rows].T, whitened)[0]
            else:
                errors[rows] = self._group_errors(
                    self.basis[rows], self.root[rows], residuals[rows], whitened
                )
        return errors

    def _group_errors(self, basis: Array, root: Array, residuals: Array, whitened: Array) -> Array:
        """From a group's rows of B, F and My, and from Fᵀy.

        M[G, G] is the identity outside the span of B[G]. Inside it, the forced term is diagonal on B[G]'s
        singular axes. Along an axis where nothing is forced, the penalty cancels from both sides.
        """
        axes, cosines, _ = np.linalg.svd(basis, full_matrices=False)
        forced_share = 1 - cosines**2
        root_on_axes, residuals_on_axes = axes.T @ root, residuals @ axes

        system, sides = root_on_axes @ root_on_axes.T, root_on_axes @ whitened
        (forced,) = np.nonzero(forced_share > ROUNDING)
        system[forced] *= self.penalty
        system[forced, forced] += forced_share[forced]
        sides[forced] = residuals_on_axes[forced]

        errors_on_axes = np.linalg.solve(system, sides)
        return np.asarray(residuals + axes @ (errors_on_axes - residuals_on_axes))
