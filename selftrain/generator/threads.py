"""BLAS on one thread, which makes its sums the same in any process.

Apple's Accelerate is beyond threadpoolctl's reach. It reads VECLIB_MAXIMUM_THREADS as it loads, which the
command line sets for itself and joblib for its workers.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from threadpoolctl import ThreadpoolController

_SETTING = RLock()  # the limit is the whole process's, so its threads take turns


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _SETTING, _pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@cache
def _pools(with_scipy: bool) -> ThreadpoolController:
    """Finding the loaded BLAS libraries is slow, so it is done again only once SciPy has brought its own."""
    return ThreadpoolController()
