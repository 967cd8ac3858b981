"""How much of the signal survives along each of several spikes."""

from typing import Any

from matplotlib.figure import Figure

from selftrain.experiments.kit import DERIVED, Claim, Experiment, Measured
from selftrain.experiments.kit.drawing import by_round, draw, draw_risk, panels
from selftrain.experiments.kit.group import Group, shown
from selftrain.experiments.kit.measures import agreement, series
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
    """The rate is a limit in n, so it is met only to order 1/n."""
    run, rows = runs[0], runs[0].rows["directions"]
    limit = (rows.eigenvalue / (rows.eigenvalue + run.rho - 1)) ** (rows.t + 1)
    text, held = agreement(rows.sim_survival - limit, rows.sim_survival_se, run.trials, 0.01, unit=".4f")
    return Measured(f"the surviving share's gap by spike and round is {text}", held)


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
    claims=[Claim("Each spike fades at its own rate, s/(s + τ) a round", f"{DERIVED} Theorem 3.6", rates)],
)
