"""From the runs' summaries to the Arrow tables that are published."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from selftrain.configs import Config, Runs
from selftrain.generator import intervals, theory
from selftrain.generator.block import Measure
from selftrain.generator.spectrum import leading_eigenvalues, rounding_floor, signal_of
from selftrain.generator.stopping.scores import TIE, best_simulated, scored_rules
from selftrain.generator.summary import Summary
from selftrain.generator.theory import Theories
from selftrain.generator.theory.horizon import Answer
from selftrain.manifest import FORMAT_VERSION
from selftrain.progress import progress
from selftrain.tables.layouts import LAYOUTS, SWEEPABLE, THEORY_LAYOUTS, Tables, described
from selftrain.tables.predicted import Prediction, predict
from selftrain.tables.procedures import paired
from selftrain.tables.schema import (
    MAX_DIRECTIONS,
    Column,
    Compared,
    Directions,
    Floats,
    Igcv,
    Ints,
    Layout,
    Predicted,
    PredictedChoice,
    Scores,
    Selection,
    Stopping,
    Trajectory,
    Trials,
)

Parts = Iterable[tuple[str, object]]  # a run's rows, each with the name of its table
Interval = Callable[[ArrayLike, int], Floats]  # the factor that makes one, from the skewness and the trials


TAIL = 0.025  # on each side of a 95% interval


def assemble(
    runs: Runs,
    summaries: Mapping[str, Summary],
    sources: Mapping[str, str | None] | None = None,
    interval: Interval = intervals.interval_factor,
    of_a_sweep: bool = False,
    format_version: int = FORMAT_VERSION,
) -> Tables:
    """Every table but `checks`. Those `of_a_sweep` also carry each setting in which the runs differ.

    For an older `format_version`, `sources` names each run's theory, and `interval` replaces today's rule.
    """

    def parts(run_id: str, theories: Theories) -> Parts:
        config = runs[run_id]
        source = sources.get(run_id) if sources else None
        prediction = predict(config, theories, source, format_version)
        return _parts(config, summaries[run_id], prediction, theories.equivalent, interval)

    solved = theory.solve(list(runs.values()))
    return tabulate(runs, map(parts, runs, solved, strict=True), LAYOUTS, of_a_sweep)


def assemble_theory(answers: Mapping[str, Answer]) -> Tables:
    """The columns that need no simulation."""

    def parts(answer: Answer) -> Parts:
        by_round, choice, _ = predict(answer.config, answer.theories)
        yield "trajectories", by_round
        yield "selection", replace(choice, theory_at_horizon=True) if answer.levels_off else choice

    runs = {run_id: answer.config for run_id, answer in answers.items()}
    return tabulate(runs, map(parts, answers.values()), THEORY_LAYOUTS, of_a_sweep=True)


def compared_rules(
    config: Config, summary: Summary, picked_risks: Floats, own_rules: Iterable[str], at_horizon: bool
) -> Parts:
    """The run's rules and then `own_rules`, each against iGCV. `picked_risks` has a column for each."""
    skewness = intervals.skewness_bound(config)[-1]
    difference = paired(config, picked_risks, picked_risks[:, 0], skewness)
    for i, rule in enumerate([*scored_rules(config), *own_rules]):
        row = Compared(
            **vars(_of_rule(rule, i, summary, skewness, intervals.interval_factor)),
            difference=difference.mean[i],
            difference_se=difference.se[i],
            difference_low=difference.low[i],
            difference_high=difference.high[i],
            at_horizon=at_horizon,
            interval_factor=float(intervals.interval_factor(skewness, config.trials)),
        )
        yield "stopping", row


def tabulate(runs: Runs, parts: Iterable[Parts], layouts: Mapping[str, Layout], of_a_sweep: bool) -> Tables:
    """Each run's parts, beside its settings. A table with no rows is left out, as it could not be loaded."""
    found, rows = defaultdict(list), []
    for (run_id, config), its_parts in zip(progress(runs.items(), "Tabulating"), parts, strict=True):
        rows.append(settings := described(run_id, config))
        context = settings if config.igcv else settings | {"leverage": None}
        for name, part in its_parts:
            found[name].append((settings if name == "runs" else context) | vars(part))
    swept = _varying_settings(rows) if of_a_sweep else []
    tables = {}
    for name, layout in layouts.items():
        if name in found:
            added = [column for column in swept if column.name not in layout.schema.names]
            tables[name] = stack([*layout.columns, *added], found[name])
    return tables


def _varying_settings(rows: Sequence[Mapping[str, Any]]) -> list[Column]:
    varying = []
    for column in SWEEPABLE:
        values = {row[column.name] for row in rows}
        if len(values) > 1:
            varying.append(column)
    return varying


def _parts(
    config: Config,
    summary: Summary,
    prediction: Prediction,
    equivalent: theory.Equivalent | None,
    interval: Interval,
) -> Parts:
    skewness = intervals.skewness_bound(config)
    factor = interval(skewness, config.trials)
    rules = stopping(config, summary, skewness[-1], prediction.choice.t_star_theory, interval)
    yield "runs", prediction.facts
    yield "trajectories", trajectory(prediction.by_round, summary, factor)
    yield "selection", selection(config, prediction.choice, summary, factor, rules)
    yield "trials", trials(summary)
    for row in rules:
        yield "stopping", row
    if config.igcv:
        yield "igcv", igcv(config, summary, factor)
    if len(followed_directions(config)):
        yield "directions", directions(config, equivalent, summary, factor)


def stack(columns: Sequence[Column], parts: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Parts, one under another. A part has a row for each entry of its arrays, or else just one."""
    arrays = [column.name for column in columns if column.is_array]
    lengths = [len(part[arrays[0]]) if arrays else 1 for part in parts]
    owner = pa.array(np.repeat(np.arange(len(parts)), lengths))
    table = {}
    for column in columns:
        values = [part[column.name] for part in parts]
        if column.is_array:
            table[column.name] = pa.array(np.concatenate(values), column.type, from_pandas=True)
        else:
            by_part = pa.array(values, column.type, from_pandas=True)
            table[column.name] = by_part.take(owner) if arrays else by_part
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


def followed_directions(config: Config) -> Ints:
    """The spikes that the `directions` table follows."""
    spikes = len(config.spikes or ())
    return np.flatnonzero(signal_of(config)[:spikes] if spikes > 1 else ())[:MAX_DIRECTIONS]


def directions(
    config: Config, equivalent: theory.Equivalent | None, summary: Summary, factor: Floats
) -> Directions:
    followed = followed_directions(config)
    place, t = np.indices((len(followed), config.T + 1)).reshape(2, -1)
    direction = followed[place]
    eigenvalue = leading_eigenvalues(config.covariance, config.signal_length)[direction]
    size = np.sqrt(eigenvalue) * signal_of(config)[direction]
    return Directions(
        direction=direction,
        t=t,
        eigenvalue=eigenvalue,
        equivalent_survival=equivalent.survival[t, direction] if equivalent else np.full(len(t), nan),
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


def stopping(
    config: Config, summary: Summary, skewness: float, t_star_theory: int | None, interval: Interval
) -> list[Stopping]:
    """One row for each rule of an iGCV run, iGCV first."""
    rows = [_of_rule(rule, i, summary, skewness, interval) for i, rule in enumerate(scored_rules(config))]
    if config.igcv and (t := t_star_theory) is not None:
        means = summary.means
        shares = means["is_best"][t], means["is_best"][max(t - 1, 0) : t + 2].sum()
        regret, risk = _estimate(summary, "excess", t), _estimate(summary, "risk", t)
        rows.append(_scored("theory", summary.trials, shares, regret, risk, partial(interval, skewness)))
    return rows


def _of_rule(rule: str, i: int, summary: Summary, skewness: float, interval: Interval) -> Stopping:
    shares = summary.means["hit"][i], summary.means["near"][i]
    regret, risk = _estimate(summary, "regret", i), _estimate(summary, "picked_risk", i)
    row = _scored(rule, summary.trials, shares, regret, risk, partial(interval, skewness))
    if rule != "pooled":
        return row
    mean, error = _estimate(summary, "pilot", 0)
    return replace(row, pilot_risk=mean, pilot_risk_se=nan if np.isnan(row.risk_se) else error)


def _estimate(summary: Summary, measure: Measure, i: int) -> tuple[float, float]:
    return summary.means[measure][i], summary.se(measure)[i]


def _scored(
    rule: str,
    trials: int,
    shares: tuple[float, float],
    regret: tuple[float, float],
    risk: tuple[float, float],
    factor_for: Callable[[int], Floats],
) -> Stopping:
    """A rule's row, from its shares of exact and near picks, and its regret and risk with their errors."""
    hits, near_hits = (round(share * trials) for share in shares)
    exact_low, exact_high = _clopper_pearson(hits, trials)
    near_low, near_high = _clopper_pearson(near_hits, trials)
    # Regret is 0 but in the trials that miss, so those are the sample that its interval rests on.
    factor = float(factor_for(trials - hits))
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
        risk_se=nan if np.isnan(factor_for(trials)) else risk[1],
    )


def _clopper_pearson(hits: int, trials: int) -> tuple[float, float]:
    """A 95% interval for a share. Unlike a standard error, it does not vanish at 100%."""
    from scipy.special import betaincinv

    low = betaincinv(hits, trials - hits + 1, TAIL) if hits else 0.0
    high = betaincinv(hits + 1, trials - hits, 1 - TAIL) if hits < trials else 1.0
    return float(low), float(high)
