"""Heat maps over spike strength and ρ, one cell a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from selftrain.experiments.kit.drawing import ROW_INCHES, short
from selftrain.experiments.kit.group import Group, rho, sigma, spike
from selftrain.experiments.kit.words import shown
from selftrain.tables.view import Run

MOST_TICKS = 14
BLANK = "0.88"  # the grey of a cell with no value


@dataclass(frozen=True)
class Layer:
    """What colours the cells. A value of NaN leaves one blank."""

    label: str
    value: Callable[[Run], float]
    norm: Normalize
    ticks: Sequence[float] | None = None
    cmap: str = "viridis"
    dotted: Callable[[Run], object] = lambda run: False


def grid(runs: Group) -> Group:
    """One run for each s, ρ and σ, all alike in the rest."""
    alike = runs.one_spike().alike("covariance", "rho", "sigma")
    return alike.along(lambda run: (sigma(run), spike(run), rho(run)), most=None)


def over_the_bulk(runs: Group) -> Group:
    """A "spike" of 1 or less gives no minimum to map."""
    return runs.only(lambda run: spike(run) > 1, "s ≤ 1")


def draw_atlas(runs: Group, figure: Figure, layers: Sequence[Layer]) -> None:
    """A row of maps over s and ρ for each layer, at the least, the middle and the greatest σ."""
    by_noise = list(runs.by(sigma).values())
    columns = [by_noise[i] for i in sorted({0, len(by_noise) // 2, len(by_noise) - 1})]
    figure.set_size_inches(8, 0.5 + ROW_INCHES * len(layers))
    rows = figure.subplots(len(layers), len(columns), squeeze=False)
    for axes, layer in zip(rows, layers, strict=True):
        for ax, cells in zip(axes, columns, strict=True):
            draw_map(ax, cells, layer)
            ax.set_title(f"σ = {shown(sigma(cells[0]))}")
            if ax is not axes[0]:
                ax.set_ylabel("")
        colour_bar(figure, list(axes), layer)


def draw_map(ax: Axes, runs: Group, layer: Layer) -> None:
    xs, ys = list(runs.by(spike)), list(runs.by(rho))
    values = np.full((len(ys), len(xs)), np.nan)
    for run in runs:
        x, y = xs.index(spike(run)), ys.index(rho(run))
        values[y, x] = layer.value(run)
        if layer.dotted(run):
            ax.plot(x, y, ".", color="0.4", markersize=3)
    ax.imshow(values, origin="lower", aspect="auto", norm=layer.norm, cmap=layer.cmap)
    for axis, settings in ((ax.xaxis, xs), (ax.yaxis, ys)):
        places = range(0, len(settings), (len(settings) - 1) // MOST_TICKS + 1)
        axis.set_ticks(places, [f"{settings[i]:g}" for i in places], fontsize=7.5)
    ax.tick_params("x", labelrotation=90 if len(xs) > MOST_TICKS // 2 else 0)
    ax.set(xlabel="spike s", ylabel="ρ = p/n", facecolor=BLANK)
    ax.grid(False)


def colour_bar(figure: Figure, axes: list[Axes], layer: Layer) -> None:
    labels = FuncFormatter(lambda value, _: short(value))
    bar = figure.colorbar(axes[0].images[0], ax=axes, label=layer.label, ticks=layer.ticks, format=labels)
    bar.minorticks_off()
