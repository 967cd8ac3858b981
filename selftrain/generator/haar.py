"""Random smoothers Π = Gᵀ(G Gᵀ + cI)⁻¹G of a Gaussian G (n × p), revealed only where they are queried.

Each answer is drawn from its law given all earlier answers, so any sequence of queries sees one exact
sample of Π at O(p) a query. A query takes the same random numbers whether or not it needs them, so
rounding cannot shift later draws. The idea is from Yue M. Lu, Householder Dice, arXiv:2101.07464.
"""

import math

import numpy as np
from scipy.linalg import lapack

from selftrain.generator.spectrum import Array


class Basis:
    """A growing set of rows, each of length 1 or 0 and orthogonal to the others."""

    def __init__(self, dimension: int) -> None:
        self._store = np.empty((16, dimension))
        self.clear()

    def clear(self) -> None:
        self.rows = self._store[:0]

    def grow(self, count: int) -> Array:
        """Room for `count` more rows, which the caller fills."""
        size = len(self.rows)
        if size + count > len(self._store):
            self._store = np.empty((2 * len(self._store), self._store.shape[1]))
            self._store[:size] = self.rows
        self.rows = self._store[: size + count]
        return self.rows[size:]

    def split(self, x: Array) -> tuple[Array, Array, float]:
        """x's coordinates, the rest of x, and the rest's length, which is 0 if it is only rounding."""
        coordinates = self.rows.dot(x)
        rest = x - coordinates.dot(self.rows)
        known, unknown = coordinates.dot(coordinates), rest.dot(rest)
        if unknown < known:  # cancellation has cost the rest its orthogonality; a second pass restores it
            correction = self.rows.dot(rest)
            coordinates += correction
            rest -= correction.dot(self.rows)
            unknown = rest.dot(rest)
        return coordinates, rest, math.sqrt(unknown) if unknown > 1e-26 * known else 0.0


class Projector:
    """Π for c = 0: the projector onto a uniformly random subspace.

    The basis holds pairs of rows, one inside the subspace and one outside it.
    """

    def __init__(self, rows: int, p: int) -> None:
        self.basis, self._rows, self._p = Basis(p), rows, p

    def redraw(self, rng: np.random.Generator) -> None:
        self.basis.clear()
        self._rng, self._inside = rng, min(self._rows, self._p)
        self._outside = self._p - self._inside  # the dimensions not yet revealed, on each side

    def __call__(self, x: Array, noise: float = 0.0) -> Array:
        """Πx + Gᵀ(G Gᵀ)⁻¹ε, for ε of standard deviation `noise`. Only the first query may have noise."""
        if noise:
            rng, pair = self._rng, self.basis.grow(2)
            length = noise * math.sqrt(
                rng.chisquare(self._inside) / rng.chisquare(abs(self._p - self._rows) + 1)
            )
            pair[0], pair[1] = rng.standard_normal(self._p), 0
            pair[0] /= np.linalg.norm(pair[0])
            self._inside -= 1
            return self(x + length * pair[0])
        gaussian = self._rng.standard_normal(self._p)
        coordinates, rest, length = self.basis.split(x)
        known: Array = coordinates[::2] @ self.basis.rows[::2]
        if not (self._inside and self._outside):
            return known + rest if self._inside else known
        share = self._rng.beta(self._inside / 2, self._outside / 2)
        if not length:
            return known
        rest /= length
        gaussian -= gaussian.dot(rest) * rest
        _, across, width = self.basis.split(gaussian)
        cos, sin = math.sqrt(share), math.sqrt(1 - share)
        pair = self.basis.grow(2)
        np.dot(np.array([[cos, sin / width], [sin, -cos / width]]), np.array([rest, across]), out=pair)
        self._inside -= 1
        self._outside -= 1
        known += length * cos * pair[0]
        return known


class Smoother:
    """Π for c > 0. Up to a left rotation G = [B 0] V, with B bidiagonal and V uniformly orthogonal.

    V takes row i of `sources` to row i of `images`.
    """

    def __init__(self, rows: int, p: int, penalty: float) -> None:
        self.sources, self.images, self._p, self._penalty = Basis(p), Basis(p), p, penalty
        self._rank, self._longer = min(rows, p), max(rows, p)

    def redraw(self, rng: np.random.Generator) -> None:
        self.sources.clear()
        self.images.clear()
        self._rng = rng
        self.diagonal = np.sqrt(rng.chisquare(self._longer - np.arange(self._rank)))
        self.below = np.sqrt(rng.chisquare(np.arange(self._rank - 1, 0, -1)))
        main, beside = self.diagonal**2 + self._penalty, self.diagonal[:-1] * self.below
        main[1:] += self.below**2
        self._factor = lapack.dpbtrf(np.array([main, np.append(beside, 0)]), lower=1)[0]

    def __call__(self, x: Array, noise: float = 0.0) -> Array:
        """Πx + Gᵀ(G Gᵀ + cI)⁻¹ε, for ε of standard deviation `noise`."""
        rotated = self._rotate(x, self.sources, self.images)[: self._rank]
        labels = self.diagonal * rotated
        labels[1:] += self.below * rotated[:-1]
        if noise:
            self.label_noise = self._rng.normal(0, noise, self._rank)
            labels += self.label_noise
        dual, fitted = lapack.dpbtrs(self._factor, labels, lower=1)[0], np.zeros(self._p)
        fitted[: self._rank] = self.diagonal * dual
        fitted[: self._rank - 1] += self.below * dual[1:]
        return self._rotate(fitted, self.images, self.sources)

    def _rotate(self, x: Array, start: Basis, end: Basis) -> Array:
        gaussian = self._rng.standard_normal(self._p)
        coordinates, rest, length = start.split(x)
        known: Array = coordinates.dot(end.rows)
        if length and len(start.rows) < self._p:
            _, image, width = end.split(gaussian)
            np.divide(rest, length, out=start.grow(1)[0])
            known += length * np.divide(image, width, out=end.grow(1)[0])
        return known
