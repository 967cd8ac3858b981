"""Iterated GCV on power laws, whose minimum grows wider and flatter with α."""

from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.group import Group, alpha, size
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.scoring import draw_regret, igcv_cells, relative_regret
from selftrain.experiments.kit.words import percent, shown

FAMILIES = 2
CHEAP = 0.25  # of the risk: a miss that adds less is called cheap


def finding(runs: Group) -> Finding:
    hardest = min(runs, key=lambda run: run.selection.share_exact)
    dearest = max(runs, key=relative_regret)
    finds = "often misses" if hardest.selection.share_exact_high < 0.5 else "may find"
    cost = "at little cost" if relative_regret(dearest) < CHEAP else "and a miss can be dear"
    evidence = (
        f"It finds it in {percent(hardest.selection.share_exact)} of trials at "
        f"{Group([hardest]).setting()}, and over these runs it adds at most "
        f"{percent(relative_regret(dearest))} to the risk."
    )
    ordered = sorted(runs, key=lambda run: (size(run), alpha(run)))
    table = [{"α": shown(alpha(run)), "n": shown(size(run))} | igcv_cells(run) for run in ordered]
    return Finding(f"On a power law iGCV {finds} the very best round, {cost}", evidence, table)


def figure(runs: Group, figure: Figure) -> None:
    left, right = drawing.panels(figure, 2)
    largest, family = max(runs, key=size), max(runs.families("covariance"), key=len)
    drawing.draw_igcv(left, largest)
    left.set_title(Group([largest]).setting())
    draw_regret(right, 1, Group(sorted(family, key=alpha)), alpha)
    right.set(
        title=family.setting("covariance"),
        xlabel="the spectrum's decay α",
        ylim=(0, 1.25 * right.get_ylim()[1]),
    )
    left.legend()
    right.legend()


EXPERIMENT = Experiment(
    labels=("igcv_power_law", "igcv_alpha"),
    select=lambda runs: runs.power_laws().scored().alike("covariance", families=FAMILIES),
    finding=finding,
    figure=figure,
)
