"""Runs the generator's blocks on local cores or a cluster, and keeps finished runs."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, groupby
from operator import itemgetter

from tqdm import tqdm

from selftrain.configs import Config, Runs
from selftrain.configs.engines import Cost, cost
from selftrain.generator.summary import Summary, blocks, merge
from selftrain.runner.cache import Cache
from selftrain.runner.workers import Unit, Workers

UNIT_SECONDS = 0.2  # long enough to hide the cost of sending a unit, short enough to balance the load


def compute(runs: Runs, workers: Workers, cache: Cache | None = None) -> dict[str, Summary]:
    """Each run's blocks are merged in their own order, so the numbers do not depend on who computed them."""
    done = {run_id: summary for run_id, run in runs.items() if cache and (summary := cache.load(run))}
    todo = {run_id: run for run_id, run in runs.items() if run_id not in done}
    costs = {run_id: cost(run) for run_id, run in todo.items()}
    work = {run_id: _seconds(run, costs[run_id], run.trials) for run_id, run in todo.items()}
    seconds, memory = sum(work.values()), max((each.memory for each in costs.values()), default=0)
    layout = "Simulating {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    with (
        tqdm(total=seconds, bar_format=layout, delay=1, disable=None) as bar,
        closing(workers.map(_units(todo, costs), seconds, memory)) as results,
    ):

        def counted() -> Iterator[tuple[str, Summary]]:
            for run_id, block in chain.from_iterable(results):
                share = block.trials / todo[run_id].trials
                bar.update(min(share * work[run_id], seconds - bar.n))
                yield run_id, block

        for run_id, parts in groupby(counted(), itemgetter(0)):
            done[run_id] = merge(map(itemgetter(1), parts))
            if cache:
                cache.store(todo[run_id], done[run_id])
    return {run_id: done[run_id] for run_id in runs}


def _seconds(run: Config, each: Cost, trials: int) -> float:
    return (run.T + 1) * (each.seconds * trials + 4e-5)


def _units(runs: Runs, costs: dict[str, Cost]) -> Iterator[Unit]:
    """Consecutive blocks, of one long run or of many short ones, packed into units of work."""
    unit: Unit = []
    seconds = 0.0
    for run_id, run in runs.items():
        for trials in blocks(run):
            unit.append((run_id, run, trials))
            seconds += _seconds(run, costs[run_id], len(trials))
            if seconds >= UNIT_SECONDS:
                yield unit
                unit, seconds = [], 0.0
    if unit:
        yield unit
