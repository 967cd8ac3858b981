"""Runs a user's functions on each trial.

They are only ever called in this process, in trial order, so whatever state they keep is theirs to see.
Other processes may do our own share of the work, and the trial's data are then drawn again here.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from selftrain.configs import Config, Runs, altered
from selftrain.configs.engine_specs import MAX_BYTES, cost, dense, refusal
from selftrain.errors import InputError
from selftrain.generator.blas import one_blas_thread
from selftrain.generator.block import Block
from selftrain.generator.rotation import RotatedTrial
from selftrain.generator.spectrum import Array
from selftrain.generator.trial import Basis, Trial
from selftrain.progress import meter
from selftrain.runner.workers import Workers
from selftrain.scoring.answers import Unscorable

TASK_ENTRIES = 2**20  # that the trials of one task draw: enough to pay for sending it, and a few MB in all
TASKS_AHEAD = 256  # of the user's functions, which bounds the results that wait for them


class KeptTrial(Trial):
    """A trial that draws its batches once. Sent to another process, it leaves all its arrays behind."""

    @cached_property
    def batches(self) -> list[Array]:
        return list(super().unlabeled)

    @property
    def unlabeled(self) -> Iterator[Array]:
        return iter(self.batches)

    def __reduce__(self) -> tuple[type, tuple[Config, int]]:
        return KeptTrial, (self.config, self.index)


class KeptRotatedTrial(KeptTrial, RotatedTrial):
    """Likewise, it turns its batches once."""


class Task(NamedTuple):
    run_id: str
    config: Config
    trials: range


class Measured(NamedTuple):
    """A task's trials, each with our own measures of it."""

    run_id: str
    trials: list[KeptTrial]
    measures: list[Block]


def require_functions(kind: str, functions: object, taken: Collection[str]) -> None:
    """Refuse anything but a dict of functions with names not yet `taken`. `kind` is what to call one."""
    if not isinstance(functions, Mapping):
        raise InputError(f'{kind}s must be a dict of functions by name, such as {{"mine": mine}}')
    for name, function in functions.items():
        if not isinstance(name, str) or name in taken or not callable(function):
            raise InputError(f"{kind} {name!r} must be a function, with a name other than {', '.join(taken)}")


def on_dense_engine(run: Config, **changes: object) -> Config:
    """The run with these changes, on the engine that draws the data which a user's function needs."""
    run = altered(run, **changes, engine="dense")
    if reason := refusal(run, "dense"):
        raise InputError(f"scoring needs the dense engine, but {reason}")
    if _memory(run) > MAX_BYTES:
        raise InputError(f"a trial's batches would need over {MAX_BYTES / 1e9:.0f} GB; lower n, p or T")
    return run


def _memory(run: Config) -> float:
    return cost(run).memory + dense.kept_batches(run)


def measured_trials(
    runs: Runs, measure: Callable[[str, Trial], Block], workers: Workers, basis: Basis
) -> Iterator[Measured]:
    """Every trial in order, a few at a time. `measure` is ours, and takes a run's id and a trial.

    It works in the eigenbasis, so our own scores are the same in any `basis`.
    """
    memory = max(map(_memory, runs.values()))
    seconds = {run_id: cost(run).seconds * (run.T + 1) for run_id, run in runs.items()}  # of a trial
    total = sum(seconds[run_id] * run.trials for run_id, run in runs.items())
    tasks, work = _tasks(runs), partial(_measure_all, measure)
    with meter("Scoring", total) as advance:
        while some := list(islice(tasks, TASKS_AHEAD)):
            with closing(workers.apply(work, some, total, memory)) as results:
                for result in results:
                    yield _in_random_basis(result) if basis == "random" else result
                    advance(seconds[result.run_id] * len(result.trials))


def _tasks(runs: Runs) -> Iterator[Task]:
    for run_id, run in runs.items():
        rows = run.n + run.T * run.phase(1).drawn
        size = max(1, TASK_ENTRIES // (rows * run.p + dense.CALL_ENTRIES * (run.T + 1)))
        for start in range(0, run.trials, size):
            yield Task(run_id, run, range(run.trials)[start : start + size])


def _measure_all(measure: Callable[[str, Trial], Block], task: Task) -> Measured:
    trials = [KeptTrial(task.config, index) for index in task.trials]
    with one_blas_thread():
        return Measured(task.run_id, trials, [measure(task.run_id, trial) for trial in trials])


def _in_random_basis(part: Measured) -> Measured:
    trials: list[KeptTrial] = []
    with one_blas_thread():  # on more, each of these small products would wake them all
        for plain, measures in zip(part.trials, part.measures, strict=True):
            trial = KeptRotatedTrial(plain.config, plain.index, plain)
            _ = trial.batches  # which turns them now
            if "models" in measures:
                measures["models"] = trial.rotation.apply(measures["models"])
            trials.append(trial)
    return part._replace(trials=trials)


def call[Checked](
    label: str, function: Callable[..., Any], trial: KeptTrial, check: Callable[[Any], Checked], *more: Array
) -> Checked:
    """What `check` makes of a user's answer on this trial. The function gets copies, which it may change.

    Any error is prefixed with `label` and the trial.
    """
    where = f"{label}, trial {trial.index}"
    batches = [batch.copy() for batch in trial.batches]
    arguments = [trial.X.copy(), trial.y.copy(), batches, *map(np.copy, more)]
    try:
        return check(function(*arguments))  # a generator does its work only in the check
    except Unscorable as error:
        raise InputError(f"{where}: {error}") from error.__cause__
    except Exception as error:
        raise InputError(f"{where}: it raised {error!r}") from error
