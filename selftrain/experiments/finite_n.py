"""How large n must be for Theorem 3.2, the term that it lacks, and the values that others have printed."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import atlas, drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED
from selftrain.experiments.evidence import Estimate, below, decided, risk_at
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
    ids,
)
from selftrain.experiments.words import rounded, setting, shown
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run
from selftrain.validator import logbook

SIZES = ids("finite_size_spike_n{}", (50, 100, 200, 500, 1000, 3000, 10**4, 30000, 10**5, 10**6))
POWER_LAWS = [
    *ids("finite_size_power_law_n{}", (50, 100, 200, 400)),
    *ids("finite_size_power_law_large_n{}", (1000, 5000, 20000)),
]
NEAR_SQUARE = "double_descent_spike_rho1.05"
AT_OTHERS_SETTINGS = ("logbook", "logbook_solver")

FAR = 0.1  # of the exact mean
ABOUT = 1.25  # n times the gap stays within this factor
LIMIT_MARGIN = 0.01  # of the risk, for Theorem 3.2 at the largest n
CLEAR = 2  # half-widths of its interval, by which a simulated gap must exceed 0 to be drawn on a log scale
THEIR_TRIALS = 6


class FiniteN(Section):
    name = "finite_n"
    needs = (*SIZES, *POWER_LAWS, *atlas.cells(), NEAR_SQUARE, *AT_OTHERS_SETTINGS)
    far = FAR

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.cells = self.pick(atlas.cells())
        self.worst = max(self.cells, key=_times_the_limit)
        self.worst_ratio = _times_the_limit(self.worst)
        self.far_off_cells = [run for run in self.cells if _gap_of_the_limit(run) > FAR]
        self.gap = max(map(_gap_with_leak, self.cells))
        self.equivalent_gap = max(map(_gap_of_the_equivalent, self.cells))
        self.near_square = self.by_id[NEAR_SQUARE]
        self.near_square_gap = _gap_with_leak(self.near_square)
        self.cost = max(map(_cost_of_the_limits_round, self.cells))

        self.sizes = self.pick(SIZES)
        self.exact_gaps = np.array([run.curve.theory_R[0] - run.curve.closed_form_R[0] for run in self.sizes])
        self.scaled_gaps = self.exact_gaps * [run.config.n for run in self.sizes]

    @conclusion("the gap falls as 1/n")
    def falls_as_one_over_n(self) -> Findings:
        largest = self.scaled_gaps.max()
        for run, gap in zip(self.sizes, self.scaled_gaps, strict=True):
            yield finding(run, 0 < largest < ABOUT * gap, n_times_gap=gap, largest=largest)

    @conclusion("the theorem is far off for a spike above n")
    def far_off(self) -> Findings:
        is_above_n = self.worst.settings["spike"] > self.worst.config.n
        yield finding(self.worst, is_above_n and self.worst_ratio > 2, ratio=self.worst_ratio)

    @conclusion("the equivalent is close to the exact mean")
    def equivalent_is_close(self) -> Findings:
        for run in self.cells:
            yield below(run, lower=_gap_of_the_equivalent(run), higher=evidence.finite_size_margin(run))

    @conclusion("the one term closes the gap")
    def leak_explains_it(self) -> Findings:
        for run in self.cells:
            yield below(run, lower=_gap_with_leak(run), higher=evidence.finite_size_margin(run))

    @conclusion("it does less well nearer to ρ = 1")
    def worse_near_square(self) -> Findings:
        yield below(self.near_square, lower=self.gap, higher=self.near_square_gap)

    @conclusion("the theorem's round costs little")
    def round_is_good(self) -> Findings:
        for run in self.cells:
            yield below(run, lower=_cost_of_the_limits_round(run), higher=self.gap)

    def draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        curve = self.worst.curve
        left.plot(curve.t, curve.closed_form_R, color=RED, label="Theorem 3.2")
        left.plot(curve.t, _with_leak(self.worst), color=GREEN, label="with the added term")
        drawing.points(
            left, BLACK, curve.t, curve.sim_risk, curve.interval_factor * curve.sim_se, "simulation"
        )
        drawing.by_round(left)
        left.set_title(setting(self.worst.config))
        drawing.log_axes(left, "y")

        right.plot([run.config.n for run in self.sizes], self.exact_gaps, color=BLUE)
        gaps = _clear_gaps(self.sizes, "closed_form_R")
        label = f"s = {shown(self.sizes[0].settings['spike'])}, to Theorem 3.2"
        drawing.estimates(right, BLUE, list(gaps), list(gaps.values()), label)
        gaps = _clear_gaps(self.pick(POWER_LAWS), "equivalent_R")
        drawing.estimates(right, PINK, list(gaps), list(gaps.values()), "a power law, to the equivalent")
        right.set(xlabel="n", ylabel="gap at round 0")
        drawing.log_axes(right, "x", "y")
        for ax in (left, right):
            drawing.legend(ax)

    @claim("As n grows, one spike's risk tends to the formula Bₜ + Vₜ", f"{PAPER}, Theorem 3.2")
    def limit(self) -> Measured:
        run = self.sizes[-1]
        formula = run.curve.closed_form_R
        gaps = [(run, run.curve.sim_risk / formula - 1, run.curve.sim_se / formula)]
        return evidence.agreement(gaps, LIMIT_MARGIN, f"At {setting(run.config)}, the gap")

    @claim("Theorem 3.2's risks at s = 5, n = 400 and p = 800", logbook.entries("formula")[0].source)
    def formula(self) -> Measured:
        return self._printed("formula")

    @claim(
        "The mean risks of six simulated trials at s = 5, n = 400 and p = 800",
        logbook.entries("six_trials")[0].source,
    )
    def six_trials(self) -> Measured:
        """The yardstick is the spread of a six-trial mean. Our trials cannot refute what theirs gave."""
        (entry,) = logbook.entries("six_trials")
        for run, theirs, ours in entry.pairs(self.pick(AT_OTHERS_SETTINGS)):
            spread = run.curve.sim_se * np.sqrt(run.config.trials / THEIR_TRIALS + 1)
            off = np.abs(theirs - ours)
            agrees = (off <= evidence.band(len(ours), run) * spread + entry.precision / 2).all()
            errors = rounded((off / spread).max(), 2)
            text = f"Theirs are at most {errors} standard errors of such a mean from ours."
            return Measured(text, [decided(agrees, failed=False)])
        return LACKING

    @claim("κ and the first risk at s = 25, n = 100 and p = 200", logbook.entries("solver")[0].source)
    def solver(self) -> Measured:
        return self._printed("solver")

    @claim("Its numbers match those in Eishaan/repro-self-training-denoising-forgetting", EARLIER_RELEASE)
    def their_source(self) -> Measured:
        return Measured("We could not open that page, so none of its values are among those we compare.", [])

    def _printed(self, name: str) -> Measured:
        texts, cases = [], []
        for entry in logbook.entries(name):
            for _, theirs, ours in entry.pairs(self.pick(AT_OTHERS_SETTINGS)):
                places = -round(np.log10(entry.precision))
                texts.append(f"Theirs: {_digits(theirs, places)}. Ours: {_digits(ours, places + 1)}.")
                cases.append(bool((np.abs(ours - theirs) <= entry.precision / 2).all()))
        return Measured(" ".join(texts), cases) if cases else LACKING


def _times_the_limit(run: Run) -> float:
    """The exact mean over Theorem 3.2's risk, in the round where that is largest."""
    return float((run.curve.theory_R / run.curve.closed_form_R).max())


def _gap_of_the_limit(run: Run) -> float:
    return float(np.abs(run.curve.closed_form_R / run.curve.theory_R - 1).max())


def _with_leak(run: Run) -> Floats:
    return np.asarray(run.curve.closed_form_R + OneSpike.of(run.config).leak(run.curve.t))


def _gap_with_leak(run: Run) -> float:
    return float(np.abs(_with_leak(run) / run.curve.theory_R - 1).max())


def _gap_of_the_equivalent(run: Run) -> float:
    return float(np.abs(run.curve.equivalent_R / run.curve.exact_R - 1).max())


def _cost_of_the_limits_round(run: Run) -> float:
    """What stopping at Theorem 3.2's best round adds to the least exact risk, as a share of it."""
    return float(run.curve.theory_R[run.selection.t_star_closed_form] / run.selection.theory_best_risk - 1)


def _clear_gaps(runs: list[Run], formula: str) -> dict[int, Estimate]:
    """By n, round 0's simulated risk less a formula's, where the trials resolve it."""
    gaps = {}
    for run in runs:
        risk = risk_at(run, 0)
        gap = risk.value - getattr(run.curve, formula)[0]
        if gap > CLEAR * risk.half:
            gaps[run.config.n] = Estimate(gap, risk.half)
    return gaps


def _digits(values: Floats, places: int) -> str:
    return ", ".join(f"{value:.{places}f}" for value in values)
