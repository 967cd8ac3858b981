"""The stopping rules' scores, against each other and against the published trials."""

import math

import numpy as np
from scipy import special

from selftrain.tables.schema import Stopping
from selftrain.validator import tolerances
from selftrain.validator.choices import earliest_best
from selftrain.validator.estimates import SOME_TRIALS, Z_DIGITS, interval_factor, standard_error
from selftrain.validator.outcome import (
    ROUNDING,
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

TAIL = 0.025  # of a 95% interval, on each side
TAIL_DIGITS = 1e-6


@check("stopping scores", "Each rule's shares, regret, risk and intervals fit together, and fit the curves.")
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
