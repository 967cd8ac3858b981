"""Gram–Schmidt for a batch of trials at once, at one pass over the stored vectors a step."""

import copy
from typing import Self

import numpy as np

from selftrain.generator.spectrum import Array

FIRST_CAPACITY = 48  # vectors: those of a round on a 1/i spectrum
# A direction is the sum of terms whose squared lengths are at most this many times its own, so the
# directions are orthogonal to about this many roundings.
MOST_CANCELLATION = 100
ROUNDING = 1e-26  # of a vector's squared length: a smaller remainder is no new direction
UNDERFLOW = 1e-280  # nor is one whose squared length is near the end of float64's range


class Basis:
    """For each trial, a growing list of directions, each of length 1 or 0 and orthogonal to the others.

    The directions are never formed: they are `weights @ vectors`, where the vectors are as they were given
    and the weights are a small triangular matrix. Arguments and results have one row a trial.
    """

    def __init__(self, trials: int, dimension: int) -> None:
        self.size, self.dimension = 0, dimension
        self._vectors = np.empty((trials, FIRST_CAPACITY, dimension))
        self._weights = np.zeros((trials, FIRST_CAPACITY, FIRST_CAPACITY))
        self._lengths = np.empty((trials, FIRST_CAPACITY))  # of the vectors

    def next_vector(self) -> Array:
        """Where the caller writes the vector that `extend` then takes in."""
        self._reserve(self.size + 1)
        return self._vectors[:, self.size]

    def extend(self) -> Array:
        """Add the next vector's new direction, and return its coordinates. The last is 0 if it has none."""
        size, vector = self.size, self.next_vector()
        known, overlap, total, rest = self._project()
        terms = overlap * self._lengths[:, :size]
        least = ROUNDING * total + UNDERFLOW
        cancelled = total + np.vecdot(terms, terms) > MOST_CANCELLATION * rest
        if cancelled.any():  # store those trials' remainders in place of their vectors
            vector -= _rows_times(overlap * cancelled[:, None], self._vectors[:, :size])
            correction, overlap, total, rest = self._project()
            known = np.where(cancelled[:, None], known + correction, known)
        new = rest > least
        length = np.sqrt(np.where(new, rest, 0.0))
        inverse = np.divide(1, length, out=np.zeros(len(length)), where=new)
        np.multiply(overlap, -inverse[:, None], out=self._weights[:, size, :size])
        self._weights[:, size, size] = inverse
        np.sqrt(total, out=self._lengths[:, size])
        self.size += 1
        return np.concatenate([known, length[:, None]], axis=1)

    def retract(self) -> None:
        """Forget the last direction."""
        self.size -= 1

    def vector(self, coordinates: Array) -> Array:
        """The vector that has these coordinates on the first directions."""
        size = coordinates.shape[1]
        return _rows_times(_rows_times(coordinates, self._weights[:, :size, :size]), self._vectors[:, :size])

    def alone(self, trial: int) -> Self:
        """A copy of one trial's basis."""
        one, rows = copy.copy(self), [trial]
        one._vectors, one._weights, one._lengths = (
            self._vectors[rows],
            self._weights[rows],
            self._lengths[rows],
        )
        return one

    def restore(self, trial: int, one: Self) -> None:
        """Take back a trial's basis from `alone`. The shorter lists gain directions of length 0."""
        size = max(self.size, one.size)
        self._pad(size)
        one._pad(size)
        self._vectors[trial, :size] = one._vectors[0, :size]
        self._weights[trial, :size, :size] = one._weights[0, :size, :size]
        self._lengths[trial, :size] = one._lengths[0, :size]

    def _pad(self, size: int) -> None:
        self._reserve(size)
        for array in (self._vectors, self._weights, self._lengths):
            array[:, self.size : size] = 0
        self.size = size

    def _project(self) -> tuple[Array, Array, Array, Array]:
        """The next vector's projection, by direction and by vector; its squared length, and the rest's."""
        size = self.size
        weights = self._weights[:, :size, :size]
        products = self._vectors[:, : size + 1] @ self._vectors[:, size, :, None]
        known, total = (weights @ products[:, :size])[..., 0], products[:, size, 0]
        return known, _rows_times(known, weights), total, total - np.vecdot(known, known)

    def _reserve(self, size: int) -> None:
        trials, capacity, dimension = self._vectors.shape
        if size <= capacity:
            return
        more = max(size - capacity, capacity // 2)
        vectors = np.empty((trials, capacity + more, dimension))
        vectors[:, : self.size] = self._vectors[:, : self.size]
        self._vectors = vectors
        self._weights = np.pad(self._weights, ((0, 0), (0, more), (0, more)))
        self._lengths = np.pad(self._lengths, ((0, 0), (0, more)))


def _rows_times(rows: Array, matrices: Array) -> Array:
    """Each trial's row vector times its own matrix."""
    return (rows[:, None] @ matrices)[:, 0]
