"""Choosing ridge and round together. Dense runs with one seed see the same data, so trials pair up."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import Experiment
from selftrain.experiments.kit.drawing import by_round, draw, draw_risk, log_axes, panels, star
from selftrain.experiments.kit.group import Group, shown
from selftrain.experiments.kit.measures import interval, mean_and_se
from selftrain.generator.rounds import best_round
from selftrain.tables.view import Run


def select(runs: Group) -> Group:
    runs = runs.of("igcv_ridge").where(igcv=True)
    return runs.where(seed=runs[0].seed, trials=runs[0].trials).along("ridge")


def figure(runs: Group, figure: Figure) -> None:
    left, right = panels(figure, 2, runs.setting(), sharey=True)
    for i, run in enumerate(runs):
        table = run.rows["igcv"]
        draw_risk(left, i, run, f"λ = {shown(run.ridge)}", "equivalent_R")
        draw(right, i, table.t, run.curve.equivalent_R, table.igcv_excess, table.igcv_se)
        star(right, i, run.t_star_igcv, table.igcv_excess[run.t_star_igcv])
    by_round(right, "iGCV − σ²")
    log_axes(left, "y")
    figure.legend(loc="outside right center")


def finding(runs: Group) -> str:
    def chosen(among: list[Run], rounds: slice, by: str = "igcv") -> str:
        risk, score = (np.vstack([run.by_trial(name)[rounds] for run in among]) for name in ("risk", by))
        return interval(*mean_and_se(np.take_along_axis(risk, best_round(score)[None], axis=0)[0]))

    every = slice(None)
    return (
        f"On the same {runs[0].trials:,} trials, the mean risk is {chosen(runs, every)} when iGCV picks both "
        f"λ and t, {chosen(runs[:1], every)} when it picks t at λ = {shown(runs[0].ridge)}, and "
        f"{chosen(runs, slice(1))} when it picks λ at t = 0. An oracle gets {chosen(runs, every, 'risk')}."
    )


EXPERIMENT = Experiment(
    "iGCV for ridge and round together", order=62, select=select, finding=finding, figure=figure
)
