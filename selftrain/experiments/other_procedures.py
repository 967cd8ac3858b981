"""Other procedures and other rows: filtering, rows of unequal length, and the small controls."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
from matplotlib.figure import Figure

from selftrain.configs import altered
from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLACK, BLUE, GREEN, PINK, RED, SKY
from selftrain.experiments.evidence import Estimate, below, decided, least_risk, risk_at
from selftrain.experiments.section import (
    LACKING,
    Findings,
    Measured,
    Section,
    claim,
    conclusion,
    finding,
    ids,
)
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
    "control_no_signal": "no signal",
    "control_collapse": "label noise in every round",
    "control_rows_n_fresh900": "later batches of {n_fresh} rows",
    "shift_covariance_fresh_spikes5": "a spike of {covariance_fresh_spikes[0]:g} in the later rows",
    "shift_covariance_fresh_spikes100": "a spike of {covariance_fresh_spikes[0]:g} in the later rows",
    "kept_rows_ridge0.5_designfresh": "a ridge of {ridge:g} in every round",
    "kept_rows_ridge0.5_designlabelled": "a ridge of {ridge:g}, refitting the labelled rows",
    "kept_rows_ridge0.5_designaccumulate": "a ridge of {ridge:g}, keeping all rows so far",
}

MARGIN = 0.05  # of the risk, for a theory that is only approximate here
ORDER_OF_MAGNITUDE = 10


class OtherProcedures(Section):
    name = "other_procedures"
    needs = tuple(
        chain(
            ON_SPIKE, OFF_SPIKE, [ALL_DRAWN], QUIET, BOTH_ENGINES, INDEPENDENT, [UNEQUAL, STUDENT], CONTROLS
        )
    )
    background = (
        ids("filter_{}_spike_40_of_160", ("on", "off"))
        + ids("filter_off_spike_none_n_fresh{}", (160,))
        + ids("control_{}", ("tall", "reused"))
        + ids("rows_{}_gaussian", ("spike", "power_law"))
        + ids("rows_unequal_{}", ("power_law", "ridge"))
        + ids("control_rows_n_fresh{}", (250, 750))
        + ids("shift_covariance_fresh_spikes{}", (1, 25, 1000))
        + ids("kept_rows_ridge{}_design{}", (0, 0.5), ("fresh", "reused", "labelled", "accumulate"))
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

    @conclusion("filtering helps on the spike")
    def filter_helps(self) -> Findings:
        plain, *filtered = self.on_spike
        for run in filtered:
            yield below(run, lower=least_risk(run), higher=least_risk(plain))

    @conclusion("a filter beats fitting all that it draws")
    def same_rows(self) -> Findings:
        mildest = self.on_spike[1]
        yield below(mildest, lower=least_risk(mildest), higher=least_risk(self.all_drawn))

    @conclusion("on the spike, each run has all the rounds that it needs")
    def enough_rounds(self) -> Findings:
        for run in [*self.on_spike, self.all_drawn]:
            yield finding(run, not run.selection.theory_at_horizon, T=run.config.T)

    @conclusion("no filtered run clearly leaves its theory")
    def theory_holds(self) -> Findings:
        for run in self.on_spike[1:]:
            yield evidence.follows_theory(run, MARGIN)

    @conclusion("filtering explicit matrices gives the same risks")
    def engines_agree(self) -> Findings:
        yield evidence.same_risks(*self.pick(BOTH_ENGINES))

    @conclusion("off the spike, a filter keeps more signal and more noise")
    def keeps_both(self) -> Findings:
        for run, plain in ((self.off_spike[-1], self.off_spike[0]), (self.quiet_filtered, self.quiet)):
            yield below(run, lower=_in_round_1(run, "sim_B"), higher=_in_round_1(plain, "sim_B"))
            yield below(run, lower=_in_round_1(plain, "sim_V"), higher=_in_round_1(run, "sim_V"))

    @conclusion("that hurts with noisy labels")
    def hurts_when_noisy(self) -> Findings:
        plain, *_, strictest = self.off_spike
        yield below(strictest, lower=risk_at(plain, 1), higher=risk_at(strictest, 1))

    @conclusion("that helps with clean labels")
    def helps_when_clean(self) -> Findings:
        yield below(self.quiet_filtered, lower=risk_at(self.quiet_filtered, 1), higher=risk_at(self.quiet, 1))

    @conclusion("off the spike, no filter lowers the least risk")
    def no_gain_off_spike(self) -> Findings:
        for plain, *filtered in (self.off_spike, self.pick(QUIET)):
            for run in filtered:
                least, unfiltered = least_risk(run), least_risk(plain)
                yield finding(run, not least.surely_below(unfiltered), least=least, unfiltered=unfiltered)

    @conclusion("with clean labels, round 0 is better than round 1")
    def clean_needs_no_round(self) -> Findings:
        for run in self.pick(QUIET):
            yield below(run, lower=risk_at(run, 0), higher=risk_at(run, 1))

    @conclusion("independent entries follow the Gaussian theory")
    def universal(self) -> Findings:
        for run in self.independent:
            gaps = np.abs(run.curve.sim_risk / run.curve.theory_R - 1)
            yield below(run, lower=gaps.max(), higher=MARGIN)

    @conclusion("unequal rows do not")
    def not_universal(self) -> Findings:
        yield below(self.unequal, lower=self.gaussian_risk[0], higher=risk_at(self.unequal, 0))

    @conclusion("their own exact mean holds")
    def corrected_theory_holds(self) -> Findings:
        yield evidence.follows_theory(self.unequal, margin=0)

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
