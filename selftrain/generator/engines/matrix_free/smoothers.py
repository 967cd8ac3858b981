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

from selftrain.generator.engines.banded import Bidiagonal, chi_squares, degrees
from selftrain.generator.engines.matrix_free.basis import Basis, Indices, Mask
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

    The basis holds pairs: a queried direction, and a random partner. Each pair's plane meets the subspace
    in a line at some angle θ, in which 2Π − I reflects it. With the pair's coordinates as one complex
    number z, that reflection is e^{2iθ}z̄, and `mirrors` holds e^{2iθ}.
    """

    def __init__(self, streams: Streams, rows: int, p: int, shift: float) -> None:
        self._streams, self._rows, self._p, self._shift = streams, rows, p, shift
        self.gain = max(shift, 1 - shift)
        self.basis = Basis(len(streams), p)
        self.mirrors = np.empty((len(streams), 0), dtype=complex)
        self._hidden = [(rows, p - rows)] * len(streams)  # the dimensions not yet revealed: inside, outside

    def fit(self, x: Array, noise: float) -> Array:
        """The first query: (Π − shift)x + G⁺ε, for ε of standard deviation `noise`."""
        live = np.full(len(x), True)
        if not noise:
            return self.query(x, live)
        fitted = fitted_noise(self._streams, self._rows, self._p, noise)
        for vector in (fitted, 0):  # it lies inside, so its partner is 0
            self.basis.next_vector()[:] = vector
            self.basis.extend()
        self.mirrors = np.ones((len(x), 1), dtype=complex)
        self._hidden = [(inside - 1, outside) for inside, outside in self._hidden]
        return self.query(x + fitted, live) + self._shift * fitted

    def query(self, x: Array, live: Mask) -> Array:
        """(Π − shift)x."""
        basis = self.basis
        basis.next_vector()[:] = x
        coordinates = basis.extend()
        new = (coordinates[:, -1] > 0).tolist()
        mirrors = self._draw(basis.next_vector(), live.tolist(), new)
        if any(new):
            basis.extend()
            self.mirrors = np.concatenate([self.mirrors, np.array(mirrors)[:, None]], axis=1)
        else:
            basis.retract()
        # x has nothing on the new partner, nor on a direction that was retracted.
        pairs = np.zeros_like(self.mirrors)
        pairs.view(float)[:, : coordinates.shape[1]] = coordinates[:, : basis.size]
        answer = 0.5 * self.mirrors * pairs.conj() + (0.5 - self._shift) * pairs
        return basis.vector(answer.view(float))

    def select(self, trials: Indices) -> Self:
        """A copy of some trials' Π, which goes on with their streams."""
        part = copy.copy(self)
        part._streams = [self._streams[trial] for trial in trials]
        part._hidden = [self._hidden[trial] for trial in trials]
        part.basis, part.mirrors = self.basis.select(trials), self.mirrors[trials]
        return part

    def _draw(self, partners: Array, live: list[bool], new: list[bool]) -> list[complex]:
        """Fill in a Gaussian partner for each `new` direction, and return each pair's mirror."""
        mirrors = []
        for trial, (rng, partner) in enumerate(zip(self._streams, partners, strict=True)):
            inside, outside = self._hidden[trial]
            by_chance = live[trial] and inside and outside  # once one side is revealed, the rest is known
            if by_chance:
                rng.standard_normal(out=partner)
                share = rng.beta(inside / 2, outside / 2)  # of the direction that lies inside: cos²θ
            else:
                share = 1.0 if inside else 0.0
            if by_chance and new[trial]:
                self._hidden[trial] = (inside - 1, outside - 1)
            else:
                partner.fill(0)
            mirrors.append(complex(2 * share - 1, 2 * math.sqrt(share * (1 - share))))
        return mirrors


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

    def predictions(self, x: Array) -> Array:
        """Gx."""
        return self._forwards(x, np.full(len(x), True))[1]

    def labels(self, x: Array) -> Array:
        """Gx + ε."""
        return self.predictions(x) + self.label_noise

    def select(self, trials: Indices) -> Self:
        """A copy of some trials' Π, which goes on with their streams."""
        part = copy.copy(self)
        part._streams = [self._streams[trial] for trial in trials]
        part.B = Bidiagonal(self.B.squares[:, trials], self.B.penalty)
        part.sources, part.images = self.sources.select(trials), self.images.select(trials)
        return part

    def restore(self, trials: Indices, part: Smoother) -> None:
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
