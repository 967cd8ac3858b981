"""A stopping rule's scores, in tables and figures."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import regret, share
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.words import rounded, shown
from selftrain.generator.rounds import best_simulated
from selftrain.tables.columns import Floats
from selftrain.tables.view import Run

UNLUCKY = 0.9  # the quantile of single trials' regret that figures show


def picked_risks(run: Run, criterion: Floats) -> Floats:
    """For each published trial, the risk at the round where a column of `trials` is least."""
    risk, picked = run.by_trial(run.trials.risk), best_simulated(run.config, run.by_trial(criterion))
    return risk[picked, np.arange(len(picked))]


def single_regrets(run: Run) -> Floats:
    """iGCV's regret in each published trial."""
    return picked_risks(run, run.trials.igcv) - picked_risks(run, run.trials.risk)


def relative_regret(run: Run) -> float:
    """iGCV's regret, as a share of the mean risk at each trial's own best round."""
    row = run.stopping["igcv"]
    return row.regret / (row.risk - row.regret) if row.regret > 0 else 0.0


def igcv_cells(run: Run) -> dict[str, str]:
    scores = run.selection
    return {
        "leverage": run.config.leverage,
        "trials": shown(run.config.trials),
        "picks the best round": share(scores.share_exact, scores.share_exact_low, scores.share_exact_high),
        "within one round": share(
            scores.share_within_1, scores.share_within_1_low, scores.share_within_1_high
        ),
        "regret": str(regret(scores)),
        "least mean risk": rounded(scores.best_risk),
    }


def draw_regret(ax: Axes, i: int, runs: Group, x: Callable[[Run], float], label: str = "") -> None:
    """iGCV's mean regret against a setting, under the regret that the unlucky trials exceed."""
    xs = list(map(x, runs))
    drawing.estimates(ax, i, xs, [regret(run.selection) for run in runs], f"{label}mean")
    unlucky = [np.quantile(single_regrets(run), UNLUCKY) for run in runs]
    drawing.line(ax, i, xs, unlucky, linestyle=":", label=f"{label}{UNLUCKY:.0%} of single trials are under")
    ax.set_ylabel("regret")
