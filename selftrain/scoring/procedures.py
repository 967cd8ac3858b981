"""A user's own procedures, scored beside the config's procedure and tuned ridge."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import groupby
from operator import attrgetter

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from selftrain.configs import Config, parse_runs
from selftrain.generator import theory
from selftrain.generator.block import Block
from selftrain.generator.engines import dense
from selftrain.generator.fits.ridge import factor
from selftrain.generator.spectrum import Array
from selftrain.generator.trial import Trial
from selftrain.runner.workers import Workers
from selftrain.scoring.running import Measured, call, measured_trials, on_dense_engine, require_functions
from selftrain.tables.assembly import tabulate
from selftrain.tables.layouts import PROCEDURES_LAYOUT
from selftrain.tables.procedures import SELF_TRAINING, TUNED_RIDGE, compared

# From X, y and the unlabelled batches, to one model's coefficients or to those of each round.
OwnProcedures = Mapping[str, Callable[[Array, Array, list[Array]], ArrayLike | Iterable[ArrayLike]]]


def score(config: Config | Mapping[str, object], procedures: OwnProcedures, workers: Workers) -> pa.Table:
    require_functions("procedure", procedures, (SELF_TRAINING, TUNED_RIDGE))
    runs = {
        run_id: on_dense_engine(run, igcv=False, leverage="exact", rules=())  # these change no trial
        for run_id, run in parse_runs(config, "theory").items()
    }
    solved = dict(zip(runs, theory.solve(list(runs.values())), strict=True))
    ridges = {run_id: tuned.ridge for run_id, each in solved.items() if (tuned := each.trusted_ridge)}
    by_run = groupby(measured_trials(runs, partial(_measure, ridges), workers), attrgetter("run_id"))
    rows = (compared(runs[run_id], solved[run_id], _risks(parts, procedures)) for run_id, parts in by_run)
    return tabulate(runs, rows, {"procedures": PROCEDURES_LAYOUT}, of_a_sweep=True)["procedures"]


def _measure(ridges: Mapping[str, float], run_id: str, trial: Trial) -> Block:
    measures: Block = {"risk": trial.risk(dense.models(trial))}
    if run_id in ridges:
        coef = factor(trial.X, ridges[run_id], try_single=True).fit(trial.y)
        measures["tuned_ridge"] = trial.risk(coef[None])
    return measures


def _risks(parts: Iterable[Measured], procedures: OwnProcedures) -> dict[str, Array]:
    """By procedure, one run's risks, with a row for each trial and a column for each round."""
    risks = defaultdict[str, list[Array]](list)
    for run_id, trials, measured in parts:
        for trial, measures in zip(trials, measured, strict=True):
            risks[SELF_TRAINING].append(measures["risk"])
            if "tuned_ridge" in measures:
                risks[TUNED_RIDGE].append(measures["tuned_ridge"])
            for name, procedure in procedures.items():
                rounds = len(risks[name][0]) if trial.index else None
                check = partial(_risk_by_round, trial, rounds)
                risks[name].append(call(f'run "{run_id}", procedure "{name}"', procedure, trial, check))
    return {name: np.array(by_trial) for name, by_trial in risks.items()}


def _risk_by_round(trial: Trial, rounds: int | None, answer: object) -> Array:
    """The risks of the models in a procedure's answer. Earlier trials had that many `rounds`."""
    p = trial.config.p
    fix = f"return {p} real coefficients, or a list of such models"
    try:
        models = np.asarray(answer)
    except ValueError:
        raise ValueError(f"it returned models of different lengths; {fix}") from None
    if models.dtype.kind not in "iuf":
        raise ValueError(f"it returned {reprlib.repr(answer)}; {fix}")
    if models.ndim not in (1, 2) or models.shape[-1] != p or not models.size:
        raise ValueError(f"it returned an array of the shape {models.shape}; {fix}")
    with np.errstate(over="ignore", invalid="ignore"):
        risk = trial.risk(np.atleast_2d(models))
    if not np.isfinite(risk).all():
        raise ValueError(f"round {np.isfinite(risk).argmin()}'s model has a NaN, or is too large to score")
    if rounds not in (None, len(risk)):
        raise ValueError(
            f"its number of rounds went from {rounds} to {len(risk)}; return as many in each trial"
        )
    return risk
