"""Choosing ridge and round together. Runs on matrices with one seed see the same data, so trials pair up."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import igcv_of, mean_over_trials
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import count, shown
from selftrain.generator.stopping.scores import best_round
from selftrain.tables.schema import Floats


def select(runs: Group) -> Group:
    runs = runs.scored().only(lambda run: run.config.leverage == "exact", "expected leverage").alike("ridge")
    first = runs[0].config
    paired = runs.only(
        lambda run: (run.config.seed, run.config.trials) == (first.seed, first.trials), "other trials"
    )
    return paired.along(lambda run: run.config.ridge)


def _picked(risks: list[Floats], criteria: list[Floats]) -> Floats:
    """For each trial, the risk of the candidate (a row of some array) with the least criterion."""
    picked = best_round(np.vstack(criteria))
    return np.vstack(risks)[picked, np.arange(len(picked))]


def finding(runs: Group) -> Finding:
    risks, scores = (
        [run.by_trial(run.trials.risk) for run in runs],
        [run.by_trial(run.trials.igcv) for run in runs],
    )
    both, round_alone = _picked(risks, scores), _picked(risks[:1], scores[:1])
    ridge_alone = _picked([risk[:1] for risk in risks], [score[:1] for score in scores])
    savings = [mean_over_trials(runs[0], alone - both) for alone in (ridge_alone, round_alone)]
    if all(saving.value > saving.half for saving in savings):
        conclusion = "Letting iGCV pick the ridge and the round together beats picking either alone"
    else:
        conclusion = "Letting iGCV pick the ridge and the round together is not clearly better than one alone"
    evidence = (
        f"On the same {count(runs[0].config.trials, 'trial')}, the risk that it saves is {savings[0]} "
        f"against picking the ridge alone ({runs.setting('ridge')})."
    )
    choices = {
        f"iGCV picks t, at λ = {shown(runs[0].config.ridge)}": round_alone,
        "iGCV picks λ, at t = 0": ridge_alone,
        "iGCV picks both": both,
        "an oracle picks both": _picked(risks, risks),
    }
    table = [
        {"choice": name, "mean risk": str(mean_over_trials(runs[0], risk))} for name, risk in choices.items()
    ]
    return Finding(conclusion, evidence, table)


def figure(runs: Group, figure: Figure) -> None:
    left, right = drawing.panels(figure, 2, runs.setting("ridge"), sharey=True)
    for i, run in enumerate(runs):
        table, t = igcv_of(run), run.selection.t_star_igcv or 0
        drawing.draw_risk(left, i, run, f"λ = {shown(run.config.ridge)}")
        drawing.line(right, i, table.t, run.curve.theory_R)
        drawing.points(right, i, table.t, table.igcv_excess, table.interval_factor * table.igcv_se)
        drawing.star(right, i, t, table.igcv_excess[t])
    drawing.by_round(right, "iGCV − σ²")
    drawing.log_axis(left, "y")
    figure.legend(loc="outside right center")


EXPERIMENT = Experiment(labels=("igcv_ridge",), select=select, finding=finding, figure=figure)
