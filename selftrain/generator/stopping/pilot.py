"""The pooled stopping rule, which uses what the unlabelled rows tell of Σ. docs/stopping.md derives it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from selftrain.generator.fits.intercept import contrasts, residual_map_with_intercept
from selftrain.generator.fits.residuals import ResidualMap, Rows
from selftrain.generator.spectrum import Array

DEGREE = 2  # of the prior's covariance, as a polynomial in S
SHARP_POWER = 8  # of S, in a term that can single out a direction that is only a little stronger. It is even.
# The likelihood's fixed-point iteration is stable for step lengths below 2. More steps gain no accuracy.
STEPS, STEP_LENGTH = 20, 1.5
LEAST_NOISE = 1e-11  # as a share of the prior's total variance, so that Cholesky always succeeds
# A pilot that explains most of the labels can still miss all the signal in weak directions.
LEAST_DOUBT = 1 / 3
# The climb starts again with a₀ this many times larger, until it would suit the design's weakest direction.
RESTART_FACTOR, WEAKEST = 100, 1e-12  # an eigenvalue below this share of the mean is rounding error


class Pool:
    """The second moments S of some rows, held as the rows or as a p × p matrix, whichever is smaller."""

    def __init__(self, rows: Array) -> None:
        self.size, self._rows = len(rows), rows
        self._moments = rows.T @ rows / len(rows) if len(rows) > rows.shape[1] else None

    def times(self, vectors: Array) -> Array:
        """vS, for each row v."""
        if self._moments is None:
            return np.asarray((vectors @ self._rows.T / self.size) @ self._rows)
        return np.asarray(vectors @ self._moments)

    def mean_squares(self, vectors: Array) -> Array:
        """vSvᵀ, for each row v."""
        return np.asarray(np.vecdot(self.times(vectors), vectors))

    def squared_predictions(self, vectors: Array) -> Array:
        """`mean_squares`, at half the cost for wide rows. It rounds otherwise, so datasets do not use it."""
        if self._moments is None:
            return np.asarray(np.square(vectors @ self._rows.T).mean(axis=1))
        return self.mean_squares(vectors)


class Pilot(NamedTuple):
    coef: Array
    errors: Array  # on each labelled row, when it is left out
    doubt: float  # from LEAST_DOUBT to 1: the share of the labels' variance that it leaves unexplained

    def criterion(self, distances: Array, errors: Array) -> Array:
        """Estimates of the squared error of some models.

        A model's error is the pilot's, plus their mean squared distance, plus a cross term. That term is 0
        on average if the pilot's prior is right. Leave-one-out estimates it without that assumption but with
        much noise, so it counts only as far as the pilot is in doubt. `errors` has a row for each model.
        """
        cross = 2 * ((errors - self.errors) @ self.errors) / len(self.errors)
        return np.asarray(np.mean(self.errors**2) + distances + self.doubt * cross)


class Prior:
    """β ~ N(0, a₀I + a₁S + a₂S²) on the labelled rows X, with a term a₈S⁸ too if it is `sharp`.

    An intercept, if any, has a flat prior.
    """

    def __init__(self, X: Array, pool: Pool, intercept: bool = False, sharp: bool = False) -> None:
        self._pool = pool
        self._intercept = intercept
        self._sharp = sharp
        self._basis = None
        design = contrasts(X) if intercept else X
        if design.shape[0] > design.shape[1]:  # outside p directions, the labels are noise alone
            self._basis, design = np.linalg.qr(design)

        # Image k is XSᵏ, divided by the norms up to the kth. Its weight absorbs that scale.
        self._images: list[Array] = []
        self._norms: list[float] = []
        for power in range(1 + (SHARP_POWER // 2 if sharp else DEGREE)):
            image = pool.times(self._images[-1]) if power else design
            self._norms.append(float(np.linalg.norm(image)) or 1)
            self._images.append(image / self._norms[-1])
        kernels = [image @ design.T for image in self._images[: DEGREE + 1]]
        if sharp:  # XS⁸Xᵀ = (XS⁴)(XS⁴)ᵀ
            kernels.append(self._images[-1] @ self._images[-1].T)
        self._kernels = np.array([*kernels, np.eye(len(design))])

    def pilot(self, y: Array, groups: Sequence[Rows] = ()) -> Pilot:
        """The posterior mean of β, with the weights aₖ and the noise set by marginal likelihood."""
        labels = contrasts(y) if self._intercept else y
        if not labels.any():
            return Pilot(np.zeros(self._images[0].shape[1]), np.zeros(len(y)), 1.0)
        inside = labels if self._basis is None else labels @ self._basis
        outside = 0.0 if self._basis is None else float(np.square(labels - self._basis @ inside).sum())
        weights = _likeliest(self._kernels, inside, outside, len(labels))
        root = _inverse_root(self._kernels, weights)
        coef = weights[:-1] @ self._terms(root @ (inside @ root))
        on_rows = root if self._basis is None else self._basis @ root
        residual_map = ResidualMap(self._basis, on_rows, weights[-1])
        if self._intercept:
            residual_map = residual_map_with_intercept(residual_map)
        errors = residual_map.left_out(y, groups)
        return Pilot(coef, errors, float(np.clip(errors @ errors / (labels @ labels), LEAST_DOUBT, 1)))

    def _terms(self, dual: Array) -> Array:
        """What each term of the prior adds to the posterior mean, at a weight of 1."""
        terms = [dual @ image for image in self._images[: DEGREE + 1]]
        if self._sharp:  # the second half of the power is applied to a vector, which costs far less
            term = dual @ self._images[-1] / self._norms[0]
            for norm in self._norms[1:]:
                term = self._pool.times(term) / norm
            terms.append(term)
        return np.array(terms)


def _likeliest(kernels: Array, y: Array, outside: float, count: int) -> Array:
    """The weights a under which y ~ N(0, C = Σ aₖKₖ) is likeliest. The last kernel is the noise's.

    Of the `count` labels, those not in y are noise alone, with the sum of squares `outside`.
    If the columns' scales differ, the likelihood has a peak for each: at one, all but the largest columns
    pass for noise. So a₀ starts from each scale in turn, with ever less noise.
    """
    traces = np.trace(kernels, axis1=1, axis2=2)
    live, start = traces > 0, np.zeros(len(kernels))
    start[live] = (y @ y + outside) / traces[live] / live.sum()
    values = np.linalg.eigvalsh(kernels[0])
    spread = values.mean() / values[values > WEAKEST * values.mean()].min(initial=np.inf)
    peaks = [_climb(kernels, start.copy(), y, outside, count)]
    while spread > RESTART_FACTOR ** len(peaks):
        start[0] *= RESTART_FACTOR
        start[-1] = max(start[-1] / RESTART_FACTOR, LEAST_NOISE * start @ traces)
        peaks.append(_climb(kernels, start.copy(), y, outside, count))

    def deviance(weights: Array) -> float:
        root, noise = _inverse_root(kernels, weights), weights[-1]
        inside = np.square(y @ root).sum() - 2 * np.log(root.diagonal()).sum()
        return float(inside + outside / noise + (count - len(y)) * np.log(noise))

    return min(peaks, key=deviance)


def _climb(kernels: Array, weights: Array, y: Array, outside: float, count: int) -> Array:
    """At a peak, yᵀC⁻¹KₖC⁻¹y = tr(C⁻¹Kₖ), so each step multiplies aₖ by a power of their ratio."""
    flat, traces = kernels.reshape(len(kernels), -1), np.trace(kernels, axis1=1, axis2=2)
    spare, total = count - len(y), y @ y + outside
    for _ in range(STEPS):
        root = _inverse_root(kernels, weights)
        inverse = root @ root.T
        dual = inverse @ y
        seen, expected = kernels @ dual @ dual, flat @ inverse.ravel()
        seen[-1] += outside / weights[-1] ** 2
        expected[-1] += spare / weights[-1]
        live = expected > 0
        weights[live] *= (seen[live].clip(0) / expected[live]) ** STEP_LENGTH
        weights[-1] = max(weights[-1], LEAST_NOISE * max(weights @ traces, total))
    return weights


def _inverse_root(kernels: Array, weights: Array) -> Array:
    """F such that FFᵀ = (Σ aₖKₖ)⁻¹."""
    count, size, _ = kernels.shape
    covariance = (weights @ kernels.reshape(count, -1)).reshape(size, size)
    lower, failed = lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)
    assert not failed, "the least noise keeps the covariance positive definite"
    return np.asarray(lapack.dtrtri(lower, lower=1, overwrite_c=1)[0].T)
