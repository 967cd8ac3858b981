"""The values that others have published, beside ours."""

import math
from collections.abc import Callable

import numpy as np

from selftrain.experiments.kit import judging
from selftrain.experiments.kit.estimates import risk_at
from selftrain.experiments.kit.group import Group, Lacking
from selftrain.experiments.kit.parts import EARLIER_CARD, Case, Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import count, rounded
from selftrain.validator import logbook

PRINTED = ("formula", "solver")  # entries that a formula of ours should give to the last digit
THEIR_TRIALS = 6


def _at(*names: str) -> Callable[[Group], Group]:
    entries = [entry for name in names for entry in logbook.entries(name)]
    return lambda runs: runs.only(lambda run: any(entry.matches(run) for entry in entries), "another setting")


def _digits(entry: logbook.Entry, values: object, more: int = 0) -> str:
    places = more - round(math.log10(entry.precision))
    return ", ".join(f"{value:.{places}f}" for value in np.atleast_1d(values))  # type: ignore[call-overload]


def _compared(entry: logbook.Entry, runs: Group) -> tuple[str, Case]:
    """Our values, and whether they are theirs. Rounds that no run reaches leave the case undecided."""
    _, theirs, ours = max(entry.pairs(runs), key=lambda pair: len(pair[2]))
    differs = not (np.abs(ours - theirs) <= entry.precision / 2).all()
    return _digits(entry, ours, more=1), judging.decided(len(ours) == len(entry.values), differs)


def finding(runs: Group) -> Finding:
    entries = [entry for name in PRINTED for entry in logbook.entries(name) if runs.where(entry.matches)]
    results = [_compared(entry, runs) for entry in entries]
    differing = [case for _, case in results].count(False)
    conclusion = (
        "Some values that others have printed differ from ours"
        if differing
        else "Our formulas give the values that others have printed"
    )
    table = [
        {"value": entry.what, "source": entry.source, "theirs": _digits(entry, entry.values), "ours": ours}
        for entry, (ours, _) in zip(entries, results, strict=True)
    ]
    return Finding(
        conclusion, f"Of {count(len(entries), 'comparison')}, {differing} differ in a printed digit.", table
    )


def _printed(name: str) -> Callable[[Group], Measured]:
    def measure(runs: Group) -> Measured:
        texts, cases = zip(*(_compared(entry, runs) for entry in logbook.entries(name)), strict=True)
        return Measured("; ".join(texts), cases)

    return measure


def six_trials(runs: Group) -> Measured:
    """They are one noisy sample, so the yardstick is the spread of a six-trial mean."""
    (entry,) = logbook.entries("six_trials")
    run, theirs, ours = max(entry.pairs(runs), key=lambda pair: (len(pair[2]), pair[0].config.trials))
    spread = run.curve.sim_se[: len(ours)] * math.sqrt(run.config.trials / THEIR_TRIALS + 1)
    if np.isnan(spread).any():
        return Measured("our run has too few trials to give the spread of such a mean", [None])
    t = int((np.abs(theirs - ours) / spread).argmax())
    differs = (np.abs(theirs - ours) > judging.band(len(ours), run) * spread + entry.precision / 2).any()
    text = (
        f"furthest at t = {t}: {theirs[t]} against our {risk_at(run, t)}, where such a mean has a standard "
        f"error of {rounded(spread[t], 1)}"
    )
    return Measured(text, [judging.decided(len(ours) == len(entry.values), differs)])


def _claim(statement: str, name: str, measure: Callable[[Group], Measured]) -> Claim:
    def with_their_values(runs: Group) -> Measured:
        theirs, measured = "; ".join(_digits(entry, entry.values) for entry in entries), measure(runs)
        return measured._replace(text=f"Theirs: {theirs}. Ours: {measured.text}")

    entries = logbook.entries(name)
    return Claim(statement, entries[0].source, _at(name), with_their_values)


def _out_of_reach(runs: Group) -> Measured:
    raise Lacking("we could not reach that logbook, and claim no comparison with it")


EXPERIMENT = Experiment(
    labels=("logbook",),
    select=_at(*PRINTED),
    finding=finding,
    claims=[
        _claim("The printed closed-form risks at s = 5, n = 400, p = 800", "formula", _printed("formula")),
        _claim("Those risks as a mean of six simulated trials", "six_trials", six_trials),
        _claim("The printed κ and first risk at s = 25, n = 100, p = 200", "solver", _printed("solver")),
        Claim(
            "Verified to 0.000 against the logbook Eishaan/repro-self-training-denoising-forgetting",
            EARLIER_CARD,
            lambda runs: runs,
            _out_of_reach,
        ),
    ],
)
