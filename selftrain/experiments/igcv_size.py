"""How often iGCV finds the best round, and what its misses cost, as n grows."""

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.group import Group, size
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.scoring import draw_regret, igcv_cells
from selftrain.experiments.kit.words import percent, shown

FAMILIES = 2


def _families(runs: Group) -> list[Group]:
    return [Group(sorted(family, key=size)) for family in runs.families("n")]


def finding(runs: Group) -> Finding:
    families = _families(runs)
    improves = all(f[0].selection.share_exact_high < f[-1].selection.share_exact_low for f in families)
    conclusion = (
        "iGCV finds the best round more often as n grows"
        if improves
        else "These runs show no clear gain for iGCV as n grows"
    )
    first, last = families[0][0], families[0][-1]
    evidence = f"It does so in {percent(first.selection.share_exact)} of trials at n = {size(first):,}"
    if last is not first:
        evidence += f", and in {percent(last.selection.share_exact)} at n = {size(last):,}"
    table = [
        {"setting": name, "n": shown(size(run))} | igcv_cells(run)
        for name, family in zip(_names(families), families, strict=True)
        for run in family
    ]
    return Finding(conclusion, f"{evidence} ({families[0].setting('n')}).", table)


def _names(families: list[Group]) -> list[str]:
    return Group(family[0] for family in families).names("n")


def figure(runs: Group, figure: Figure) -> None:
    left, right = drawing.panels(figure, 2, runs.setting("n"))
    families = _families(runs)
    for i, (name, family) in enumerate(zip(_names(families), families, strict=True)):
        sizes, scores = list(map(size, family)), [run.selection for run in family]
        low, share, high = np.array(
            [[s.share_exact_low, s.share_exact, s.share_exact_high] for s in scores]
        ).T
        left.errorbar(sizes, share, [share - low, high - share], label=name, **drawing.point_style(i))
        draw_regret(right, i, family, size, f"{name}: " if len(families) > 1 else "")
    left.set(ylabel="share of trials with the best round", ylim=(0, 1.03))
    for ax in (left, right):
        ax.set_xlabel("n")
        drawing.log_axis(ax, "x")
        ax.legend()


EXPERIMENT = Experiment(
    labels=("igcv_size",),
    select=lambda runs: runs.scored().alike("n", families=FAMILIES),
    finding=finding,
    figure=figure,
)
