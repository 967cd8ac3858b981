"""Where self-training helps, over spike strength, ρ and noise. It reads the exact curves, not the trials."""

from math import nan

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from selftrain.experiments.kit import judging, maps
from selftrain.experiments.kit.estimates import theory_gain, theory_least, theory_round
from selftrain.experiments.kit.group import Group, rho, sigma, spike
from selftrain.experiments.kit.parts import EARLIER_CARD, Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import ABSENT, count, percent, rounded, shown
from selftrain.tables.view import Run

PAPERS_SPIKE, PAPERS_RHO = 25, 2  # an example is taken as near to these as may be


def _is_cut_off(run: Run) -> bool:
    return theory_round(run) == run.config.T


def finding(runs: Group) -> Finding:
    spiked = maps.over_the_bulk(runs)
    helped = spiked.where(theory_round)
    if len(helped) == len(spiked):
        conclusion = "Self-training helps in every setting tried"
    else:
        conclusion = (
            "Self-training does not always help" if helped else "Self-training helps in no setting tried"
        )
    noise, quietest = next(iter(spiked.by(sigma).items()))
    evidence = (
        f"With the least noise tried (σ = {shown(noise)}), round 0 is already the best in "
        f"{percent(1 - len(quietest.where(theory_round)) / len(quietest))} of a grid of s and ρ."
    )
    notes = (
        f"The grid has {count(len(spiked), 'run')} with s > 1, at {runs.setting()}. Best rounds come from "
        f"the theory at that n, so no cell is Monte Carlo noise; {len(spiked.where(_is_cut_off)) or 'none'} "
        "still fall at their last round."
    )
    if flat := runs.where(lambda run: spike(run) <= 1):
        turning = flat.where(lambda run: not np.isclose(run.curve.theory_R[-1], theory_least(run), atol=0))
        notes += (
            f" Of the {len(flat):,} more with s ≤ 1, which the figure omits, "
            f"{len(turning.where(theory_round)) or 'none'} fall and then rise."
        )
    table = []
    for noise, cells in spiked.by(sigma).items():
        gains = [theory_gain(run) for run in cells.where(theory_round)]
        table.append(
            {
                "σ": shown(noise),
                "settings where a later round is best": percent(len(gains) / len(cells)),
                "median risk removed there": percent(float(np.median(gains))) if gains else ABSENT,
                "latest best round": shown(max(map(theory_round, cells))),
            }
        )
    return Finding(conclusion, evidence, table, notes)


def figure(runs: Group, figure: Figure) -> None:
    spiked = maps.over_the_bulk(runs)
    latest = max(2, *map(theory_round, spiked))
    layers = [
        maps.Layer(
            "best round", lambda run: theory_round(run) or nan, LogNorm(1, latest), [1, 3, 10, 30, 100]
        ),
        maps.Layer(
            "share of the risk removed", lambda run: theory_gain(run) or nan, Normalize(0, 1), cmap="cividis"
        ),
    ]
    maps.draw_atlas(spiked, figure, layers)
    figure.suptitle(f"{spiked.setting('sigma')}. Grey: round 0 is best.")


def _with_spike(runs: Group) -> Group:
    return maps.over_the_bulk(runs.one_spike()).large()


def always_a_u(runs: Group) -> Measured:
    cases = [judging.decided(not _is_cut_off(run), theory_round(run) == 0) for run in runs]
    text = (
        f"by the theory at their own n, {cases.count(True):,} of {count(len(runs), 'run')} have a U, "
        f"{cases.count(False):,} are best at round 0, and {cases.count(None):,} end too soon to say"
    )
    if rising := runs.where(lambda run: theory_round(run) == 0):
        run = min(
            rising, key=lambda run: (abs(spike(run) - PAPERS_SPIKE), abs(rho(run) - PAPERS_RHO), sigma(run))
        )
        first, second = map(rounded, run.curve.theory_R[:2])
        text += f". At {Group([run]).setting()}, the first round takes the risk from {first} to {second}"
    return Measured(text, cases)


def variance_decays(runs: Group) -> Measured:
    cases = [bool((np.diff(run.curve.theory_V) <= 0).all()) for run in runs]
    in_the_limit = runs.where(lambda run: (np.diff(run.curve.closed_form_V) > 0).any())
    text = (
        f"by the theory at their own n, V rises in some round of {cases.count(False):,} of "
        f"{count(len(runs), 'run')}, and by Theorem 3.2 in {len(in_the_limit):,}"
    )
    return Measured(text, cases)


EXPERIMENT = Experiment(
    labels=("atlas",),
    select=maps.grid,
    finding=finding,
    figure=figure,
    headline=True,
    claims=[
        Claim("Any s > 1 gives a U-shaped risk", EARLIER_CARD, _with_spike, always_a_u),
        Claim("Variance decays with every round", EARLIER_CARD, _with_spike, variance_decays),
    ],
)
