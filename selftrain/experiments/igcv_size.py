"""The round that iGCV chooses, and what that choice costs, as n grows."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import Experiment
from selftrain.experiments.kit.drawing import COLOURS, by_round, draw, log_axes, panels
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import Z, interval, share
from selftrain.generator.rounds import best_round


def figure(runs: Group, figure: Figure) -> None:
    left, right = panels(figure, 2, runs.setting())
    for i, run in enumerate(runs):
        shares = np.bincount(best_round(run.by_trial("igcv")), minlength=run.T + 1) / run.trials
        x, se = run.curve.t + 0.8 * (i + 0.5) / len(runs) - 0.4, np.sqrt(shares * (1 - shares) / run.trials)
        left.bar(
            x,
            shares,
            0.8 / len(runs),
            yerr=Z * se,
            color=COLOURS[i],
            label=f"n = {run.n:,}",
            error_kw={"linewidth": 0.7},
        )
    by_round(left, "share of trials that stop there")
    left.set_ylim(bottom=0)
    left.legend()
    draw(
        right, 6, [run.n for run in runs], None, [run.regret for run in runs], [run.regret_se for run in runs]
    )
    right.set(xlabel="n", ylabel="mean regret", ylim=(0, None))
    log_axes(right, "x")


def finding(runs: Group) -> str:
    return " ".join(
        f"At n = {run.n:,}, iGCV picks a trial's best round in {share(run, 'share_exact')} of "
        f"trials, with a regret of {interval(run.regret, run.regret_se)}."
        for run in runs[:: len(runs) - 1 or 1]
    )


EXPERIMENT = Experiment(
    "iGCV as n grows",
    order=61,
    select=lambda runs: runs.of("igcv_size").where(igcv=True).along("n"),
    finding=finding,
    figure=figure,
)
