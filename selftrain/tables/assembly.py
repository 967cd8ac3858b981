"""From the runs' summaries to the Arrow tables that are published."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa

from selftrain.configs import Config, Runs
from selftrain.generator import intervals
from selftrain.generator.block import Measure
from selftrain.generator.spectrum import leading_eigenvalues, rounding_floor, signal_of
from selftrain.generator.stopping.scores import TIE, best_simulated, scored_rules
from selftrain.generator.summary import Summary
from selftrain.progress import progress
from selftrain.tables.layouts import LAYOUTS, Tables, described
from selftrain.tables.predicted import Prediction, followed_directions, predict
from selftrain.tables.schema import (
    Column,
    Directions,
    Floats,
    Igcv,
    Predicted,
    PredictedChoice,
    Scores,
    Selection,
    Stopping,
    Trajectory,
    Trials,
)

Parts = Iterator[tuple[str, object]]  # a run's rows, each with the name of its table


TAIL = 0.025  # on each side of a 95% interval


def parts(
    config: Config, summary: Summary, prediction: Prediction | None = None, factor: Floats | None = None
) -> Parts:
    """The theory, and the factor that makes an interval, are the run's own unless they are given."""
    skewness = intervals.skewness_bound(config)
    prediction = prediction or predict(config)
    factor = intervals.interval_factor(skewness, config.trials) if factor is None else factor
    rules = stopping(config, summary, skewness, prediction.choice.t_star_theory)
    yield "runs", prediction.facts
    yield "trajectories", trajectory(prediction.by_round, summary, factor)
    yield "selection", selection(config, prediction.choice, summary, factor, rules)
    yield "trials", trials(summary)
    for row in rules:
        yield "stopping", row
    if config.igcv:
        yield "igcv", igcv(config, summary, factor)
    if len(followed_directions(config)):
        yield "directions", directions(config, prediction, summary, factor)


def assemble(
    runs: Runs, summaries: dict[str, Summary], parts_of: Callable[[Config, Summary], Parts] = parts
) -> Tables:
    """Every table but `checks`. One that has no rows is left out, as it could not be loaded."""
    found = defaultdict(list)
    for run_id, config in progress(runs.items(), "Tabulating"):
        settings = described(run_id, config)
        context = settings if config.igcv else settings | {"leverage": None}
        for name, part in parts_of(config, summaries[run_id]):
            found[name].append((settings if name == "runs" else context) | vars(part))
    return {name: stack(layout.columns, found[name]) for name, layout in LAYOUTS.items() if name in found}


def stack(columns: Sequence[Column], parts: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Parts, one under another. A part has a row for each entry of its arrays, or else just one."""
    arrays = [column.name for column in columns if column.is_array]
    lengths = [len(part[arrays[0]]) if arrays else 1 for part in parts]
    owner = np.repeat(np.arange(len(parts)), lengths)
    table = {}
    for column in columns:
        values = [part[column.name] for part in parts]
        if column.is_array:
            table[column.name] = pa.array(np.concatenate(values), column.type, from_pandas=True)
        else:
            table[column.name] = pa.array(values, column.type, from_pandas=True).take(owner)
    return pa.table(table)


def published_error(summary: Summary, measure: Measure, factor: Floats) -> Floats:
    """The standard error by round. It is withheld wherever the interval's `factor` is."""
    error = summary.se(measure)
    error[np.isnan(factor)] = nan
    return error


def trajectory(predicted: Predicted, summary: Summary, factor: Floats) -> Trajectory:
    """A direction without signal has mean 0 by symmetry, so the bias is in the others alone."""
    risk, risk_se = summary.means["risk"], published_error(summary, "risk", factor)
    error, error_se = summary.means["error"], summary.se("error")
    bias = (error**2 - error_se**2).sum(axis=1)
    bias_se = (2 * np.abs(error) * error_se + np.sqrt(2) * error_se**2).sum(axis=1)
    bias_se[np.isnan(factor)] = nan
    residual, residual_se = _if_measured(summary, "residual", factor)
    move, move_se = _if_measured(summary, "move", factor)
    move[0] = move_se[0] = nan  # round 0 has no teacher
    return Trajectory(
        **vars(predicted),
        sim_risk=risk,
        sim_std=summary.std("risk"),
        sim_se=risk_se,
        sim_B=bias,
        sim_V=risk - bias,
        sim_B_se=bias_se,
        sim_V_se=bias_se + risk_se,
        sim_residual=residual,
        sim_residual_se=residual_se,
        sim_move=move,
        sim_move_se=move_se,
        interval_factor=factor,
    )


def _if_measured(summary: Summary, measure: Measure, factor: Floats) -> tuple[Floats, Floats]:
    if measure not in summary.means:
        return np.full_like(factor, nan), np.full_like(factor, nan)
    return summary.means[measure].copy(), published_error(summary, measure, factor)


def igcv(config: Config, summary: Summary, factor: Floats) -> Igcv:
    return Igcv(
        t=np.arange(config.T + 1),
        true_risk=summary.means["risk"],
        igcv=summary.means["igcv"],
        igcv_excess=summary.means["igcv"] - config.sigma**2,
        true_risk_se=published_error(summary, "risk", factor),
        igcv_se=published_error(summary, "igcv", factor),
        igcv_gap_se=published_error(summary, "igcv_gap", factor),
        interval_factor=factor,
    )


def trials(summary: Summary) -> Trials:
    trial, t = np.indices(summary.kept["risk"].T.shape).reshape(2, -1)

    def kept(measure: Measure) -> Floats:
        return summary.kept[measure].T.ravel() if measure in summary.kept else np.full(len(t), nan)

    return Trials(
        trial=trial,
        t=t,
        risk=kept("risk"),
        igcv=kept("igcv"),
        loo=kept("loo"),
        holdout=kept("holdout"),
        pooled=kept("pooled"),
    )


def directions(config: Config, prediction: Prediction, summary: Summary, factor: Floats) -> Directions:
    followed = followed_directions(config)
    place, t = np.indices((len(followed), config.T + 1)).reshape(2, -1)
    direction = followed[place]
    eigenvalue = leading_eigenvalues(config.covariance, config.signal_length)[direction]
    size = np.sqrt(eigenvalue) * signal_of(config)[direction]
    return Directions(
        direction=direction,
        t=t,
        eigenvalue=eigenvalue,
        equivalent_survival=prediction.survival[t, place],
        sim_survival=1 + summary.means["error"][t, place] / size,
        sim_survival_se=published_error(summary, "error", factor)[t, place] / np.abs(size),
    )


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
    factor = float(intervals.interval_factor(skewness, trials - hits))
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
        risk_se=nan if np.isnan(intervals.interval_factor(skewness, trials)) else risk[1],
    )


def _clopper_pearson(hits: int, trials: int) -> tuple[float, float]:
    """A 95% interval for a share. Unlike a standard error, it does not vanish at 100%."""
    from scipy.special import betaincinv

    low = betaincinv(hits, trials - hits + 1, TAIL) if hits else 0.0
    high = betaincinv(hits + 1, trials - hits, 1 - TAIL) if hits < trials else 1.0
    return float(low), float(high)
