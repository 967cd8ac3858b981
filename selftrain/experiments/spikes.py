"""Which directions survive: one spike, several spikes, a power law, and the model's final direction."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, COLOURS
from selftrain.experiments.evidence import below, decided, least_risk, theory_curves
from selftrain.experiments.section import PAPER, Findings, Measured, Section, claim, conclusion, finding, ids
from selftrain.experiments.words import shown
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.view import Run

FLAT = "anisotropy_spikes1"
SINGLE = ids("anisotropy_spikes{}", (2, 5, 10, 25, 50, 100))
SEVERAL = "several_spikes"
LONG = ids("direction_spikes{}", (2, 3, 5, 10, 25))
POWER_LAWS = ids("power_law_rho{}", (1.5, 2, 2.5))
MAIN_POWER_LAW, WIDE_POWER_LAW = "power_law_rho2", "power_law_wide"
DECAYS = ids("decay_alpha{}_signal_alpha{}", (0.5, 0.75, 1, 1.25, 1.5), (0, 0.5, 1, 2))

SURVIVAL_MARGIN = 0.01  # of the signal
# Of the overlap. What is left of round 0, (ρk²)⁻ᵗ, and the finite-size terms, st/n, are both under 0.002.
OVERLAP_MARGIN = 0.01
EQUIVALENT_MARGIN = 0.1  # of the risk, for the equivalent against the simulation


class Spikes(Section):
    name = "spikes"
    needs = (FLAT, *SINGLE, SEVERAL, *LONG, *POWER_LAWS, WIDE_POWER_LAW, *DECAYS)

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.flat = self.by_id[FLAT]
        self.several = self.by_id[SEVERAL]
        assert self.several.directions, f"{SEVERAL} needs signal on two spikes or more"
        self.directions = rows = self.several.directions
        self.strengths = rows.eigenvalue[rows.t == 0]
        self.survival = rows.sim_survival[rows.t == self.several.config.T]

        self.long = self.pick(LONG)
        self.overlap_gaps = list(map(_overlap_gap, self.long))

        self.power_laws = self.pick(POWER_LAWS)
        self.power_law = self.by_id[MAIN_POWER_LAW]
        self.narrow = self.pick([*POWER_LAWS, *DECAYS])
        self.wide = self.by_id[WIDE_POWER_LAW]

    @conclusion("with no spike the risk never turns")
    def never_turns(self) -> Findings:
        steps = np.diff(self.flat.curve.theory_R)
        yield finding(self.flat, len(set(np.sign(steps))) == 1, least_step=steps.min(), most=steps.max())

    @conclusion("weak spikes fade first")
    def weak_fade_first(self) -> Findings:
        in_order = np.array_equal(np.argsort(self.survival), np.argsort(self.strengths))
        yield finding(self.several, in_order, survival=self.survival)

    @conclusion("with signal on weak spikes too, round 0 is best")
    def weak_signal_is_lost(self) -> Findings:
        later_are_worse = all(evidence.above_least(self.several)[1:])
        yield finding(self.several, later_are_worse, best=evidence.best(self.several))

    @conclusion("the direction settles at PCA's overlap")
    def settles(self) -> Findings:
        for run, gap in zip(self.long, self.overlap_gaps, strict=True):
            yield below(run, lower=gap, higher=OVERLAP_MARGIN)

    @conclusion("the power law gives a U")
    def power_law_turns(self) -> Findings:
        yield from evidence.has_a_u([self.power_law])

    @conclusion("tuned ridge is better on the power laws with a small ρ")
    def ridge_wins(self) -> Findings:
        for run in self.narrow:
            yield below(run, lower=run.selection.tuned_ridge_risk, higher=run.selection.theory_best_risk)

    @conclusion("self-training is better on the wide power law")
    def ridge_loses(self) -> Findings:
        yield below(self.wide, lower=least_risk(self.wide), higher=self.wide.selection.tuned_ridge_risk)

    def draw(self, figure: Figure) -> None:
        left, middle, right = figure.subplots(1, 3)
        for colour, run in zip(cycle((BLACK, *COLOURS[:-1])), self.pick([FLAT, *SINGLE])):
            label = f"s = {shown(run.settings['spike'])}"
            drawing.draw_risk(left, colour, vars(run.curve), label, theory="closed_form")
        left.set_title("one spike")

        rows = self.directions
        half = self.several.curve.interval_factor[rows.t] * rows.sim_survival_se
        for colour, direction in zip(cycle(COLOURS), np.unique(rows.direction)):
            its = rows.direction == direction
            label = f"s = {shown(float(rows.eigenvalue[its][0]))}"
            middle.plot(rows.t[its], rows.equivalent_survival[its], color=colour)
            drawing.points(middle, colour, rows.t[its], rows.sim_survival[its], half[its], label)
        drawing.by_round(middle, "share of the signal that survives")
        middle.set_title(f"{len(self.strengths)} spikes at once")

        for colour, run in zip(cycle(COLOURS), self.power_laws):
            drawing.draw_risk(right, colour, vars(run.curve), f"ρ = {shown(run.config.rho)}")
        right.set_title("a power law")

        for ax in (left, right):
            drawing.log_axes(ax, "y")
        for ax in (left, middle, right):
            drawing.legend(ax)

    @claim("With no spike, the risk is monotone in t", f"{PAPER}, Corollary B.1")
    def monotone(self) -> Measured:
        moves = evidence.steps(self.flat.curve.sim_risk, self.flat.curve.sim_se, self.flat).tolist()
        case = decided(len(moves) - moves.count(0) > 1, 1 in moves and -1 in moves)
        return Measured(evidence.in_words(moves), [case])

    @claim("Of several spikes, each keeps the share s/(s + τ) of its signal a round", f"{PAPER}, Theorem 3.6")
    def rates(self) -> Measured:
        rows = self.directions
        limit = (rows.eigenvalue / (rows.eigenvalue + self.several.config.rho - 1)) ** (rows.t + 1)
        gaps = [(self.several, rows.sim_survival - limit, rows.sim_survival_se)]
        return evidence.agreement(gaps, SURVIVAL_MARGIN, "The gap, as a share of the signal,")

    @claim("With the eigenvalues 1/i, n = 500 and 50 rounds, the risk is U-shaped too", f"{PAPER}, Fig. 5")
    def has_a_u(self) -> Measured:
        text = f"The signal is our choice. {evidence.courses(self.power_laws)}"
        return Measured(text, evidence.u_shapes(self.power_laws))

    @claim(
        "With the eigenvalues 1/i and n = 500, the deterministic equivalent gives each round's risk",
        f"{PAPER}, Theorem 4.2 and Fig. 5",
    )
    def later_rounds(self) -> Measured:
        gaps = [
            (run, run.curve.sim_risk / run.curve.equivalent_R - 1, run.curve.sim_se / run.curve.equivalent_R)
            for run in self.power_laws
        ]
        return evidence.agreement(gaps, EQUIVALENT_MARGIN, "In our form of it, the gap")


def _overlap_gap(run: Run) -> float:
    """How far the last round's cos², by the exact mean, is from PCA's."""
    law = OneSpike.of(run.config)
    return float(abs(law.overlap(theory_curves(run))[-1] - law.settled_overlap))
