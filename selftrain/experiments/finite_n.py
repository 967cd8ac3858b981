"""How large n must be for Theorem 3.2, the term that it lacks, and the values that others have printed."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED
from selftrain.experiments.evidence import Estimate, decided, risk_at
from selftrain.experiments.section import EARLIER_RELEASE, OURS, Group, Measured, Section, claim
from selftrain.experiments.words import percent, rounded, shown
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run
from selftrain.validator import logbook

ABOUT = 1.25  # n times the gap stays within this factor
CLEAR = 2  # half-widths of its interval, by which a simulated gap must exceed 0 to be drawn on a log scale
THEIR_TRIALS = 6


class FiniteN(Section):
    name, labels = "finite_n", ("finite_size", "atlas", "logbook")

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        self.cells = [run for run in runs.where(experiment="atlas") if run.settings["spike"] > 1]
        ratios = [(run.curve.theory_R / run.curve.closed_form_R).max() for run in self.cells]
        self.worst, self.worst_ratio = self.cells[np.argmax(ratios)], max(ratios)
        self.gaps = np.array([np.abs(_with_leak(run) / run.curve.theory_R - 1).max() for run in self.cells])
        self.margins = [evidence.finite_size_margin(run) for run in self.cells]
        self.cost = max(
            run.curve.theory_R[run.selection.t_star_closed_form] / run.selection.theory_best_risk - 1
            for run in self.cells
        )
        self.sizes = runs.where(experiment="finite_size", covariance="spiked")
        self.power_laws = runs.where(experiment="finite_size", covariance="power_law")
        self.exact_gaps = np.array([run.curve.theory_R[0] - run.curve.closed_form_R[0] for run in self.sizes])
        self.scaled_gaps = self.exact_gaps * [run.config.n for run in self.sizes]

    def conclusions(self) -> dict[str, object]:
        return {
            "the gap falls as 1/n": 0 < self.scaled_gaps.max() < ABOUT * self.scaled_gaps.min(),
            "the theorem is far off, but for a spike above n": self.worst_ratio > 2
            and self.worst.settings["spike"] > self.worst.config.n,
            "the one term closes the gap": (self.gaps <= self.margins).all(),
            "the theorem's round costs little": self.cost < self.gaps.max(),
        }

    def draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        config, curve = self.worst.config, self.worst.curve
        left.plot(curve.t, curve.closed_form_R, color=RED, label="Theorem 3.2")
        left.plot(curve.t, _with_leak(self.worst), color=GREEN, label="with the added term")
        drawing.points(
            left, BLACK, curve.t, curve.sim_risk, curve.interval_factor * curve.sim_se, "simulation"
        )
        drawing.by_round(left)
        left.set_title(f"s = {shown(self.worst.settings['spike'])}, ρ = {config.rho:g}, σ = {config.sigma:g}")
        right.plot([run.config.n for run in self.sizes], self.exact_gaps, color=BLUE)
        for colour, runs, limit, label in (
            (
                BLUE,
                self.sizes,
                "closed_form_R",
                f"s = {shown(self.sizes[0].settings['spike'])}, to Theorem 3.2",
            ),
            (PINK, self.power_laws, "equivalent_R", "a power law, to the equivalent"),
        ):
            gaps = {
                run.config.n: Estimate(
                    risk_at(run, 0).value - getattr(run.curve, limit)[0], risk_at(run, 0).half
                )
                for run in runs
            }
            clear = {n: gap for n, gap in gaps.items() if gap.value > CLEAR * gap.half}
            drawing.estimates(right, colour, list(clear), list(clear.values()), label)
        right.set(xlabel="n", ylabel="gap at round 0")
        drawing.log_axes(left, "y")
        drawing.log_axes(right, "x", "y")
        left.legend()
        right.legend()

    @claim("One added term makes Theorem 3.2 hold at a finite n, however strong the spike", OURS)
    def leak(self) -> Measured:
        text = (
            f"Over every round of {len(self.cells)} settings, the gap to the exact mean is at most "
            f"{percent(self.gaps.max(), 1)}. Our margin is (6 + 3/τ)/n, from {percent(min(self.margins), 1)} "
            f"to {percent(max(self.margins), 1)}."
        )
        return Measured(text, (self.gaps <= self.margins).tolist())

    @claim("Theorem 3.2's risks at s = 5, n = 400 and p = 800", logbook.entries("formula")[0].source)
    def formula(self) -> Measured:
        return self._printed("formula")

    @claim("Those risks as a mean of six simulated trials", logbook.entries("six_trials")[0].source)
    def six_trials(self) -> Measured:
        """They are one noisy sample, so the yardstick is the spread of a six-trial mean."""
        (entry,) = logbook.entries("six_trials")
        run, theirs, ours = next(entry.pairs(self.runs))
        spread = run.curve.sim_se * np.sqrt(run.config.trials / THEIR_TRIALS + 1)
        off = np.abs(theirs - ours)
        differs = (off > evidence.band(len(ours), run) * spread + entry.precision / 2).any()
        text = (
            f"Theirs are at most {rounded((off / spread).max(), 2)} standard errors of such a mean from ours."
        )
        return Measured(text, [decided(np.isfinite(spread).all(), differs)])

    @claim("κ and the first risk at s = 25, n = 100 and p = 200", logbook.entries("solver")[0].source)
    def solver(self) -> Measured:
        return self._printed("solver")

    @claim("Its numbers match the logbook Eishaan/repro-self-training-denoising-forgetting", EARLIER_RELEASE)
    def their_logbook(self) -> Measured:
        return Measured("We could not reach that logbook, and claim no comparison with it.", [])

    def _printed(self, name: str) -> Measured:
        texts, cases = [], []
        for entry in logbook.entries(name):
            _, theirs, ours = next(entry.pairs(self.runs))
            places = -round(np.log10(entry.precision))
            texts.append(f"Theirs: {_digits(theirs, places)}. Ours: {_digits(ours, places + 1)}.")
            cases.append(bool((np.abs(ours - theirs) <= entry.precision / 2).all()))
        return Measured(" ".join(texts), cases)


def _with_leak(run: Run) -> Floats:
    return np.asarray(run.curve.closed_form_R + OneSpike.of(run.config).leak(run.curve.t))


def _digits(values: Floats, places: int) -> str:
    return ", ".join(f"{value:.{places}f}" for value in values)
