"""Whether iterated GCV finds when to stop, by the share of the possible gain that it captures."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments import drawing, evidence
from selftrain.experiments.drawing import BLUE, YELLOW
from selftrain.experiments.evidence import decided, igcv_of, mean_over_trials, picked_risks, theory_round
from selftrain.experiments.section import EARLIER_RELEASE, PAPER, Group, Measured, Section, claim
from selftrain.experiments.words import count, percent, series, shown
from selftrain.generator.intervals import LEAST_TRIALS
from selftrain.generator.stopping.scores import best_round
from selftrain.tables.schema import Floats
from selftrain.tables.view import Run
from selftrain.validator import logbook

MARGIN = 0.1  # of risk + σ², for iGCV's bias
NEARLY_ALL, SMALL_GAIN, LITTLE_HARM, MOSTLY = 0.95, 0.1, 0.1, 0.8


class IteratedGCV(Section):
    name = "igcv"
    labels = ("igcv", "igcv_atlas", "igcv_size", "igcv_power_law", "igcv_alpha", "igcv_ridge", "leverage")

    def __init__(self, runs: Group) -> None:
        super().__init__(runs)
        self.exact, self.expected = (
            runs.where(experiment="igcv", leverage=kind) for kind in ("exact", "expected")
        )
        self.cells = runs.where(experiment="igcv_atlas")
        self.helped = Group(filter(theory_round, self.cells))
        self.shares = np.array(list(map(captured, self.helped)))
        self.median, self.worst = float(np.median(self.shares)), self.helped[np.argmin(self.shares)]
        self.harm = max(
            run.stopping["igcv"].risk / run.curve.sim_risk[0] - 1
            for run in self.cells
            if not theory_round(run)
        )
        self.dearest = max(self.helped, key=relative_regret)
        self.sizes = runs.where(experiment="igcv_size", rho=2)
        self.power_law = runs.one(experiment="igcv_power_law")
        pairs = (runs.where(experiment="leverage", leverage=kind) for kind in ("exact", "expected"))
        self.pairs = [Group(pair) for pair in zip(*pairs, strict=True)]
        self.agreement = min(np.equal(*map(best_round, _shared(pair, "igcv"))).mean() for pair in self.pairs)

        # Runs on matrices with one seed see the same data, so iGCV can pick among their ridges too.
        self.ridges = ridges = runs.where(experiment="igcv_ridge")
        risks, picked = np.vstack(_shared(ridges, "risk")), best_round(np.vstack(_shared(ridges, "igcv")))
        self.with_ridge = mean_over_trials(ridges[0], risks[picked, np.arange(len(picked))])
        self.without_ridge = mean_over_trials(ridges[0], picked_risks(ridges[0], ridges[0].trials.igcv))

    def conclusions(self) -> dict[str, object]:
        return {
            "mean iGCV is least at the best round": all(
                run.selection.t_star_igcv == theory_round(run) for run in self.expected
            ),
            "it captures nearly all the gain in the median setting": self.median > NEARLY_ALL,
            "both extremes lie where there is little to gain": all(
                self.helped[i].selection.theory_gain < SMALL_GAIN
                for i in (self.shares.argmin(), self.shares.argmax())
            ),
            "it does little harm where round 0 is best": self.harm < LITTLE_HARM,
            "its regret falls as n grows": self.sizes[-1].selection.regret
            < self.sizes[0].selection.regret_low,
            "it misses the round most often at the least ρ": self._near(min(self.cells.by("rho")))
            == min(map(self._near, self.helped.by("rho"))),
            "paired runs share their data": all(
                len(same.by("seed")) == 1 for same in (self.ridges, *self.pairs)
            ),
            "expected leverage mostly picks exact iGCV's round": self.agreement > MOSTLY,
            "a choice among ridges lowers the risk": self.with_ridge.value < self.without_ridge.value,
            "a large share can hide a large regret": captured(self.dearest) > MOSTLY
            and relative_regret(self.dearest) > LITTLE_HARM,
        }

    def _near(self, rho: float) -> float:
        return float(np.mean([run.selection.share_within_1 for run in self.helped.where(rho=rho)]))

    def draw(self, figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        run = self.exact.one(rho=2)
        drawing.draw_igcv(left, run)
        left.set_title(f"s = {shown(run.settings['spike'])}, ρ = {shown(run.config.rho)}")
        left.legend()
        gains = np.array([run.selection.theory_gain for run in self.helped])
        least = min(self.cells.by("rho"))
        is_least = np.array([run.config.rho == least for run in self.helped])
        right.plot(gains[~is_least], self.shares[~is_least], ".", color=BLUE, label="larger ρ")
        right.plot(gains[is_least], self.shares[is_least], "x", color=YELLOW, label=f"ρ = {shown(least)}")
        right.set(
            xlabel="share of the risk that the best round removes", ylabel="share of that gain captured"
        )
        right.legend(loc="lower right")

    @claim("iGCV estimates the risk plus σ² in every round", f"{PAPER}, Theorem 4.3")
    def unbiased(self) -> Measured:
        gaps = []
        for run in self.exact:
            table = igcv_of(run)
            target = table.true_risk + run.config.sigma**2
            gaps.append((run, table.igcv / target - 1, table.igcv_gap_se / target))
        return evidence.agreement(gaps, MARGIN, "In our form of it, with exact leverage, the bias")

    @claim("At s = 25 and ρ = 1.5, 2 and 2.5, iGCV picks round 5, 2 and 1", EARLIER_RELEASE)
    def picks(self) -> Measured:
        """The paired spread of each round's iGCV against the published round's comes from single trials."""
        published, cases = logbook.best_rounds(self.expected), []
        for run, t in published:
            singles, means = run.by_trial(run.trials.igcv), igcv_of(run).igcv
            reach = (
                evidence.band(run.config.T, run)
                * np.std(singles - singles[t], axis=1)
                / np.sqrt(run.config.trials)
            )
            reach[np.isnan(igcv_of(run).igcv_se)] = np.nan
            above, reach = np.delete([means - means[t], reach], t, axis=1)
            cases.append(decided((above > reach).all(), (above < -reach).any()))
        rounds = series(run.selection.t_star_igcv for run, _ in published)
        return Measured(f"Mean iGCV, with expected leverage, is least at rounds {rounds}.", cases)

    @claim("At s = 25, iGCV's round is within one of the best in every trial", EARLIER_RELEASE)
    def always_near(self) -> Measured:
        runs = [run for run, _ in logbook.best_rounds(self.exact)]
        shares = [run.selection.share_within_1 for run in runs]
        text = (
            f"At ρ = {series(run.config.rho for run in runs)}, it is in "
            f"{series(percent(share, 1) for share in shares)} of {count(runs[0].config.trials, 'trial')}. "
            "Their sample may well have held no miss, and ours shows that misses occur."
        )
        enough = runs[0].config.trials >= LEAST_TRIALS
        return Measured(text, [decided(enough, share < 1) for share in shares])


def captured(run: Run) -> float:
    """The fall in mean risk from stopping each trial by its own iGCV, over that from the best fixed round."""
    first, possible = run.curve.sim_risk[0], run.curve.sim_risk[0] - run.selection.best_risk
    return float((first - run.stopping["igcv"].risk) / possible) if possible else np.nan


def relative_regret(run: Run) -> float:
    """iGCV's regret, as a share of the mean risk at each trial's own best round."""
    row = run.stopping["igcv"]
    return row.regret / (row.risk - row.regret)


def _shared(runs: Group, column: str) -> list[Floats]:
    """A column of `trials` for each run, by round and trial, over the trials that all have."""
    trials = min(run.config.published_trials for run in runs)
    return [run.by_trial(getattr(run.trials, column))[:, :trials] for run in runs]
