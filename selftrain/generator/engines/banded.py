"""Gaussian matrices in bidiagonal form, on which a product or a ridge solve costs O(n).

Up to a rotation on each side, an n × m standard Gaussian matrix is a lower bidiagonal B with independent
χ entries, padded with zeros. A batch's matrices are laid end to end, so one LAPACK call serves them all.
"""

import numpy as np
from scipy.linalg import lapack

from selftrain.generator.spectrum import Array


def degrees(rows: int, columns: int) -> Array:
    """The degrees of freedom of B[i, i] and of B[i + 1, i], as (2, rows). Zeros stand for absent entries."""
    i = np.arange(float(rows))
    return np.where(i < columns, [columns - i, rows - 1 - i], 0.0)


def chi_squares(rng: np.random.Generator, degrees: Array | float, shape: tuple[int, ...]) -> Array:
    """As `rng.chisquare`, but with 0 degrees of freedom allowed."""
    halves = rng.standard_gamma(degrees / 2, shape)
    halves *= 2
    return halves


class Bidiagonal:
    """One n × n matrix B a trial, with T = BBᵀ + penalty·I factored. Vectors are (trials, n).

    `squares` is (2, trials, n): the squared entries on and below the diagonal, as `degrees` lays them out.
    """

    def __init__(self, squares: Array, penalty: float) -> None:
        self.squares, self.penalty = squares, penalty
        self._shape = squares.shape[1:]
        on, below = squares.reshape(2, -1)
        self._on, self._below = np.sqrt(on), np.sqrt(below[:-1])
        self._main = on + penalty
        self._main[1:] += below[:-1]
        # SciPy wants an off-diagonal entry even of a 1 × 1 matrix.
        self._beside = self._on[:-1] * self._below if len(on) > 1 else np.zeros(1)
        self._pivots, self._multipliers, _ = lapack.dpttrf(self._main, self._beside)

    def times(self, x: Array) -> Array:
        """Bx."""
        flat = x.ravel()
        product = self._on * flat
        product[1:] += self._below * flat[:-1]
        return product.reshape(self._shape)

    def transpose_times(self, x: Array) -> Array:
        """Bᵀx."""
        flat = x.ravel()
        product = self._on * flat
        product[:-1] += self._below * flat[1:]
        return product.reshape(self._shape)

    def solve(self, x: Array) -> Array:
        """T⁻¹x, where x may have a leading axis of several vectors."""
        solved, _ = lapack.dpttrs(self._pivots, self._multipliers, x.reshape(-1, len(self._main)).T)
        return np.asarray(solved.T).reshape(x.shape)

    def inverse_trace(self) -> Array:
        """tr T⁻¹ by trial. 1/(T⁻¹)ᵢᵢ is Tᵢᵢ less what eliminating from either end takes from it."""
        upwards, _, _ = lapack.dpttrf(self._main[::-1], self._beside[::-1])
        complement = self._pivots - self._main
        complement += upwards[::-1]
        return np.asarray(np.reciprocal(complement, out=complement).reshape(self._shape).sum(axis=1))
