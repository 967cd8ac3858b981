"""Other procedures and other rows: filtering, rows of unequal length, and the small controls."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from selftrain.configs import altered
from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED, SKY
from selftrain.experiments.evidence import Estimate, below, decided, least_risk, risk_at
from selftrain.experiments.section import LACKING, Conclusions, Measured, Section, claim, finding, ids
from selftrain.generator import theory
from selftrain.tables.view import Run
from selftrain.validator import logbook

# These fit as many rows as round 0 does, and go from no filter to the strictest.
SHARES = (0.625, 0.25, 0.1)
ON_SPIKE = ("filter_on_spike_none_n_fresh100", *ids("filter_on_spike_keep_share{}", SHARES))
OFF_SPIKE = ("filter_off_spike_none_n_fresh100", *ids("filter_off_spike_keep_share{}", SHARES))
COLOURS = (BLACK, SKY, BLUE, PINK)
ALL_DRAWN = "filter_on_spike_none_n_fresh160"  # it fits as many rows as the mildest filter draws
QUIET = ids("filter_off_spike_quiet_keep_share{}", (1, 0.25))
BOTH_ENGINES = ("filter_dense", "filter_off_spike_keep_share0.25")
INDEPENDENT = ids("rows_{}_covariates{}", ("spike", "power_law"), ("rademacher", "student_t"))
UNEQUAL = "rows_unequal_spike"
STUDENT = "control_student"
# The report's table of controls. Each label is filled in from its run's row of `runs`.
CONTROLS = {
    "control_rows_n_fresh500": "nothing",
    "double_descent_spike_rho1.05": "hardly more features than rows, ρ = {rho:g}",
    "control_no_signal": "no signal",
    "control_collapse": "label noise in every round",
    "control_rows_n_fresh900": "later batches of {n_fresh} rows",
    "shift_covariance_fresh_spikes5": "a spike of {covariance_fresh_spikes[0]:g} in the later rows",
    "shift_covariance_fresh_spikes100": "a spike of {covariance_fresh_spikes[0]:g} in the later rows",
    "kept_rows_ridge0.5_designfresh": "a ridge of {ridge:g} in every round",
    "kept_rows_ridge0.5_designlabelled": "a ridge of {ridge:g}, refitting the labelled rows",
    "kept_rows_ridge0.5_designaccumulate": "a ridge of {ridge:g}, keeping all rows so far",
}
DESCENT_RHOS = (0.2, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 0.95, 1.05, 1.1, 1.2, 1.35, 1.5, 2, 3, 5)

MARGIN = 0.05  # of the risk, for a theory that is only approximate here
ORDER_OF_MAGNITUDE = 10


class OtherProcedures(Section):
    name = "other_procedures"
    needs = (
        *ON_SPIKE,
        *OFF_SPIKE,
        ALL_DRAWN,
        *QUIET,
        *BOTH_ENGINES,
        *INDEPENDENT,
        UNEQUAL,
        STUDENT,
        *CONTROLS,
    )
    background = (
        *ids("filter_{}_spike_40_of_160", ("on", "off")),
        "filter_off_spike_none_n_fresh160",
        *ids("control_{}", ("tall", "reused")),
        *ids("rows_{}_gaussian", ("spike", "power_law")),
        *ids("rows_unequal_{}", ("power_law", "ridge")),
        *ids("control_rows_n_fresh{}", (250, 750)),
        *ids("shift_covariance_fresh_spikes{}", (1, 25, 1000)),
        *ids("kept_rows_ridge{}_design{}", (0, 0.5), ("fresh", "reused", "labelled", "accumulate")),
        *ids("double_descent_{}_rho{}", ("spike", "power_law"), DESCENT_RHOS),
    )
    margin = MARGIN

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.on_spike = self.pick(ON_SPIKE)
        self.off_spike = self.pick(OFF_SPIKE)
        self.all_drawn = self.by_id[ALL_DRAWN]
        self.quiet, self.quiet_filtered = self.pick(QUIET)
        self.independent = self.pick(INDEPENDENT)
        self.unequal = self.by_id[UNEQUAL]
        self.gaussian_risk = theory.of(altered(self.unequal.config, covariates="gaussian")).best_curves.risk
        self.controls = {
            label.format(**run.settings): run
            for run, label in zip(self.pick(CONTROLS), CONTROLS.values(), strict=True)
        }

    def conclusions(self) -> Conclusions:
        plain, *filtered = self.on_spike
        plain_off, *_, strictest_off = self.off_spike
        return {
            "filtering helps on the spike": [
                below(run, least=least_risk(run), unfiltered=least_risk(plain)) for run in filtered
            ],
            "a filter beats fitting all that it draws": [
                below(filtered[0], least=least_risk(filtered[0]), all_drawn=least_risk(self.all_drawn))
            ],
            "no filtered run clearly leaves its theory": [
                evidence.follows_theory(run, MARGIN) for run in filtered
            ],
            "filtering explicit matrices gives the same risks": [
                evidence.same_risks(*self.pick(BOTH_ENGINES))
            ],
            "off the spike, a filter keeps more signal and more noise": [
                each
                for run, unfiltered in ((strictest_off, plain_off), (self.quiet_filtered, self.quiet))
                for each in (
                    below(run, bias=_in_round_1(run, "sim_B"), unfiltered=_in_round_1(unfiltered, "sim_B")),
                    below(
                        run, unfiltered=_in_round_1(unfiltered, "sim_V"), variance=_in_round_1(run, "sim_V")
                    ),
                )
            ],
            "that hurts with noisy labels": [
                below(strictest_off, unfiltered=risk_at(plain_off, 1), round_1=risk_at(strictest_off, 1))
            ],
            "that helps with clean labels": [
                below(
                    self.quiet_filtered,
                    round_1=risk_at(self.quiet_filtered, 1),
                    unfiltered=risk_at(self.quiet, 1),
                )
            ],
            "off the spike, no filter lowers the least risk": [
                finding(
                    run,
                    not least_risk(run).surely_below(least_risk(unfiltered)),
                    least=least_risk(run),
                    unfiltered=least_risk(unfiltered),
                )
                for unfiltered, *others in (self.off_spike, self.pick(QUIET))
                for run in others
            ],
            "with clean labels, round 0 is better than round 1": [
                below(run, round_0=risk_at(run, 0), round_1=risk_at(run, 1)) for run in self.pick(QUIET)
            ],
            "independent entries follow the Gaussian theory": [
                below(run, gap=np.abs(run.curve.sim_risk / run.curve.theory_R - 1).max(), margin=MARGIN)
                for run in self.independent
            ],
            "unequal rows do not": [
                below(self.unequal, gaussian=self.gaussian_risk[0], round_0=risk_at(self.unequal, 0))
            ],
            "their own exact mean holds": [evidence.follows_theory(self.unequal, margin=0)],
        }

    def draw(self, figure: Figure) -> None:
        left, middle, right = figure.subplots(1, 3)
        for ax, runs, title in ((left, self.on_spike, "on"), (middle, self.off_spike, "off")):
            for colour, run in zip(COLOURS, runs, strict=True):
                drawing.draw_risk(ax, colour, vars(run.curve), f"keep {100 * run.config.keep_share:g}%")
            ax.set_title(f"filtering, signal {title} the spike")
        drawing.draw_risk(right, GREEN, vars(self.unequal.curve), "multivariate t rows")
        right.plot(self.gaussian_risk, "--", color=RED, label="Gaussian theory")
        right.set_title("rows of unequal length")
        drawing.legend(left)
        drawing.legend(middle)
        drawing.legend(right, columns=1)

    @claim(
        "At s = 5, n = 400 and p = 800, its students fitted their pseudo-labels to about 1e-14",
        logbook.entries("residual")[0].source,
    )
    def own_residual(self) -> Measured:
        """Our trials cannot refute what theirs gave."""
        (entry,) = logbook.entries("residual")
        if not entry.matches(self.by_id[STUDENT]):
            return LACKING
        residual = float(self.by_id[STUDENT].curve.sim_residual[1:].max())
        text = (
            f"Our mean RMS residual is at most {residual:.0e}. As rounding error, only its order can agree."
        )
        return Measured(text, [decided(residual <= ORDER_OF_MAGNITUDE * entry.values[0], failed=False)])


def _in_round_1(run: Run, column: str) -> Estimate:
    curve = vars(run.curve)
    return Estimate(curve[column][1], run.curve.interval_factor[1] * curve[f"{column}_se"][1])
