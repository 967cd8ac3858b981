"""The best rounds in `selection`, and what follows from them, against the curves."""

import math
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from selftrain.generator.spectrum import Array
from selftrain.tables.schema import Scores
from selftrain.validator.estimates import standard_error
from selftrain.validator.outcome import Outcomes, check, equal, left_out, same
from selftrain.validator.subject import Subject

SCORES = [field.name for field in fields(Scores)]
TIE = 1e-9  # as the columns' descriptions state it
DOUBT = 1e-6  # a gap within this share of its margin may round to either side


def earliest_best(curves: Array, floor: float = 0.0) -> NDArray[np.intp]:
    """For each column, the first round that ties with the least. Values up to `floor` all tie."""
    limit = np.maximum(curves.min(axis=0), floor)
    beaten = curves > limit + TIE * limit
    return np.asarray(beaten.argmin(axis=0))


def _best_in_theory(risk: Array) -> int | None:
    return None if math.isnan(risk[0]) else int(earliest_best(risk))


@check(
    "best rounds",
    "Best rounds, `gain` and `resolved` follow from the curves and their errors, "
    "and `selection` repeats iGCV's scores.",
)
def best_rounds(subject: Subject) -> Outcomes:
    run, curve, selection = subject.run, subject.run.curve, subject.run.selection
    best = int(earliest_best(curve.sim_risk, subject.floor))
    by_igcv = int(earliest_best(run.igcv.igcv, subject.floor)) if run.igcv else None
    yield equal("t_star_true", best, selection.t_star_true)
    yield equal("t_star_igcv", by_igcv, selection.t_star_igcv)
    yield equal("t_star_theory", _best_in_theory(curve.theory_R), selection.t_star_theory)
    yield equal("t_star_closed_form", _best_in_theory(curve.closed_form_R), selection.t_star_closed_form)
    yield equal("at_horizon", best == run.config.T, selection.at_horizon)
    first, least = float(curve.sim_risk[0]), float(curve.sim_risk[best])
    yield same("best_risk", least, selection.best_risk)
    yield same("best_risk_se", float(curve.sim_se[best]), selection.best_risk_se)
    yield same("gain", (first - least) / first if first > subject.floor else math.nan, selection.gain, 1)
    of_igcv = run.stopping.get("igcv", Scores())
    for name in SCORES:
        yield same(f"selection.{name}", getattr(of_igcv, name), getattr(selection, name))

    narrowest, widest = _paired_errors(subject, best)
    if _beats_the_rest(subject, best, widest * (1 + DOUBT)):
        yield equal("resolved", True, selection.resolved)
    elif not _beats_the_rest(subject, best, narrowest * (1 - DOUBT)):
        yield equal("resolved", False, selection.resolved)
    else:
        yield left_out("`resolved` turns on paired errors, and only some trials are published")


def _paired_errors(subject: Subject, best: int) -> tuple[Array, Array]:
    """Bounds on the error that `resolved` gives each round's gap to the best. With all trials they meet."""
    run, errors = subject.run, subject.run.curve.sim_se
    end_to_end = errors + errors[best]
    if not subject.all_trials_published:
        return np.abs(errors - errors[best]), end_to_end
    steps = standard_error(np.diff(run.by_trial(run.trials.risk), axis=0))
    along_steps = np.concatenate([steps[:best][::-1].cumsum()[::-1], [0], steps[best:].cumsum()])
    paired = np.minimum(along_steps, end_to_end)
    return paired, paired


def _beats_the_rest(subject: Subject, best: int, errors: Array) -> bool:
    risk, factor = subject.run.curve.sim_risk, subject.run.curve.interval_factor
    margin = np.maximum(factor, factor[best]) * errors + TIE * risk + subject.floor
    return bool(np.count_nonzero(risk - risk[best] > margin) == subject.config.T)
