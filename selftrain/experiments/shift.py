"""Unlabelled rows whose spike is weaker or stronger than that of the labelled rows."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import risk_at, theory_least, theory_round
from selftrain.experiments.kit.group import Group, Lacking
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import rounded, shown
from selftrain.tables.view import Run


def later_spike(run: Run) -> float:
    return max(run.config.phase(1).spikes or (), default=1.0)


def select(runs: Group) -> Group:
    runs = runs.plain("covariance_fresh").with_theory()
    runs = runs.only(lambda run: all(phase.spikes is not None for phase in run.config.phases), "no unit bulk")
    runs = runs.alike("covariance_fresh").along(later_spike)
    if len(runs) < 2:
        raise Lacking("no two runs differ only in their later spike")
    return runs


def finding(runs: Group) -> Finding:
    weakest, strongest = runs[0], runs[-1]
    helps = theory_least(strongest) < theory_least(weakest)
    conclusion = (
        f"A stronger spike in the unlabelled rows {'lowers' if helps else 'does not lower'} the least risk"
    )
    evidence = (
        f"By theory it is {rounded(theory_least(weakest))} with a later spike of "
        f"{shown(later_spike(weakest))}, and {rounded(theory_least(strongest))} with one of "
        f"{shown(later_spike(strongest))} ({runs.setting()})."
    )
    table = [
        {
            "later spike": shown(later_spike(run)),
            "best round": shown(theory_round(run)),
            "risk there": rounded(theory_least(run)),
            "simulated": str(risk_at(run, theory_round(run))),
            "at the last round": str(risk_at(run, run.config.T)),
        }
        for run in runs
    ]
    return Finding(
        conclusion, evidence, table, "The risk is always measured under the labelled rows' covariance."
    )


def figure(runs: Group, figure: Figure) -> None:
    (ax,) = drawing.panels(figure, 1, runs.setting())
    for i, run in enumerate(runs):
        drawing.draw_risk(ax, i, run, f"later s = {shown(later_spike(run))}")
    drawing.log_axis(ax, "y")
    drawing.legend_beside(ax)


EXPERIMENT = Experiment(labels=("shift",), select=select, finding=finding, figure=figure)
