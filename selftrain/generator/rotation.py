"""A trial in a random basis, in which no column says where the signal is.

A uniform rotation of p columns costs O(p) an entry, which is far more than a fit when the rows are few. So
it is used only as far as it makes a difference, and where that is too far, Fourier transforms stand in.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft
from scipy.linalg import lapack

from selftrain.configs import Config
from selftrain.generator.block import stream
from selftrain.generator.spectrum import Array
from selftrain.generator.trial import Trial

STREAM = 2  # a trial's rows and labels come from the streams 0 and 1
MOST_REFLECTIONS = 48  # more would cost more than the Fourier transforms
MIXED_AXES = 16


class Reflections:
    """Sends the first `count` axes where a uniform rotation would: to the Q of a Gaussian matrix's QR."""

    def __init__(self, rng: np.random.Generator, p: int, count: int) -> None:
        self._vectors, self._factor, _ = lapack.dgeqrt(count, rng.standard_normal((count, p)).T)
        # Q is uniform only once R's diagonal is made positive.
        self._signs = np.copysign(1, self._vectors.diagonal())

    def apply(self, rows: Array) -> Array:
        turned = rows.copy()
        turned[:, : len(self._signs)] *= self._signs
        return np.asarray(lapack.dgemqrt(self._vectors, self._factor, turned.T, overwrite_c=True)[0].T)

    def undo(self, rows: Array) -> Array:
        turned = np.asarray(lapack.dgemqrt(self._vectors, self._factor, rows.T, trans="T")[0].T)
        turned[:, : len(self._signs)] *= self._signs
        return turned


class Fourier:
    """Two Fourier transforms between random signs. Two neighbouring columns count as one complex number.

    One transform would spread an axis evenly, and a procedure could gain from that. After two, its entries
    look Gaussian. One acts on the first columns and one on the last, so any p allows a fast length.
    """

    def __init__(self, rng: np.random.Generator, p: int) -> None:
        length = p // 2
        while fft.next_fast_len(length) != length:
            length -= 1
        self._windows = slice(2 * length), slice(p - 2 * length, p)
        self._signs: Array = np.copysign(1, rng.random((3, p)) - 0.5)
        # The transform of the first axis is a constant, so the leading axes are mixed beforehand.
        self._mixer = Reflections(rng, MIXED_AXES, MIXED_AXES).apply(np.eye(MIXED_AXES))

    def apply(self, rows: Array) -> Array:
        turned = _room_for(rows)
        np.multiply(rows, self._signs[0], out=turned)
        turned[:, :MIXED_AXES] = turned[:, :MIXED_AXES] @ self._mixer
        for window, signs in zip(self._windows, self._signs[1:], strict=True):
            _in_place(fft.fft, turned[:, window].view(complex))
            turned *= signs
        return turned

    def undo(self, rows: Array) -> Array:
        turned = _room_for(rows)
        turned[...] = rows
        for window, signs in zip(self._windows[::-1], self._signs[:0:-1], strict=True):
            turned *= signs
            _in_place(fft.ifft, turned[:, window].view(complex))
        turned[:, :MIXED_AXES] = turned[:, :MIXED_AXES] @ self._mixer.T
        return np.asarray(turned * self._signs[0])


def _room_for(rows: Array) -> Array:
    """An empty array of that shape. Its rows are a whole number of complex values apart, as SciPy demands."""
    count, p = rows.shape
    return np.empty((count, p + p % 2))[:, :p]


def _in_place(transform: Callable[..., Any], values: Array) -> None:
    result = transform(values, norm="ortho", overwrite_x=True)
    if not np.may_share_memory(result, values):  # SciPy does not promise to overwrite them
        values[...] = result


def distinct_axes(config: Config) -> int:
    """How many leading axes must be turned. No rotation of the others would change the trial's law."""
    has_bulk = all(phase.spikes is not None for phase in config.phases)
    if has_bulk and config.covariates in ("gaussian", "multivariate_t"):
        return max(config.spike_count, config.signal_length, 1)
    return config.p


@dataclass(frozen=True)
class RotatedTrial(Trial):
    """The trial `plain`, with its rows and coefficients turned by a rotation from its own seed."""

    plain: Trial

    @cached_property
    def rotation(self) -> Reflections | Fourier:
        rng = stream(self.config.seed, self.index, STREAM)
        count = distinct_axes(self.config)
        if count <= MOST_REFLECTIONS:
            return Reflections(rng, self.config.p, count)
        return Fourier(rng, self.config.p)

    @cached_property
    def beta(self) -> Array:
        return np.ravel(self.rotation.apply(self.plain.beta[None]))

    @cached_property
    def X(self) -> Array:
        return self.rotation.apply(self.plain.X)

    @cached_property
    def y(self) -> Array:
        return self.plain.y

    @property
    def unlabeled(self) -> Iterator[Array]:
        last, turned = self.plain.X, self.X
        for batch in self.plain.unlabeled:
            if batch is not last:  # some designs give the same rows in every round
                last, turned = batch, self.rotation.apply(batch)
            yield turned

    def risk(self, coefs: Array) -> Array:
        turned_back = self.rotation.undo(np.reshape(coefs, (-1, np.shape(coefs)[-1])))
        return self.plain.risk(turned_back.reshape(np.shape(coefs)))
