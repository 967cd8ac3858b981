"""A user's own procedures, scored beside the config's procedure and tuned ridge."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import groupby
from numbers import Integral
from operator import attrgetter

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from selftrain.configs import Config
from selftrain.errors import InputError
from selftrain.generator.block import Block
from selftrain.generator.engines import dense
from selftrain.generator.fits.ridge import factor
from selftrain.generator.spectrum import Array
from selftrain.generator.trial import Basis, Trial
from selftrain.runner.workers import Workers
from selftrain.scoring.answers import Unscorable, as_models
from selftrain.scoring.rounds import outlooks, runs_with_rounds
from selftrain.scoring.running import Measured, call, measured_trials, on_dense_engine, require_functions
from selftrain.tables.assembly import Parts, tabulate
from selftrain.tables.layouts import PROCEDURES_LAYOUT
from selftrain.tables.procedures import compared

# From X, y and the unlabelled batches, to one model's coefficients or to those of each round.
OwnProcedures = Mapping[str, Callable[[Array, Array, list[Array]], ArrayLike | Iterable[ArrayLike]]]
Baseline = str | tuple[str, int]

SELF_TRAINING, TUNED_RIDGE = "self_training", "tuned_ridge"


def score(
    config: Config | Mapping[str, object],
    procedures: OwnProcedures,
    workers: Workers,
    baseline: Baseline,
    basis: Basis,
) -> pa.Table:
    require_functions("procedure", procedures, (SELF_TRAINING, TUNED_RIDGE))
    name, given_t = _name_and_round(baseline, [SELF_TRAINING, TUNED_RIDGE, *procedures])
    runs = {
        run_id: on_dense_engine(run, igcv=False, leverage="exact", rules=())  # these change no trial
        for run_id, run in runs_with_rounds(config).items()
    }
    ahead = outlooks(runs, workers)
    ridges = {run_id: each.tuned_ridge.ridge for run_id, each in ahead.items() if each.tuned_ridge}
    if name == TUNED_RIDGE and (lacking := runs.keys() - ridges):
        raise InputError(f'tuned ridge has no theory in run "{min(lacking)}"; choose another baseline')

    def rows(run_id: str, parts: Iterable[Measured]) -> Parts:
        t = ahead[run_id].best_t if baseline == SELF_TRAINING else given_t
        risks = defaultdict[str, list[Array]](list)
        for part in parts:
            _add_risks(risks, part, procedures)
            # A procedure's rounds are known only once it has run, but need not wait for the last trial.
            _require_round(name, t, rounds=len(risks[name][0]))
        arrays = {procedure: np.array(by_trial) for procedure, by_trial in risks.items()}
        return compared(runs[run_id], arrays, name, t or 0, ahead[run_id].at_horizon)

    measured = measured_trials(runs, partial(_measure, ridges), workers, basis)
    scored = (rows(run_id, parts) for run_id, parts in groupby(measured, attrgetter("run_id")))
    return tabulate(runs, scored, {"procedures": PROCEDURES_LAYOUT}, of_a_sweep=True)["procedures"]


def _name_and_round(baseline: object, names: list[str]) -> tuple[str, int | None]:
    match baseline:
        case str(name) if name in names:
            return name, None
        case (str(name), Integral() as t) if name in names:
            return name, int(t)
    raise InputError(f"baseline is {baseline!r}; make it one of {', '.join(names)}, or a pair (name, round)")


def _require_round(name: str, t: int | None, rounds: int) -> None:
    has_round = rounds == 1 if t is None else 0 <= t < rounds
    if not has_round:
        fix = f'choose one, as in baseline=("{name}", {rounds - 1})'
        raise InputError(f'the baseline "{name}" has the rounds 0 to {rounds - 1}; {fix}')


def _measure(ridges: Mapping[str, float], run_id: str, trial: Trial) -> Block:
    measures: Block = {"risk": trial.risk(dense.models(trial))}
    if run_id in ridges:
        coef = factor(trial.X, ridges[run_id], try_single=True).fit(trial.y)
        measures["tuned_ridge"] = trial.risk(coef[None])
    return measures


def _add_risks(risks: defaultdict[str, list[Array]], part: Measured, procedures: OwnProcedures) -> None:
    """To each procedure's list, add its risks by round in each of these trials."""
    for trial, measures in zip(part.trials, part.measures, strict=True):
        risks[SELF_TRAINING].append(measures["risk"])
        if "tuned_ridge" in measures:
            risks[TUNED_RIDGE].append(measures["tuned_ridge"])
        for name, procedure in procedures.items():
            rounds = len(risks[name][0]) if trial.index else None
            check = partial(_risk_by_round, trial, rounds)
            risks[name].append(call(f'run "{part.run_id}", procedure "{name}"', procedure, trial, check))


def _risk_by_round(trial: Trial, rounds: int | None, answer: object) -> Array:
    """The risks of the models in a procedure's answer. Earlier trials had that many `rounds`."""
    models = as_models(trial.config.p, answer)
    with np.errstate(over="ignore", invalid="ignore"):
        risk = trial.risk(models)
    if not np.isfinite(risk).all():
        raise Unscorable(f"round {np.isfinite(risk).argmin()}'s model has a NaN, or is too large to score")
    if rounds not in (None, len(risk)):
        raise Unscorable(
            f"its number of rounds went from {rounds} to {len(risk)}; return as many in each trial"
        )
    return risk
