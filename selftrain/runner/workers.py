"""Where units of work run: in this process, or in worker processes on this machine."""

import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from functools import cached_property
from itertools import chain
from multiprocessing import current_process
from typing import NamedTuple

import numpy as np

from selftrain.configs import Config
from selftrain.errors import CheckError, InputError
from selftrain.generator.stopping.scores import OwnRules
from selftrain.generator.summary import Summary, summarise
from selftrain.runner.environment import environment

Results = list[tuple[str, Summary]]

START_SECONDS = 1.0  # less work than this is done before worker processes would have started
PROCESS_BYTES = 2e8  # the memory of a worker that has loaded its libraries and nothing else

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Without that, each block of
# trials faults its arrays in afresh, which costs a worker a seventh of its time.
np.empty(30 * 2**20, dtype=np.uint8)


class Unit(NamedTuple):
    blocks: list[tuple[str, Config, range]]  # each with its run's id and config
    own_rules: OwnRules | None = None


def run_unit(unit: Unit) -> Results:
    results = []
    for run_id, config, trials in unit.blocks:
        try:
            results.append((run_id, summarise(config, trials, unit.own_rules)))
        except CheckError as error:
            raise CheckError(f'run "{run_id}", trials {trials[0]} to {trials[-1]}: {error}') from None
        except InputError as error:
            raise InputError(f'run "{run_id}", {error}') from error.__cause__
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
        units = iter(units)
        if seconds < START_SECONDS:
            yield from _while_quick(units)
        if (first := next(units, None)) is None:
            return
        units = chain([first], units)
        if (jobs := self._affordable(memory)) == 1:
            yield from map(run_unit, units)
            return
        from selftrain.runner.processes import in_processes, pickled

        if first.own_rules:
            # A rule that changes as it runs would start anew in each unit that is sent, so it stays here.
            for unit in units:
                before = pickled(unit.own_rules)
                yield run_unit(unit)
                if before and pickled(unit.own_rules) == before:
                    break
        try:
            yield from in_processes(run_unit, units, jobs)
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


def _while_quick(units: Iterator[Unit]) -> Iterator[Results]:
    """In this process. No estimate covers a user's rules, so it stops if they prove slow."""
    deadline = time.monotonic() + START_SECONDS
    for unit in units:
        yield run_unit(unit)
        if unit.own_rules and time.monotonic() > deadline:
            return
