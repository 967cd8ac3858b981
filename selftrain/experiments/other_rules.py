"""Other stopping rules beside iGCV, and the pilot fit, which uses the unlabelled rows directly."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selftrain.experiments import drawing
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED, SKY, YELLOW
from selftrain.experiments.evidence import Estimate, below, least_risk, mean_over_trials, picked_risks, regret
from selftrain.experiments.section import Findings, Section, conclusion, finding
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

    @conclusion("leave-one-out has about iGCV's regret")
    def loo_ties(self) -> Findings:
        for run in self.runs:
            gap = abs(regret(run, "loo").value - run.selection.regret)
            yield below(run, lower=gap, higher=regret(run, "igcv").half)

    @conclusion("a hold-out split is worse")
    def holdout_loses(self) -> Findings:
        for run in self.runs:
            yield below(run, lower=_lead(run, run.trials.holdout), higher=0)

    @conclusion("pooled is better in strong directions")
    def pooled_wins(self) -> Findings:
        for run in self.strong:
            yield below(run, lower=0, higher=_lead(run, run.trials.pooled))

    @conclusion("pooled is not clearly better elsewhere")
    def pooled_has_no_lead(self) -> Findings:
        for run in self.weak:
            lead = _lead(run, run.trials.pooled)
            yield finding(run, lead.value <= lead.half, lead=lead)

    @conclusion("pooled is worse with signal in both kinds of direction")
    def pooled_loses(self) -> Findings:
        run = self.by_id[MIXED]
        yield below(run, lower=_lead(run, run.trials.pooled), higher=0)

    @conclusion("the pilot beats both in strong directions")
    def pilot_wins(self) -> Findings:
        for run in self.strong:
            for rival in (least_risk(run), run.selection.tuned_ridge_risk):
                yield below(run, lower=pilot(run), higher=rival)

    @conclusion("the pilot loses to ridge elsewhere")
    def pilot_loses(self) -> Findings:
        for run in self.weak:
            yield below(run, lower=run.selection.tuned_ridge_risk, higher=pilot(run))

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
