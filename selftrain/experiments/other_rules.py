"""Other stopping rules beside iGCV, and the pilot fit, which uses the unlabelled rows directly."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selftrain.experiments import drawing
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED, SKY, YELLOW
from selftrain.experiments.evidence import Estimate, below, least_risk, mean_over_trials, picked_risks, regret
from selftrain.experiments.section import Conclusions, Section, finding
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run

RULES = {
    "igcv": ("iGCV", BLACK),
    "loo": ("leave-one-out", SKY),
    "holdout": ("hold-out", PINK),
    "pooled": ("pooled", YELLOW),
}
# Each run's id and label, by whether its signal lies in the strongest directions.
STRONG = {
    "stopping_spike": "a strong spike",
    "stopping_spike_rho1.5": "the same, smaller ρ",
    "stopping_weak_spike": "a weak spike",
    "stopping_power_law": "a power law",
}
WEAK = {
    "stopping_weak_directions": "signal in weak directions",
    "stopping_mixed_directions": "signal in both kinds",
    "stopping_off_spike": "signal off the spike",
}
SETTINGS = STRONG | WEAK
MAIN, MIXED = "stopping_spike", "stopping_mixed_directions"
SPACING = 0.17  # between the series in one row of the figure


class OtherRules(Section):
    name = "other_rules"
    needs = tuple(SETTINGS)

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.runs = self.pick(SETTINGS)
        self.strong = self.pick(STRONG)
        self.weak = self.pick(WEAK)
        self.main = self.by_id[MAIN]

    def conclusions(self) -> Conclusions:
        pooled = {run: _lead(run, run.trials.pooled) for run in self.runs}
        mixed = self.by_id[MIXED]
        return {
            "leave-one-out has about iGCV's regret": [
                below(
                    run,
                    gap=abs(regret(run, "loo").value - run.selection.regret),
                    half_interval=regret(run, "igcv").half,
                )
                for run in self.runs
            ],
            "a hold-out split is worse": [
                below(run, lead=_lead(run, run.trials.holdout), limit=0) for run in self.runs
            ],
            "pooled is better in strong directions": [
                below(run, limit=0, lead=pooled[run]) for run in self.strong
            ],
            "pooled is not clearly better elsewhere": [
                finding(run, pooled[run].value <= pooled[run].half, lead=pooled[run]) for run in self.weak
            ],
            "pooled is worse with signal in both kinds of direction": [
                below(mixed, lead=pooled[mixed], limit=0)
            ],
            "the pilot beats both in strong directions": [
                below(run, pilot=pilot(run), rival=rival)
                for run in self.strong
                for rival in (least_risk(run), run.selection.tuned_ridge_risk)
            ],
            "the pilot loses to ridge elsewhere": [
                below(run, ridge=run.selection.tuned_ridge_risk, pilot=pilot(run)) for run in self.weak
            ],
        }

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(8, 4.2)
        left, right = figure.subplots(1, 2, sharey=True)
        runs = self.runs
        _draw_rows(left, {look: [regret(run, rule) for run in runs] for rule, look in RULES.items()})
        risks = {
            ("self-training, best round", BLUE): list(map(least_risk, runs)),
            ("tuned ridge", RED): [Estimate(run.selection.tuned_ridge_risk) for run in runs],
            ("the pilot", GREEN): list(map(pilot, runs)),
        }
        _draw_rows(right, risks)
        left.set_yticks(range(len(runs)), list(SETTINGS.values()))
        left.set(xlabel="regret")
        right.set(xlabel="risk")
        left.invert_yaxis()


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
    drawing.legend(ax)
