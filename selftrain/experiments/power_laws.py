"""Power-law spectra, on which the rounds act as a ridge."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREY, PINK, YELLOW
from selftrain.experiments.evidence import theory_round
from selftrain.experiments.section import DERIVED, PAPER, Group, Measured, Section, claim
from selftrain.experiments.words import shown
from selftrain.generator.spectrum import Eigenspaces

MARGIN = 0.1  # of the risk, for the equivalent against the simulation
ALIKE = 2  # two strengths of shrinkage within this factor are about the same


class PowerLaws(Section):
    name, labels = "power_laws", ("power_law", "decay")

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        self.papers = runs.where(experiment="power_law")
        self.main = self.papers.one(rho=2)
        self.helped = Group(filter(theory_round, runs))
        self.of_rounds = np.array([(theory_round(run) + 1) * run.facts.kappa for run in self.helped])
        self.of_ridge = np.array(
            [Eigenspaces.of(run.config).kappa(run.config.n, run.selection.tuned_ridge) for run in self.helped]
        )
        self.ratios = self.of_rounds / self.of_ridge

    def conclusions(self) -> dict[str, object]:
        return {
            "the paper's power law gives a U": all(evidence.u_shapes(self.papers)),
            "the best round shrinks about as tuned ridge does": (
                abs(np.log(self.ratios)) < np.log(ALIKE)
            ).all(),
            "tuned ridge is better in every run": all(
                run.selection.tuned_ridge_risk < run.selection.theory_best_risk for run in self.runs
            ),
            "where it does not help, the signal is flat": all(
                run.settings["signal_alpha"] == 0 for run in self.runs if not theory_round(run)
            ),
        }

    def draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2, width_ratios=[3, 2])
        for colour, run in zip((PINK, BLACK, YELLOW), self.papers, strict=True):
            drawing.draw_risk(left, colour, run, f"ρ = {shown(run.config.rho)}")
        drawing.log_axes(left, "y")
        left.legend()
        ends = self.of_ridge.min(), self.of_ridge.max()
        right.plot(ends, ends, color=GREY, label="equal")
        right.plot(self.of_ridge, self.of_rounds, "x", color=BLUE, label="one setting")
        right.set(xlabel="tuned ridge's κ", ylabel="(t* + 1) κ")
        drawing.log_axes(right, "x", "y")
        right.legend()

    @claim("The risk is U-shaped for a power-law spectrum too", f"{PAPER}, Fig. 5")
    def has_a_u(self) -> Measured:
        return Measured(f"{evidence.courses(self.papers)}.", evidence.u_shapes(self.papers))

    @claim("The deterministic equivalent gives the risk of every round", f"{DERIVED} eqs. 8–10")
    def later_rounds(self) -> Measured:
        gaps = []
        for run in self.papers:
            curve, predicted = run.curve, run.curve.equivalent_R[1:]
            gaps.append((run, curve.sim_risk[1:] / predicted - 1, curve.sim_se[1:] / predicted))
        return evidence.agreement(gaps, MARGIN, "On the paper's power law, the gap after round 0")
