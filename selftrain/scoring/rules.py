"""A user's stopping rules, scored beside iGCV and leave-one-out."""

import reprlib
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from numbers import Integral
from operator import attrgetter
from typing import get_args

import numpy as np
import pyarrow as pa

from selftrain.configs import Config, Runs, parse_runs
from selftrain.configs.fields import Rule
from selftrain.configs.support import IGCV
from selftrain.errors import InputError
from selftrain.generator.block import Block, stacked
from selftrain.generator.engines import dense
from selftrain.generator.spectrum import Array
from selftrain.generator.summary import Summary, merge, reduce
from selftrain.generator.trial import Trial
from selftrain.runner.workers import Workers
from selftrain.scoring.running import Measured, call, measured_trials, on_dense_engine, require_functions
from selftrain.tables.assembly import assemble_rules

# From X, y, the unlabelled batches and every round's coefficients, to a round.
OwnRules = Mapping[str, Callable[[Array, Array, list[Array], Array], int]]

BUILT_IN = ("igcv", *get_args(Rule), "theory")


def score(config: Config | Mapping[str, object], rules: OwnRules, workers: Workers) -> pa.Table:
    require_functions("rule", rules, BUILT_IN)
    runs = _with_built_in_rules(config)
    by_run = groupby(measured_trials(runs, _measure, workers), attrgetter("run_id"))
    summaries = {run_id: merge(_summarise(part, rules) for part in parts) for run_id, parts in by_run}
    return assemble_rules(runs, summaries, list(rules))


def _with_built_in_rules(config: Config | Mapping[str, object]) -> Runs:
    """The config's own faults are reported first, and then any that come from what is added to it."""
    if isinstance(config, Config | Mapping):  # anything else is left to be reported
        config = {**dict(config), "igcv": True}  # which its own `rules` need
    runs = parse_runs(config, "theory")
    for run in runs.values():
        if reason := IGCV.refusal(run):
            raise InputError(f"score_rules compares your rules with iGCV, but {reason}; drop that field")
    return {
        run_id: on_dense_engine(run, igcv=True, rules=(*run.rules, "loo")) for run_id, run in runs.items()
    }


def _measure(run_id: str, trial: Trial) -> Block:
    return dense.measure(trial, keep_models=True)


def _summarise(part: Measured, rules: OwnRules) -> Summary:
    config = part.trials[0].config
    check = partial(_round, config.T)
    for trial, measures in zip(part.trials, part.measures, strict=True):
        models = measures.pop("models")
        labelled = ((f'run "{part.run_id}", rule "{name}"', rule) for name, rule in rules.items())
        measures["own_picks"] = np.array(
            [call(*each, trial, check, models) for each in labelled], dtype=float
        )
    return reduce(config, stacked(part.measures), first_trial=part.trials[0].index)


def _round(last: int, answer: object) -> int:
    if isinstance(answer, bool) or not isinstance(answer, Integral) or not 0 <= int(answer) <= last:
        raise ValueError(f"it returned {reprlib.repr(answer)}; return a whole number from 0 to {last}")
    return int(answer)
