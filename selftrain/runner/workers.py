"""Where units of work run: in this process, or in worker processes on this machine."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor
from functools import cached_property
from multiprocessing import current_process

import numpy as np

from selftrain.configs import Config
from selftrain.errors import CheckError, InputError
from selftrain.generator.summary import Summary, summarise
from selftrain.runner.environment import environment

Unit = list[tuple[str, Config, range]]  # blocks of trials, each with its run's id and config
Results = list[tuple[str, Summary]]

START_SECONDS = 1.0  # less work than this is done before worker processes would have started
PROCESS_BYTES = 2e8  # the memory of a worker that has loaded its libraries and nothing else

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
        """The libraries and the processor of the processes that compute."""
        return environment()

    def map(self, units: Iterable[Unit], seconds: float, memory: float) -> Generator[Results]:
        """Results in order, given the estimated work in all and the memory that one worker needs."""
        return self.apply(run_unit, units, seconds, memory)

    def apply[Task, Result](
        self, work: Callable[[Task], Result], tasks: Iterable[Task], seconds: float, memory: float
    ) -> Generator[Result]:
        """Like `map`, for any function of ours. It always runs on this machine."""
        if seconds < START_SECONDS or (jobs := self._affordable(memory)) == 1:
            yield from map(work, tasks)
            return
        from selftrain.runner.processes import in_processes

        try:
            yield from in_processes(work, tasks, jobs)
        except BrokenExecutor:
            raise InputError(
                "a worker was killed, most likely for want of memory; lower --jobs and build again"
            ) from None

    def _affordable(self, memory: float) -> int:
        """How many processes to use, if each needs this much memory."""
        if self._jobs == 1 or current_process().daemon:  # which may have no children
            return 1
        import joblib
        import psutil

        room = int(psutil.virtual_memory().available // (memory + PROCESS_BYTES))
        return max(1, min(self._jobs or joblib.cpu_count(), room))
