"""How much of the signal survives along each of several spikes."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import PAPER, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import (
    by_round,
    draw,
    draw_risk,
    panels,
)
from selftrain.experiments.kit.group import Group, shown
from selftrain.experiments.kit.measures import (
    band,
    interval,
    series,
)
from selftrain.tables.view import Run


def directions(run: Run) -> list[dict[str, Any]]:
    columns = vars(run.rows["directions"])
    starts = range(0, len(columns["t"]), run.T + 1)
    return [{name: values[i : i + run.T + 1] for name, values in columns.items()} for i in starts]


def figure(runs: Group, figure: Figure) -> None:
    left, right = panels(figure, 2, Group(runs[:1]).setting())
    for i, d in enumerate(directions(runs[0])):
        label = f"s = {shown(d['eigenvalue'][0])}"
        draw(left, i, d["t"], d["equivalent_survival"], d["sim_survival"], d["sim_survival_se"], label)
    by_round(left, "share of the signal that survives")
    figure.legend(loc="outside left center")
    draw_risk(right, 6, runs[0])


def rates(runs: Group) -> Measured:
    """Survival after round 0 against s/(s + τ), which is a limit: it is met to order 1/n."""
    run, words, held = runs[0], [], []
    for d in directions(run):
        s, observed, se = d["eigenvalue"][0], d["sim_survival"], d["sim_survival_se"]
        words.append(f"{interval(observed[0], se[0])} (limit {s / (s + run.rho - 1):.4f}) at s = {shown(s)}")
        limit = (s / (s + run.rho - 1)) ** (d["t"] + 1)
        held.append((np.abs(observed - limit) <= band(len(limit), run.trials) * se + 0.01).all())
    return Measured(f"kept by round 0: {'; '.join(words)}. Held means within 0.01 in every round", held)


def finding(runs: Group) -> str:
    found, T = directions(runs[0]), runs[0].T
    kept = series(f"{max(d['sim_survival'][T], 0):.1%}" for d in found)
    return (
        f"After round {T}, spikes of {series(d['eigenvalue'][0] for d in found)} keep {kept} of their signal."
    )


EXPERIMENT = Experiment(
    "Several spikes",
    order=40,
    select=lambda runs: (
        runs.of("several_spikes").plain().where(lambda r: "directions" in r.rows and r.rho > 1, ridge=0)
    ),
    finding=finding,
    figure=figure,
    claims=[Claim("Each spike fades at its own rate, s/(s + τ) a round", f"{PAPER}, Theorem 3.6", rates)],
)
