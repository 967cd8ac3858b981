"""Where iGCV finds the best round, and what a miss costs, over spike strength, ρ and noise."""

from dataclasses import replace

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from selftrain.experiments.kit import maps
from selftrain.experiments.kit.estimates import theory_round
from selftrain.experiments.kit.group import Group, sigma
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.scoring import relative_regret
from selftrain.experiments.kit.words import count, percent, series, shown


def select(runs: Group) -> Group:
    return maps.grid(runs.scored().past_best(by=2))  # so that a pick can be more than one round late


def _helped(runs: Group) -> Group:
    """Where round 0 is best the choice is easy, and would flatter the rule."""
    return runs.only(theory_round, "round 0 is best")


def _summary(runs: Group) -> dict[str, str]:
    regrets = list(map(relative_regret, runs))
    return {
        "settings": shown(len(runs)),
        "picks the best round": percent(float(np.mean([run.selection.share_exact for run in runs]))),
        "within one round": percent(float(np.mean([run.selection.share_within_1 for run in runs]))),
        "risk added, median": percent(float(np.median(regrets))),
        "at worst": percent(max(regrets)),
    }


def finding(runs: Group) -> Finding:
    helped = _helped(runs)
    near = float(np.mean([run.selection.share_within_1 for run in helped]))
    how = "always stops" if near == 1 else "usually stops" if near > 0.5 else "often fails to stop"
    conclusion = f"The paper's stopping rule, iGCV, {how} near the best round"
    leverages = runs.by(lambda run: run.config.leverage)
    caveat = " (simulated with its traces approximated)" if "expected" in leverages else ""
    evidence = f"Where self-training helps, it is within one round in {percent(near)} of trials{caveat}."
    worst, hardest = (
        max(helped, key=relative_regret),
        min(helped, key=lambda run: run.selection.share_within_1),
    )
    notes = (
        f"That is the mean over {len(helped):,} of {count(len(runs), 'setting')} at {runs.setting()}, with "
        f"at least {min(run.config.trials for run in runs):,} trials each and {series(leverages)} leverage; "
        f"in the hardest it is {percent(hardest.selection.share_within_1)}. Its regret is largest at "
        f"{Group([worst]).setting('n')}, where it adds {percent(relative_regret(worst))} to the risk."
    )
    if unhelped := runs.where(lambda run: not theory_round(run)):
        harm = max(run.stopping["igcv"].risk / run.curve.sim_risk[0] - 1 for run in unhelped)
        notes += (
            f" In the other {len(unhelped):,}, round 0 is best, and following iGCV adds at most "
            f"{percent(max(harm, 0))} to its risk."
        )
    table = [{"σ": shown(noise)} | _summary(cells) for noise, cells in helped.by(sigma).items()]
    return Finding(conclusion, evidence, [*table, {"σ": "all"} | _summary(helped)], notes)


def figure(runs: Group, figure: Figure) -> None:
    layers = [
        maps.Layer(
            "share of trials with the best round", lambda run: run.selection.share_exact, Normalize(0, 1)
        ),
        maps.Layer(
            "risk added by misses, %",
            lambda run: 100 * relative_regret(run),
            Normalize(0, 100 * max(map(relative_regret, runs)) or 1),
            cmap="magma_r",
        ),
    ]
    maps.draw_atlas(
        runs, figure, [replace(layer, dotted=lambda run: not theory_round(run)) for layer in layers]
    )
    figure.suptitle(f"Stopping by iGCV: {runs.setting('sigma')}. A dot: round 0 is best.")


EXPERIMENT = Experiment(labels=("igcv_atlas",), select=select, finding=finding, figure=figure, headline=True)
