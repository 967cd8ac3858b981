"""Ridge and minimum-norm fits on one design X (n × p), with the penalty n·ridge.

`factor` takes the cheapest factorisation that X's conditioning allows: Cholesky of the smaller Gram
matrix in float32, then in float64, then the SVD. Coefficients are accurate to float64 on each path.
"""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack, svd

from selftrain.generator.fits.residuals import ResidualMap
from selftrain.generator.spectrum import Array

Floats = NDArray[np.floating[Any]]

LEAST_RCOND = 1e-10  # of a Gram matrix that Cholesky in float64 is trusted with
# Float32 is trusted from this rcond times the rank, but never below the second value.
SINGLE_RCOND_BY_RANK, LEAST_SINGLE_RCOND = 0.05, 2e-5
LEAST_SINGLE_ROWS = 200  # with fewer, refining a float32 solve costs more than it saves
SINGLE_RANGE = 1e15  # a Gram matrix's norm must be within this factor of 1, or its square leaves float32
SINGLE_ERROR, DOUBLE_ERROR = 1e-8, 2e-17  # a solve's relative error, times rcond
DIGITS = 11  # to which a fit is refined
ROUTINES: dict[type, Any] = {
    np.float32: (blas.ssyrk, lapack.spotrf, lapack.spocon, lapack.spotrs, blas.strsm, blas.strsv),
    np.float64: (blas.dsyrk, lapack.dpotrf, lapack.dpocon, lapack.dpotrs, blas.dtrsm, blas.dtrsv),
}


class Fitter(Protocol):
    """A linear fit on the design X, with or without an intercept."""

    X: Array

    def fit(self, y: Array) -> Array:
        """The coefficients for labels y."""

    def students(self, teachers: Array) -> Array:
        """For each row of coefficients, the fit to its predictions on X."""

    def influence(self) -> Array:
        """H, with a row for each label, such that the fit to y is yH."""

    @property
    def residual_map(self) -> ResidualMap:
        """What takes labels to the fit's residuals."""


class Ridge(Fitter):
    rcond = 0.0  # the Gram matrix's reciprocal condition number, where it was estimated

    def __init__(self, X: Array, ridge: float) -> None:
        self.X, self.ridge, self.penalty = X, ridge, len(X) * ridge
        self.rank = min(X.shape)

    @property
    def benign(self) -> bool:
        """Whether a float32 Gram matrix keeps iGCV within 1e-6. Its trace averages errors over the rows."""
        return self.rcond >= max(SINGLE_RCOND_BY_RANK / max(self.rank, 1), LEAST_SINGLE_RCOND)

    @abstractmethod
    def root(self) -> Floats:
        """Q such that P = QᵀQ takes a teacher's coefficients to those of its student on X."""

    def gcv_residuals(self, y: Array) -> Array:
        """The residuals over 1 − tr(P)/n. A fit that can interpolate uses a form without the 0/0."""
        residuals: Array = y - self.X @ self.fit(y)
        return residuals / (1 - float(np.square(self.root()).sum()) / len(y))


class Cholesky(Ridge):
    """K = L Lᵀ, where K is X Xᵀ (wide X) or XᵀX (tall X) plus the penalty."""

    def __init__(self, X: Array, ridge: float, dtype: type[np.float32] | type[np.float64]) -> None:
        super().__init__(X, ridge)
        syrk, potrf, pocon, self._potrs, self._trsm, self._trsv = ROUTINES[dtype]
        self.single, self.wide = dtype is np.float32, X.shape[0] <= X.shape[1]
        with np.errstate(over="ignore", invalid="ignore"):  # out of float32's range: rcond stays 0
            self._columns = X.astype(dtype, copy=False).T
            gram = syrk(1.0, self._columns, trans=self.wide, lower=True)
            entries = gram.ravel("K")
            entries[:: self.rank + 1] += self.penalty
            norm = math.sqrt(entries.dot(entries))
        self._lower, failed = potrf(gram, lower=True, overwrite_a=True, clean=False)
        in_range = not failed and (
            1 / SINGLE_RANGE < norm < SINGLE_RANGE if self.single else 0 < norm < math.inf
        )
        self.rcond = pocon(self._lower, norm, uplo="L")[0] if in_range else 0.0

    def _solve(self, b: Array) -> Array:
        """K⁻¹b. A float32 factor is only given vectors."""
        if b.ndim > 1:
            return np.asarray(self._potrs(self._lower, b, lower=True)[0])
        scale = (np.abs(b).max() or 1.0) if self.single else 1.0
        # On a vector, two triangular solves are faster than potrs.
        half = self._trsv(self._lower, b / scale, lower=True, overwrite_x=True)
        solved = self._trsv(self._lower, half, lower=True, trans=True, overwrite_x=True)
        return np.asarray(solved.astype(float) * scale)

    def fit(self, y: Array) -> Array:
        """Each pass solves for the last one's float64 residual, and shrinks the error by about eps/rcond."""
        X, shrink = self.X, (SINGLE_ERROR if self.single else DOUBLE_ERROR) / self.rcond
        coef, dual = np.zeros(X.shape[1]), np.zeros(len(X))
        for again in range(math.ceil(-DIGITS / math.log10(shrink))):
            residual = y - X @ coef if again else y
            if self.wide:
                step = self._solve(residual - self.penalty * dual)
                dual += step
                coef += step @ X
            else:
                coef += self._solve(residual @ X - self.penalty * coef)
        return coef

    def root(self) -> Floats:
        if self.wide:  # L⁻¹X
            return np.asarray(self._trsm(1.0, self._lower, self._columns, side=1, lower=True, trans_a=True).T)
        identity = np.eye(self.rank)
        if not self.penalty:
            return identity
        shares, vectors = np.linalg.eigh(identity - self.penalty * self._solve(identity))
        return np.asarray(np.sqrt(shares.clip(0))[:, None] * vectors.T)

    def gcv_residuals(self, y: Array) -> Array:
        if not self.wide:
            return super().gcv_residuals(y)
        return self._solve(y) * len(y) / float(np.square(self.residual_map.root).sum())

    def students(self, teachers: Array) -> Array:
        if self.single:
            return factor(self.X, self.ridge).students(teachers)
        if self.wide:
            return np.asarray(self._solve((teachers @ self.X.T).T).T @ self.X)
        return teachers - self.penalty * self._solve(teachers.T).T if self.penalty else teachers

    def influence(self) -> Array:
        if not self.wide:
            return self._singular.influence()
        inverse = self.residual_map.root.T  # L⁻¹
        half = blas.dtrmm(1.0, inverse, self.X.T, side=1, lower=1, trans_a=1)
        return np.asarray(blas.dtrmm(1.0, inverse, half, side=1, lower=1, overwrite_b=1).T)

    @cached_property
    def residual_map(self) -> ResidualMap:
        if not self.wide:
            return self._singular.residual_map
        return ResidualMap(None, lapack.dtrtri(self._lower, lower=1)[0].T, self.penalty)

    @cached_property
    def _singular(self) -> Singular:
        """For a tall X, whose Gram matrix cannot tell a leverage of 1 from one just below."""
        return Singular(self.X, self.ridge)


class Singular(Ridge):
    """X = U S Vᵀ, without the singular values that rounding cannot tell from 0 (the cut of `lstsq`)."""

    def __init__(self, X: Array, ridge: float) -> None:
        super().__init__(X, ridge)
        left, values, right = svd(X, full_matrices=False, check_finite=False)
        self.rank = int((values > np.finfo(float).eps * max(X.shape) * values[0]).sum())
        self.left, self.values, self.right = left[:, : self.rank], values[: self.rank], right[: self.rank]
        self._weights = 1 / (self.values**2 + self.penalty)

    def fit(self, y: Array) -> Array:
        return np.asarray((y @ self.left * self.values * self._weights) @ self.right)

    def root(self) -> Floats:
        return np.asarray((self.values * np.sqrt(self._weights))[:, None] * self.right)

    def gcv_residuals(self, y: Array) -> Array:
        if self.rank < len(y):
            return super().gcv_residuals(y)
        return np.asarray(self.left @ (y @ self.left * self._weights) / self._weights.mean())

    def students(self, teachers: Array) -> Array:
        return np.asarray((teachers @ self.right.T * self.values**2 * self._weights) @ self.right)

    def influence(self) -> Array:
        return np.asarray((self.left * (self.values * self._weights)) @ self.right)

    @cached_property
    def residual_map(self) -> ResidualMap:
        basis = self.left if self.rank < len(self.X) else None
        return ResidualMap(basis, self.left / np.sqrt(self.values**2 + self.penalty), self.penalty)


def factor(X: Array, ridge: float, try_single: bool = False) -> Ridge:
    if (
        try_single
        and LEAST_SINGLE_ROWS <= X.shape[0] <= X.shape[1]
        and (fit := Cholesky(X, ridge, np.float32)).benign
    ):
        return fit
    fit = Cholesky(X, ridge, np.float64)
    return fit if fit.rcond >= LEAST_RCOND else Singular(X, ridge)


def best_multiplier(predictions: Array, labels: Array) -> Array:
    """The number that fits the predictions to the labels along the last axis, or 0 if they are all 0."""
    energy = np.vecdot(predictions, predictions)
    fitted = np.vecdot(predictions, labels)
    return np.asarray(np.divide(fitted, energy, out=np.zeros_like(energy), where=energy > 0))
