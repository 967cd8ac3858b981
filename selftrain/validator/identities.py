"""Each derived column, worked out again by other code: theories, means and errors, best rounds and scores.

These hold to rounding error. Whether a theory is right is for the simulation to say.
"""

import math
from dataclasses import fields
from math import nan
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from selftrain.configs.engine_specs import ENGINES
from selftrain.generator import intervals, theory
from selftrain.generator.spectrum import Array
from selftrain.generator.theory import best_ridge
from selftrain.generator.theory.best_ridge import LARGEST_RIDGE
from selftrain.tables.schema import Scores, Stopping
from selftrain.validator import tolerances
from selftrain.validator.outcome import (
    ROUNDING,
    Outcome,
    Outcomes,
    at_most,
    check,
    compare,
    equal,
    left_out,
    same,
    within,
)
from selftrain.validator.subject import Subject

# Rivals of the tuned fit, as multiples of its κ: near ones test the root, and far ones other minima.
RIVALS = np.array([0.99, 1.01, *np.logspace(-5, 5, 21)])
CHUNK_FLOATS = 2**20  # evaluated at once, so that a long spectrum needs no more memory than its run did
ROUNDING_OF_A_SUM = 1e-14  # of the terms' size

Z = NormalDist().inv_cdf(0.975)
Z_DIGITS = 1e-6  # the tables use that quantile to seven digits
SOME_TRIALS = "only some trials are published"

SCORES = [field.name for field in fields(Scores)]
TIE = 1e-9  # as the columns' descriptions state it
DOUBT = 1e-6  # a gap within this share of its margin may round to either side

TAIL = 0.025  # of a 95% interval, on each side
TAIL_DIGITS = 1e-6


@check(
    "theory columns",
    "Each theory column holds its own theory's values for the run, or else null.",
    knows=None,
)
def theory_columns(subject: Subject) -> Outcomes:
    run, exact, equivalent = subject.run, subject.theories.exact, subject.theories.equivalent
    curve, absent = run.curve, theory.Curves(*np.full((2, run.config.T + 1), nan))
    approximate = equivalent.curves if equivalent else absent
    closed = subject.theories.closed_form or absent
    if exact:
        source, best = "exact", exact
    elif equivalent and (equivalent.error[:2] <= theory.LARGEST_ERROR).all():
        is_near = np.maximum.accumulate(equivalent.error) <= theory.LARGEST_ERROR
        source, best = "equivalent", theory.Curves(*np.where(is_near, approximate, nan))
    else:
        source, best = None, absent
    yield same("theory_B", best.bias, curve.theory_B)
    yield same("theory_V", best.variance, curve.theory_V)
    yield same("closed_form_B", closed.bias, curve.closed_form_B)
    yield same("closed_form_V", closed.variance, curve.closed_form_V)
    yield same("equivalent_R", approximate.risk, curve.equivalent_R)
    yield same("equivalent_B", approximate.bias, curve.equivalent_B)
    yield same("exact_R", (exact or absent).risk, curve.exact_R)
    yield equal("theory_source", source, curve.theory_source)
    yield same("kappa", equivalent.kappa if equivalent else nan, run.facts.kappa)
    yield same("null_risk", float(_energy(subject).sum()), run.facts.null_risk)
    if rows := run.directions:
        yield same("eigenvalue", subject.spaces.values[rows.direction], rows.eigenvalue)
        survival = equivalent.survival[rows.t, rows.direction] if equivalent else nan
        yield same("equivalent_survival", survival, rows.equivalent_survival)._replace(t=None)


def _energy(subject: Subject) -> Array:
    """s β² for each coordinate of the signal."""
    values, _, signal = subject.spaces
    return values[: len(signal)] * signal**2


@check(
    "tuned ridge", "The tuned ridge has the stated risk, which no ridge on a grid about it beats.", knows=None
)
def tuned_ridge(subject: Subject) -> Outcomes:
    config, selection, spaces = subject.config, subject.run.selection, subject.spaces
    ridge, risk = selection.tuned_ridge, selection.tuned_ridge_risk
    if not subject.theories.trusted_ridge:
        yield same("tuned_ridge", np.full(2, nan), np.array([ridge, risk]))._replace(t=None)
        yield left_out(best_ridge.SUPPORT.refusal(config) or "the equivalent may be far off at that ridge")
        return
    if not 0 <= ridge <= LARGEST_RIDGE:
        yield equal("tuned_ridge", "a ridge that a config may have", ridge)
        return
    kappa, least = spaces.kappa(config.n, np.array([ridge, 0]))
    rivals = np.clip((kappa or spaces.values.max()) * RIVALS, least, max(kappa, LARGEST_RIDGE))
    kappas, step = np.append(kappa, rivals), max(1, CHUNK_FLOATS // len(spaces.values))
    risks, slack = np.hstack(
        [_ridge_risks(subject, kappas[i : i + step]) for i in range(0, len(kappas), step)]
    )
    tolerance = (ROUNDING + ROUNDING_OF_A_SUM / slack) * risks + subject.floor
    yield within("tuned_ridge_risk", risks[0], risk, tolerance[0])
    yield at_most("tuned_ridge_risk against other ridges", (risks + tolerance).min(), risk)


def _ridge_risks(subject: Subject, kappas: Array) -> tuple[Array, Array]:
    """Round 0's risk by the equivalent for each κ, and its d = 1 − Σq²/n."""
    config, (values, counts, _), energy = subject.config, subject.spaces, _energy(subject)
    scale = np.where(values > 0, values + kappas[:, None], 1)
    bias = (energy * (kappas[:, None] / scale[:, : len(energy)]) ** 2).sum(axis=1)
    used = (counts * (values / scale) ** 2).sum(axis=1) / config.n
    slack = np.maximum(1 - used, ROUNDING_OF_A_SUM)
    return bias + (config.sigma**2 + bias) * used / slack, slack


def interval_factor(skewness: Any, trials: int) -> Any:
    """The standard errors in half a 95% interval, as docs/intervals.md gives them; NaN if there is none."""
    for_the_tails = intervals.TRIALS_PER_SQUARED_SKEWNESS * skewness**2 + intervals.SPARE
    needed = np.maximum(intervals.LEAST_TRIALS, for_the_tails)
    return np.where(trials >= needed, Z + Z * (skewness**2 + 2) / max(trials, 1), np.nan)


def standard_error(samples: Array) -> Any:
    """The standard error of the mean over the last axis."""
    trials = samples.shape[-1]
    return samples.std(axis=-1, ddof=1) / math.sqrt(trials) if trials > 1 else samples[..., 0] * np.nan


def present(name: str, due: Any, column: Array) -> Outcome:
    """The column is null just where it is not due, and no value in it is negative."""
    return same(name, np.where(due, np.abs(np.nan_to_num(column)), np.nan), column)


@check("risk is bias plus variance", "R = B + V, in each theory and in simulation.", knows=None)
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
    knows=None,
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
        unmeasured = np.array([curve.sim_residual, curve.sim_residual_se, curve.sim_move, curve.sim_move_se])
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
    "means against trials",
    "Mean risk and mean iGCV, with their errors, are those of the published trials.",
    knows=None,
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
    "survival against bias",
    "The spikes' survival and its errors add up to the simulated bias and its error.",
    knows=None,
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


def earliest_best(curves: Array, floor: float = 0.0) -> NDArray[np.intp]:
    """For each column, the first round that ties with the least. Values up to `floor` all tie."""
    limit = np.maximum(np.nanmin(curves, axis=0), floor)  # a theory may end before the last round
    beaten = curves > limit + TIE * limit
    return np.asarray(beaten.argmin(axis=0))


def _best_in_theory(risk: Array) -> int | None:
    return None if math.isnan(risk[0]) else int(earliest_best(risk))


@check(
    "best rounds",
    "Best rounds, `gain` and `resolved` follow from the curves and their errors, "
    "and `selection` repeats iGCV's scores.",
    knows=None,
)
def best_rounds(subject: Subject) -> Outcomes:
    run, curve, selection = subject.run, subject.run.curve, subject.run.selection
    best = int(earliest_best(curve.sim_risk, subject.floor))
    by_igcv = int(earliest_best(run.igcv.igcv, subject.floor)) if run.igcv else None
    yield equal("t_star_true", best, selection.t_star_true)
    yield equal("t_star_igcv", by_igcv, selection.t_star_igcv)
    yield equal("t_star_closed_form", _best_in_theory(curve.closed_form_R), selection.t_star_closed_form)
    yield equal("at_horizon", best == run.config.T, selection.at_horizon)
    first, least = float(curve.sim_risk[0]), float(curve.sim_risk[best])
    yield same("best_risk", least, selection.best_risk)
    yield same("best_risk_se", float(curve.sim_se[best]), selection.best_risk_se)
    yield same("gain", (first - least) / first if first > subject.floor else math.nan, selection.gain, 1)
    yield from _theory_choice(subject)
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


def _theory_choice(subject: Subject) -> Outcomes:
    risk, selection = subject.run.curve.theory_R, subject.run.selection
    best = _best_in_theory(risk)
    first, least = float(risk[0]), float(risk[best or 0])
    yield equal("t_star_theory", best, selection.t_star_theory)
    last = np.count_nonzero(~np.isnan(risk)) - 1
    yield equal(
        "theory_at_horizon", None if best is None else bool(best == last), selection.theory_at_horizon
    )
    yield same("theory_best_risk", least, selection.theory_best_risk)
    yield same("theory_gain", (first - least) / first if first else nan, selection.theory_gain, 1)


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


@check(
    "stopping scores",
    "Each rule's shares, regret, risk and intervals fit together, and fit the curves.",
    knows=None,
)
def scores(subject: Subject) -> Outcomes:
    run, trials = subject.run, subject.config.trials
    for rule, row in run.stopping.items():
        exact = row.share_exact, row.share_exact_low, row.share_exact_high
        near = row.share_within_1, row.share_within_1_low, row.share_within_1_high
        yield from _share(f"{rule}: share_exact", trials, *exact)
        yield from _share(f"{rule}: share_within_1", trials, *near)
        yield at_most(f"{rule}: share_exact", row.share_within_1, row.share_exact)
        yield from _regret(subject, row)
        has_errors = not math.isnan(run.curve.sim_se[-1])
        yield equal(f"{rule}: risk_se is given", has_errors, row.risk_se >= 0)
        yield equal(f"{rule}: pilot_risk is given", rule == "pooled", row.pilot_risk >= 0)
        yield equal(
            f"{rule}: pilot_risk_se is given", rule == "pooled" and has_errors, row.pilot_risk_se >= 0
        )
    if "theory" in run.stopping:
        row, t = run.stopping["theory"], int(earliest_best(run.curve.theory_R))
        yield same("theory: risk", run.curve.sim_risk[t], row.risk)
        if not math.isnan(row.risk_se):
            yield same("theory: risk_se", run.curve.sim_se[t], row.risk_se)


def _share(name: str, trials: int, share: float, low: float, high: float) -> Outcomes:
    """At each end of a Clopper–Pearson interval, a count as extreme as that seen has the chance TAIL."""
    if not 0 <= share <= 1:
        yield equal(name, "a share", share)
        return
    hits = round(share * trials)
    yield same(name, hits / trials, share)
    if hits:
        yield within(f"{name}_low's tail", TAIL, special.betainc(hits, trials - hits + 1, low), TAIL_DIGITS)
    else:
        yield equal(f"{name}_low", 0, low)
    if hits < trials:
        yield within(
            f"{name}_high's tail", TAIL, special.betaincc(hits + 1, trials - hits, high), TAIL_DIGITS
        )
    else:
        yield equal(f"{name}_high", 1, high)


def _regret(subject: Subject, row: Stopping) -> Outcomes:
    """Risk less regret is the mean of each trial's own least risk: one number for all of a run's rules."""
    run, of_igcv = subject.run, subject.run.stopping["igcv"]
    ties = 2 * ROUNDING * (row.risk + of_igcv.risk) + subject.floor
    yield within(f"{row.rule}: risk less regret", of_igcv.risk - of_igcv.regret, row.risk - row.regret, ties)
    yield at_most(f"{row.rule}: risk less regret", run.curve.sim_risk.min() + ties, row.risk - row.regret)
    yield at_most(f"{row.rule}: minus regret", ties, -row.regret)
    misses = round(np.nan_to_num(1 - row.share_exact) * run.config.trials)
    factor = float(interval_factor(subject.skewness[-1], misses))
    yield equal(f"{row.rule}: regret_se is given", not math.isnan(factor), row.regret_se >= 0)
    half, digits = factor * row.regret_se, Z_DIGITS * row.regret_se + ROUNDING * abs(row.regret)
    yield within(f"{row.rule}: regret_low", row.regret - half, row.regret_low, digits)
    yield within(f"{row.rule}: regret_high", row.regret + half, row.regret_high, digits)


@check(
    "stopping scores against trials",
    "Each rule's scores are those of the published trials. "
    "Where those are only a sample, its shares are within Hoeffding's bound of theirs.",
    knows=None,
)
def scores_against_trials(subject: Subject) -> Outcomes:
    run, trials = subject.run, subject.run.trials
    criteria = {"igcv": trials.igcv, "loo": trials.loo, "holdout": trials.holdout, "pooled": trials.pooled}
    for rule, row in run.stopping.items():
        risks = run.by_trial(trials.risk)
        best = earliest_best(risks, subject.floor)
        if rule == "theory":
            picked = np.full_like(best, earliest_best(run.curve.theory_R))
        else:
            picked = earliest_best(run.by_trial(criteria[rule]), subject.floor)
        exact, near = np.mean(picked == best), np.mean(np.isin(picked - best, (-1, 0, 1)))
        if not subject.all_trials_published:
            bound = tolerances.hoeffding(len(best), subject.comparisons)
            yield compare(f"{rule}: share_exact", exact, row.share_exact, bound)
            yield compare(f"{rule}: share_within_1", near, row.share_within_1, bound)
            yield left_out(f"regret and risk: {SOME_TRIALS}")
            continue
        yield same(f"{rule}: share_exact", exact, row.share_exact)
        yield same(f"{rule}: share_within_1", near, row.share_within_1)
        at_picked, at_best = np.take_along_axis(risks, np.array([picked, best]), axis=0)
        scale = at_picked.mean() + subject.floor / ROUNDING
        yield same(f"{rule}: risk", at_picked.mean(), row.risk)
        yield same(f"{rule}: regret", at_picked.mean() - at_best.mean(), row.regret, scale)
        if not math.isnan(row.risk_se):
            yield same(f"{rule}: risk_se", standard_error(at_picked), row.risk_se, scale)
        if not math.isnan(row.regret_se):
            yield same(f"{rule}: regret_se", standard_error(at_picked - at_best), row.regret_se, scale)
