"""Which directions survive: one spike, several spikes, a power law, the model's final direction, and ρ."""

from collections.abc import Mapping
from itertools import chain, cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, COLOURS, RED
from selftrain.experiments.evidence import below, decided, last_risk, least_risk, risk_at, theory_curves
from selftrain.experiments.section import PAPER, Findings, Measured, Section, claim, conclusion, finding, ids
from selftrain.experiments.words import percent, series, shown
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.view import Run

FLAT = "anisotropy_spikes1"
SINGLE = ids("anisotropy_spikes{}", (2, 5, 10, 25, 50, 100))
SEVERAL = "several_spikes"
LONG = ids("direction_spikes{}", (2, 3, 5, 10, 25))
POWER_LAWS = ids("power_law_rho{}", (1.5, 2, 2.5))
MAIN_POWER_LAW, WIDE_POWER_LAW = "power_law_rho2", "power_law_wide"
DECAYS = ids("decay_alpha{}_signal_alpha{}", (0.5, 0.75, 1, 1.25, 1.5), (0, 0.5, 1, 2))
TALL, WIDE = (0.2, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 0.95), (1.05, 1.1, 1.2, 1.35, 1.5, 2, 3, 5)  # values of ρ
DESCENTS = ids("double_descent_{}_rho{}", ("spike", "power_law"), TALL + WIDE)
PEAK = ids("double_descent_{}_rho{}", ("spike", "power_law"), WIDE[:3])
WIDEST = f"double_descent_spike_rho{WIDE[-1]}"
SHOWN_ROUNDS = {0: BLACK, 3: BLUE, 10: RED}  # against ρ

VANISHED = 0.01  # of round 0's variance
SURVIVAL_MARGIN = 0.01  # of the signal
# Of the overlap. What is left of round 0, (ρk²)⁻ᵗ, and the finite-size terms, st/n, are both under 0.002.
OVERLAP_MARGIN = 0.01
EQUIVALENT_MARGIN = 0.1  # of the risk, for the equivalent against the simulation


class Spikes(Section):
    name = "spikes"
    needs = tuple(chain([FLAT, SEVERAL, WIDE_POWER_LAW], SINGLE, LONG, POWER_LAWS, DECAYS, DESCENTS))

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
        self.descents = self.pick(DESCENTS)
        self.widest = self.by_id[WIDEST]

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

    @conclusion("self-training has all the rounds that it needs on those power laws")
    def enough_rounds(self) -> Findings:
        for run in self.narrow:
            yield finding(run, not run.selection.theory_at_horizon, T=run.config.T)

    @conclusion("self-training is better on the wide power law")
    def ridge_loses(self) -> Findings:
        yield below(self.wide, lower=least_risk(self.wide), higher=self.wide.selection.tuned_ridge_risk)

    @conclusion("the rounds lower the peak where ρ is above 1")
    def peak_falls(self) -> Findings:
        for run in self.pick(PEAK):
            yield below(run, lower=last_risk(run), higher=risk_at(run, 0))

    @conclusion("they change nothing where ρ is below 1")
    def tall_is_still(self) -> Findings:
        for run in self.descents:
            if run.config.rho < 1:
                yield finding(run, evidence.is_still(run, 0), first=risk_at(run, 0), last=last_risk(run))

    @conclusion("far from the peak they can hurt")
    def wide_can_hurt(self) -> Findings:
        yield below(self.widest, lower=risk_at(self.widest, 0), higher=risk_at(self.widest, 1))

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(8, 7)
        top, bottom = figure.subfigures(2, 1, squeeze=False)[:, 0]
        left, middle, right = top.subplots(1, 3)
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

        for ax, kind in zip(bottom.subplots(1, 2), ("spike", "power_law"), strict=True):
            _draw_against_rho(ax, self.pick(ids("double_descent_{}_rho{}", [kind], TALL + WIDE)))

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

    @claim("With the eigenvalues 1/i, n = 500 and 50 rounds, the risk is U-shaped too", f"{PAPER}, Fig. 5b")
    def has_a_u(self) -> Measured:
        return Measured(evidence.courses(self.power_laws), evidence.u_shapes(self.power_laws))

    @claim("For ρ > 1, the rounds lower the peak of double descent", f"{PAPER}, Figs. 1a and 5a")
    def lowers_the_peak(self) -> Measured:
        cases = []
        for run in self.pick(PEAK):
            first, last = risk_at(run, 0), last_risk(run)
            cases.append(decided(last.surely_below(first), first.surely_below(last)))
        text = (
            f"At ρ = {series(WIDE[:3])}, on a spike of 25 and on the eigenvalues 1/i, round "
            f"{self.widest.config.T} is clearly below round 0 in {cases.count(True)} of {len(cases)} runs. "
            f"Further out they can hurt: on the spike at ρ = {WIDE[-1]}, the best round is "
            f"{evidence.best(self.widest)}."
        )
        return Measured(text, cases)

    @claim("The variance tends to 0", f"{PAPER}, Corollary 3.3")
    def variance_vanishes(self) -> Measured:
        shares = [run.curve.theory_V[-1] / run.curve.theory_V[0] for run in self.long]
        config = self.long[0].config
        text = (
            f"No finite run can show a limit. At n = {config.n:,} and round {config.T}, the exact variance "
            f"is at most {percent(max(shares), 2)} of round 0's in {len(shares)} runs; our margin is "
            f"{percent(VANISHED)}."
        )
        return Measured(text, [decided(share < VANISHED, failed=share >= 1) for share in shares])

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


def _draw_against_rho(ax: Axes, runs: list[Run]) -> None:
    rhos = [run.config.rho for run in runs]
    for t, colour in SHOWN_ROUNDS.items():
        theory = [run.curve.theory_R[t] for run in runs]
        for side in (slice(len(TALL)), slice(len(TALL), None)):  # the risk is infinite at ρ = 1
            ax.plot(rhos[side], theory[side], color=colour)
        drawing.estimates(ax, colour, rhos, [risk_at(run, t) for run in runs], f"round {t}")
    spike = runs[0].settings["spike"]
    ax.set(title=f"s = {shown(spike)}" if spike else "a power law", xlabel="ρ = p/n", ylabel="risk")
    drawing.log_axes(ax, "x", "y")
    drawing.legend(ax, columns=len(SHOWN_ROUNDS))


def _overlap_gap(run: Run) -> float:
    """How far the last round's cos², by the exact mean, is from PCA's."""
    law = OneSpike.of(run.config)
    return float(abs(law.overlap(theory_curves(run))[-1] - law.settled_overlap))
