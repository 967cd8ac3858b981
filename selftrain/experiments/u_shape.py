"""Why the risk falls and then rises: noise is shed, and the model's length is lost."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.configs import altered
from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED, YELLOW
from selftrain.experiments.evidence import best, decided, theory_curves
from selftrain.experiments.section import EARLIER_RELEASE, PAPER, Group, Measured, Section, claim
from selftrain.experiments.words import series, shown
from selftrain.generator import theory
from selftrain.generator.theory.laws import OneSpike
from selftrain.validator import logbook

RIDGES = np.geomspace(0.1, 1e4, 26)  # from which the best for a rescaled fit is picked
ALIKE = 1.25  # two risks within this factor are about the same


class UShape(Section):
    name, labels = "u_shape", ("u_shape",)
    low_noise = 0.1  # a σ at which rescaled rounds gain nothing

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        self.main = runs.one(rho=2)
        config, law = self.main.config, OneSpike.of(self.main.config)
        self.rescaled = law.rescaled_risk(theory_curves(self.main))
        ridges = theory.solve([altered(config, T=0, ridge=ridge) for ridge in RIDGES], ["equivalent"])
        self.rescaled_ridge = min(
            law.rescaled_risk(fit.equivalent.curves)[0] for fit in ridges if fit.equivalent
        )
        self.quiet = theory.of(altered(config, sigma=self.low_noise)).exact
        self.gaps = np.array([np.abs(run.curve.closed_form_R / run.curve.theory_R - 1).max() for run in runs])

    def conclusions(self) -> dict[str, object]:
        return {
            "every run's risk falls and then rises": all(evidence.u_shapes(self.runs)),
            "the bias rises and the variance falls in every round": all(
                (np.diff(run.curve.theory_B) > 0).all() and (np.diff(run.curve.theory_V) < 0).all()
                for run in self.runs
            ),
            "Theorem 3.2 is close to the exact mean": (
                self.gaps <= list(map(evidence.finite_size_margin, self.runs))
            ).all(),
            "the rescaled risk settles, far below the best round's": self.rescaled[-1]
            < ALIKE * self.rescaled.min()
            and 2 * self.rescaled[-1] < self.main.selection.theory_best_risk,
            "rescaled ridge does about as well": self.rescaled_ridge < ALIKE * self.rescaled[-1],
            "with little noise, round 0 is below that level": self.quiet
            and self.quiet.risk[0] < OneSpike.of(self.main.config).rescaled_risk(self.quiet)[-1],
            "the theorem's V runs low": (self.main.curve.closed_form_V < self.main.curve.theory_V).all(),
        }

    def draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2, width_ratios=[3, 2])
        curve = self.main.curve
        drawing.draw_risk(left, BLACK, self.main, "risk, B + V", curve.closed_form_R)
        for colour, label, formula, simulated, se in (
            (RED, "signal forgotten, B", curve.closed_form_B, curve.sim_B, curve.sim_B_se),
            (BLUE, "noise that remains, V", curve.closed_form_V, curve.sim_V, curve.sim_V_se),
        ):
            left.plot(curve.t, formula, color=colour)
            drawing.points(left, colour, curve.t, simulated, curve.interval_factor * se, label)
        left.plot(curve.t, self.rescaled, "--", color=GREEN, label="risk of the model, rescaled")
        left.set_title(f"ρ = {shown(self.main.config.rho)}")
        left.legend(loc="center right")
        for colour, run in zip((PINK, BLACK, YELLOW), self.runs, strict=True):
            drawing.draw_risk(right, colour, run, f"ρ = {shown(run.config.rho)}", run.curve.closed_form_R)
        right.set_title("the risk at each ρ")
        right.legend()
        for ax in (left, right):
            drawing.log_axes(ax, "y")

    @claim("With a strong spike, the risk is U-shaped in t", f"{PAPER}, Fig. 1b")
    def has_a_u(self) -> Measured:
        return Measured(f"{evidence.courses(self.runs)}.", evidence.u_shapes(self.runs))

    @claim("The bias grows with every round", f"{PAPER}, Theorem 3.2")
    def bias_grows(self) -> Measured:
        each = (evidence.steps(run.curve.sim_B, run.curve.sim_B_se, run, len(self.runs)) for run in self.runs)
        moves = np.concatenate(list(each)).tolist()
        text = evidence.in_words(moves)
        return Measured(text, [decided(move > 0, move < 0) for move in moves])

    @claim("At s = 25 and ρ = 1.5, 2 and 2.5, the best round is 5, 2 and 1", EARLIER_RELEASE)
    def best_rounds(self) -> Measured:
        published = logbook.best_rounds(self.runs)
        cases = [
            decided(run.selection.resolved and run.selection.t_star_true == t, evidence.above_least(run)[t])
            for run, t in published
        ]
        return Measured(f"Ours are {series(best(run) for run, _ in published)}.", cases)
