"""Risk against ρ on both sides of the interpolation threshold."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import Experiment
from selftrain.experiments.kit.drawing import draw, log_axes, panels
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import point, risk_at


def figure(runs: Group, figure: Figure) -> None:
    found = runs.families("rho")
    axes = panels(figure, len(found), sharey=True)
    for ax, family in zip(axes, found, strict=True):
        last = min(run.T for run in family)
        sides = [
            side for side in ([r for r in family if r.rho < 1], [r for r in family if r.rho >= 1]) if side
        ]
        for i, t in enumerate(sorted({0, min(2, last), last})):
            for side in sides:
                theory, risk, se = np.array([point(run, t) for run in side]).T
                label = f"t = {t}" if side is sides[0] else None
                draw(ax, i, [run.rho for run in side], theory, risk, se, label)
        ax.axvline(1, color="0.5", linewidth=0.8)
        ax.set(title=family.setting(), xlabel="ρ = p/n", ylabel="risk")
    for ax in axes:
        log_axes(ax, "xy")
        ax.label_outer()
    axes[0].legend()


def finding(runs: Group) -> str:
    nearest = [family.where(lambda run: run.rho > 1)[0] for family in runs.families("rho")]
    lines = [
        f"- At {Group([run]).setting()}: from {risk_at(run, 0)} to {risk_at(run, run.T)} by round {run.T}."
        for run in nearest
    ]
    start = "With no ridge, rounds change nothing below ρ = 1. The risk at the point nearest above it:"
    return "\n".join([start, "", *lines])


EXPERIMENT = Experiment(
    "Double descent",
    order=90,
    select=lambda runs: runs.of("double_descent").plain(),
    finding=finding,
    figure=figure,
)
