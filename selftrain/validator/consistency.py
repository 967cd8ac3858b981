"""Checks that hold to rounding error, one run at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from selftrain.configs import Config
from selftrain.generator.spectrum import rounding_floor
from selftrain.generator.theory import finite_variance
from selftrain.tables import rows
from selftrain.tables.schema import CONTEXT, LAYOUTS
from selftrain.tables.view import Run
from selftrain.validator.outcome import FAILED, Outcome, compare

ROUNDING = 1e-9
THEORY = ("theory_R", "theory_B", "theory_V", "equivalent_R", "equivalent_B", "exact_R")


def _same(run: Run, detail: str, expected: Any, observed: Any, scale: Any = None) -> Outcome:
    size = np.abs(np.array(expected if scale is None else scale, dtype=float))
    return compare(run.run_id, detail, expected, observed, ROUNDING * size + 1e-300)


def risk_is_bias_plus_variance(run: Run, config: Config) -> Iterator[Outcome]:
    """R = B + V, in theory and in simulation."""
    curve = run.curve
    yield _same(run, "theory_R", curve.theory_B + curve.theory_V, curve.theory_R)
    if config.trials > 1:
        yield _same(run, "sim_risk", curve.sim_B + curve.sim_V, curve.sim_risk, curve.sim_risk)


def agrees_with_configs(run: Run, config: Config) -> Iterator[Outcome]:
    """Every setting is that of `configs.json`, and every theory value is that setting's."""
    wanted = rows.described(run.run_id, config) | rows.predicted(config)
    for column in LAYOUTS["runs"].columns:
        expected, observed = wanted.get(column.name), getattr(run, column.name)
        if isinstance(expected, float):
            yield _same(run, column.name, expected, observed)
        elif observed != (list(expected) if isinstance(expected, tuple) else expected):
            yield Outcome(FAILED, run.run_id, column.name, None, expected, observed)
    for name in THEORY:
        yield _same(run, name, wanted.get(name), getattr(run.curve, name))
    yield compare(run.run_id, "t_star_theory", wanted.get("t_star_theory"), run.t_star_theory)
    for table in ("trajectories", "igcv"):
        found = vars(run.rows[table]) if table in run.rows else {}
        for name in filter(found.__contains__, ["theory_source", *(column.name for column in CONTEXT)]):
            for observed in {value if value == value else None for value in found[name].tolist()}:
                if observed != wanted.get(name):
                    yield Outcome(FAILED, run.run_id, f"{table}.{name}", None, wanted.get(name), observed)


def tables_agree(run: Run, config: Config) -> Iterator[Outcome]:
    """Means, errors, best rounds and shares follow from the other tables, with nulls only where due."""
    curve, risks = run.curve, run.by_trial("risk")
    floor = rounding_floor(config) / ROUNDING
    se = np.where(finite_variance(config), curve.sim_std / config.trials**0.5, np.nan)
    yield _same(run, "sim_se", se, curve.sim_se)
    yield compare(run.run_id, "nulls in sim_std", config.trials == 1, np.isnan(curve.sim_std))
    best = rows.best_simulated(config, curve.sim_risk)
    yield compare(run.run_id, "t_star_true", best, run.t_star_true)
    yield compare(run.run_id, "at_horizon", best == config.T, run.at_horizon)
    yield _same(run, "best_risk", curve.sim_risk[best], run.best_risk)
    if risks.shape[1] == config.trials:
        yield _same(run, "sim_risk against trials", risks.mean(axis=1), curve.sim_risk)
        if config.trials > 1:
            spread = risks.std(axis=1, ddof=1)
            yield _same(run, "sim_std against trials", spread, curve.sim_std, curve.sim_risk + floor)
    if config.igcv:
        table, estimates = run.rows["igcv"], run.by_trial("igcv")
        yield _same(run, "true_risk", curve.sim_risk, table.true_risk)
        yield _same(run, "true_risk_se", curve.sim_se, table.true_risk_se)
        yield _same(run, "igcv against trials", estimates.mean(axis=1), table.igcv)
        yield _same(run, "igcv_excess", table.igcv - config.sigma**2, table.igcv_excess, table.igcv)
        yield compare(run.run_id, "t_star_igcv", rows.best_simulated(config, table.igcv), run.t_star_igcv)
        for name, scores in rows.stopping_scores(config, risks, estimates).items():
            yield _same(run, name, scores.mean(), getattr(run, name))
