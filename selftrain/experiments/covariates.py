"""Rows that are not Gaussian, against the Gaussian theory."""

from typing import Any

from matplotlib.figure import Figure

from selftrain.experiments.kit import Experiment
from selftrain.experiments.kit.drawing import by_round, draw, panels
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import interval, series
from selftrain.tables.view import Run

NAMES = {"gaussian": "Gaussian", "rademacher": "Rademacher", "student_t": "Student t"}


def excess(run: Run) -> tuple[Any, Any]:
    """Simulation over the deterministic equivalent, in percent above it, and its error."""
    curve = run.curve
    return 100 * (curve.sim_risk / curve.equivalent_R - 1), 100 * curve.sim_se / curve.equivalent_R


def figure(runs: Group, figure: Figure) -> None:
    found = runs.families("covariates")
    axes = panels(figure, len(found), sharey=True)
    for ax, family in zip(axes, found, strict=True):
        for run in family:
            i = list(NAMES).index(run.covariates)
            draw(ax, i, run.curve.t + 0.15 * (i - 1), None, *excess(run), NAMES[run.covariates])
        ax.axhline(0, color="0.3", linewidth=1)
        by_round(ax, "simulation above Gaussian theory, %")
        ax.set_title(family.setting())
        ax.label_outer()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")


def finding(runs: Group) -> str:
    lines = []
    for family in runs.families("covariates"):
        t = min(run.t_star_theory for run in family)
        gaps = [f"{interval(*(part[t] for part in excess(run)))} ({NAMES[run.covariates]})" for run in family]
        lines.append(f"- At {family.setting(but='covariates')}, t = {t}: {series(gaps)}.")
    return "\n".join(["Simulated risk above the Gaussian theory, in percent:", "", *lines])


EXPERIMENT = Experiment(
    "Non-Gaussian rows", order=120, select=lambda runs: runs.of("covariates"), finding=finding, figure=figure
)
