"""Solving x = source + A(scales·x) for a batch of trials, where A is known only through its products."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np

from selftrain.configs.engine_specs import matrix_engine
from selftrain.errors import CheckError
from selftrain.generator.engines.matrix_free.basis import Indices, Mask
from selftrain.generator.spectrum import Array

TOLERANCE = 1e-8  # the residual, relative to the source
# The series is given up once its term j is above HEADROOM × SLOWEST_RATE^j times the source. The first
# terms may grow; at a slower rate the series would take some 300 queries, and GMRES takes fewer.
HEADROOM, SLOWEST_RATE = 10, 0.93
LEAST_LIVE = 0.6  # of a batch; with fewer unfinished trials, copying them out is cheaper than carrying all
KRYLOV_FLOATS = 2**27  # GMRES restarts rather than hold more
RESTARTS = 10


class Operator(Protocol):
    """One A for each trial."""

    gain: float  # no vector grows by more

    def query(self, x: Array, live: Mask) -> Array:
        """Ax by row. The rows of trials that are not live are 0."""

    def select(self, trials: Indices) -> Self:
        """A copy of some trials' operators."""


# Gives an operator back what a copy of some of its trials has since revealed.
type Restore[AnyOperator: Operator] = Callable[[AnyOperator, Indices, AnyOperator], None]


def solve[AnyOperator: Operator](
    operator: AnyOperator, scales: Array, source: Array, restore: Restore[AnyOperator] | None = None
) -> Array:
    """By the series while it shrinks briskly, else by GMRES on the same operator. No trial is redrawn.

    Slow trials are finished on copies, so an operator that is to be queried afterwards needs `restore`.
    """
    return _finish(operator, scales, _Series(source, source.copy(), source.copy(), HEADROOM), restore)


class _Series(NamedTuple):
    """A series part-way through, with one row a trial."""

    source: Array
    total: Array
    term: Array  # the last that was added
    envelope: float  # the most that the next term may be, as a multiple of the source


def _finish[AnyOperator: Operator](
    operator: AnyOperator, scales: Array, series: _Series, restore: Restore[AnyOperator] | None
) -> Array:
    """Sum the whole batch as far as that pays, and then its slow trials apart."""
    (source, x, term, envelope), live, stalled = _sum_together(operator, scales, series)
    if len(x) == 1:
        return gmres(operator, scales, source) if stalled[0] else x

    copies = []
    for trial in np.flatnonzero(stalled)[:, None]:
        copy = operator.select(trial)
        x[trial] = gmres(copy, scales, source[trial])
        copies.append((trial, copy))
    if live.any():
        slow = np.flatnonzero(live)
        copy = operator.select(slow)
        x[slow] = _finish(copy, scales, _Series(source[slow], x[slow], term[slow], envelope), restore)
        copies.append((slow, copy))
    if restore:
        for trials, copy in copies:
            restore(operator, trials, copy)
    return x


def _sum_together(operator: Operator, scales: Array, series: _Series) -> tuple[_Series, Mask, Mask]:
    """Add terms while most trials need more. Also says which trials still do, and which have stalled."""
    source, total, term, envelope = series
    size = _norms(source)
    enough, live, stalled = TOLERANCE * size, np.full(len(total), True), np.full(len(total), False)
    while np.count_nonzero(live) >= LEAST_LIVE * len(total):
        term *= scales
        live &= ~(operator.gain * _norms(term) <= enough)  # then no answer could be too large
        if not live.any():
            break
        term[~live] = 0
        term = operator.query(term, live)  # the residual of the total so far
        residual = _norms(term)
        live &= ~(residual <= enough)
        stalled |= live & ~(residual <= envelope * size)
        live &= ~stalled
        term[~live] = 0
        total += term
        envelope *= SLOWEST_RATE
    return _Series(source, total, term, envelope), live, stalled


def gmres(operator: Operator, scales: Array, source: Array) -> Array:
    """The solution for a batch of one trial, or a CheckError."""
    from scipy.sparse import linalg  # few runs need it, and it is slow to import

    def left_side(x: Array) -> Array:
        return np.asarray(x - operator.query(scales * x[None], np.array([True]))[0])

    p, size = source.size, np.linalg.norm(source)
    system, right_side = linalg.LinearOperator((p, p), matvec=left_side, dtype=np.float64), source[0] / size
    restart = min(p, KRYLOV_FLOATS // p)
    x, _ = linalg.gmres(system, right_side, rtol=TOLERANCE / 2, restart=restart, maxiter=RESTARTS)
    residual = np.linalg.norm(right_side - system @ x)
    if not residual <= TOLERANCE:
        raise CheckError(
            f'a solve stopped at a residual of {residual:.1e}; set "engine": "{matrix_engine()}" for this run'
        )
    return np.asarray(size * x[None], dtype=float)


def _norms(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)))
