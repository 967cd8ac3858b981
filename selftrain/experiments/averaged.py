"""An averaged teacher with a fitted multiplier: where it removes the U, and where it does not."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from selftrain.configs import altered
from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, GREY, PINK
from selftrain.experiments.evidence import below, last_risk, least_risk, risk_at
from selftrain.experiments.section import Findings, Section, conclusion, finding, ids
from selftrain.experiments.words import shown
from selftrain.generator import theory
from selftrain.generator.theory.batch import Batch
from selftrain.generator.theory.laws import OneSpike
from selftrain.generator.theory.rescaling import rescaled_first_fit
from selftrain.tables.view import Run

MOMENTA = {0: PINK, 0.5: GREEN, 0.8: BLUE}  # each with its colour
SIGNALS = ("strong", "weak", "faint", "two_spikes", "power_law", "off_spike")
UNSCALED, ON_MATRICES = "averaged_strong_unscaled", "averaged_dense"

MARGIN = 0.1  # of the risk, for the terms of order 1/n that the theory drops
EARLY = 10  # a round by which the strong spike has settled, if it has no momentum
RIDGES = np.geomspace(0.1, 1e4, 26)  # from which the best for a rescaled fit is picked


class Signal(NamedTuple):
    """The runs with one covariance and signal."""

    plain: Run
    rescaled: list[Run]  # by rising momentum

    @property
    def law(self) -> OneSpike:
        return OneSpike.of(self.plain.config)

    @property
    def top_component(self) -> float:
        """By the formula, the risk of a fit to the top component of all the rows that a rescaled run sees."""
        config = self.rescaled[-1].config
        return float(self.law.top_component_risk(config.n + config.T * config.n_fresh))


class Averaged(Section):
    name = "averaged"
    needs = (
        *ids("averaged_{}_plain", SIGNALS),
        *ids("averaged_{}_momentum{}", SIGNALS, MOMENTA),
        UNSCALED,
        ON_MATRICES,
    )
    margin, early = MARGIN, EARLY

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.strong = self._signal("strong")
        self.weak = self._signal("weak")
        self.faint = self._signal("faint")
        self.two_spikes = self._signal("two_spikes")
        self.power_law = self._signal("power_law")
        self.off_spike = self._signal("off_spike")
        self.one_spike = (self.strong, self.weak, self.faint)
        self.main = self.strong.rescaled[-1]
        self.unscaled = self.by_id[UNSCALED]
        self.rescaled_ridge = {signal.plain: _rescaled_ridge(signal.plain) for signal in self.one_spike}

    def _signal(self, name: str) -> Signal:
        rescaled = self.pick(ids("averaged_{}_momentum{}", [name], MOMENTA))
        return Signal(self.by_id[f"averaged_{name}_plain"], rescaled)

    @conclusion("on the strong spike the risk does not rise again")
    def no_u(self) -> Findings:
        for run in self.strong.rescaled:
            rises = evidence.above_least(run)[-1]
            yield finding(run, not rises, least=least_risk(run), last=last_risk(run))

    @conclusion("on one spike, more momentum ends lower")
    def momentum_helps(self) -> Findings:
        for signal in self.one_spike:
            for less, more in pairwise(signal.rescaled):
                yield below(more, lower=last_risk(more), higher=last_risk(less))

    @conclusion("more momentum takes more rounds")
    def momentum_is_slow(self) -> Findings:
        without = self.strong.rescaled[0]
        yield below(self.main, lower=risk_at(without, EARLY), higher=risk_at(self.main, EARLY))

    @conclusion("on one spike it ends below the best plain round and rescaled ridge")
    def beats_rivals(self) -> Findings:
        for plain, rescaled in self.one_spike:
            for rival in (least_risk(plain), self.rescaled_ridge[plain]):
                yield below(rescaled[-1], lower=last_risk(rescaled[-1]), higher=rival)

    @conclusion("the plain run with fewer rounds has passed its best")
    def enough_rounds(self) -> Findings:
        plain = self.power_law.plain
        yield finding(plain, not plain.selection.theory_at_horizon, T=plain.config.T)

    @conclusion("on one spike, no rescaled run clearly leaves its theory")
    def theory_holds(self) -> Findings:
        for signal in self.one_spike:
            for run in signal.rescaled:
                yield evidence.follows_theory(run, MARGIN)

    @conclusion("rescaling explicit matrices gives the same risks")
    def engines_agree(self) -> Findings:
        yield evidence.same_risks(self.by_id[ON_MATRICES], self.main)

    @conclusion("with the most momentum, the weaker spikes are still falling")
    def still_falling(self) -> Findings:
        for run in (self.weak.rescaled[-1], self.faint.rescaled[-1]):
            earlier = risk_at(run, run.config.T * 3 // 4)
            yield below(run, lower=last_risk(run), higher=earlier)

    @conclusion("the faint spike is below PCA's threshold")
    def too_faint_for_pca(self) -> Findings:
        yield below(self.faint.plain, lower=self.faint.law.s, higher=self.faint.law.threshold)

    @conclusion("momentum alone helps, but less")
    def momentum_alone(self) -> Findings:
        unscaled = least_risk(self.unscaled)
        yield below(self.unscaled, lower=unscaled, higher=least_risk(self.strong.plain))
        yield below(self.unscaled, lower=last_risk(self.main), higher=unscaled)

    @conclusion("momentum alone leaves a U")
    def momentum_alone_turns(self) -> Findings:
        yield from evidence.has_a_u([self.unscaled])

    @conclusion("the top component is better still")
    def pca_wins(self) -> Findings:
        yield below(self.main, lower=self.strong.top_component, higher=last_risk(self.main))

    @conclusion("without momentum, each single spike ends above rescaled ridge")
    def needs_momentum(self) -> Findings:
        for plain, rescaled in self.one_spike:
            yield below(rescaled[0], lower=self.rescaled_ridge[plain], higher=last_risk(rescaled[0]))

    @conclusion("with noiseless labels, the settled risk can exceed round 0's")
    def can_hurt(self) -> Findings:
        run = self.strong.rescaled[0]
        risk = theory.of(altered(run.config, sigma=0)).best_curves.risk
        yield below(run, lower=risk[0], higher=risk[-1])

    @conclusion("on two spikes the U comes back")
    def two_spikes_turn(self) -> Findings:
        yield from evidence.has_a_u(self.two_spikes.rescaled)

    @conclusion("tuned ridge is better on the power law and off the spike")
    def ridge_wins(self) -> Findings:
        for run in self.power_law.rescaled + self.off_spike.rescaled:
            yield below(run, lower=run.selection.tuned_ridge_risk, higher=least_risk(run))

    def draw(self, figure: Figure) -> None:
        axes = figure.subplots(1, 3)
        for ax, signal in zip(axes, (self.strong, self.faint, self.two_spikes), strict=True):
            spikes = signal.plain.config.spikes or ()
            drawing.draw_risk(ax, BLACK, vars(signal.plain.curve), "plain self-training")
            for colour, run in zip(MOMENTA.values(), signal.rescaled, strict=True):
                label = f"rescaled, m = {shown(run.config.momentum)}"
                drawing.draw_risk(ax, colour, vars(run.curve), label, starred=len(spikes) > 1)
            drawing.draw_tuned_ridge(ax, signal.plain.selection.tuned_ridge_risk)
            if signal.plain in self.rescaled_ridge:
                ax.axhline(
                    self.rescaled_ridge[signal.plain], linestyle=":", color=GREY, label="rescaled ridge"
                )
            ax.set_title(f"s = {' and '.join(map(shown, spikes))}")
            drawing.log_axes(ax, "y")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _rescaled_ridge(run: Run) -> float:
    """By the equivalent, the risk of one rescaled ridge fit, at the best penalty."""
    ridges = Batch([altered(run.config, T=0, ridge=ridge) for ridge in RIDGES])
    return float(rescaled_first_fit(ridges).min())
