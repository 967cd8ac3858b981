"""One look for all figures: theory as lines, simulation as points with 95% bars, a star on the optimum."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from selftrain.experiments.kit.group import SYMBOLS, Group, shown
from selftrain.experiments.kit.measures import Z
from selftrain.tables.view import Run

# Okabe and Ito's palette for colour-blind readers. Each colour also has its own marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vPX"
STYLE = {
    "figure.figsize": (8, 3.4),
    "figure.dpi": 160,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 10,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "text.parse_math": False,
}


def panels(figure: Figure, count: int, title: str = "", **options: Any) -> list[Axes]:
    if title:
        figure.suptitle(title)
    return list(figure.subplots(1, count, squeeze=False, **options)[0])


def draw(ax: Axes, i: int, x: Any, theory: Any, simulated: Any, se: Any, label: str | None = None) -> None:
    """Series number i. Long curves show every few points, so that the bars stay apart."""
    colour, every = COLOURS[i % len(COLOURS)], slice(None, None, len(x) // 60 + 1)
    if theory is not None:
        ax.plot(x, theory, color=colour, linewidth=1.2)
    x, simulated, se = (np.array(values, dtype=float)[every] for values in (x, simulated, se))
    style: dict[str, Any] = {"markersize": 3.2, "elinewidth": 0.9, "color": colour, "label": label}
    ax.errorbar(x, simulated, Z * se, fmt=MARKERS[i % len(MARKERS)], **style)


def star(ax: Axes, i: int, x: float, y: float) -> None:
    ax.plot(x, y, "*", markersize=12, color=COLOURS[i % len(COLOURS)], mec="black", mew=0.6, zorder=5)


def draw_risk(ax: Axes, i: int, run: Run, label: str | None = None, theory: str = "theory_R") -> None:
    curve = run.curve
    draw(ax, i, curve.t, getattr(curve, theory), curve.sim_risk, curve.sim_se, label)
    if not run.at_horizon and curve.sim_risk[-1] > 1.001 * run.best_risk:
        star(ax, i, run.t_star_true, run.best_risk)
    by_round(ax, "risk")


def draw_risks(runs: Group, figure: Figure, name: str) -> None:
    """A whole figure, with one curve for each value of the setting `name`."""
    (ax,) = panels(figure, 1)
    for i, run in enumerate(runs):
        draw_risk(ax, i, run, f"{SYMBOLS[name]} = {shown(getattr(run, name))}")
    ax.set_title(runs.setting())
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    log_axes(ax, "y")


def draw_igcv(ax: Axes, run: Run) -> None:
    draw_risk(ax, 0, run, "true risk", "equivalent_R")
    table = run.rows["igcv"]
    draw(ax, 1, table.t + 0.15, None, table.igcv_excess, table.igcv_se, "iGCV − σ²")
    star(ax, 1, run.t_star_igcv + 0.15, table.igcv_excess[run.t_star_igcv])


def by_round(ax: Axes, ylabel: str) -> None:
    ax.set(xlabel="round t", ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins="auto", steps=[1, 2, 5, 10], min_n_ticks=1))


def log_axes(ax: Axes, which: Iterable[str]) -> None:
    """Logarithmic axes, labelled in plain numbers. Call it after drawing."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = ax.xaxis if name == "x" else ax.yaxis
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 400 * low else (1,)))
        axis.set_major_formatter(
            FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}")
        )
        axis.set_minor_formatter(NullFormatter())
