"""Whether iterated GCV finds when to stop, by how far it ends above the best fixed round."""

from collections.abc import Mapping
from itertools import chain, compress, pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from selftrain.experiments import atlas, drawing, evidence
from selftrain.experiments.drawing import BLUE, GREY, YELLOW
from selftrain.experiments.evidence import (
    below,
    decided,
    igcv_of,
    mean_over_trials,
    picked_risks,
    theory_round,
)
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
from selftrain.experiments.words import count, percent, series, setting, shown
from selftrain.generator.stopping.scores import best_round
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run
from selftrain.validator import logbook

RHOS = (1.5, 2, 2.5)
EXACT = ids("igcv_rho{}", RHOS)
EXPECTED = ids("igcv_expected_rho{}", RHOS)
MAIN = "igcv_rho2"

WEAK, STRONG = (2, 5, 10, 25, 50, 100), (250, 1000, 10000)
QUIET, NOISY = atlas.NOISES[:3], atlas.NOISES[3:]
GRID = ids("igcv_atlas_rho{}_spikes{}_sigma{}", (1.5, 2, 2.5, 3, 5, 8), WEAK + STRONG, atlas.NOISES)
GRID += ids("igcv_atlas_rho1.2_a_spikes{}_sigma{}", WEAK, QUIET)
GRID += ids("igcv_atlas_rho1.2_b_spikes{}_sigma{}", WEAK, NOISY)
GRID += ids("igcv_atlas_rho1.2_c_spikes{}_sigma{}", STRONG, QUIET)
GRID += ids("igcv_atlas_rho1.2_d_spikes{}_sigma{}", STRONG, NOISY)
# Every other spike and noise of the grid, at each ρ from 1.5, is also run with fewer rows.
PART = (1.5, 2, 2.5, 3, 5, 8), (5, 25, 100, 1000), (0.3, 1, 3)
BY_ROWS = {
    50: ids("igcv_fewer_rho{}_spikes{}_n50_sigma{}", *PART),
    100: ids("igcv_fewer_rho{}_spikes{}_n100_sigma{}", *PART),
    500: ids("igcv_atlas_rho{}_spikes{}_sigma{}", *PART),
}
RIDGES = ids("igcv_joint_ridge{}", (0, 0.3, 1, 2, 4))
# Pairs of runs on the same data, with exact and with expected leverage.
PAIRS = [
    ids("leverage_{}_{}_n{}", [covariance], ("exact", "expected"), [n])
    for covariance, sizes in {"spike": (25, 50, 100, 200), "power_law": (25, 50, 100)}.items()
    for n in sizes
]

MARGIN = 0.1  # of risk + σ², for iGCV's bias
LITTLE = 0.1  # of the best fixed round's risk
MOSTLY = 0.8  # of the trials
RULE_OF_THUMB, ROUGHLY = 2, 1.5  # a constant, and the factor within which its median must be that


class WithRows(NamedTuple):
    """The settings of `PART` in which self-training helps, at one n."""

    n: int
    runs: list[Run]

    @property
    def median(self) -> float:
        return float(np.median(list(map(excess, self.runs))))

    @property
    def constants(self) -> list[float]:
        """What iGCV adds to each setting's least risk R, in units of (σ² + R)/n."""
        constants = []
        for run in self.runs:
            least = run.selection.best_risk
            constants.append(excess(run) * least * self.n / (run.config.sigma**2 + least))
        return constants

    @property
    def constant(self) -> float:
        return float(np.median(self.constants))


class IteratedGCV(Section):
    name = "igcv"
    needs = tuple(chain(EXACT, EXPECTED, GRID, BY_ROWS[50], BY_ROWS[100], RIDGES, *PAIRS))
    background = (
        ids("igcv_size_n{}", (50, 100, 200, 400, 800))
        + ids("igcv_{}", ["power_law"])
        + ids("igcv_size_flat_n{}", (50, 200, 800))
        + ids("igcv_size_{}_n{}", ("large", "flat_large"), (3000, 10000, 100000))
        + ids("igcv_alpha{}", (0.5, 0.75, 1, 1.25, 1.5))
    )
    rule_of_thumb = RULE_OF_THUMB

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(runs)
        self.expected = self.pick(EXPECTED)
        self.cells = self.pick(GRID)
        self.helped = list(filter(theory_round, self.cells))
        self.unhelped = [run for run in self.cells if not theory_round(run)]
        self.median = float(np.median(list(map(excess, self.helped))))
        self.harm = float(np.mean(list(map(excess, self.unhelped))))

        helps = [theory_round(run) > 0 for run in self.pick(BY_ROWS[500])]
        self.by_rows = [WithRows(n, self.pick(compress(run_ids, helps))) for n, run_ids in BY_ROWS.items()]

        self.pairs = list(map(self.pick, PAIRS))
        same_round = [np.equal(*map(best_round, _shared(pair, "igcv"))) for pair in self.pairs]
        self.agreement = float(np.concatenate(same_round).mean())

        # Runs on matrices with one seed see the same data, so iGCV can pick among their ridges too.
        self.ridges = self.pick(RIDGES)
        ridgeless = self.ridges[0]
        picked = best_round(np.vstack(_shared(self.ridges, "igcv")))
        with_ridge = np.vstack(_shared(self.ridges, "risk"))[picked, np.arange(len(picked))]
        without_ridge = picked_risks(ridgeless, ridgeless.trials.igcv)[: len(picked)]
        self.with_ridge = mean_over_trials(ridgeless, with_ridge)
        self.without_ridge = mean_over_trials(ridgeless, without_ridge)
        self.change_by_ridge = mean_over_trials(ridgeless, with_ridge - without_ridge)

    @conclusion("mean iGCV is least at the best round")
    def right_on_average(self) -> Findings:
        for run in self.expected:
            by_igcv = run.selection.t_star_igcv
            yield finding(run, by_igcv == theory_round(run), by_igcv=by_igcv)

    @conclusion("it ends little above the best round in the median setting")
    def costs_little(self) -> Findings:
        yield below(self.helped[0], lower=self.median, higher=LITTLE)

    @conclusion("it does worse with fewer rows")
    def needs_rows(self) -> Findings:
        for fewer, more in pairwise(self.by_rows):
            yield below(fewer.runs[0], lower=more.median, higher=fewer.median)

    @conclusion("the rule of thumb holds in the median setting")
    def thumb_holds(self) -> Findings:
        for each in self.by_rows:
            is_near = RULE_OF_THUMB / ROUGHLY < each.constant < RULE_OF_THUMB * ROUGHLY
            yield finding(each.runs[0], is_near, median_constant=each.constant)

    @conclusion("single settings can lie far from it")
    def thumb_is_rough(self) -> Findings:
        fewest = self.by_rows[0]
        yield below(fewest.runs[0], lower=ROUGHLY**2 * min(fewest.constants), higher=max(fewest.constants))

    @conclusion("every n has the same rounds to choose from, and the best is not the last")
    def same_rounds(self) -> Findings:
        for runs in zip(*(each.runs for each in self.by_rows), strict=True):
            for run in runs:
                yield finding(run, theory_round(run) < run.config.T == runs[0].config.T, T=run.config.T)

    @conclusion("paired runs share their data")
    def same_data(self) -> Findings:
        for first, *others in [self.ridges, *self.pairs]:
            for run in others:
                seed, first_seed = run.config.seed, first.config.seed
                yield finding(run, seed == first_seed, seed=seed, first=first_seed)

    @conclusion("expected leverage mostly picks exact iGCV's round")
    def leverages_agree(self) -> Findings:
        yield below(self.pairs[0][0], lower=MOSTLY, higher=self.agreement)

    @conclusion("a choice among ridges lowers the risk")
    def ridges_help(self) -> Findings:
        yield below(self.ridges[0], lower=self.change_by_ridge, higher=0)

    def draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        run = self.by_id[MAIN]
        drawing.draw_risk(left, drawing.BLACK, vars(run.curve), "true risk")
        drawing.draw_igcv(left, run)
        left.set_title(f"s = {shown(run.settings['spike'])}, ρ = {shown(run.config.rho)}")

        right.axhline(0, color=GREY, linewidth=0.8)
        for runs, marker, colour, label in (
            (self.helped, ".", BLUE, "a later round is best"),
            (self.unhelped, "x", YELLOW, "round 0 is best"),
        ):
            gains = [run.selection.theory_gain for run in runs]
            right.plot(gains, list(map(excess, runs)), marker, color=colour, label=label)
        right.set_xlabel("share of the risk that the best round removes")
        right.set_ylabel("iGCV's risk above the best round's")
        right.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        right.set_title(f"{len(self.cells)} settings")
        for ax in (left, right):
            drawing.legend(ax)

    @claim("iGCV estimates the risk plus σ² in every round", f"{PAPER}, Theorem 4.3")
    def unbiased(self) -> Measured:
        return evidence.agreement(
            _biases(self.pick(EXACT)), MARGIN, "In our form of it, with exact leverage, the bias"
        )

    @claim("iGCV selects the ridge as well as the round", f"{PAPER}, abstract and Theorem 4.3")
    def picks_the_ridge(self) -> Measured:
        """It must estimate the risk at every ridge, and choosing by it must pay."""
        bias = evidence.agreement(_biases(self.ridges), MARGIN, "its bias")
        change = self.change_by_ridge
        pays = decided(change.surely_below(0), change.value > change.half)
        text = (
            f"At {setting(self.ridges[0].config)}, picking among {len(self.ridges)} ridges changes the risk "
            f"by {change}, against picking the round alone. At those ridges {bias.text}"
        )
        return Measured(text, [*bias.cases, pays])

    @claim("At s = 25, n = 500 and ρ = 1.5, 2 and 2.5, iGCV picks round 5, 2 and 1", EARLIER_RELEASE)
    def picks(self) -> Measured:
        """The paired spread of each round's iGCV against the published round's comes from single trials."""
        if not (published := logbook.best_rounds(self.expected)):
            return LACKING
        cases = []
        for run, t in published:
            singles, means = run.by_trial(run.trials.igcv), igcv_of(run).igcv
            error = np.std(singles - singles[t], axis=1) / np.sqrt(run.config.trials)
            error[np.isnan(igcv_of(run).igcv_se)] = np.nan
            above, reach = np.delete([means - means[t], evidence.band(run.config.T, run) * error], t, axis=1)
            cases.append(decided((above > reach).all(), (above < -reach).any()))
        rounds = series(run.selection.t_star_igcv for run, _ in published)
        return Measured(f"Mean iGCV, with expected leverage, is least at rounds {rounds}.", cases)

    @claim("At s = 25, iGCV's round was within one of the best in each of its own trials", EARLIER_RELEASE)
    def always_near(self) -> Measured:
        runs = self.pick(EXACT)
        shares = series(percent(run.selection.share_within_1) for run in runs)
        text = (
            "That is a report on its own trials, which ours can neither confirm nor refute. "
            f"In ours, at ρ = {series(run.config.rho for run in runs)}, it is within one in {shares} "
            f"of {count(runs[0].config.trials, 'trial')}."
        )
        return Measured(text, [])


def excess(run: Run) -> float:
    """The mean risk when each trial stops by its own iGCV, above that of the best fixed round, as a share."""
    return run.stopping["igcv"].risk / run.selection.best_risk - 1


def _biases(runs: list[Run]) -> list[tuple[Run, Floats, Floats]]:
    """For each run, mean iGCV's relative gap to the risk plus σ² by round, and that gap's error."""
    gaps = []
    for run in runs:
        table = igcv_of(run)
        target = table.true_risk + run.config.sigma**2
        gaps.append((run, table.igcv / target - 1, table.igcv_gap_se / target))
    return gaps


def _shared(runs: list[Run], column: str) -> list[Floats]:
    """A column of `trials` for each run, by round and trial, over the trials that all have."""
    trials = min(run.config.published_trials for run in runs)
    return [run.by_trial(getattr(run.trials, column))[:, :trials] for run in runs]
