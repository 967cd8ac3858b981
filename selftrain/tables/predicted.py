"""A run's columns that need no simulation."""

from math import nan
from typing import NamedTuple

import numpy as np

from selftrain.configs import Config
from selftrain.generator import theory
from selftrain.generator.spectrum import null_risk, signal_of
from selftrain.generator.stopping.scores import best_round
from selftrain.tables.schema import MAX_DIRECTIONS, Floats, Ints, Predicted, PredictedChoice, RunFacts


class Prediction(NamedTuple):
    by_round: Predicted
    choice: PredictedChoice
    facts: RunFacts
    survival: Floats  # by round and followed direction


def followed_directions(config: Config) -> Ints:
    """The spikes that the `directions` table follows."""
    spikes = len(config.spikes or ())
    return np.flatnonzero(signal_of(config)[:spikes] if spikes > 1 else ())[:MAX_DIRECTIONS]


def predict(config: Config) -> Prediction:
    absent = theory.Curves(*np.full((2, config.T + 1), nan))
    exact, closed = theory.exact_mean(config), theory.closed_form(config)
    equivalent = theory.deterministic_equivalent(config)
    approximate = equivalent.curves if equivalent else None
    source, best = ("exact", exact) if exact else ("equivalent", approximate)
    by_round = Predicted(
        t=np.arange(config.T + 1),
        theory_R=(best or absent).risk,
        theory_B=(best or absent).bias,
        theory_V=(best or absent).variance,
        theory_source=source if best else None,
        closed_form_R=(closed or absent).risk,
        closed_form_B=(closed or absent).bias,
        closed_form_V=(closed or absent).variance,
        equivalent_R=(approximate or absent).risk,
        equivalent_B=(approximate or absent).bias,
        exact_R=(exact or absent).risk,
    )
    tuned = theory.tuned_ridge(config)
    choice = PredictedChoice(
        t_star_theory=int(best_round(best.risk)) if best else None,
        t_star_closed_form=int(best_round(closed.risk)) if closed else None,
        tuned_ridge=tuned.ridge,
        tuned_ridge_risk=tuned.risk,
    )
    facts = RunFacts(null_risk=null_risk(config), kappa=equivalent.kappa if equivalent else nan)
    followed = followed_directions(config)
    survival = equivalent.survival[:, followed] if equivalent else np.full((config.T + 1, len(followed)), nan)
    return Prediction(by_round, choice, facts, survival)
