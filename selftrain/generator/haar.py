"""Random smoothers Π = Gᵀ(GGᵀ + cI)⁻¹G of a Gaussian G (n × p), revealed only where they are queried.

Each answer is drawn from its law given all earlier answers, so any sequence of queries sees one exact
sample of Π at O(p) a query. The idea is from Yue M. Lu, Householder Dice, arXiv:2101.07464.

An object holds one Π for each trial of a batch, and vectors have one row a trial. Each trial has its own
stream, from which a query takes the same random numbers whether or not it needs them, so rounding cannot
shift later draws. A trial that is not `live` draws nothing, and its row of the query must be 0.
"""

import copy
import math
from typing import Self

import numpy as np

from selftrain.generator.banded import Bidiagonal, chi_squares, degrees
from selftrain.generator.basis import Basis, Indices, Mask
from selftrain.generator.spectrum import Array

Streams = list[np.random.Generator]


def fitted_noise(streams: Streams, rows: int, p: int, noise: float) -> Array:
    """G⁺ε, for ε of standard deviation `noise`: a random direction, whose squared length is a ratio of χ²."""
    fitted = np.empty((len(streams), p))
    for rng, row in zip(streams, fitted, strict=True):
        length = noise * math.sqrt(rng.chisquare(min(rows, p)) / rng.chisquare(abs(p - rows) + 1))
        rng.standard_normal(out=row)
        row *= length / math.sqrt(row.dot(row))
    return fitted


class Projector:
    """Π − shift·I for c = 0 and n < p, where Π projects onto a uniformly random subspace.

    The basis holds pairs: a queried direction e, and a random one f. Of each pair's plane, the line through
    cos·e + sin·f is inside the subspace, and the line at right angles to it is outside.
    """

    def __init__(self, streams: Streams, rows: int, p: int, shift: float) -> None:
        self._streams, self._rows, self._p, self._shift = streams, rows, p, shift
        self.gain = max(shift, 1 - shift)
        self.basis = Basis(len(streams), p)
        self.cos = self.sin = np.empty((len(streams), 0))
        self._hidden = np.tile([[rows], [p - rows]], len(streams))  # dimensions inside, and outside

    def fit(self, x: Array, noise: float) -> Array:
        """The first query: (Π − shift)x + G⁺ε, for ε of standard deviation `noise`."""
        live = np.full(len(x), True)
        if not noise:
            return self.query(x, live)
        fitted = fitted_noise(self._streams, self._rows, self._p, noise)
        for vector in (fitted, 0):  # it lies inside, so it needs no partner
            self.basis.next_vector()[:] = vector
            self.basis.extend()
        self._add_pair(np.ones(len(x)))
        self._hidden[0] -= 1
        return self.query(x + fitted, live) + self._shift * fitted

    def query(self, x: Array, live: Mask) -> Array:
        """(Π − shift)x."""
        basis = self.basis
        basis.next_vector()[:] = x
        coordinates = basis.extend()
        new = coordinates[:, -1] > 0
        partners = basis.next_vector()
        shares = self._draw(partners, live)
        if new.any():
            paired = new & self._hidden.all(axis=0)
            partners[~paired] = 0
            basis.extend()
            self._add_pair(shares)
            np.subtract(self._hidden, 1, out=self._hidden, where=paired)
            coordinates = np.concatenate([coordinates, np.zeros((len(x), 1))], axis=1)
        else:
            basis.retract()
            coordinates = coordinates[:, :-1]
        inside = self.cos * coordinates[:, 0::2] + self.sin * coordinates[:, 1::2]
        answer = -self._shift * coordinates
        answer[:, 0::2] += self.cos * inside
        answer[:, 1::2] += self.sin * inside
        return basis.vector(answer)

    def select(self, trials: Indices) -> Self:
        """A copy of some trials' Π, which goes on with their streams."""
        part = copy.copy(self)
        part._streams, part.basis = [self._streams[trial] for trial in trials], self.basis.select(trials)
        part.cos, part.sin, part._hidden = self.cos[trials], self.sin[trials], self._hidden[:, trials]
        return part

    def _draw(self, partners: Array, live: Mask) -> Array:
        """Fill in Gaussian partners, and return the share of a new direction that lies inside."""
        shares = []
        trials = zip(self._streams, partners, live.tolist(), *(self._hidden / 2).tolist(), strict=True)
        for rng, partner, is_live, inside, outside in trials:
            if is_live and inside and outside:
                rng.standard_normal(out=partner)
                shares.append(rng.beta(inside, outside))
            else:  # once one side is all revealed, nothing is left to chance
                shares.append(1.0 if inside else 0.0)
        return np.array(shares)

    def _add_pair(self, shares: Array) -> None:
        self.cos = np.concatenate([self.cos, np.sqrt(shares)[:, None]], axis=1)
        self.sin = np.concatenate([self.sin, np.sqrt(1 - shares)[:, None]], axis=1)


class Smoother:
    """Π − shift·I for any c. Up to a left rotation G = [B 0]V, with B bidiagonal and V uniformly orthogonal.

    B is square, so for n > p it leaves out n − p rows of zeros. V takes each direction of `sources` to
    that of `images`.
    """

    def __init__(self, streams: Streams, rows: int, p: int, shift: float, penalty: float) -> None:
        self._streams, self._p, self._shift, self._rank = streams, p, shift, min(rows, p)
        self.gain = max(shift, 1 - shift)
        freedom = degrees(self._rank, max(rows, p))
        self.B = Bidiagonal(
            np.stack([chi_squares(rng, freedom, freedom.shape) for rng in streams], 1), penalty
        )
        self.sources, self.images = Basis(len(streams), p), Basis(len(streams), p)
        self.label_noise = np.zeros((len(streams), self._rank))

    def fit(self, x: Array, noise: float) -> Array:
        """The first query: (Π − shift)x + Gᵀ(GGᵀ + cI)⁻¹ε, where ε is kept as `label_noise`."""
        live = np.full(len(x), True)
        coordinates, labels = self._forwards(x, live)
        if noise:
            self.label_noise = np.array([rng.normal(0, noise, self._rank) for rng in self._streams])
        return self._backwards(labels + self.label_noise, coordinates, live)

    def query(self, x: Array, live: Mask) -> Array:
        """(Π − shift)x."""
        coordinates, labels = self._forwards(x, live)
        return self._backwards(labels, coordinates, live)

    def labels(self, x: Array) -> Array:
        """Gx + ε."""
        return self._forwards(x, np.full(len(x), True))[1] + self.label_noise

    def select(self, trials: Indices) -> Self:
        """A copy of some trials' Π, which goes on with their streams."""
        part = copy.copy(self)
        part._streams = [self._streams[trial] for trial in trials]
        part.B = Bidiagonal(self.B.squares[:, trials], self.B.penalty)
        part.sources, part.images = self.sources.select(trials), self.images.select(trials)
        return part

    def restore(self, trials: Indices, part: "Smoother") -> None:
        """Take in what a copy from `select` has revealed."""
        self.sources.restore(trials, part.sources)
        self.images.restore(trials, part.images)

    def _forwards(self, x: Array, live: Mask) -> tuple[Array, Array]:
        """x's coordinates among the sources, and Gx."""
        self.sources.next_vector()[:] = x
        coordinates = self._pair_up(self.sources, self.images, live)
        return coordinates, self.B.times(self.images.vector(coordinates)[:, : self._rank])

    def _backwards(self, labels: Array, shifted: Array, live: Mask) -> Array:
        """Gᵀ(GGᵀ + cI)⁻¹·labels, less `shift` times the vector with the coordinates `shifted`."""
        image = self.images.next_vector()
        image[:, : self._rank], image[:, self._rank :] = self.B.transpose_times(self.B.solve(labels)), 0
        coordinates = self._pair_up(self.images, self.sources, live)
        coordinates[:, : shifted.shape[1]] -= self._shift * shifted
        return self.sources.vector(coordinates)

    def _pair_up(self, start: Basis, end: Basis, live: Mask) -> Array:
        """The coordinates of `start`'s next vector. Its new direction gets a random partner in `end`."""
        coordinates, partners = start.extend(), end.next_vector()
        for trial in np.flatnonzero(live).tolist():
            self._streams[trial].standard_normal(out=partners[trial])
        new = coordinates[:, -1] > 0
        if not new.any():
            start.retract()
            return coordinates[:, :-1]
        partners[~new] = 0
        end.extend()
        return coordinates
