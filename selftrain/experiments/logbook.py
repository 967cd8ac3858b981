"""The values that others have published, as claims."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from selftrain.experiments.kit import EARLIER_CARD, Claim, Experiment, Measured
from selftrain.experiments.kit.group import Group, NoRuns
from selftrain.experiments.kit.measures import band, risk_at, series, worst_gap
from selftrain.validator import logbook


def printed(name: str, runs: Group) -> Measured:
    pairs = [
        (entry, theirs, ours)
        for entry in logbook.entries(name)
        for _, theirs, ours in islice(entry.pairs(runs), 1)
    ]
    if not pairs:
        raise NoRuns
    words = [
        series(f"{value:.{1 - round(np.log10(entry.precision))}f}" for value in ours)
        for entry, _, ours in pairs
    ]
    return Measured(
        "; ".join(words), [(abs(ours - theirs) <= entry.precision / 2).all() for entry, theirs, ours in pairs]
    )


def six_trials(runs: Group) -> Measured:
    """They are one noisy sample, so the yardstick is the spread of a six-trial mean."""
    (entry,) = logbook.entries("six_trials")
    run, theirs, ours = next(entry.pairs(runs.where(**entry.setting)))
    spread = run.curve.sim_std[: len(ours)] * np.sqrt(1 / 6 + 1 / run.trials)
    t, z = worst_gap(theirs, ours, spread)
    return Measured(
        f"furthest at t = {t}: {theirs[t]} against our {risk_at(run, t)}, where a six-trial mean has a "
        f"standard error of {spread[t]:.2f} ({z:.1f} of them apart)",
        abs(theirs - ours) <= band(len(ours), run.trials) * spread + entry.precision / 2,
    )


def _claim(name: str, measure: Callable[[Group], Measured] | None = None) -> Claim:
    entries = logbook.entries(name)
    statement = "; ".join(
        f"{entry.what}: {series(f'{value:.{-round(np.log10(entry.precision))}f}' for value in entry.values)}"
        for entry in entries
    )
    return Claim(statement, entries[0].source, measure or (lambda runs: printed(name, runs)))


EXPERIMENT = Experiment(
    "Outside values",
    order=130,
    select=lambda runs: runs.of("logbook"),
    claims=[
        _claim("formula"),
        _claim("six_trials", six_trials),
        _claim("solver"),
        Claim(
            "Verified to 0.000 against the logbook Eishaan/repro-self-training-denoising-forgetting",
            EARLIER_CARD,
            lambda runs: Measured("we could not reach that logbook, and claim no comparison with it", []),
        ),
    ],
)
