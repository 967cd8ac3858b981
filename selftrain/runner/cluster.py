"""Runs units of work on a Dask cluster, whose workers may come and go during a build."""

import logging
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from typing import Any
from uuid import uuid4

from selftrain import __version__
from selftrain.errors import InputError
from selftrain.progress import meter
from selftrain.runner.environment import environment, sampler_code
from selftrain.runner.workers import Results, Unit, Workers, run_unit

CONNECT_SECONDS = 10
WORKER_SECONDS = 120
RECOUNT_SECONDS = 1  # how often the workers are counted again while a long unit is awaited
UNITS_AHEAD = 64  # for each worker: enough that none idles behind a slow unit, few enough to hold in memory
FIX = f"install this copy of selftrain {__version__} on every worker, with the same libraries and kind of CPU"


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError('--scheduler needs Dask; run pip install ".[cluster]" in the project') from None
        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # their tracebacks repeat our errors
        self._address = address
        self._dask: Any = distributed
        try:
            self._client = self._dask.Client(address, timeout=CONNECT_SECONDS)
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
        """The workers' environment. All must have the same, as the cache and the manifest record one."""
        try:
            with meter("Waiting for a worker"):
                self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"the scheduler at {self._address} has no workers; start some") from None
        try:
            found: dict[str, dict[str, str]] = self._client.run(environment)
        except (ImportError, AttributeError) as error:
            raise InputError(f"a worker cannot load this package ({error}); {FIX}") from None
        expected = found[min(found)] | {"sampler_code": sampler_code()}
        for worker, theirs in found.items():
            _require(expected, theirs, f"worker {worker}")
        return expected

    def map(self, units: Iterable[Unit], seconds: float, memory: float) -> Generator[Results]:
        try:
            yield from self._in_order(units)
        except (ImportError, AttributeError) as error:
            raise InputError(f"a worker cannot load this package ({error}); {FIX}") from None
        except (CancelledError, OSError, self._dask.KilledWorker) as error:
            raise InputError(
                f"the cluster at {self._address} failed ({error}); build again to resume"
            ) from None

    def _in_order(self, units: Iterable[Unit]) -> Generator[Results]:
        """Keep a queue of futures in step with the cluster's size, and take results from its front."""
        unsent, queue = enumerate(units), deque[Any]()
        while True:
            workers = max(1, len(self._client.nthreads()))
            for number, unit in islice(unsent, max(0, UNITS_AHEAD * workers - len(queue))):
                task = partial(_run_checked, self.environment, unit)  # Dask would search plain arguments
                queue.append(self._client.submit(task, key=f"simulate-{uuid4().hex}", priority=-number))
            if not queue:
                return
            try:
                self._dask.wait(queue[0], timeout=RECOUNT_SECONDS)
            except TimeoutError:
                continue
            finished = []
            while queue and queue[0].done():
                finished.append(queue.popleft())
            yield from self._client.gather(finished)


def _run_checked(expected: dict[str, str], unit: Unit) -> Results:
    """Run a unit after checking this worker's environment, as it may have joined after the survey."""
    _require(expected, environment(), "a worker that joined late")
    return run_unit(unit)


def _require(expected: dict[str, str], theirs: dict[str, str], who: str) -> None:
    for key, value in expected.items():
        if theirs.get(key) != value:
            raise InputError(f"{who} has another version of {key} ({theirs.get(key)}, not {value}); {FIX}")
