"""How large n must be for Theorem 3.2 to give the exact mean risk, and how often it picks the right round."""

from bisect import bisect_left
from functools import lru_cache
from math import nan

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from selftrain.configs import Config, parse_config
from selftrain.errors import InputError
from selftrain.experiments.kit import drawing, maps
from selftrain.experiments.kit.estimates import theory_least, theory_round
from selftrain.experiments.kit.group import Group, rho, sigma, spike
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import count, percent, rounded, shown
from selftrain.generator import theory
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

ACCURACY = 0.01
FAR = 0.1  # a gap that a reader would see in a figure
SIZES = [round(float(f"{10 ** (step / 10):.2g}")) for step in range(10, 121)]  # 10, 13, 16, 20, … 10¹²
TABLE_ROWS, TABLE_COLUMNS = 7, 4


def select(runs: Group) -> Group:
    return (
        maps.over_the_bulk(maps.grid(runs))
        .past_best()
        .only(lambda run: run.curve.theory_source == "exact", "no exact mean")
    )


def _gap(closed: Floats, exact: Floats) -> float:
    return float(np.abs(closed / exact - 1).max())


@lru_cache(maxsize=1024)
def size_needed(config: Config, last: int) -> float:
    """The first of `SIZES` at which the closed form is within `ACCURACY` in rounds 0..last, by bisection."""
    fixed = config.model_dump(include={"covariance", "signal", "sigma", "rho", "trials", "seed"}) | {
        "T": last
    }

    def is_enough(n: int) -> bool:
        try:
            resized = parse_config(fixed | {"n": n}, "theory")
        except InputError:  # p is too near n, or past its limit
            return n > config.n
        exact, _, closed, _ = theory.solve([resized], ["exact", "closed_form"])[0]
        return bool(closed and exact and _gap(closed.risk, exact.risk) <= ACCURACY)

    return [*SIZES, nan][bisect_left(SIZES, True, key=is_enough)]


def _needed(run: Run) -> float:
    return size_needed(run.config, theory_round(run))


def _gap_up_to_best(run: Run) -> float:
    rounds = slice(theory_round(run) + 1)
    return _gap(run.curve.closed_form_R[rounds], run.curve.exact_R[rounds])


def _usual_noise(runs: Group) -> Group:
    return min(runs.by(sigma).items(), key=lambda item: abs(item[0] - 1))[1]


def finding(runs: Group) -> Finding:
    cells, n = _usual_noise(runs), runs[0].config.n
    worst = max(runs, key=lambda run: (run.curve.exact_R / run.curve.closed_form_R).max())
    factor = float((worst.curve.exact_R / worst.curve.closed_form_R).max())
    right = runs.where(lambda run: run.selection.t_star_closed_form == theory_round(run))
    far = runs.where(lambda run: _gap(run.curve.closed_form_R, run.curve.exact_R) > FAR)
    close = 1 - len(far) / len(runs)
    how = (
        "close in every setting tried"
        if not far
        else "usually close, but not always"
        if close > 0.5
        else "often far off"
    )
    conclusion = f"The paper's formula for large n is {how}"
    evidence = (
        f"At n = {n:,}, its Theorem 3.2 stays within {percent(FAR)} of the exact mean risk in "
        f"{percent(close)} of settings."
    )
    loss = max(
        run.curve.exact_R[run.selection.t_star_closed_form or 0] / theory_least(run) - 1 for run in runs
    )
    needed = list(map(_needed, cells))
    notes = (
        f"At worst, the exact risk is {rounded(factor, 2)} times the formula's "
        f"({Group([worst]).setting('n')}). Of {count(len(runs), 'setting')}, it picks the exact best round "
        f"in {percent(len(right) / len(runs))}, and stopping where it says adds at most {percent(loss)} to "
        f"the risk. The table gives the n at which it is within {percent(ACCURACY)} in every round up to the "
        f"best, at σ = {shown(sigma(cells[0]))}: from {rounded(min(needed), 2)} to {rounded(max(needed), 2)} "
        "over the grid."
    )
    rhos = _spread(list(cells.by(rho)), TABLE_COLUMNS)
    by_setting = {(spike(run), rho(run)): size for run, size in zip(cells, needed, strict=True)}
    table = [
        {"s": shown(s)} | {f"ρ = {shown(r)}": rounded(by_setting.get((s, r), nan), 2) for r in rhos}
        for s in _spread(list(cells.by(spike)), TABLE_ROWS)
    ]
    return Finding(conclusion, evidence, table, notes)


def _spread(values: list[float], most: int) -> list[float]:
    return [values[i] for i in np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))]


def figure(runs: Group, figure: Figure) -> None:
    cells = _usual_noise(runs)
    layers = [
        maps.Layer(f"n needed to be within {percent(ACCURACY)}", _needed, LogNorm(10, 1e6)),
        maps.Layer(
            f"gap at n = {cells[0].config.n:,}, %",
            lambda run: 100 * _gap_up_to_best(run),
            LogNorm(0.1, 100),
            cmap="cividis",
        ),
    ]
    title = (
        f"Theorem 3.2 against the exact mean, up to the best round: {cells.setting('n', 'covariance', 'rho')}"
    )
    for ax, layer in zip(drawing.panels(figure, len(layers), title), layers, strict=True):
        maps.draw_map(ax, cells, layer)
        maps.colour_bar(figure, [ax], layer)


EXPERIMENT = Experiment(labels=("atlas",), select=select, finding=finding, figure=figure, headline=True)
