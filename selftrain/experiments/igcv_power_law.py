"""Iterated GCV where the minimum is wide and flat."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import Experiment
from selftrain.experiments.kit.drawing import draw_igcv, panels
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.measures import best, interval, share


def figure(runs: Group, figure: Figure) -> None:
    (ax,) = panels(figure, 1, Group(runs[:1]).setting())
    draw_igcv(ax, runs[0])
    ax.legend()


def finding(runs: Group) -> str:
    run = runs[0]
    return (
        f"The mean risk is least at round {best(run)}, and mean iGCV at round {run.t_star_igcv}. "
        f"Single trials stop within one round of their best in {share(run, 'share_within_1')} "
        "of cases, "
        f"with a regret of {interval(run.regret, run.regret_se)} on a best risk of {run.best_risk:.2f}."
    )


EXPERIMENT = Experiment(
    "iGCV on a power law",
    order=63,
    select=lambda runs: runs.of("igcv_power_law").where(igcv=True, covariance="power_law"),
    finding=finding,
    figure=figure,
)
