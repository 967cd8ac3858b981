"""The pooled rule's pilot fit, which does no self-training, against the best round on the same rows."""

from matplotlib.figure import Figure

from selftrain.experiments.kit.estimates import Estimate, best, least_risk
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.scoring import draw_by_setting, with_pooled_rule
from selftrain.experiments.kit.words import count, rounded
from selftrain.tables.view import Run


def _pilot(run: Run) -> Estimate:
    row = run.stopping["pooled"]
    return Estimate(row.pilot_risk, run.curve.interval_factor[-1] * row.pilot_risk_se)


def finding(runs: Group) -> Finding:
    wins = runs.where(lambda run: _pilot(run).surely_below(least_risk(run)))
    if len(wins) > len(runs) / 2:
        conclusion = "The unlabelled rows are better used directly"
    else:
        conclusion = "Using the unlabelled rows directly is not clearly better"
    evidence = (
        "One fit that takes its prior from their covariance clearly beats self-training's best round in "
        f"{len(wins)} of {count(len(runs), 'setting')}."
    )
    over_ridge = runs.where(lambda run: _pilot(run).surely_below(Estimate(run.selection.tuned_ridge_risk, 0)))
    notes = (
        "That *pilot* is the posterior mean under a prior whose weights are set by marginal likelihood, so "
        f"it needs no oracle. It is clearly better than the oracle's tuned ridge in {len(over_ridge)}. The "
        f"table gives mean risks at {runs.setting()}."
    )
    table = [
        {
            "setting": name,
            "self-training": f"{least_risk(run)} (round {best(run)})",
            "tuned ridge": rounded(run.selection.tuned_ridge_risk),
            "pilot": str(_pilot(run)),
        }
        for name, run in zip(runs.names(), runs, strict=True)
    ]
    return Finding(conclusion, evidence, table, notes)


def figure(runs: Group, figure: Figure) -> None:
    risks = {
        "self-training's best round": list(map(least_risk, runs)),
        "tuned ridge": [Estimate(run.selection.tuned_ridge_risk) for run in runs],
        "pilot": list(map(_pilot, runs)),
    }
    draw_by_setting(figure, runs, risks, "risk")


EXPERIMENT = Experiment(
    labels=("stopping",),
    select=lambda runs: with_pooled_rule(runs.with_theory().past_best()),
    finding=finding,
    figure=figure,
    headline=True,
)
