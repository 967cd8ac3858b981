"""Solving x = source + A x, where A is known only through its products."""

from collections.abc import Callable

import numpy as np

from selftrain.errors import CheckError
from selftrain.generator.haar import Mask
from selftrain.generator.spectrum import Array

TOLERANCE = 1e-8  # the residual, relative to the source
# The series is given up once its term j is above HEADROOM × SLOWEST_RATE^j times the source. The first
# terms may grow; at a slower rate the series would take some 300 queries, and GMRES takes fewer.
HEADROOM, SLOWEST_RATE = 10, 0.93
KRYLOV_FLOATS = 2**27  # GMRES restarts rather than hold more
RESTARTS = 10


def sum_series(
    query: Callable[[Array, Mask], Array], gain: float, scales: Array, source: Array
) -> tuple[Array, Mask]:
    """Solve x = source + query(scales·x) for each row, where `query` has a norm of at most `gain`.

    Returns the solutions, and which rows have none because their series did not shrink briskly.
    """
    size = _norms(source)
    x, term, enough, bound = source.copy(), source, TOLERANCE * size, HEADROOM * size
    live, stalled = np.full(len(x), True), np.full(len(x), False)
    while True:
        term = scales * term
        live &= ~(gain * _norms(term) <= enough)  # the residual is small enough, whatever the answer
        if not live.any():
            return x, stalled
        term[~live] = 0
        term = query(term, live)  # the residual of x
        residual = _norms(term)
        live &= ~(residual <= enough)
        stalled |= live & ~(residual <= bound)
        live &= ~stalled
        term[~live] = 0
        x += term
        bound *= SLOWEST_RATE


def gmres(apply: Callable[[Array], Array], source: Array) -> Array:
    """Solve x = source + apply(x) for one vector, or raise CheckError."""
    from scipy.sparse import linalg  # few runs need it, and it is slow to import

    p, size = len(source), np.linalg.norm(source)
    system = linalg.LinearOperator((p, p), matvec=lambda x: x - apply(x), dtype=np.float64)
    restart = min(p, KRYLOV_FLOATS // p)
    x, _ = linalg.gmres(system, source / size, rtol=TOLERANCE / 2, restart=restart, maxiter=RESTARTS)
    residual = np.linalg.norm(source / size - system @ x)
    if not residual <= TOLERANCE:
        raise CheckError(
            f'a solve stopped at a residual of {residual:.1e}; set "engine": "dense" for this run'
        )
    return np.asarray(size * x, dtype=float)


def _norms(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)))
