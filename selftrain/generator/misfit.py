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
class Misfit:
    """The n × n matrix M that takes labels to a fit's residuals: M = (I − BBᵀ) + penalty·FFᵀ.

    B (`basis`) is an orthonormal basis of the labels that the design can match, so the first term is the
    misfit that it forces. With None, it forces none. F (`root`) has its columns in that span, where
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
        """The residuals My. If no misfit is forced they are divided by the penalty, which may then be 0."""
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
        numerators = np.where(forced, self.scaled(y), self.root @ (y @ self.root))
        errors = numerators / np.where(forced, self.scaled_diagonal, self._inverse_diagonal)
        for rows, theirs in zip(groups, self.left_out_together(y, groups), strict=True):
            errors[rows] = theirs
        return errors

    def left_out_together(self, y: Array, groups: Sequence[Rows]) -> list[Array]:
        """For each group G, its rows' errors e under the fit without them: M[G, G] e = (My)[G]."""
        whitened = y @ self.root
        if self.basis is None:
            return [np.asarray(np.linalg.lstsq(self.root[rows].T, whitened)[0]) for rows in groups]
        residuals, errors = self.scaled(y), []
        for rows in groups:
            # M[G, G] is the identity outside the span of B[G], and the first term is diagonal on these axes.
            axes, cosines, _ = np.linalg.svd(self.basis[rows], full_matrices=False)
            forced, root, along = 1 - cosines**2, axes.T @ self.root[rows], residuals[rows] @ axes
            system, sides = root @ root.T, root @ whitened
            # Where nothing is forced, the penalty cancels from both sides.
            (kept,) = np.nonzero(forced > ROUNDING)
            system[kept] *= self.penalty
            system[kept, kept] += forced[kept]
            sides[kept] = along[kept]
            errors.append(residuals[rows] + axes @ (np.linalg.solve(system, sides) - along))
        return errors
