"""Ridgeless self-training at its best round against one ridge fit at its best λ."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import PAPER, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import draw, log_axes, panels, star
from selftrain.experiments.kit.group import Group, NoRuns, shown
from selftrain.experiments.kit.measures import Z, band, interval, point, series
from selftrain.tables.view import Run

STRONG = 25  # the spike of the paper's first figure


def contests(runs: Group) -> list[tuple[Run, Run, int]]:
    """By spike: the ridge run, the self-training run and its round. Theory picks λ and t, so noise does not.

    A spike counts only if the best λ and t lie inside their grids.
    """
    found = []
    for rival in runs.one_spike().along("spike", most=None):
        same = {name: getattr(rival, name) for name in ("spikes", "signal", "n", "p", "sigma", "covariates")}
        grid = sorted((run for run in runs if run.ridge and run.has(**same)), key=lambda run: run.ridge)
        tuned, t = (
            min(grid, key=lambda run: run.curve.equivalent_R[0], default=None),
            rival.curve.equivalent_R.argmin(),
        )
        if tuned and grid[0].ridge < tuned.ridge < grid[-1].ridge and t < rival.T:
            found.append((tuned, rival, int(t)))
    if not found:
        raise NoRuns
    return found


def curves(runs: Group) -> tuple[Any, Any, Any]:
    """The spikes, then (theory, simulated, error) by spike for ridge and for self-training."""
    spikes, ridge, rival = zip(
        *((a.spike, point(a, 0), point(b, t)) for a, b, t in contests(runs)), strict=True
    )
    return np.array(spikes), np.array(ridge).T, np.array(rival).T


def ratio(ridge: Any, rival: Any) -> tuple[Any, Any, Any]:
    theory, simulated = rival[:2] / ridge[:2]
    return theory, simulated, simulated * np.hypot(ridge[2] / ridge[1], rival[2] / rival[1])


def crossover(spikes: Any, ratios: Any) -> float | None:
    """Where the ratio last falls through 1, interpolated on log scales."""
    for i in np.flatnonzero((ratios[:-1] >= 1) & (ratios[1:] < 1))[-1:]:
        return float(np.exp(np.interp(0, -np.log(ratios[i : i + 2]), np.log(spikes[i : i + 2]))))
    return None


def figure(runs: Group, figure: Figure) -> None:
    spikes, ridge, rival = curves(runs)
    left, right = panels(figure, 2, Group(run for _, run, _ in contests(runs)).setting())
    for i, (label, values) in enumerate((("self-training, best round", rival), ("ridge, best λ", ridge))):
        draw(left, i, spikes, values[0], values[1], values[2], label)
    left.set(xlabel="spike s", ylabel="risk")
    left.legend()
    theory, simulated, se = ratio(ridge, rival)
    draw(right, 6, spikes, theory, simulated, se)
    right.axhline(1, color="0.5", linewidth=0.8)
    if crossing := crossover(spikes, simulated):
        star(right, 2, crossing, 1)
    right.set(xlabel="spike s", ylabel="self-training's risk over ridge's")
    log_axes(left, "xy")
    log_axes(right, "x")


def finding(runs: Group) -> str:
    spikes, ridge, rival = curves(runs)
    theory, simulated, se = ratio(ridge, rival)
    setting = Group(run for _, run, _ in contests(runs)).setting(but="spikes")
    text = (
        f"At {setting}, with λ and t picked by theory, self-training's risk over ridge's is "
        + " and ".join(
            f"{interval(simulated[i], se[i])} at s = {shown(spikes[i])}"
            for i in dict.fromkeys([simulated.argmax(), len(spikes) - 1])
        )
    )
    found = [crossover(spikes, r) for r in (simulated, simulated - Z * se, simulated + Z * se, theory)]
    if None in found:
        return f"{text}."
    at, low, high, predicted = (f"{s:,.0f}" for s in found)
    return (
        f"{text}. They cross at s ≈ {at} ({low}–{high}); the deterministic equivalent says {predicted}. "
        "The crossover moves with n, as a finite n puts a floor under self-training's risk."
    )


def beats_ridge(runs: Group) -> Measured:
    spikes, ridge, rival = curves(runs.where(lambda run: (run.spike or 0) >= STRONG))
    _, simulated, se = ratio(ridge, rival)
    clear = np.abs(simulated - 1) > band(len(spikes), min(run.trials for run in runs)) * se
    outcomes = {"wins": clear & (simulated < 1), "loses": clear & (simulated > 1), "is level": ~clear}
    words = [
        f"{word} at s = {' / '.join(map(shown, spikes[at]))}" for word, at in outcomes.items() if at.any()
    ]
    return Measured(f"taking strong as s ≥ {STRONG}, it {series(words)}", simulated[clear] < 1)


EXPERIMENT = Experiment(
    "Against tuned ridge",
    order=80,
    select=lambda runs: runs.of("tuned_ridge"),
    finding=finding,
    figure=figure,
    claims=[Claim("Self-training beats tuned ridge for strong spikes", f"{PAPER}, Fig. 3b", beats_ridge)],
)
