"""One look for all figures: theory as lines, simulation as points with 95% bars, a star on the optimum."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from selftrain.experiments.kit.estimates import Estimate, igcv_of
from selftrain.experiments.kit.group import Group
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

# Okabe and Ito's palette for colour-blind readers. Each colour also has its own marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vPX"
BLACK = COLOURS.index("#000000")
STYLE = {
    "figure.figsize": (8, 3.4),
    "figure.dpi": 150,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 10,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "text.parse_math": False,
}
ROW_INCHES = 2.6
MOST_POINTS = 60  # of a longer curve only every few are drawn, so that the bars stay apart
CLEAR_RISE = 1.001  # a curve that ends below this multiple of its least is flat, and gets no star
BESIDE = 0.15  # of a round: the offset that keeps two series' bars apart
DENSE_TICKS = {"x": 50, "y": 400}  # a log axis that spans a smaller ratio is also labelled at 2 and 5
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def panels(figure: Figure, count: int, title: str = "", **options: Any) -> list[Axes]:
    if title:
        figure.suptitle(title)
    return list(figure.subplots(1, count, squeeze=False, **options)[0])


def rows_of_panels(figure: Figure, count: int, per_row: int) -> list[Axes]:
    rows = (count - 1) // per_row + 1
    figure.set_size_inches(8, 0.6 + ROW_INCHES * rows)
    return [figure.add_subplot(rows, min(count, per_row), place + 1) for place in range(count)]


def colour(i: int) -> str:
    return COLOURS[i % len(COLOURS)]


def line(ax: Axes, i: int, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
    """Series number i, by theory."""
    ax.plot(x, y, color=colour(i), linewidth=1.2, **style)


def points(ax: Axes, i: int, x: ArrayLike, y: ArrayLike, half: ArrayLike, label: str | None = None) -> None:
    """Series number i, by simulation."""
    x, y, half = (np.array(values, dtype=float)[:: np.size(x) // MOST_POINTS + 1] for values in (x, y, half))
    ax.errorbar(x, y, half, label=label, **point_style(i))


def point_style(i: int) -> dict[str, Any]:
    return {"fmt": MARKERS[i % len(MARKERS)], "markersize": 3.2, "elinewidth": 0.9, "color": colour(i)}


def estimates(ax: Axes, i: int, x: ArrayLike, values: Sequence[Estimate], label: str | None = None) -> None:
    points(ax, i, x, [each.value for each in values], [each.half for each in values], label)


def star(ax: Axes, i: int, x: float, y: float) -> None:
    ax.plot(x, y, "*", markersize=12, color=colour(i), mec="black", mew=0.6, zorder=5)


def draw_risk(ax: Axes, i: int, run: Run, label: str | None = None, theory: Floats | None = None) -> None:
    """A run's risk by round, over its best theory unless another is given."""
    curve, chosen = run.curve, run.selection
    line(ax, i, curve.t, curve.theory_R if theory is None else theory)
    points(ax, i, curve.t, curve.sim_risk, curve.interval_factor * curve.sim_se, label)
    if curve.sim_risk[-1] > CLEAR_RISE * chosen.best_risk:
        star(ax, i, chosen.t_star_true, chosen.best_risk)
    by_round(ax, "risk")


def draw_risks(ax: Axes, runs: Group, closed_form: bool = False) -> None:
    """One curve for each run, named by what sets it apart."""
    for i, (run, name) in enumerate(zip(runs, runs.names(), strict=True)):
        draw_risk(ax, i, run, name, run.curve.closed_form_R if closed_form else None)
    log_axis(ax, "y")


def draw_igcv(ax: Axes, run: Run) -> None:
    """Mean iGCV beside the risk, over the range of the middle 80% of single trials' iGCV."""
    table, t = igcv_of(run), run.selection.t_star_igcv or 0
    singles = run.by_trial(run.trials.igcv) - run.config.sigma**2
    low, high = np.quantile(singles, [0.1, 0.9], axis=1)
    ax.fill_between(
        table.t, low, high, color=colour(1), alpha=0.12, linewidth=0, label="80% of single trials"
    )
    draw_risk(ax, 0, run, "true risk")
    points(ax, 1, table.t + BESIDE, table.igcv_excess, table.interval_factor * table.igcv_se, "iGCV − σ²")
    star(ax, 1, t + BESIDE, table.igcv_excess[t])


def by_round(ax: Axes, ylabel: str) -> None:
    ax.set(xlabel="round t", ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins="auto", steps=[1, 2, 5, 10], min_n_ticks=1))


def legend_beside(ax: Axes) -> None:
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def log_axis(ax: Axes, name: Literal["x", "y"]) -> None:
    """Make an axis logarithmic, with short labels. Call it after drawing."""
    axis = ax.xaxis if name == "x" else ax.yaxis
    if not axis.get_data_interval()[1] > 0:
        return
    ax.set(**{f"{name}scale": "log"})
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < DENSE_TICKS[name] * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: short(value)))
    axis.set_minor_formatter(NullFormatter())


def short(value: float) -> str:
    """A tick's label. Long powers of ten are written as such."""
    mantissa, exponent = f"{value:e}".split("e")
    if float(mantissa) == 1 and abs(int(exponent)) > 3:
        return f"10{str(int(exponent)).translate(SUPERSCRIPTS)}"
    return f"{value:,g}"
