"""Runs that no experiment shows."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import Experiment
from selftrain.experiments.kit.drawing import COLOURS, draw_risk, panels
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import course

MOST = len(COLOURS)


def figure(runs: Group, figure: Figure) -> None:
    (ax,) = panels(figure, 1)
    for i, run in enumerate(runs[:MOST]):
        draw_risk(ax, i, run, run.run_id if len(run.run_id) <= 40 else f"…{run.run_id[-39:]}")
    figure.legend(loc="outside right center")


def finding(runs: Group) -> str:
    lines = [f"- `{run.run_id}`: {course(run)}" for run in runs[:MOST]]
    return "\n".join(lines + [f"- and {len(runs) - MOST:,} more"] * (len(runs) > MOST))


EXPERIMENT = Experiment("Other runs", order=1000, select=None, finding=finding, figure=figure)
