"""A run's rows of `selection` and `stopping`: its best rounds, and how well each rule finds them."""

from dataclasses import fields, replace
from math import nan

import numpy as np

from selftrain.configs import Config
from selftrain.generator import tails
from selftrain.generator.rounds import TIE, best_simulated, scored_rules
from selftrain.generator.spectrum import rounding_floor
from selftrain.generator.summary import Summary
from selftrain.tables.by_round import published_error
from selftrain.tables.columns import Floats
from selftrain.tables.schema import PredictedChoice, Scores, Selection, Stopping

TAIL = 0.025  # on each side of a 95% interval


def selection(
    config: Config, predicted: PredictedChoice, summary: Summary, factor: Floats, rules: list[Stopping]
) -> Selection:
    risk, se = summary.means["risk"], published_error(summary, "risk", factor)
    best = int(best_simulated(config, risk))
    of_igcv = {field.name: getattr(rules[0], field.name) for field in fields(Scores)} if rules else {}
    return Selection(
        **vars(predicted),
        **of_igcv,
        t_star_true=best,
        t_star_igcv=int(best_simulated(config, summary.means["igcv"])) if config.igcv else None,
        at_horizon=best == config.T,
        resolved=_is_resolved(config, summary, factor, best),
        best_risk=risk[best],
        best_risk_se=se[best],
        gain=1 - risk[best] / risk[0] if risk[0] > rounding_floor(config) else nan,
    )


def _is_resolved(config: Config, summary: Summary, factor: Floats, best: int) -> bool:
    """Whether each other round is surely worse. A round with no interval never is."""
    risk, se = summary.means["risk"], summary.se("risk")
    # Two upper bounds on the paired error between a round and the best: along the steps, and end to end.
    path = np.append(0, summary.se("rise").cumsum())
    paired = np.minimum(np.abs(path - path[best]), se + se[best])
    margin = np.maximum(factor, factor[best]) * paired + TIE * risk + rounding_floor(config)
    return bool(np.delete(risk - risk[best] > margin, best).all())


def stopping(config: Config, summary: Summary, skewness: Floats, t_star_theory: int | None) -> list[Stopping]:
    """One row for each rule of an iGCV run, iGCV first."""
    means, rows = summary.means, []
    for i, rule in enumerate(scored_rules(config)):
        regret = means["regret"][i], summary.se("regret")[i]
        risk = means["picked_risk"][i], summary.se("picked_risk")[i]
        row = _scored(rule, config.trials, skewness[-1], means["hit"][i], means["near"][i], regret, risk)
        if rule == "pooled":
            error = nan if np.isnan(row.risk_se) else summary.se("pilot")[0]
            row = replace(row, pilot_risk=means["pilot"][0], pilot_risk_se=error)
        rows.append(row)
    if config.igcv and (t := t_star_theory) is not None:
        near = means["is_best"][max(t - 1, 0) : t + 2].sum()
        regret, risk = (
            (means["excess"][t], summary.se("excess")[t]),
            (means["risk"][t], summary.se("risk")[t]),
        )
        rows.append(_scored("theory", config.trials, skewness[-1], means["is_best"][t], near, regret, risk))
    return rows


def _scored(
    rule: str,
    trials: int,
    skewness: float,
    exact: float,
    near: float,
    regret: tuple[float, float],
    risk: tuple[float, float],
) -> Stopping:
    """From the shares of exact and near picks, and the mean and standard error of regret and risk."""
    hits, near_hits = round(exact * trials), round(near * trials)
    exact_low, exact_high = _clopper_pearson(hits, trials)
    near_low, near_high = _clopper_pearson(near_hits, trials)
    # Regret is 0 but in the trials that miss, so those are the sample that its interval rests on.
    factor = float(tails.interval_factor(skewness, trials - hits))
    return Stopping(
        rule=rule,
        share_exact=hits / trials,
        share_exact_low=exact_low,
        share_exact_high=exact_high,
        share_within_1=near_hits / trials,
        share_within_1_low=near_low,
        share_within_1_high=near_high,
        regret=regret[0],
        regret_se=nan if np.isnan(factor) else regret[1],
        regret_low=regret[0] - factor * regret[1],
        regret_high=regret[0] + factor * regret[1],
        risk=risk[0],
        risk_se=nan if np.isnan(tails.interval_factor(skewness, trials)) else risk[1],
    )


def _clopper_pearson(hits: int, trials: int) -> tuple[float, float]:
    """A 95% interval for a share. Unlike a standard error, it does not vanish at 100%."""
    from scipy.special import betaincinv

    low = betaincinv(hits, trials - hits + 1, TAIL) if hits else 0.0
    high = betaincinv(hits + 1, trials - hits, 1 - TAIL) if hits < trials else 1.0
    return float(low), float(high)
