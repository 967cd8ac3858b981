"""Other procedures and other rows: filtering, rows of unequal length, and the small controls."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.configs import altered
from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED, SKY
from selftrain.experiments.evidence import Estimate, least_risk, risk_at
from selftrain.experiments.section import OURS, Group, Measured, Section, claim
from selftrain.generator import theory
from selftrain.validator import logbook

MARGIN = 0.05  # of the risk, for a theory that is only approximate here
ORDER_OF_MAGNITUDE = 10


class OtherProcedures(Section):
    name = "other_procedures"
    labels = ("filtering", "covariates", "shift", "kept_rows", "controls", "double_descent")

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        self.by_id = {run.run_id: run for run in runs}
        # Runs that fit as many rows as round 0 does, from no filter to the strictest.
        self.on_spike, self.off_spike = (
            sorted(
                runs.where(experiment="filtering", n_fresh=100, signal=signal),
                key=lambda run: -run.config.keep_share,
            )
            for signal in ((1,), (0, 1))
        )
        self.all_drawn = runs.one(signal=(1,), keep_share=1, n_fresh=self.on_spike[1].config.phases[-1].drawn)
        self.filter_gaps = [
            (run, run.curve.sim_risk / run.curve.theory_R - 1, run.curve.sim_se / run.curve.theory_R)
            for run in self.on_spike[1:]
        ]
        self.filter_gap = max(np.abs(gap).max() for _, gap, _ in self.filter_gaps)
        self.unequal = self.by_id["rows_unequal_spike"]
        as_gaussian = theory.of(altered(self.unequal.config, covariates="gaussian")).exact
        assert as_gaussian
        self.gaussian_risk = as_gaussian.risk
        self.independent = runs.where(covariates="rademacher") + runs.where(covariates="student_t")
        self.independent_gap = max(
            np.abs(run.curve.sim_risk / run.curve.theory_R - 1).max() for run in self.independent
        )

    def conclusions(self) -> dict[str, object]:
        (plain, *filtered), (plain_off, *filtered_off) = self.on_spike, self.off_spike
        return {
            "filtering helps on the spike": all(
                least_risk(run).surely_below(least_risk(plain)) for run in filtered
            ),
            "filtering hurts off it": all(
                least_risk(plain_off).surely_below(least_risk(run)) for run in filtered_off
            ),
            "off the spike, no run beats predicting zero": all(
                run.selection.best_risk > run.facts.null_risk for run in self.off_spike
            ),
            "independent entries follow the Gaussian theory": self.independent_gap < MARGIN,
            "unequal rows do not": Estimate(self.gaussian_risk[0], 0).surely_below(risk_at(self.unequal, 0)),
            "their own exact mean holds": False not in evidence.meets_exact_mean(self.unequal).cases,
            "a filter beats fitting all that it draws": least_risk(filtered[0]).surely_below(
                least_risk(self.all_drawn)
            ),
            "no filtered run clearly leaves its theory": False
            not in evidence.agreement(self.filter_gaps, MARGIN, "The gap").cases,
        }

    def draw(self, figure: Figure) -> None:
        left, middle, right = figure.subplots(1, 3)
        for ax, runs, title in (
            (left, self.on_spike, "on the spike"),
            (middle, self.off_spike, "off the spike"),
        ):
            for colour, run in zip((BLACK, SKY, BLUE, PINK), runs, strict=True):
                label = f"keep {100 * run.config.keep_share:g}%"
                drawing.draw_risk(ax, colour, run, label if ax is left else None)
            ax.set_title(f"filtering, signal {title}")
        drawing.draw_risk(right, GREEN, self.unequal, "multivariate t rows")
        right.plot(self.gaussian_risk, "--", color=RED, label="Gaussian theory")
        right.set_title("rows of unequal length")
        figure.legend(loc="outside lower center", ncols=6)

    @claim("A student fits its pseudo-labels to about 1e-14", logbook.entries("residual")[0].source)
    def own_residual(self) -> Measured:
        (entry,) = logbook.entries("residual")
        residual = float(self.by_id["control_student"].curve.sim_residual[1:].max())
        text = (
            f"The mean RMS residual is at most {residual:.0e}. As rounding error, only its order can agree."
        )
        return Measured(text, [residual <= ORDER_OF_MAGNITUDE * entry.values[0]])

    @claim("With p < n − 1, the mean risk is σ²p/(n − p − 1) in every round", OURS)
    def tall(self) -> Measured:
        return evidence.meets_exact_mean(self.by_id["control_tall"])
