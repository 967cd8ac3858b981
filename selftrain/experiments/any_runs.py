"""Plain figures of any runs, which conclude nothing: the report's, and that of `Result.plot`."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from selftrain.configs import Runs
from selftrain.experiments import drawing, words
from selftrain.experiments.drawing import COLOURS, Curve
from selftrain.tables.layouts import Tables, variant
from selftrain.tables.view import Run, view

LONGEST_LABEL = 40
WIDE_RANGE = 20  # risks that span a larger ratio get a log scale
DARKER_PART = 0.85  # of the colour map, whose light end is hard to see


def draw(runs: list[Run], figure: Figure) -> None:
    """The report's figure, which names the runs as the table below it does."""
    ax, curves = figure.subplots(), [vars(run.curve) for run in runs]
    if len(runs) <= len(COLOURS):
        _draw_few(ax, curves, [run.run_id for run in runs])
    else:
        _draw_many(ax, curves, words.differences({run.run_id: run.config for run in runs}))
    _finish(ax, curves)


def plot(tables: Tables, configs: Runs, ax: Axes | None) -> Axes:
    """The figure of a `Result`, which names the runs by their settings."""
    from matplotlib import pyplot

    rows = tables["trajectories"]
    starts = np.cumsum([config.T + 1 for config in configs.values()])[:-1]
    names = [name for name in rows.column_names if name.startswith(("sim_", "theory_", "interval_"))]
    by_column = [np.split(rows[name].to_numpy(), starts) for name in names]
    curves = [dict(zip(names, columns, strict=True)) for columns in zip(*by_column, strict=True)]

    ridge = tables["selection"]["tuned_ridge_risk"].to_numpy()[0] if len(configs) == 1 else np.nan

    with style.context(drawing.STYLE):
        ax = ax or pyplot.subplots()[1]
        if len(configs) == 1:
            drawing.draw_parts(ax, curves[0])
            drawing.draw_tuned_ridge(ax, ridge)
            if "igcv" in tables:
                drawing.draw_igcv(ax, *view(tables, configs))
            (config,) = configs.values()
            ax.set_title("\n".join(filter(None, [words.setting(config), variant(config)])))
        elif len(configs) <= len(COLOURS):
            _draw_few(ax, curves, [", ".join(each) for each in words.differences(configs)])
        else:
            _draw_many(ax, curves, words.differences(configs))
        _finish(ax, curves, ridge)
    return ax


def _draw_few(ax: Axes, curves: Sequence[Curve], labels: list[str]) -> None:
    for colour, curve, label in zip(COLOURS, curves, labels, strict=False):
        drawing.draw_risk(ax, colour, curve, _shortened(label))


def _draw_many(ax: Axes, curves: Sequence[Curve], differences: list[list[str]]) -> None:
    """Thin lines, coloured by the first setting in which the runs differ. The legend shows a few values."""
    values = list(dict.fromkeys(each[0] for each in differences))
    colours = dict(zip(values, colormaps["viridis"](np.linspace(0, DARKER_PART, len(values))), strict=True))
    by_run = [colours[each[0]] for each in differences]
    risks = list(map(drawing.risk_of, curves))
    lines = [np.column_stack([np.arange(len(risk)), risk]) for risk in risks]
    ax.add_collection(LineCollection(lines, colors=by_run, alpha=0.7, linewidths=0.8))
    ax.scatter([risk.argmin() for risk in risks], [risk.min() for risk in risks], 9, by_run, zorder=3)
    for place in np.unique(np.linspace(0, len(values) - 1, len(COLOURS)).round().astype(int)):
        ax.plot([], [], color=colours[values[place]], label=_shortened(values[place]))
    ax.set_title(f"{len(curves):,} runs, each with a dot at its least risk")


def _finish(ax: Axes, curves: Sequence[Curve], level: float = np.nan) -> None:
    """Label and scale the axes, so that they show every risk and the `level` of a rival."""
    drawing.by_round(ax)
    risks = np.concatenate(list(map(drawing.risk_of, curves)))
    if risks.max() > WIDE_RANGE * risks.min() > 0:
        ax.set_yscale("log")
        ax.set_ylim(bottom=np.fmin(risks.min(), level) / 2)  # the risk's parts may be far smaller
        drawing.log_axes(ax, "y")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _shortened(label: str) -> str:
    return label if len(label) <= LONGEST_LABEL else f"…{label[-LONGEST_LABEL:]}"
