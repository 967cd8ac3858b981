"""When self-training helps at all: one inequality, against the exact mean over a grid of s, ρ and σ."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import drawing
from selftrain.experiments.drawing import GREY, RED
from selftrain.experiments.evidence import decided, finite_size_margin, theory_round
from selftrain.experiments.section import EARLIER_RELEASE, OURS, Group, Measured, Section, claim
from selftrain.experiments.words import rounded, shown
from selftrain.generator.theory.laws import OneSpike
from selftrain.tables.view import Run

SHOWN_NOISES = (0.3, 1, 3)
# The earlier release's settings, at which its claims are judged.
THEIR_SPIKE, THEIR_NOISE, THEIR_RHOS, THEIR_MAIN_RHO = 25, 1, (1.5, 2, 2.5), 2


class WhenItHelps(Section):
    name, labels = "when_it_helps", ("atlas",)

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        self.cells = Group(run for run in runs if run.settings["spike"] > 1)
        self.ratios = np.array(
            [run.config.sigma**2 / OneSpike.of(run.config).least_noise for run in self.cells]
        )
        self.is_right = (self.ratios > 1) == [theory_round(run) > 0 for run in self.cells]
        self.example = self.cells.one(spike=THEIR_SPIKE, rho=THEIR_MAIN_RHO, sigma=THEIR_NOISE)
        self.least_sigma = OneSpike.of(self.example.config).least_noise ** 0.5

    def conclusions(self) -> dict[str, object]:
        return {
            "the inequality is right in every cell": self.is_right.all(),
            "it helps in some cells and not in others": 0 < (self.ratios > 1).sum() < len(self.cells),
            "no cell ends before its best round": not any(
                run.selection.theory_at_horizon for run in self.cells
            ),
        }

    def draw(self, figure: Figure) -> None:
        axes = figure.subplots(1, len(SHOWN_NOISES), sharey=True)
        for ax, sigma in zip(axes, SHOWN_NOISES, strict=True):
            cells = self.cells.where(sigma=sigma)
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

    @claim("Self-training helps exactly when the noise passes a threshold", OURS)
    def threshold(self) -> Measured:
        """A limit says nothing of a cell that is within the finite-size error of its threshold."""
        is_clear = np.abs(self.ratios - 1) > [finite_size_margin(run) for run in self.cells]
        text = (
            f"By the exact mean, it is right in {self.is_right.sum():,} of {len(self.cells):,} settings. "
            f"We judge the {is_clear.sum():,} that are clear of the threshold by the finite-size margin."
        )
        return Measured(text, self.is_right[is_clear].tolist())

    @claim("Any s > 1 gives a U-shaped risk", EARLIER_RELEASE)
    def always_a_u(self) -> Measured:
        theirs = self.cells.where(rho=THEIR_MAIN_RHO, sigma=THEIR_NOISE)
        cases = [decided(not run.selection.theory_at_horizon, theory_round(run) == 0) for run in theirs]
        text = (
            f"At ρ = {THEIR_MAIN_RHO} and σ = {THEIR_NOISE}, the exact mean has a U at "
            f"{cases.count(True)} of {len(cases)} spikes. Our own finding is that it needs enough noise: "
            f"σ above {rounded(self.least_sigma, 2)} at s = {THEIR_SPIKE}, and more at a larger ρ."
        )
        return Measured(text, cases)

    @claim("The variance decays with every round", EARLIER_RELEASE)
    def variance_decays(self) -> Measured:
        def decays(run: Run) -> bool:
            return bool((np.diff(run.curve.theory_V) <= 0).all())

        cases = [decays(self.cells.one(spike=THEIR_SPIKE, rho=rho, sigma=THEIR_NOISE)) for rho in THEIR_RHOS]
        rising = sum(not decays(run) for run in self.cells)
        text = (
            f"At s = {THEIR_SPIKE}, the exact variance does at {cases.count(True)} of {len(cases)} "
            f"values of ρ. Our own finding is that it rises in some round at {rising:,} of our "
            f"{len(self.cells):,} settings."
        )
        return Measured(text, cases)
