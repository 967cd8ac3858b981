"""When self-training helps at all: one inequality, against the exact mean over a grid of s, ρ and σ."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import atlas, drawing
from selftrain.experiments.drawing import GREY, RED
from selftrain.experiments.evidence import decided, theory_round
from selftrain.experiments.section import (
    EARLIER_RELEASE,
    PAPER,
    Case,
    Findings,
    Measured,
    Section,
    claim,
    conclusion,
    finding,
    ids,
)
from selftrain.experiments.words import rounded, shown
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.view import Run

EXAMPLE = "atlas_mid_spikes25_rho2_sigma1"
SHOWN_NOISES = (0.3, 1, 3)
# The earlier release's settings, at which its claims are judged.
THEIR_SPIKES = ids("atlas_mid_spikes{}_rho2_sigma1", atlas.SPIKES)


class WhenItHelps(Section):
    name = "when_it_helps"
    needs = atlas.cells()
    background = atlas.cells(spikes=(1,))

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.cells = self.pick(self.needs)
        self.unhelped = [run for run in self.cells if not theory_round(run)]
        self.example = self.by_id[EXAMPLE]
        self.least_sigma = _least_sigma(self.example)

    @conclusion("the inequality says whether a later round is best")
    def inequality_holds(self) -> Findings:
        for run in self.cells:
            least_sigma, best_round = _least_sigma(run), theory_round(run)
            agrees = (run.config.sigma > least_sigma) == (best_round > 0)
            yield finding(run, agrees, least_sigma=least_sigma, best_round=best_round)

    @conclusion("no run ends before its best round")
    def enough_rounds(self) -> Findings:
        for run in self.cells:
            yield finding(run, not run.selection.theory_at_horizon, T=run.config.T)

    def draw(self, figure: Figure) -> None:
        axes = figure.subplots(1, len(SHOWN_NOISES), sharey=True)
        for ax, sigma in zip(axes, SHOWN_NOISES, strict=True):
            cells = self.pick(atlas.cells(noises=(sigma,)))
            spikes, taus = np.array([(run.settings["spike"], run.config.rho - 1) for run in cells]).T
            gains = np.array([run.selection.theory_gain for run in cells])
            helped = gains > 0
            dots = ax.scatter(spikes[helped], taus[helped], 36, gains[helped], marker="s", vmin=0, vmax=1)
            ax.plot(spikes[~helped], taus[~helped], "x", color=GREY, markersize=4)
            s, tau = np.meshgrid(*(np.geomspace(x.min() / 1.3, x.max() * 1.3, 100) for x in (spikes, taus)))
            least = OneSpike(s, 1 + tau, sigma, cells[0].config.n).least_noise
            ax.contour(s, tau, least, [sigma**2], colors=RED)
            ax.set(title=f"σ = {shown(sigma)}", xlabel="spike s")
            ax.grid(False)
            drawing.log_axes(ax, "x", "y")
        axes[0].set_ylabel("τ = ρ − 1")
        figure.colorbar(dots, ax=axes, label="share of the risk removed")

    @claim("With a spike, denoising and forgetting make the risk U-shaped", f"{PAPER}, abstract")
    def u_on_the_grid(self) -> Measured:
        cases = list(map(_has_a_u, self.cells))
        text = (
            f"The exact mean has a U in {cases.count(True):,} of the grid's {len(cases):,} settings. The "
            "abstract gives no condition, but by Theorem 3.2 the U needs labels that are noisy enough."
        )
        return Measured(text, cases)

    @claim("The variance decays from round to round", f"{PAPER}, abstract and Fig. 2b")
    def variance_decays(self) -> Measured:
        cases = list(map(_variance_decays, self.cells))
        text = f"Theorem 3.2's own V does in {cases.count(True):,} of the grid's {len(cases):,} settings."
        noises = [run.config.sigma for run in self.cells if not _variance_decays(run)]
        if noises:
            text += (
                f" It needs noisy enough labels: where it rises in some round, σ is at most {max(noises):g}."
            )
        return Measured(text, cases)

    @claim("At ρ = 2 and σ = 1, any s > 1 gives a U-shaped risk", EARLIER_RELEASE)
    def always_a_u(self) -> Measured:
        cases = list(map(_has_a_u, self.pick(THEIR_SPIKES)))
        text = (
            f"The exact mean has a U at {cases.count(True)} of {len(cases)} spikes. The setting matters: "
            f"at s = 25, there is no U for σ below {rounded(self.least_sigma, 2)}."
        )
        return Measured(text, cases)


def _least_sigma(run: Run) -> float:
    return float(OneSpike.of(run.config).least_noise ** 0.5)


def _has_a_u(run: Run) -> Case:
    return decided(not run.selection.theory_at_horizon, failed=theory_round(run) == 0)


def _variance_decays(run: Run) -> bool:
    return bool((np.diff(run.curve.closed_form_V) <= 0).all())
