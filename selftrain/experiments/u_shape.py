"""Why the risk falls and then rises: noise is shed, and the model's length is lost."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, GREEN, PINK, YELLOW
from selftrain.experiments.evidence import below, best, decided, theory_curves
from selftrain.experiments.section import (
    EARLIER_RELEASE,
    LACKING,
    PAPER,
    Findings,
    Measured,
    Section,
    claim,
    conclusion,
    finding,
)
from selftrain.experiments.words import series, shown
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.view import Run
from selftrain.validator import logbook

COLOURS = {"u_shape_rho1.5": PINK, "u_shape_rho2": BLACK, "u_shape_rho2.5": YELLOW}
MAIN = "u_shape_rho2"


class UShape(Section):
    name = "u_shape"
    needs = tuple(COLOURS)

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.runs = self.pick(COLOURS)
        self.main = self.by_id[MAIN]
        self.rescaled = OneSpike.of(self.main.config).rescaled_risk(theory_curves(self.main))
        self.gaps = [np.abs(run.curve.closed_form_R / run.curve.theory_R - 1).max() for run in self.runs]

    @conclusion("the risk falls and then rises")
    def falls_and_rises(self) -> Findings:
        yield from evidence.has_a_u(self.runs)

    @conclusion("Theorem 3.2 is close to the exact mean")
    def theorem_is_close(self) -> Findings:
        for run, gap in zip(self.runs, self.gaps, strict=True):
            yield below(run, lower=gap, higher=evidence.finite_size_margin(run))

    @conclusion("the theorem's V runs low")
    def variance_runs_low(self) -> Findings:
        ratios = self.main.curve.closed_form_V / self.main.curve.theory_V
        yield below(self.main, lower=ratios.max(), higher=1)

    @conclusion("the last model, rescaled, is far better than the best round")
    def only_length_is_lost(self) -> Findings:
        yield below(self.main, lower=self.rescaled[-1], higher=self.main.selection.theory_best_risk / 2)

    @conclusion("a fixed multiplier leaves a U")
    def fixed_multiplier(self) -> Findings:
        least_at = self.rescaled.argmin()
        yield finding(self.main, 0 < least_at < self.main.config.T, least_at=least_at)

    def draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2, width_ratios=[3, 2])
        drawing.draw_parts(left, vars(self.main.curve), theory="closed_form")
        left.plot(self.main.curve.t, self.rescaled, "--", color=GREEN, label="risk, ideally rescaled")
        left.set_title(f"ρ = {shown(self.main.config.rho)}")
        for run in self.runs:
            label = f"ρ = {shown(run.config.rho)}"
            drawing.draw_risk(right, COLOURS[run.run_id], vars(run.curve), label, theory="closed_form")
        right.set_title("the risk at each ρ")
        for ax in (left, right):
            drawing.log_axes(ax, "y")
            drawing.legend(ax)

    @claim("At s = 25, the risk is U-shaped", f"{PAPER}, Fig. 1b")
    def has_a_u(self) -> Measured:
        text = f"The notes do not give the figure's other settings. {evidence.courses(self.runs)}"
        return Measured(text, evidence.u_shapes(self.runs))

    @claim("With a spike, the squared bias grows with every round", f"{PAPER}, Theorem 3.2")
    def bias_grows(self) -> Measured:
        each = (evidence.steps(run.curve.sim_B, run.curve.sim_B_se, run, len(self.runs)) for run in self.runs)
        moves = np.concatenate(list(each)).tolist()
        return Measured(evidence.in_words(moves), [decided(move > 0, move < 0) for move in moves])

    @claim("At s = 25, n = 500 and ρ = 1.5, 2 and 2.5, the best round is 5, 2 and 1", EARLIER_RELEASE)
    def best_rounds(self) -> Measured:
        if not (published := logbook.best_rounds(self.runs)):
            return LACKING
        cases = [
            decided(run.selection.resolved and run.selection.t_star_true == t, evidence.above_least(run)[t])
            for run, t in published
        ]
        return Measured(f"Ours are {series(best(run) for run, _ in published)}.", cases)
