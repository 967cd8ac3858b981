"""A stopping rule's scores, in tables and figures."""

import textwrap
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import Estimate, regret, share
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.words import rounded, shown
from selftrain.generator.stopping.scores import best_simulated
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

SETTINGS = 8  # in a benchmark
SERIES_SPACING, LABEL_WIDTH = 0.14, 34  # in rows of its figure, and in letters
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
    drawing.line(ax, i, xs, unlucky, linestyle=":", label=f"{label}{UNLUCKY:.0%} quantile of single trials")
    ax.set_ylabel("regret")


def with_pooled_rule(runs: Group) -> Group:
    return runs.scored().only(lambda run: "pooled" in run.stopping, "no pooled rule").alike(families=SETTINGS)


def draw_by_setting(figure: Figure, runs: Group, series: dict[str, list[Estimate]], label: str) -> None:
    """A whole figure, with a row for each run and in it a point for each series."""
    figure.set_size_inches(8, 1 + 0.5 * len(runs))
    (ax,) = drawing.panels(figure, 1, runs.setting())
    for i, (title, values) in enumerate(series.items()):
        places = np.arange(len(runs)) + SERIES_SPACING * (i - (len(series) - 1) / 2)
        means, halves = [each.value for each in values], [each.half for each in values]
        ax.errorbar(means, places, xerr=halves, label=title, **drawing.point_style(i))
    ax.set(xlabel=label, xlim=(0, None))
    ax.set_yticks(
        range(len(runs)),
        [textwrap.fill(name.replace(" = ", "\N{NBSP}=\N{NBSP}"), LABEL_WIDTH) for name in runs.names()],
        fontsize=8,
    )
    ax.invert_yaxis()
    drawing.legend_beside(ax)
