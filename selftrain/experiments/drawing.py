"""One look for all figures: theory as lines, simulation as points with 95% bars, a star on the optimum."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from selftrain.experiments.evidence import Estimate, igcv_of
from selftrain.generator.stopping.scores import best_round
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

Curve = Mapping[str, Floats]  # one run's columns of `trajectories`

# Okabe and Ito's palette for colour-blind readers. Each colour also has its own marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN, PINK, YELLOW, SKY, BLACK = COLOURS
GREY = "0.55"
MARKERS = dict(zip(COLOURS, "osD^vPX", strict=True)) | {BLACK: "o"}
STYLE = {
    "figure.figsize": (8, 3.8),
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
LEGEND_DROP = 0.4  # inches: room for the tick labels and the axis label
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


def risk_of(curve: Curve) -> Floats:
    """The simulated risk by round if there is one, and otherwise the theory's, as far as that goes."""
    risk = curve.get("sim_risk", curve["theory_R"])
    return risk[~np.isnan(risk)]


def draw_risk(
    ax: Axes,
    colour: Any,
    curve: Curve,
    label: str | None = None,
    theory: str = "theory",
    starred: bool = True,
) -> None:
    """A run's risk by round, over the theory whose columns have that prefix."""
    _draw_series(ax, colour, curve, f"{theory}_R", "sim_risk", "sim_se", label)
    risk = risk_of(curve)
    if starred and risk[-1] > CLEAR_RISE * risk.min():
        star(ax, colour, int(best_round(risk)), risk.min())
    by_round(ax)


def draw_parts(ax: Axes, curve: Curve, theory: str = "theory") -> None:
    """A run's risk by round, with the squared bias and the variance that it is the sum of."""
    draw_risk(ax, BLACK, curve, "risk, B + V", theory)
    _draw_series(ax, RED, curve, f"{theory}_B", "sim_B", "sim_B_se", "forgotten signal, B")
    _draw_series(ax, BLUE, curve, f"{theory}_V", "sim_V", "sim_V_se", "remaining noise, V")


def _draw_series(
    ax: Axes, colour: Any, curve: Curve, predicted: str, simulated: str, error: str, label: str | None
) -> None:
    """A theory's column as a line, and the simulated one as points if the curve has it."""
    line = curve[predicted]
    if simulated in curve:
        ax.plot(line, color=colour)
        points(
            ax, colour, np.arange(len(line)), curve[simulated], curve["interval_factor"] * curve[error], label
        )
    else:
        ax.plot(line, color=colour, label=label, marker="." if len(line) == 1 else None)


def draw_tuned_ridge(ax: Axes, risk: float) -> None:
    """Tuned ridge's level, unless the run has none."""
    if not np.isnan(risk):
        ax.axhline(risk, linestyle="--", color=GREY, label="tuned ridge")


def draw_igcv(ax: Axes, run: Run) -> None:
    """Mean iGCV less σ², over the range of the middle 80% of single trials' values."""
    table, t = igcv_of(run), run.selection.t_star_igcv or 0
    low, high = np.quantile(run.by_trial(run.trials.igcv) - run.config.sigma**2, [0.1, 0.9], axis=1)
    ax.fill_between(
        table.t, low, high, color=GREEN, alpha=0.12, linewidth=0, label="80% of trials' iGCV − σ²"
    )
    half = table.interval_factor * table.igcv_se
    points(ax, GREEN, table.t + BESIDE, table.igcv_excess, half, "mean iGCV − σ²")
    star(ax, GREEN, t + BESIDE, table.igcv_excess[t])


def legend(ax: Axes, columns: int = 2) -> None:
    """A legend under the axes, where it covers no data."""
    under = ScaledTranslation(0, -LEGEND_DROP, ax.figure.dpi_scale_trans)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=ax.transAxes + under, ncols=columns)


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
