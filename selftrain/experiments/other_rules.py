"""Other stopping rules beside iGCV, and the pilot fit, which uses the unlabelled rows directly."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selftrain.experiments import drawing
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED, SKY, YELLOW
from selftrain.experiments.evidence import Estimate, least_risk, mean_over_trials, picked_risks
from selftrain.experiments.section import Group, Section
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

RULES = {
    "igcv": ("iGCV", BLACK),
    "loo": ("leave-one-out", SKY),
    "holdout": ("hold-out", PINK),
    "pooled": ("pooled", YELLOW),
}
SETTINGS = {
    "stopping_spike": "a strong spike",
    "stopping_spike_rho1.5": "the same, smaller ρ",
    "stopping_weak_spike": "a weak spike",
    "stopping_power_law": "a power law",
    "stopping_weak_directions": "signal in weak directions",
    "stopping_mixed_directions": "signal in both kinds",
    "stopping_off_spike": "signal off the spike",
}
SPACING = 0.17  # between the series in one row of the figure


class OtherRules(Section):
    name, labels = "other_rules", ("stopping",)

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        self.named = {name: runs.one(run_id=run_id) for run_id, name in SETTINGS.items()}
        self.strong = runs.where(variant=None)  # the paper's signals, which lie in the strongest directions
        self.weak = Group(run for run in runs if run not in self.strong)
        self.main = runs.one(run_id="stopping_spike")
        self.losses = sum(_lead(run, run.trials.pooled).surely_below(0) for run in self.weak)

    def conclusions(self) -> dict[str, object]:
        return {
            "leave-one-out is no different from iGCV": all(
                abs(run.stopping["loo"].regret - run.stopping["igcv"].regret) < regret(run, "igcv").half
                for run in self.runs
            ),
            "a hold-out split is worse": all(
                _lead(run, run.trials.holdout).surely_below(0) for run in self.runs
            ),
            "pooled is better in strong directions": all(
                Estimate(0, 0).surely_below(_lead(run, run.trials.pooled)) for run in self.strong
            ),
            "pooled is not clearly better elsewhere": not any(
                Estimate(0, 0).surely_below(_lead(run, run.trials.pooled)) for run in self.weak
            ),
            "the pilot beats both in strong directions": all(
                pilot(run).surely_below(least_risk(run))
                and pilot(run).surely_below(run.selection.tuned_ridge_risk)
                for run in self.strong
            ),
            "the pilot loses to ridge elsewhere": all(
                Estimate(run.selection.tuned_ridge_risk, 0).surely_below(pilot(run)) for run in self.weak
            ),
        }

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(8, 4.2)
        left, right = figure.subplots(1, 2, sharey=True)
        runs = list(self.named.values())
        _draw_rows(left, {look: [regret(run, rule) for run in runs] for rule, look in RULES.items()})
        risks = {
            ("self-training, best round", BLUE): list(map(least_risk, runs)),
            ("tuned ridge", RED): [Estimate(run.selection.tuned_ridge_risk) for run in runs],
            ("the pilot", GREEN): list(map(pilot, runs)),
        }
        _draw_rows(right, risks)
        left.set_yticks(range(len(runs)), list(self.named))
        left.set(xlabel="regret")
        right.set(xlabel="risk")
        left.invert_yaxis()


def regret(run: Run, rule: str) -> Estimate:
    row = run.stopping[rule]
    return Estimate(row.regret, row.regret_high - row.regret)


def pilot(run: Run) -> Estimate:
    row = run.stopping["pooled"]
    return Estimate(row.pilot_risk, run.curve.interval_factor[-1] * row.pilot_risk_se)


def _lead(run: Run, criterion: Floats) -> Estimate:
    """How much less risk a rule has than iGCV, paired by trial."""
    return mean_over_trials(run, picked_risks(run, run.trials.igcv) - picked_risks(run, criterion))


def _draw_rows(ax: Axes, series: dict[tuple[str, str], list[Estimate]]) -> None:
    """A row for each setting, and in it a point for each series, which has a label and a colour."""
    for i, ((label, colour), values) in enumerate(series.items()):
        places = np.arange(len(values)) + SPACING * (i - (len(series) - 1) / 2)
        means, halves = [each.value for each in values], [each.half for each in values]
        ax.errorbar(means, places, xerr=halves, label=label, **drawing.point_style(colour))
    ax.set_xlim(left=0)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
