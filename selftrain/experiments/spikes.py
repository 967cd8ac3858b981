"""Which directions survive: one spike of any strength, several spikes, and the model's final direction."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, COLOURS, GREY
from selftrain.experiments.evidence import decided, theory_curves
from selftrain.experiments.section import OURS, PAPER, Group, Measured, Section, claim
from selftrain.experiments.words import shown
from selftrain.generator.theory.laws import OneSpike

SURVIVAL_MARGIN = 0.01  # of the signal
# Of the overlap. What is left of round 0, (ρk²)⁻ᵗ, and the finite-size terms, st/n, are both under 0.002.
OVERLAP_MARGIN = 0.01


class Spikes(Section):
    name, labels = "spikes", ("anisotropy", "several_spikes", "direction")

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        self.single, self.long = runs.where(experiment="anisotropy"), runs.where(experiment="direction")
        self.flat, self.several = self.single.one(spike=1), runs.one(experiment="several_spikes")
        assert self.several.directions
        self.directions = rows = self.several.directions
        self.strengths = rows.eigenvalue[rows.t == 0]
        self.survival = rows.sim_survival[rows.t == self.several.config.T]
        self.laws = [OneSpike.of(run.config) for run in self.long]
        self.overlaps = [
            law.overlap(theory_curves(run))[-1] for law, run in zip(self.laws, self.long, strict=True)
        ]
        self.overlap_gaps = np.abs(np.subtract(self.overlaps, [law.settled_overlap for law in self.laws]))

    def conclusions(self) -> dict[str, object]:
        return {
            "with no spike the risk never turns": (np.diff(self.flat.curve.theory_R) < 0).all(),
            "every spike gives a U": all(
                evidence.u_shapes([run for run in self.single if run is not self.flat])
            ),
            "weak spikes fade first": (np.argsort(self.survival) == np.argsort(self.strengths)).all(),
            "with signal on weak spikes too, round 0 is best": all(evidence.above_least(self.several)[1:]),
            "the direction settles at PCA's overlap": self.overlap_gaps.max() <= OVERLAP_MARGIN,
        }

    def draw(self, figure: Figure) -> None:
        left, middle, right = figure.subplots(1, 3)
        colours = dict(zip(self.single.by("spike"), (BLACK, *COLOURS), strict=False))
        for run in self.single:
            spike = run.settings["spike"]
            drawing.draw_risk(left, colours[spike], run, f"s = {shown(spike)}", run.curve.closed_form_R)
        left.set_title("one spike")
        drawing.log_axes(left, "y")
        figure.legend(loc="outside lower center", ncols=len(colours))

        rows = self.directions
        for spike in self.strengths:
            its, half = (
                rows.eigenvalue == spike,
                self.several.curve.interval_factor[rows.t] * rows.sim_survival_se,
            )
            middle.plot(rows.t[its], rows.equivalent_survival[its], color=colours[spike])
            drawing.points(middle, colours[spike], rows.t[its], rows.sim_survival[its], half[its])
        drawing.by_round(middle, "share of the signal that survives")
        middle.set_title(f"{len(self.strengths)} spikes at once")

        law = replace(self.laws[0], s=np.geomspace(1, 2 * self.laws[-1].s, 200))
        right.plot(law.s, law.settled_overlap, color=GREY, label="PCA")
        right.plot([each.s for each in self.laws], self.overlaps, "x", color=GREY, label="self-training")
        right.set(xlabel="spike s", ylabel="cos² of the angle to β", title=f"round {self.long[0].config.T}")
        drawing.log_axes(right, "x")
        right.legend(loc="lower right")

    @claim("With no spike, the risk is monotone in t", f"{PAPER}, Corollary B.1")
    def monotone(self) -> Measured:
        moves = evidence.steps(self.flat.curve.sim_risk, self.flat.curve.sim_se, self.flat).tolist()
        text = evidence.in_words(moves)
        return Measured(text, [decided(len(moves) - moves.count(0) > 1, 1 in moves and -1 in moves)])

    @claim("Each spike fades at its own rate, s/(s + τ) a round", f"{PAPER}, Theorem 3.6")
    def rates(self) -> Measured:
        rows = self.directions
        limit = (rows.eigenvalue / (rows.eigenvalue + self.several.config.rho - 1)) ** (rows.t + 1)
        gaps = [(self.several, rows.sim_survival - limit, rows.sim_survival_se)]
        return evidence.agreement(gaps, SURVIVAL_MARGIN, "The gap, as a share of the signal,")

    @claim("With no spike, the mean risk follows from Wishart moments", OURS)
    def wishart(self) -> Measured:
        return evidence.meets_exact_mean(self.flat)

    @claim("The model's direction settles at PCA's overlap", OURS)
    def power_method(self) -> Measured:
        text = f"By the exact mean, the gap in cos² is at most {self.overlap_gaps.max():.4f}"
        return Measured(
            f"{text}; our margin is {OVERLAP_MARGIN}.", (self.overlap_gaps <= OVERLAP_MARGIN).tolist()
        )
