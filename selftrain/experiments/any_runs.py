"""A plain figure of any runs, which concludes nothing."""

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from selftrain.configs import Runs
from selftrain.experiments import drawing
from selftrain.experiments.drawing import BLUE, COLOURS
from selftrain.experiments.words import setting
from selftrain.tables.layouts import Tables
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run, view

LONGEST_LABEL = 40
WIDE_RANGE = 100  # risks that span a larger ratio get a log scale


def draw(runs: list[Run], figure: Figure) -> None:
    _draw_simulated(figure.subplots(), runs)


def plot(tables: Tables, configs: Runs, ax: Axes | None) -> Axes:
    """`Result.plot`."""
    from matplotlib import pyplot

    with style.context(drawing.STYLE):
        ax = ax or pyplot.subplots()[1]
        alone = len(configs) == 1
        if "trials" not in tables:
            starts = np.cumsum([config.T + 1 for config in configs.values()])[:-1]
            risks = np.split(tables["trajectories"]["theory_R"].to_numpy(), starts)
            _draw_lines(ax, dict(zip(["theory"] if alone else configs, risks, strict=True)))
        elif alone:
            _draw_one(ax, *view(tables, configs))
        else:
            _draw_simulated(ax, view(tables, configs))
        if alone:
            ax.set_title(setting(*configs.values()))
    return ax


def _draw_one(ax: Axes, run: Run) -> None:
    if run.igcv:
        drawing.draw_igcv(ax, run)
    else:
        drawing.draw_risk(ax, BLUE, run, "simulation")
    _finish(ax, {run.run_id: run.curve.sim_risk})


def _draw_simulated(ax: Axes, runs: list[Run]) -> None:
    risks = {run.run_id: run.curve.sim_risk for run in runs}
    if len(runs) > len(COLOURS):
        _draw_lines(ax, risks)
        ax.set_title(f"Mean simulated risk of {len(runs):,} runs")
        return
    for colour, run in zip(COLOURS, runs, strict=False):
        drawing.draw_risk(ax, colour, run, _label(run.run_id))
    _finish(ax, risks)


def _draw_lines(ax: Axes, risks: dict[str, Floats]) -> None:
    """With more runs than colours, all are alike. A dot marks round 0, which may be a run's only round."""
    if len(risks) <= len(COLOURS):
        for colour, (run_id, risk) in zip(COLOURS, risks.items(), strict=False):
            ax.plot(risk, ".-", markevery=[0], color=colour, label=_label(run_id))
    else:
        lines = [np.column_stack([np.arange(len(risk)), risk]) for risk in risks.values()]
        ax.add_collection(LineCollection(lines, colors=BLUE, alpha=0.4, linewidths=0.8))
        ax.plot(np.zeros(len(risks)), [risk[0] for risk in risks.values()], ".", color=BLUE)
    _finish(ax, risks)


def _finish(ax: Axes, risks: dict[str, Floats]) -> None:
    drawing.by_round(ax)
    values = np.concatenate(list(risks.values()))
    if values.max() > WIDE_RANGE * values.min() > 0:
        drawing.log_axes(ax, "y")
    if len(risks) <= len(COLOURS):
        ax.legend()


def _label(run_id: str) -> str:
    return run_id if len(run_id) <= LONGEST_LABEL else f"…{run_id[-LONGEST_LABEL:]}"
