"""A user's stopping rules, scored beside iGCV and leave-one-out."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import get_args

import numpy as np
import pyarrow as pa

from selftrain.configs import Config, Runs
from selftrain.configs.fields import Rule
from selftrain.configs.support import IGCV
from selftrain.errors import InputError
from selftrain.generator.block import Block, stacked
from selftrain.generator.engines import dense
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.scores import scores
from selftrain.generator.summary import merge, reduce
from selftrain.generator.trial import Basis, Trial
from selftrain.runner.workers import Workers
from selftrain.scoring.answers import as_round
from selftrain.scoring.rounds import outlooks, runs_with_rounds
from selftrain.scoring.running import Measured, call, measured_trials, on_dense_engine, require_functions
from selftrain.tables.assembly import Parts, compared_rules, tabulate
from selftrain.tables.layouts import RULES_LAYOUT

# From X, y, the unlabelled batches and every round's coefficients, to a round.
OwnRules = Mapping[str, Callable[[Array, Array, list[Array], Array], int]]

BUILT_IN = ("igcv", *get_args(Rule), "theory")


def score(config: Config | Mapping[str, object], rules: OwnRules, workers: Workers, basis: Basis) -> pa.Table:
    require_functions("rule", rules, BUILT_IN)
    runs = _with_built_in_rules(config)
    ahead = outlooks(runs, workers)

    def rows(run_id: str, parts: Iterable[Measured]) -> Parts:
        run, summaries, picked_risks = runs[run_id], [], []
        for part in parts:
            block = _with_own_picks(part, rules)
            picked_risks.append(scores(run, block)["picked_risk"].T)
            summaries.append(reduce(run, block, first_trial=part.trials[0].index))
        return compared_rules(run, merge(summaries), np.vstack(picked_risks), rules, ahead[run_id].at_horizon)

    measured = measured_trials(runs, _measure, workers, basis)
    scored = (rows(run_id, parts) for run_id, parts in groupby(measured, attrgetter("run_id")))
    return tabulate(runs, scored, {"stopping": RULES_LAYOUT}, of_a_sweep=True)["stopping"]


def _with_built_in_rules(config: Config | Mapping[str, object]) -> Runs:
    """The config's own faults are reported first, and then any that come from what is added to it."""
    if isinstance(config, Config | Mapping):  # anything else is left to be reported
        config = {**dict(config), "igcv": True}  # which its own `rules` need
    runs = runs_with_rounds(config)
    for run in runs.values():
        if reason := IGCV.refusal(run):
            raise InputError(f"score_rules compares your rules with iGCV, but {reason}; drop that field")
    return {
        run_id: on_dense_engine(run, igcv=True, rules=(*run.rules, "loo")) for run_id, run in runs.items()
    }


def _measure(run_id: str, trial: Trial) -> Block:
    return dense.measure(trial, keep_models=True)


def _with_own_picks(part: Measured, rules: OwnRules) -> Block:
    check = partial(as_round, part.trials[0].config.T)
    for trial, measures in zip(part.trials, part.measures, strict=True):
        models = measures.pop("models")
        picks = []
        for name, rule in rules.items():
            picks.append(call(f'run "{part.run_id}", rule "{name}"', rule, trial, check, models))
        measures["own_picks"] = np.array(picks, dtype=float)
    return stacked(part.measures)
