"""Gram–Schmidt for a batch of trials at once, at one pass over the stored vectors a step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selftrain.generator.spectrum import Array

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

FIRST_CAPACITY = 48  # vectors: those of a round on a 1/i spectrum
# A direction is the sum of terms whose squared lengths are at most this many times its own, so the
# directions are orthogonal to about this many roundings.
MOST_CANCELLATION = 100
LINE_FLOATS = 8  # in a cache line
ROUNDING = 1e-26  # of a vector's squared length: a smaller remainder is no new direction
UNDERFLOW = 1e-280  # nor is one whose squared length is near the end of float64's range


class _Split(NamedTuple):
    """A vector against a basis, by trial."""

    by_direction: Array  # its projection's coordinates
    by_vector: Array  # the same projection, as a combination of the stored vectors
    total: Array  # its squared length
    rest: Array  # that of its remainder


class Basis:
    """For each trial, a growing list of directions, each of length 1 or 0 and orthogonal to the others.

    The directions are never formed: they are `weights @ vectors`, where the vectors are as they were given
    and the weights are a small triangular matrix. Arguments and results have one row a trial.
    """

    def __init__(self, trials: int, dimension: int) -> None:
        self.size, self.dimension = 0, dimension
        self._vectors = _aligned(trials, FIRST_CAPACITY, dimension)
        self._weights = np.zeros((trials, FIRST_CAPACITY, FIRST_CAPACITY))
        self._lengths = np.empty((trials, FIRST_CAPACITY))  # of the vectors

    def next_vector(self) -> Array:
        """Where the caller writes the vector that `extend` then takes in."""
        self._reserve(self.size + 1)
        return self._vectors[:, self.size]

    def extend(self) -> Array:
        """Add the next vector's new direction, and return its coordinates. The last is 0 if it has none."""
        size = self.size
        vectors, weights = self._vectors[:, : size + 1], self._weights[:, :size, :size]
        split = _project(vectors, weights)
        negligible = ROUNDING * split.total + UNDERFLOW
        self._mend_cancellation(vectors, weights, split)

        split.rest[split.rest <= negligible] = np.inf  # which gives the direction weights of 0
        length = np.sqrt(split.rest)
        np.divide(split.by_vector, -length[:, None], out=self._weights[:, size, :size])
        np.reciprocal(length, out=self._weights[:, size, size])
        np.sqrt(split.total, out=self._lengths[:, size])
        length[split.rest == np.inf] = 0
        self.size += 1
        return np.concatenate([split.by_direction, length[:, None]], axis=1)

    def _mend_cancellation(self, vectors: Array, weights: Array, split: _Split) -> None:
        """Where the last vector is nearly in the others' span, store its remainder, and split that anew."""
        terms = split.by_vector * self._lengths[:, : self.size]
        (trials,) = (split.total + np.vecdot(terms, terms) > MOST_CANCELLATION * split.rest).nonzero()
        if not len(trials):
            return
        theirs = vectors[trials]
        theirs[:, -1] -= _rows_times(split.by_vector[trials], theirs[:, :-1])
        vectors[trials, -1] = theirs[:, -1]
        again = _project(theirs, weights[trials])
        split.by_direction[trials] += again.by_direction
        split.by_vector[trials] = again.by_vector
        split.total[trials], split.rest[trials] = again.total, again.rest

    def retract(self) -> None:
        """Forget the last direction."""
        self.size -= 1

    def vector(self, coordinates: Array) -> Array:
        """The vector that has these coordinates on the first directions."""
        size = coordinates.shape[1]
        return _rows_times(_rows_times(coordinates, self._weights[:, :size, :size]), self._vectors[:, :size])

    def select(self, trials: Indices) -> Basis:
        """A copy of some trials' bases."""
        part = Basis(len(trials), self.dimension)
        part._reserve(self.size)
        part._copy(slice(None), self, trials)
        return part

    def restore(self, trials: Indices, part: Basis) -> None:
        """Take back a copy from `select`. The shorter lists gain directions of length 0."""
        size = max(self.size, part.size)
        self._pad(size)
        part._pad(size)
        self._copy(trials, part, slice(None))

    def _copy(self, ours: Indices | slice, other: Basis, theirs: Indices | slice) -> None:
        self.size = size = other.size
        self._vectors[ours, :size] = other._vectors[theirs, :size]
        self._weights[ours, :size, :size] = other._weights[theirs, :size, :size]
        self._lengths[ours, :size] = other._lengths[theirs, :size]

    def _pad(self, size: int) -> None:
        self._reserve(size)
        for array in (self._vectors, self._weights, self._lengths):
            array[:, self.size : size] = 0
        self.size = size

    def _reserve(self, size: int) -> None:
        trials, capacity, dimension = self._vectors.shape
        if size <= capacity:
            return
        more = size - capacity + capacity // 2
        vectors = _aligned(trials, capacity + more, dimension)
        vectors[:, : self.size] = self._vectors[:, : self.size]
        self._vectors = vectors
        self._weights = np.pad(self._weights, ((0, 0), (0, more), (0, more)))
        self._lengths = np.pad(self._lengths, ((0, 0), (0, more)))


def _aligned(trials: int, count: int, dimension: int) -> Array:
    """Room for vectors that each start on a cache line, which BLAS reads about a sixth faster."""
    stride = dimension + -dimension % LINE_FLOATS
    room = np.empty(trials * count * stride + LINE_FLOATS)
    start = -(room.ctypes.data // room.itemsize) % LINE_FLOATS
    return room[start : start - LINE_FLOATS].reshape(trials, count, stride)[..., :dimension]


def _project(vectors: Array, weights: Array) -> _Split:
    """The last vector against those before it."""
    products = vectors @ vectors[:, -1, :, None]
    known, total = (weights @ products[:, :-1])[..., 0], products[:, -1, 0]
    return _Split(known, _rows_times(known, weights), total, total - np.vecdot(known, known))


def _rows_times(rows: Array, matrices: Array) -> Array:
    """Each trial's row vector times its own matrix."""
    return np.asarray((rows[:, None] @ matrices)[:, 0])
