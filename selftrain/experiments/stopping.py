"""Five stopping rules on the same trials, beside tuned ridge and the pooled rule's own pilot fit."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import Estimate, least_risk, mean_over_trials, regret
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.scoring import picked_risks
from selftrain.experiments.kit.words import ABSENT, count, percent, rounded
from selftrain.tables.view import Run

RULES = {
    "igcv": "iGCV",
    "loo": "leave-one-out",
    "holdout": "hold-out",
    "pooled": "pooled",
    "theory": "theory's round",
}
SETTINGS = 8
RULE_SPACING = 0.14  # between a setting's points, in rows of the figure


def select(runs: Group) -> Group:
    runs = runs.with_igcv().only(lambda run: "pooled" in run.stopping, "no pooled rule")
    return runs.only(lambda run: run.selection.regret > 0, "iGCV has no regret").alike(families=SETTINGS)


def _ratio(run: Run) -> float:
    return run.stopping["pooled"].regret / run.stopping["igcv"].regret


def _saving(run: Run) -> Estimate:
    """The risk that the pooled rule saves against iGCV, paired by trial."""
    return mean_over_trials(run, picked_risks(run, run.trials.igcv) - picked_risks(run, run.trials.pooled))


def _pilot(run: Run) -> Estimate:
    row = run.stopping["pooled"]
    return Estimate(row.pilot_risk, run.curve.interval_factor[-1] * row.pilot_risk_se)


def finding(runs: Group) -> Finding:
    better = runs.where(lambda run: _saving(run).value > _saving(run).half)
    worse = runs.where(lambda run: _saving(run).value < -_saving(run).half)
    outright = runs.where(lambda run: _pilot(run).surely_below(least_risk(run)))
    how = "usually stops better" if len(better) > len(runs) / 2 else "is not usually clearly better"
    conclusion = f"A rule that uses the unlabelled rows' covariance {how}"
    median = float(np.median(list(map(_ratio, runs))))
    evidence = f"In the median setting, its misses cost {percent(median)} of what iGCV's do."
    if len(outright) > len(runs) / 2:
        where = "every setting" if len(outright) == len(runs) else "most settings"
        evidence += (
            f" Yet in {where} tried, one direct fit with that covariance beats any round of self-training."
        )
    notes = (
        f"Of {count(len(runs), 'setting')}, this *pooled* rule is clearly better than iGCV in {len(better)} "
        f"and clearly worse in {len(worse)}. It steers towards a *pilot* fit, whose prior is learnt from the "
        "unlabelled rows' covariance. That pilot, with no self-training at all, is clearly better than the "
        f"best round in {len(outright)}. The theory's round and the tuned ridge need Σ, β and σ. The table "
        "gives each rule's regret, then three risks."
    )
    table = [
        {"setting": name}
        | {
            title: str(regret(run.stopping[rule])) if rule in run.stopping else ABSENT
            for rule, title in RULES.items()
        }
        | {
            "pooled over iGCV": rounded(_ratio(run), 2),
            "best round": rounded(run.selection.best_risk),
            "tuned ridge": rounded(run.selection.tuned_ridge_risk),
            "pilot": rounded(_pilot(run).value),
        }
        for name, run in zip(runs.names(), runs, strict=True)
    ]
    return Finding(conclusion, evidence, table, notes)


def figure(runs: Group, figure: Figure) -> None:
    figure.set_size_inches(8, 1.6 + 0.55 * len(runs))
    left, right = drawing.panels(figure, 2, runs.setting(), sharey=True)
    regrets = {
        title: [regret(run.stopping[rule]) if rule in run.stopping else Estimate(np.nan) for run in runs]
        for rule, title in RULES.items()
    }
    risks = {
        "best round": list(map(least_risk, runs)),
        "tuned ridge": [Estimate(run.selection.tuned_ridge_risk) for run in runs],
        "pilot": list(map(_pilot, runs)),
    }
    for ax, series, label in ((left, regrets, "regret"), (right, risks, "risk")):
        for i, (title, values) in enumerate(series.items()):
            places = np.arange(len(runs)) + RULE_SPACING * (i - (len(series) - 1) / 2)
            means, halves = [each.value for each in values], [each.half for each in values]
            ax.errorbar(means, places, xerr=halves, label=title, **drawing.point_style(i))
        ax.set(xlabel=label, xlim=(0, None))
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, columnspacing=0.5, handletextpad=0)
    left.set_yticks(
        range(len(runs)),
        [name.replace(", β", "\nβ").replace(", ρ", "\nρ") for name in runs.names()],
        fontsize=7.5,
    )
    left.invert_yaxis()


EXPERIMENT = Experiment(labels=("stopping",), select=select, finding=finding, figure=figure, headline=True)
