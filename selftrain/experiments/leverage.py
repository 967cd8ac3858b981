"""What expected leverage costs: both kinds of iGCV on the very same trials."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import mean_over_trials
from selftrain.experiments.kit.group import Group, size
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.scoring import single_regrets
from selftrain.experiments.kit.words import percent, rounded, shown, terms
from selftrain.generator.stopping.scores import best_simulated
from selftrain.tables.view import Run

FAMILIES = 3
SAME = 1e-9  # two runs saw the same data if their trials' risks agree to this


class Pair(NamedTuple):
    exact: Run
    expected: Run

    @property
    def gap(self) -> float:
        """The root mean square over trials, in the round where it is largest."""
        gaps = self.exact.by_trial(self.expected.trials.igcv - self.exact.trials.igcv)
        return float(np.sqrt(np.mean(gaps**2, axis=1)).max())

    @property
    def noise(self) -> float:
        """How much exact iGCV itself varies over trials, in the round where that is most."""
        return float(self.exact.by_trial(self.exact.trials.igcv).std(axis=1).max())

    @property
    def same_round(self) -> float:
        one, other = (best_simulated(run.config, run.by_trial(run.trials.igcv)) for run in self)
        return float(np.mean(one == other))


def _partner(run: Run, runs: Group) -> Run | None:
    def is_paired(other: Run) -> bool:
        ours, theirs = run.trials.risk, other.trials.risk
        alike = terms(other.config) == terms(run.config) and len(ours) == len(theirs)
        return alike and other.config.leverage != run.config.leverage and np.allclose(ours, theirs, SAME, 0)

    return next(filter(is_paired, runs), None)


def select(runs: Group) -> Group:
    runs = runs.scored().alike("n", families=FAMILIES)
    return runs.only(lambda run: _partner(run, runs), "no run has its trials with the other leverage")


def _pairs(runs: Group) -> dict[str, list[Pair]]:
    """By setting, in the order of n."""
    families = runs.where(lambda run: run.config.leverage == "exact").families("n")
    names = Group(family[0] for family in families).names("n", "signal")
    return {
        name: [Pair(run, other) for run in sorted(family, key=size) if (other := _partner(run, runs))]
        for name, family in zip(names, families, strict=True)
    }


def finding(runs: Group) -> Finding:
    by_setting = _pairs(runs)
    worst = min((pair for pairs in by_setting.values() for pair in pairs), key=lambda pair: pair.same_round)
    how = "mostly picks the same round as" if worst.same_round > 0.5 else "often picks another round than"
    evidence = (
        f"They agree least at {Group([worst.exact]).setting()}: in {percent(worst.same_round)} of trials."
    )
    table = [
        {
            "setting": name,
            "n": shown(size(pair.exact)),
            "RMS gap, worst round": rounded(pair.gap, 2),
            "times n": rounded(pair.gap * size(pair.exact), 2),
            "same round picked": percent(pair.same_round),
            "regret, exact": rounded(pair.exact.selection.regret),
            "change with expected": str(
                mean_over_trials(pair.exact, single_regrets(pair.expected) - single_regrets(pair.exact))
            ),
        }
        for name, pairs in by_setting.items()
        for pair in pairs
    ]
    return Finding(f"iGCV with expected leverage {how} exact iGCV", evidence, table)


def figure(runs: Group, figure: Figure) -> None:
    (ax,) = drawing.panels(figure, 1, runs.setting("n"))
    for i, (name, pairs) in enumerate(_pairs(runs).items()):
        sizes = [size(pair.exact) for pair in pairs]
        drawing.line(
            ax,
            i,
            sizes,
            [pair.noise for pair in pairs],
            marker=".",
            linestyle=":",
            label=f"{name}: iGCV's own spread",
        )
        drawing.line(
            ax,
            i,
            sizes,
            [pair.gap for pair in pairs],
            marker="o",
            markersize=3.2,
            label=f"{name}: gap between the two",
        )
    ax.set(xlabel="n", ylabel="root mean square over trials")
    drawing.log_axis(ax, "x")
    drawing.log_axis(ax, "y")
    drawing.legend_beside(ax)


EXPERIMENT = Experiment(labels=("leverage",), select=select, finding=finding, figure=figure)
