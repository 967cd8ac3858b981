"""Where units of work run: in this process, or in worker processes on this machine."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterable
from concurrent.futures import BrokenExecutor
from functools import cached_property

import numpy as np

from selftrain.configs import Config
from selftrain.errors import CheckError, InputError
from selftrain.generator.summary import Summary, summarise
from selftrain.runner.environment import environment

Unit = list[tuple[str, Config, range]]
Results = list[tuple[str, Summary]]

START_SECONDS = 1.0  # less work than this is done before worker processes would have started

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Without that, each block of
# trials faults its arrays in afresh, which costs a worker a seventh of its time.
np.empty(30 * 2**20, dtype=np.uint8)


def run_unit(unit: Unit) -> Results:
    results = []
    for run_id, config, trials in unit:
        try:
            results.append((run_id, summarise(config, trials)))
        except CheckError as error:
            raise CheckError(f'run "{run_id}", trials {trials[0]} to {trials[-1]}: {error}') from None
        except MemoryError:
            raise InputError(f'run "{run_id}" does not fit in memory here; lower n, p or --jobs') from None
    return results


class Workers:
    """Up to `jobs` local processes; by default, one a core."""

    def __init__(self, jobs: int | None = None) -> None:
        self._jobs = jobs

    @cached_property
    def environment(self) -> dict[str, str]:
        """Of the processes that compute."""
        return environment()

    def map(self, units: Iterable[Unit], seconds: float, memory: float) -> Generator[Results]:
        """Results in order, given the estimated work in all and the memory that one worker needs."""
        if self._jobs == 1 or seconds < START_SECONDS:
            yield from map(run_unit, units)
            return
        import joblib
        import psutil

        jobs = min(self._jobs or joblib.cpu_count(), int(psutil.virtual_memory().available // (memory + 2e8)))
        try:
            with joblib.parallel_config(
                "loky", inner_max_num_threads=1, initializer=_follow, initargs=(os.getpid(),)
            ):
                yield from in_order(max(jobs, 1), (joblib.delayed(run_unit)(unit) for unit in units))
        except BrokenExecutor:
            raise InputError(
                "a worker was killed, most likely for want of memory; lower --jobs and build again"
            ) from None


def in_order(jobs: int, calls: Iterable[object]) -> Generator[Results]:
    """Run joblib calls on the active backend."""
    import joblib

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # said after Ctrl-C
        yield from joblib.Parallel(jobs, return_as="generator", batch_size=1)(calls)


def _follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and exit when the parent is gone, however it ended."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
