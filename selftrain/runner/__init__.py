"""From runs to their summaries: cut into units of work, handed to workers, merged and cached."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, groupby
from operator import itemgetter

from selftrain.configs import Config, Runs
from selftrain.configs.engine_specs import Cost, cost
from selftrain.generator.summary import Summary, blocks, merge
from selftrain.progress import meter, progress
from selftrain.runner.cache import Cache
from selftrain.runner.workers import Unit, Workers

UNIT_SECONDS = 0.2  # long enough to hide the cost of sending a unit, short enough to balance the load
ROUND_SECONDS = 4e-5  # what a round of a block costs, however few its trials


def compute(runs: Runs, workers: Workers, cache: Cache | None = None) -> dict[str, Summary]:
    """Each run's blocks are merged in their own order, so the numbers do not depend on who computed them."""
    done = _cached(runs, cache) if cache else {}
    todo = {run_id: run for run_id, run in runs.items() if run_id not in done}
    if cache and todo:
        cache.require_writable()
    costs = {run_id: cost(run) for run_id, run in progress(todo.items(), "Planning")}
    work = {run_id: _seconds(run, costs[run_id], run.trials) for run_id, run in todo.items()}
    seconds = sum(work.values())
    memory = max((each.memory for each in costs.values()), default=0)
    with (
        meter("Simulating", seconds) as advance,
        closing(workers.map(_units(todo, costs), seconds, memory)) as results,
    ):

        def counted() -> Iterator[tuple[str, Summary]]:
            for run_id, block in chain.from_iterable(results):
                advance(work[run_id] * block.trials / todo[run_id].trials)
                yield run_id, block

        for run_id, parts in groupby(counted(), itemgetter(0)):
            done[run_id] = merge(map(itemgetter(1), parts))
            if cache:
                cache.store(todo[run_id], done[run_id])
    return {run_id: done[run_id] for run_id in runs}


def _cached(runs: Runs, cache: Cache) -> dict[str, Summary]:
    found = ((run_id, cache.load(run)) for run_id, run in progress(runs.items(), "Reading the cache"))
    return {run_id: summary for run_id, summary in found if summary}


def _seconds(run: Config, each: Cost, trials: int) -> float:
    return (run.T + 1) * (each.seconds * trials + ROUND_SECONDS)


def _units(runs: Runs, costs: dict[str, Cost]) -> Iterator[Unit]:
    """Consecutive blocks, of one long run or of many short ones, packed into units of work."""
    unit, seconds = Unit(), 0.0
    for run_id, run in runs.items():
        for trials in blocks(run):
            unit.append((run_id, run, trials))
            seconds += _seconds(run, costs[run_id], len(trials))
            if seconds >= UNIT_SECONDS:
                yield unit
                unit, seconds = Unit(), 0.0
    if unit:
        yield unit
