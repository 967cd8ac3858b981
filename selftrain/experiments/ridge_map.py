"""Where self-training's best round beats one fit with the best ridge. Both are by the equivalent."""

from math import nan

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from selftrain.experiments.kit import maps
from selftrain.experiments.kit.estimates import theory_round
from selftrain.experiments.kit.group import Group
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import count, percent, rounded, shown
from selftrain.tables.view import Run

WIDEST_RATIO = 4  # on the colour scale


def _in_atlas(run: Run) -> bool:
    return run.config.experiment == "atlas"


def select(runs: Group) -> Group:
    runs = (
        runs.plain()
        .with_theory()
        .past_best()
        .only(lambda run: run.selection.tuned_ridge_risk > 0, "ridge has no risk")
    )
    cells = maps.over_the_bulk(maps.grid(Group(runs.only(_in_atlas, "not in the atlas"), runs.left_out)))
    cells.only(theory_round, "round 0 is best")  # or there is no contest
    return Group([*cells, *runs.where(lambda run: not _in_atlas(run))], cells.left_out)


def ratio(run: Run) -> float:
    """Self-training's least risk over tuned ridge's."""
    return float(run.curve.equivalent_R.min() / run.selection.tuned_ridge_risk)


def finding(runs: Group) -> Finding:
    helped, headline = runs.where(_in_atlas).where(theory_round), runs.where(lambda run: not _in_atlas(run))
    beaten = helped.where(lambda run: ratio(run) > 1)
    how = "usually better" if len(beaten) > len(helped) / 2 else "not usually better"
    conclusion = f"One ridge fit, at its best penalty, is {how}"
    evidence = (
        f"It beats the best round in {percent(len(beaten) / len(helped))} of the settings where "
        "self-training helps"
    )
    if headline:
        lost = len(headline.where(lambda run: ratio(run) > 1))
        evidence += f", and in {'every one' if lost == len(headline) else shown(lost)} of our headline runs"
    notes = (
        f"Those are {count(len(helped), 'cell')} of the atlas and {count(len(headline), 'run')} of the "
        "U-shape and the power law. The other gains in this report are against a ridgeless first fit. Here "
        "an oracle picks both the round and λ, and both risks are by the deterministic equivalent."
    )
    strongest = min(helped, key=ratio)
    contests = [*zip(headline.names() if headline else [], headline, strict=True)]
    contests.append((f"the atlas's best case: {Group([strongest]).setting('n')}", strongest))
    table = [
        {
            "setting": name,
            "self-training": rounded(float(np.min(run.curve.equivalent_R))),
            "tuned ridge": rounded(run.selection.tuned_ridge_risk),
            "its λ": rounded(run.selection.tuned_ridge),
        }
        for name, run in contests
    ]
    return Finding(conclusion, f"{evidence}.", table, notes)


def figure(runs: Group, figure: Figure) -> None:
    layer = maps.Layer(
        "self-training's risk over ridge's",
        lambda run: ratio(run) if theory_round(run) else nan,
        LogNorm(1 / WIDEST_RATIO, WIDEST_RATIO),
        [1 / WIDEST_RATIO, 0.5, 1, 2, WIDEST_RATIO],
        "RdBu_r",
    )
    maps.draw_atlas(runs.where(_in_atlas), figure, [layer])
    figure.suptitle("Blue: self-training wins. Red: tuned ridge wins. Grey: round 0 is self-training's best.")


EXPERIMENT = Experiment(
    labels=("atlas", "u_shape", "power_law"), select=select, finding=finding, figure=figure, headline=True
)
