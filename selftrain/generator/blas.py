"""The linear algebra libraries' threads, whose number would otherwise change a sum's last digits."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from threadpoolctl import OpenBLASController, ThreadpoolController, register

_SETTING = RLock()  # the limit is the whole process's, so its threads take turns


class _WindowsOpenBLAS(OpenBLASController):  # type: ignore[misc]
    """NumPy 2.6 gives its library a name on Windows that threadpoolctl 3.8 does not look for."""

    filename_prefixes = ("scipy_openblas",)


register(_WindowsOpenBLAS)


def blas_kernels() -> list[str]:
    """The name, version and kernel of each BLAS library that is loaded."""
    pools = ThreadpoolController().select(user_api="blas").info()
    kernels = {f"{pool['internal_api']} {pool['version']} {pool.get('architecture', '')}" for pool in pools}
    return sorted(kernels)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS on one thread, which makes its sums the same in any process.

    Apple's Accelerate is beyond threadpoolctl's reach. It reads VECLIB_MAXIMUM_THREADS as it loads, which the
    command line sets for itself and joblib for its workers.
    """
    with _SETTING, _pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@cache
def _pools(with_scipy: bool) -> ThreadpoolController:
    """Finding the loaded BLAS libraries is slow, so it is done again only once SciPy has brought its own."""
    return ThreadpoolController()
