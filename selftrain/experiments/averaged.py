"""An averaged teacher with a fitted multiplier: where it removes the U, and where it does not."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from selftrain.configs import altered
from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK
from selftrain.experiments.evidence import below, last_risk, least_risk, risk_at
from selftrain.experiments.section import Conclusions, Section, finding, ids
from selftrain.experiments.words import shown
from selftrain.generator import theory
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.view import Run

MOMENTA = {0: PINK, 0.5: GREEN, 0.8: BLUE}  # each with its colour
SIGNALS = ("strong", "weak", "faint", "two_spikes", "power_law", "off_spike")
UNSCALED, ON_MATRICES = "averaged_strong_unscaled", "averaged_dense"

MARGIN = 0.1  # of the risk, for the terms of order 1/n that the theory drops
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
    margin = MARGIN

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.strong = self._signal("strong")
        self.weak = self._signal("weak")
        self.faint = self._signal("faint")
        self.two_spikes = self._signal("two_spikes")
        self.power_law = self._signal("power_law")
        self.off_spike = self._signal("off_spike")
        self.main = self.strong.rescaled[-1]
        self.unscaled = self.by_id[UNSCALED]

        ridges = [altered(self.strong.plain.config, T=0, ridge=ridge) for ridge in RIDGES]
        fits = (each.equivalent for each in theory.solve(ridges, ["equivalent"]))
        self.rescaled_ridge = min(self.strong.law.rescaled_risk(fit.curves)[0] for fit in fits if fit)

    def _signal(self, name: str) -> Signal:
        rescaled = self.pick(ids("averaged_{}_momentum{}", [name], MOMENTA))
        return Signal(self.by_id[f"averaged_{name}_plain"], rescaled)

    def conclusions(self) -> Conclusions:
        one_spike = (self.strong, self.weak, self.faint)
        faint, plain = self.faint.law, self.strong.plain
        noiseless = theory.of(altered(self.strong.rescaled[0].config, sigma=0)).best_curves.risk
        return {
            "on the strong spike the risk does not rise again": [
                finding(run, not evidence.above_least(run)[-1], least=least_risk(run), last=last_risk(run))
                for run in self.strong.rescaled
            ],
            "on one spike, more momentum ends lower": [
                below(more, last=last_risk(more), with_less_momentum=last_risk(less))
                for signal in one_spike
                for less, more in pairwise(signal.rescaled)
            ],
            "on one spike it ends below the best plain round and tuned ridge": [
                below(signal.rescaled[-1], last=last_risk(signal.rescaled[-1]), rival=rival)
                for signal in one_spike
                for rival in (least_risk(signal.plain), signal.plain.selection.tuned_ridge_risk)
            ],
            "on one spike, no rescaled run clearly leaves its theory": [
                evidence.follows_theory(run, MARGIN) for signal in one_spike for run in signal.rescaled
            ],
            "rescaling explicit matrices gives the same risks": [
                evidence.same_risks(self.by_id[ON_MATRICES], self.main)
            ],
            "with the most momentum, the weaker spikes are still falling": [
                below(run, last=last_risk(run), earlier=risk_at(run, run.config.T * 3 // 4))
                for run in (self.weak.rescaled[-1], self.faint.rescaled[-1])
            ],
            "the faint spike is below PCA's threshold": [
                below(self.faint.plain, s=faint.s, threshold=faint.threshold)
            ],
            "momentum alone helps, but less": [
                below(self.unscaled, least=least_risk(self.unscaled), plain=least_risk(plain)),
                below(self.unscaled, rescaled=last_risk(self.main), least=least_risk(self.unscaled)),
            ],
            "momentum alone leaves a U": evidence.has_a_u([self.unscaled]),
            "the top component is better still": [
                below(self.main, top_component=self.strong.top_component, last=last_risk(self.main))
            ],
            "a multiplier helps ridge too, but less": [
                below(self.main, last=last_risk(self.main), rescaled_ridge=self.rescaled_ridge),
                below(plain, rescaled_ridge=self.rescaled_ridge, ridge=plain.selection.tuned_ridge_risk),
            ],
            "with noiseless labels, the settled risk can exceed round 0's": [
                below(plain, round_0=noiseless[0], settled=noiseless[-1])
            ],
            "on two spikes the U comes back": evidence.has_a_u(self.two_spikes.rescaled),
            "tuned ridge is better on the power law and off the spike": [
                below(run, ridge=run.selection.tuned_ridge_risk, least=least_risk(run))
                for run in (*self.power_law.rescaled, *self.off_spike.rescaled)
            ],
        }

    def draw(self, figure: Figure) -> None:
        axes = figure.subplots(1, 3)
        for ax, signal in zip(axes, (self.strong, self.faint, self.two_spikes), strict=True):
            spikes = signal.plain.config.spikes or ()
            drawing.draw_risk(ax, BLACK, vars(signal.plain.curve), "plain self-training")
            for colour, run in zip(MOMENTA.values(), signal.rescaled, strict=True):
                label = f"rescaled, m = {shown(run.config.momentum)}"
                drawing.draw_risk(ax, colour, vars(run.curve), label, starred=len(spikes) > 1)
            drawing.draw_tuned_ridge(ax, signal.plain.selection.tuned_ridge_risk)
            ax.set_title(f"s = {' and '.join(map(shown, spikes))}")
            drawing.log_axes(ax, "y")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
