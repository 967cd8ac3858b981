"""Runs the generator's blocks on local cores or a cluster, and keeps finished runs."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, groupby
from operator import itemgetter

from tqdm import tqdm

from selftrain.configs import Config, Runs
from selftrain.configs.engines import cost
from selftrain.generator.summary import Summary, blocks, merge
from selftrain.runner.cache import Cache
from selftrain.runner.workers import Unit, Workers

UNIT_SECONDS = 0.2  # long enough to hide the cost of sending a unit, short enough to balance the load


def compute(runs: Runs, workers: Workers, cache: Cache | None = None) -> dict[str, Summary]:
    """Each run's blocks are merged in their own order, so the numbers do not depend on who computed them."""
    done = {run_id: summary for run_id, run in runs.items() if cache and (summary := cache.load(run))}
    todo = {run_id: run for run_id, run in runs.items() if run_id not in done}
    seconds = sum(_seconds(run, run.trials) for run in todo.values())
    memory = max((cost(run).memory for run in todo.values()), default=0)
    layout = "Simulating {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    with (
        tqdm(total=seconds, bar_format=layout, delay=1, disable=None) as bar,
        closing(workers.map(_units(todo), seconds, memory)) as results,
    ):

        def counted() -> Iterator[tuple[str, Summary]]:
            for run_id, block in chain.from_iterable(results):
                share = block.trials / todo[run_id].trials
                bar.update(min(share * _seconds(todo[run_id], todo[run_id].trials), seconds - bar.n))
                yield run_id, block

        for run_id, parts in groupby(counted(), itemgetter(0)):
            done[run_id] = merge(map(itemgetter(1), parts))
            if cache:
                cache.store(todo[run_id], done[run_id])
    return {run_id: done[run_id] for run_id in runs}


def _seconds(run: Config, trials: int) -> float:
    return (run.T + 1) * (cost(run).seconds * trials + 4e-5)


def _units(runs: Runs) -> Iterator[Unit]:
    """Consecutive blocks, of one long run or of many short ones, packed into units of work."""
    unit: Unit = []
    seconds = 0.0
    for run_id, run in runs.items():
        for trials in blocks(run):
            unit.append((run_id, run, trials))
            seconds += _seconds(run, len(trials))
            if seconds >= UNIT_SECONDS:
                yield unit
                unit, seconds = [], 0.0
    if unit:
        yield unit
