"""Five stopping rules on the same trials."""

from math import nan

from matplotlib.figure import Figure

from selftrain.experiments.kit.estimates import Estimate, mean_over_trials, regret
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.scoring import draw_by_setting, picked_risks, with_pooled_rule
from selftrain.experiments.kit.words import count, rounded
from selftrain.tables.layouts import has_usual_signal
from selftrain.tables.view import Run

RULES = {
    "igcv": "iGCV",
    "loo": "leave-one-out",
    "holdout": "hold-out",
    "pooled": "pooled",
    "theory": "theory's round",
}


def select(runs: Group) -> Group:
    return with_pooled_rule(runs).only(lambda run: run.selection.regret > 0, "iGCV has no regret")


def _ratio(run: Run) -> float:
    return run.stopping["pooled"].regret / run.stopping["igcv"].regret


def _saving(run: Run) -> Estimate:
    """The risk that the pooled rule saves against iGCV, paired by trial."""
    return mean_over_trials(run, picked_risks(run, run.trials.igcv) - picked_risks(run, run.trials.pooled))


def _regret(run: Run, rule: str) -> Estimate:
    return regret(run.stopping[rule]) if rule in run.stopping else Estimate(nan)


def finding(runs: Group) -> Finding:
    better = runs.where(lambda run: _saving(run).value > _saving(run).half)
    worse = runs.where(lambda run: _saving(run).value < -_saving(run).half)
    if better and better == runs.where(lambda run: has_usual_signal(run.config)) != runs:
        how = "with the paper's signal, but not with the others tried"
    else:
        how = f"in {len(better)} of {count(len(runs), 'setting')}"
    ratios = list(map(_ratio, runs))
    evidence = (
        f"Its regret is from {rounded(min(ratios), 2)} to {rounded(max(ratios), 2)} times iGCV's "
        f"({runs.setting()})."
    )
    notes = (
        f"This *pooled* rule steers towards the pilot fit below. Of {count(len(runs), 'setting')}, it is "
        f"clearly better than iGCV in {len(better)} and clearly worse in {len(worse)}. The theory's round "
        "needs Σ, β and σ. The table gives each rule's regret."
    )
    table = [
        {"setting": name}
        | {title: str(_regret(run, rule)) for rule, title in RULES.items()}
        | {"pooled over iGCV": rounded(_ratio(run), 2)}
        for name, run in zip(runs.names(), runs, strict=True)
    ]
    return Finding(
        f"A rule that uses the unlabelled rows' covariance clearly stops better {how}", evidence, table, notes
    )


def figure(runs: Group, figure: Figure) -> None:
    regrets = {title: [_regret(run, rule) for run in runs] for rule, title in RULES.items()}
    draw_by_setting(figure, runs, regrets, "regret")


EXPERIMENT = Experiment(labels=("stopping",), select=select, finding=finding, figure=figure)
