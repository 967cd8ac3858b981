"""Checks that hold to rounding error, one run at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from selftrain.configs import Config
from selftrain.tables.view import Run
from selftrain.validator.outcome import Outcome, compare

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


def tables_agree(run: Run, config: Config) -> Iterator[Outcome]:
    """Means and errors follow from the other tables."""
    curve, risks = run.curve, run.by_trial(run.trials.risk)
    yield _same(run, "best_risk", curve.sim_risk[run.selection.t_star_true], run.selection.best_risk)
    if risks.shape[1] == config.trials:
        yield _same(run, "sim_risk against trials", risks.mean(axis=1), curve.sim_risk)
