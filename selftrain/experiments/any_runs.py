"""Plain figures for any runs."""

from matplotlib import pyplot, style
from matplotlib.axes import Axes

from selftrain.configs import Runs
from selftrain.experiments.kit import drawing
from selftrain.tables.layouts import Tables
from selftrain.tables.view import view


def plot(tables: Tables, configs: Runs, ax: Axes | None) -> Axes:
    with style.context(drawing.STYLE):
        ax = ax or pyplot.subplots()[1]
        if "trials" not in tables:
            drawing.line(
                ax, 0, tables["trajectories"]["t"], tables["trajectories"]["theory_R"], label="theory"
            )
            return ax
        for i, run in enumerate(view(tables, configs)):
            if run.igcv:
                drawing.draw_igcv(ax, run)
            else:
                drawing.draw_risk(ax, i, run, run.run_id)
    return ax
