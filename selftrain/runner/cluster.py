"""The same units of work on a Dask cluster, through joblib's backend."""

import logging
from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError
from typing import Any

import joblib

from selftrain import __version__
from selftrain.errors import InputError
from selftrain.runner.environment import environment, sampler_code
from selftrain.runner.workers import Results, Unit, Workers, in_order, run_unit

CONNECT_SECONDS = 10
WORKER_SECONDS = 120
MEND = f"install this very selftrain {__version__} on every worker, with the same libraries and kind of CPU"


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError('--scheduler needs Dask; run pip install ".[cluster]" in the project') from None
        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # their tracebacks repeat our errors
        self._address, self._dask = address, distributed
        try:
            self._client: Any = distributed.Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address} ({error}); check the address") from None
        try:
            self.environment = self._survey()
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        self._client.close()

    def _survey(self) -> dict[str, str]:
        """The workers' one environment. The cache and the manifest record it, so there cannot be two."""
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"the scheduler at {self._address} has no workers; start some") from None
        try:
            found: dict[str, dict[str, str]] = self._client.run(environment)
        except (ImportError, AttributeError) as error:
            raise InputError(f"a worker cannot load this package ({error}); {MEND}") from None
        expected = found[min(found)] | {"sampler_code": sampler_code()}
        for worker, theirs in found.items():
            _require(expected, theirs, f"worker {worker}")
        return expected

    def map(self, units: Iterable[Unit], seconds: float, memory: float) -> Generator[Results]:
        calls = (joblib.delayed(_run_checked)(self.environment, unit) for unit in units)
        try:
            with joblib.parallel_config("dask", client=self._client):
                yield from in_order(-1, calls)
        except (CancelledError, OSError, self._dask.KilledWorker) as error:
            raise InputError(
                f"the cluster at {self._address} failed ({error}); build again to resume"
            ) from None


def _run_checked(expected: dict[str, str], unit: Unit) -> Results:
    """A worker can join after the survey."""
    _require(expected, environment(), "a worker that joined late")
    return run_unit(unit)


def _require(expected: dict[str, str], theirs: dict[str, str], who: str) -> None:
    for key, value in expected.items():
        if theirs.get(key) != value:
            raise InputError(f"{who} has another version of {key} ({theirs.get(key)}, not {value}); {MEND}")
