"""The gain from self-training, by how fast the spectrum and the signal decay."""

import math
from itertools import pairwise

from matplotlib.figure import Figure

from selftrain.configs.fields import PowerLaw
from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import risk_at, theory_gain, theory_least, theory_round
from selftrain.experiments.kit.group import Group, Lacking, alpha
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import ABSENT, count, percent, power_law_signal, shown
from selftrain.tables.view import Run


def signal_decay(run: Run) -> float:
    signal = run.config.signal
    return signal.alpha if isinstance(signal, PowerLaw) else math.nan


def select(runs: Group) -> Group:
    runs = runs.plain().power_laws().only(lambda run: signal_decay(run) >= 0, "not a power-law signal")
    return (
        runs.with_theory()
        .past_best()
        .alike("covariance", "signal")
        .along(lambda run: (alpha(run), signal_decay(run)), None)
    )


def _trend(lines: dict[float, Group], what: str) -> str | None:
    """How the gain goes along every one of these lines through the grid, if any has two points."""
    changes = [theory_gain(b) - theory_gain(a) for line in lines.values() for a, b in pairwise(line)]
    rises, falls = any(change > 0 for change in changes), any(change < 0 for change in changes)
    if rises == falls:
        return f"has no one direction as the {what} decays faster" if changes else None
    return f"{'grows' if rises else 'shrinks'} as the {what} decays faster"


def _cell(run: Run) -> str:
    return f"{percent(theory_gain(run))} at round {theory_round(run)}"


def finding(runs: Group) -> Finding:
    by_spectrum, by_signal = runs.by(alpha), runs.by(signal_decay)
    trends = list(filter(None, [_trend(by_signal, "spectrum"), _trend(by_spectrum, "signal")]))
    if not trends:
        raise Lacking("no two runs differ in just one of the two decays")
    conclusion = f"The gain {', and '.join(trends)}"
    gains = list(map(theory_gain, runs))
    evidence = (
        f"By theory, the best round removes from {percent(min(gains))} to {percent(max(gains))} of the risk "
        f"({runs.setting()})."
    )
    wins = runs.where(lambda run: theory_least(run) < run.selection.tuned_ridge_risk)
    notes = (
        "A steeper spectrum also changes the first fit's risk, so a larger gain need not be a better model: "
        f"the best round beats one tuned ridge fit in {len(wins)} of {count(len(runs), 'setting')}."
    )
    table = [
        {"α": shown(exponent)}
        | {power_law_signal(decay): ABSENT for decay in by_signal}
        | {power_law_signal(signal_decay(run)): _cell(run) for run in row}
        for exponent, row in by_spectrum.items()
    ]
    return Finding(conclusion, evidence, table, notes)


def figure(runs: Group, figure: Figure) -> None:
    left, right = drawing.panels(figure, 2, runs.setting())
    for i, (decay, line) in enumerate(runs.by(signal_decay).items()):
        exponents = list(map(alpha, line))
        drawing.line(
            left, i, exponents, list(map(theory_gain, line)), marker=".", label=power_law_signal(decay)
        )
        drawing.line(right, i, exponents, list(map(theory_least, line)))
        drawing.estimates(right, i, exponents, [risk_at(run, theory_round(run)) for run in line])
    left.set(xlabel="the spectrum's decay α", ylabel="share of the risk removed", ylim=(-0.03, 1))
    right.set(xlabel="the spectrum's decay α", ylabel="risk at the best round")
    drawing.log_axis(right, "y")
    figure.legend(loc="outside right center")


EXPERIMENT = Experiment(labels=("decay",), select=select, finding=finding, figure=figure)
