"""Runs that no experiment shows."""

from matplotlib.figure import Figure

from selftrain.experiments.kit.drawing import draw_risk, legend_beside, panels
from selftrain.experiments.kit.estimates import best, least_risk, risk_at
from selftrain.experiments.kit.group import MOST_CURVES, Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import count

QUESTION = "What do the other runs show?"
LONGEST_LABEL = 40


def finding(runs: Group) -> Finding:
    helped = runs.where(lambda run: least_risk(run).surely_below(risk_at(run, 0)))
    table = [
        {
            "run": f"`{run.run_id}`",
            "risk at round 0": str(risk_at(run, 0)),
            "best round": best(run),
            "risk there": str(least_risk(run)),
            "at the last round": str(risk_at(run, run.config.T)),
        }
        for run in runs
    ]
    return Finding(
        f"This build has {count(len(runs), 'run')} that no experiment draws on",
        f"A later round's interval lies wholly below round 0's in {len(helped):,} of them.",
        table,
        f"The figure shows the first {MOST_CURVES}." if len(runs) > MOST_CURVES else "",
    )


def figure(runs: Group, figure: Figure) -> None:
    (ax,) = panels(figure, 1)
    for i, run in enumerate(runs[:MOST_CURVES]):
        name = run.run_id
        draw_risk(ax, i, run, name if len(name) <= LONGEST_LABEL else f"…{name[-LONGEST_LABEL:]}")
    legend_beside(ax)


EXPERIMENT = Experiment(labels=(), select=lambda runs: runs, finding=finding, figure=figure)
