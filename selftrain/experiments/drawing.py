"""One look for all figures: theory as lines, simulation as points with 95% bars, a star on the optimum."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from selftrain.experiments.evidence import Estimate, igcv_of
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

# Okabe and Ito's palette for colour-blind readers. Each colour also has its own marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN, PINK, YELLOW, SKY, BLACK = COLOURS
GREY = "0.55"
MARKERS = dict(zip(COLOURS, "osD^vPX", strict=True)) | {BLACK: "o"}
STYLE = {
    "figure.figsize": (8, 3.4),
    "figure.dpi": 150,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.2,
    "text.parse_math": False,
}
MOST_POINTS = 40  # of a longer curve only every few are drawn, so that the bars stay apart
CLEAR_RISE = 1.001  # a curve that ends below this multiple of its least is flat, and gets no star
BESIDE = 0.15  # of a round: the offset that keeps two series' bars apart
DENSE_TICKS = {"x": 50, "y": 400}  # a log axis that spans a smaller ratio is also labelled at 2 and 5
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def save(draw: Callable[[Figure], None], path: Path) -> None:
    with style.context(["default", STYLE]):
        figure = Figure()
        draw(figure)
        # savefig would lay it all out twice.
        FigureCanvasAgg(figure).print_png(path)  # type: ignore[no-untyped-call]


def points(
    ax: Axes, colour: Any, x: ArrayLike, y: ArrayLike, half: ArrayLike, label: str | None = None
) -> None:
    x, y, half = (np.array(values, dtype=float)[:: np.size(x) // MOST_POINTS + 1] for values in (x, y, half))
    ax.errorbar(x, y, half, label=label, **point_style(colour))


def point_style(colour: Any) -> dict[str, Any]:
    return {"fmt": MARKERS.get(colour, "o"), "markersize": 3.2, "elinewidth": 0.9, "color": colour}


def estimates(
    ax: Axes, colour: Any, x: ArrayLike, values: Sequence[Estimate], label: str | None = None
) -> None:
    points(ax, colour, x, [each.value for each in values], [each.half for each in values], label)


def star(ax: Axes, colour: Any, x: float, y: float) -> None:
    ax.plot(x, y, "*", markersize=11, color=colour, mec="black", mew=0.6, zorder=5)


def draw_risk(
    ax: Axes, colour: Any, run: Run, label: str | None = None, theory: Floats | None = None
) -> None:
    """A run's risk by round, over its best theory unless another is given."""
    curve, chosen = run.curve, run.selection
    ax.plot(curve.t, curve.theory_R if theory is None else theory, color=colour)
    points(ax, colour, curve.t, curve.sim_risk, curve.interval_factor * curve.sim_se, label)
    if curve.sim_risk[-1] > CLEAR_RISE * chosen.best_risk:
        star(ax, colour, chosen.t_star_true, chosen.best_risk)
    by_round(ax)


def draw_igcv(ax: Axes, run: Run, colour: str = RED) -> None:
    """Mean iGCV beside the risk, over the range of the middle 80% of single trials' iGCV."""
    table, t = igcv_of(run), run.selection.t_star_igcv or 0
    low, high = np.quantile(run.by_trial(run.trials.igcv) - run.config.sigma**2, [0.1, 0.9], axis=1)
    ax.fill_between(table.t, low, high, color=colour, alpha=0.12, linewidth=0, label="80% of single trials")
    draw_risk(ax, BLACK, run, "true risk")
    points(
        ax, colour, table.t + BESIDE, table.igcv_excess, table.interval_factor * table.igcv_se, "iGCV − σ²"
    )
    star(ax, colour, t + BESIDE, table.igcv_excess[t])


def by_round(ax: Axes, ylabel: str = "risk") -> None:
    ax.set(xlabel="round t", ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins="auto", steps=[1, 2, 5, 10], min_n_ticks=1))


def log_axes(ax: Axes, *names: Literal["x", "y"]) -> None:
    """Make axes logarithmic, with short labels. Call it after drawing."""
    for name in names:
        axis = ax.xaxis if name == "x" else ax.yaxis
        ax.set(**{f"{name}scale": "log"})
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < DENSE_TICKS[name] * low else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: _short(value)))
        axis.set_minor_locator(NullLocator())


def _short(value: float) -> str:
    """A tick's label. Long powers of ten are written as such."""
    mantissa, exponent = f"{value:e}".split("e")
    if float(mantissa) == 1 and abs(int(exponent)) > 3:
        return f"10{str(int(exponent)).translate(SUPERSCRIPTS)}"
    return f"{value:,g}"
