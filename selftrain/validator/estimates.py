"""The simulated means and their errors, against each other and against the published trials."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from selftrain.configs.engines import ENGINES
from selftrain.generator import tails
from selftrain.generator.spectrum import Array
from selftrain.validator.outcome import ROUNDING, Outcome, Outcomes, check, equal, left_out, same, within
from selftrain.validator.subject import Subject

Z = NormalDist().inv_cdf(0.975)
Z_DIGITS = 1e-6  # the tables use that quantile to seven digits
SOME_TRIALS = "only some trials are published"


def interval_factor(skewness: Any, trials: int) -> Any:
    """The standard errors in half a 95% interval, as docs/intervals.md gives them; NaN if there is none."""
    needed = np.maximum(tails.LEAST_TRIALS, tails.TRIALS_PER_SQUARED_SKEWNESS * skewness**2)
    return np.where(trials >= needed, Z + Z * (skewness**2 + 2) / max(trials, 1), np.nan)


def standard_error(samples: Array) -> Any:
    """Of the mean over the last axis."""
    trials = samples.shape[-1]
    return samples.std(axis=-1, ddof=1) / math.sqrt(trials) if trials > 1 else samples[..., 0] * np.nan


def present(name: str, due: Any, column: Array) -> Outcome:
    """The column is null just where it is not due, and no value in it is negative."""
    return same(name, np.where(due, np.abs(np.nan_to_num(column)), np.nan), column)


@check("risk is bias plus variance", "R = B + V, in each theory and in simulation.")
def bias_plus_variance(subject: Subject) -> Outcomes:
    curve = subject.run.curve
    yield same("theory_R", curve.theory_B + curve.theory_V, curve.theory_R)
    yield same("closed_form_R", curve.closed_form_B + curve.closed_form_V, curve.closed_form_R)
    if subject.config.trials > 1 or not subject.spaces.signal.any():  # with no signal, the bias is known
        yield same(
            "sim_risk", curve.sim_B + curve.sim_V, curve.sim_risk, np.abs(curve.sim_B) + curve.sim_risk
        )
    else:
        yield same("sim_B of one trial", np.nan, curve.sim_B)
        yield same("sim_V of one trial", np.nan, curve.sim_V)


@check(
    "errors",
    "Errors and intervals follow from the spread, agree between tables, and are null only where due.",
)
def errors(subject: Subject) -> Outcomes:
    run, config, curve = subject.run, subject.config, subject.run.curve
    factor = interval_factor(subject.skewness, config.trials)
    due = ~np.isnan(factor)
    yield within("interval_factor", factor, curve.interval_factor, Z_DIGITS)
    yield present("sim_std", config.trials > 1, curve.sim_std)
    yield same("sim_se", np.where(due, curve.sim_std / math.sqrt(config.trials), np.nan), curve.sim_se)
    yield present("sim_B_se", due, curve.sim_B_se)
    yield same("sim_V_se", curve.sim_B_se + curve.sim_se, curve.sim_V_se)
    if ENGINES[config.engine].forms_matrices:
        yield present("sim_residual", True, curve.sim_residual)
        yield present("sim_residual_se", due, curve.sim_residual_se)
        yield present("sim_move", curve.t > 0, curve.sim_move)
        yield present("sim_move_se", due & (curve.t > 0), curve.sim_move_se)
    else:
        unmeasured = curve.sim_residual, curve.sim_residual_se, curve.sim_move, curve.sim_move_se
        yield equal("sim_residual and sim_move are null", True, bool(np.isnan(unmeasured).all()))
    if igcv := run.igcv:
        yield same("true_risk", curve.sim_risk, igcv.true_risk)
        yield same("true_risk_se", curve.sim_se, igcv.true_risk_se)
        yield same("igcv.interval_factor", curve.interval_factor, igcv.interval_factor)
        yield same("igcv_excess", igcv.igcv - config.sigma**2, igcv.igcv_excess)
        yield present("igcv_se", due, igcv.igcv_se)
        # A difference's error lies between the difference and the sum of its terms' errors.
        smaller, larger = np.sort([igcv.igcv_se, curve.sim_se], axis=0)
        rounding = ROUNDING * (igcv.igcv + curve.sim_risk) + subject.floor
        yield within("igcv_gap_se", larger, igcv.igcv_gap_se, smaller + rounding)
    if directions := run.directions:
        yield present("sim_survival_se", due[directions.t], directions.sim_survival_se)._replace(t=None)
    trials = run.trials
    criteria = {"igcv": trials.igcv, "loo": trials.loo, "holdout": trials.holdout, "pooled": trials.pooled}
    for rule, column in criteria.items():
        nulls = 0 if rule in run.stopping else len(column)
        yield equal(f"nulls in trials.{rule}", nulls, np.count_nonzero(np.isnan(column)))


@check(
    "means against trials", "Mean risk and mean iGCV, with their errors, are those of the published trials."
)
def means_against_trials(subject: Subject) -> Outcomes:
    run, curve = subject.run, subject.run.curve
    if not subject.all_trials_published:
        yield left_out(SOME_TRIALS)
        return
    risks, scale = run.by_trial(run.trials.risk), curve.sim_risk + subject.floor / ROUNDING
    yield same("sim_risk", risks.mean(axis=1), curve.sim_risk)
    yield same("sim_std", standard_error(risks) * math.sqrt(run.config.trials), curve.sim_std, scale)
    if igcv := run.igcv:
        estimates, withheld = run.by_trial(run.trials.igcv), np.isnan(curve.sim_se)
        yield same("igcv", estimates.mean(axis=1), igcv.igcv)
        plain, paired = np.where(withheld, np.nan, standard_error(np.array([estimates, estimates - risks])))
        yield same("igcv_se", plain, igcv.igcv_se, scale + igcv.igcv)
        yield same("igcv_gap_se", paired, igcv.igcv_gap_se, scale + igcv.igcv)


@check(
    "survival against bias", "The spikes' survival and its errors add up to the simulated bias and its error."
)
def survival_against_bias(subject: Subject) -> Outcomes:
    if not (rows := subject.run.directions):
        return
    curve, signal = subject.run.curve, subject.spaces.signal
    if len(set(rows.direction)) < np.count_nonzero(signal):
        yield left_out("some of the signal lies outside the directions that are followed")
        return
    if np.isnan(curve.sim_se[0]):
        yield left_out("the trials are too few for a standard error")
        return
    size = np.sqrt(rows.eigenvalue) * np.abs(signal[rows.direction])
    lost, error = size * np.abs(1 - rows.sim_survival), size * rows.sim_survival_se
    rounding = ROUNDING * (lost + error) * size + subject.floor  # 1 − survival has cancelled
    known, tolerance = ~np.isnan(curve.sim_se), np.bincount(rows.t, rounding + ROUNDING * (lost + error) ** 2)
    yield within(
        "sim_B", np.bincount(rows.t, lost**2 - error**2), np.where(known, curve.sim_B, np.nan), tolerance
    )
    bias_se = np.bincount(rows.t, 2 * lost * error + math.sqrt(2) * error**2)
    yield within("sim_B_se", bias_se, curve.sim_B_se, tolerance)
    if not known.all():
        yield left_out("the trials are too few for a standard error", int(known.argmin()))
