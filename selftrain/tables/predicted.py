"""A run's columns that need no simulation."""

from math import nan
from typing import NamedTuple

import numpy as np

from selftrain.configs import Config
from selftrain.generator import theory
from selftrain.generator.spectrum import null_risk
from selftrain.generator.stopping.scores import best_round
from selftrain.manifest import FORMAT_VERSION
from selftrain.tables.schema import Predicted, PredictedChoice, RunFacts

# The first formats to withhold these where the equivalent may be far off.
FAR_RIDGE_WITHHELD_SINCE, FAR_ROUNDS_WITHHELD_SINCE = 4, 5


class Prediction(NamedTuple):
    by_round: Predicted
    choice: PredictedChoice
    facts: RunFacts


def predict(
    config: Config, theories: theory.Theories, source: str | None = None, format_version: int = FORMAT_VERSION
) -> Prediction:
    """The columns as that format has them. `theory_*` is the theory named `source`, or else the best."""
    source = source or theories.best
    best = theories.curves(source)
    if best and format_version >= FAR_ROUNDS_WITHHELD_SINCE:
        best = theories.best_curves
    closed, equivalent = theories.closed_form, theories.equivalent
    chosen, limit = _padded(best, config), _padded(closed, config)
    approximate, exact = _padded(theories.curves("equivalent"), config), _padded(theories.exact, config)
    by_round = Predicted(
        t=np.arange(config.T + 1),
        theory_R=chosen.risk,
        theory_B=chosen.bias,
        theory_V=chosen.variance,
        theory_source=source,
        closed_form_R=limit.risk,
        closed_form_B=limit.bias,
        closed_form_V=limit.variance,
        equivalent_R=approximate.risk,
        equivalent_B=approximate.bias,
        exact_R=exact.risk,
    )
    tuned = theories.trusted_ridge if format_version >= FAR_RIDGE_WITHHELD_SINCE else theories.tuned_ridge
    choice = _choice(best, closed, tuned)
    facts = RunFacts(null_risk=null_risk(config), kappa=equivalent.kappa if equivalent else nan)
    return Prediction(by_round, choice, facts)


def _choice(
    best: theory.Curves | None, closed: theory.Curves | None, tuned: theory.TunedRidge | None
) -> PredictedChoice:
    t_star, at_horizon, least, gain = None, None, nan, nan
    if best:
        risk = best.risk
        t_star = int(best_round(risk))
        at_horizon, least = t_star == len(risk) - 1, risk[t_star]
        if risk[0] > 0:
            gain = 1 - least / risk[0]
    return PredictedChoice(
        t_star_theory=t_star,
        t_star_closed_form=int(best_round(closed.risk)) if closed else None,
        tuned_ridge=tuned.ridge if tuned else nan,
        tuned_ridge_risk=tuned.risk if tuned else nan,
        theory_best_risk=least,
        theory_gain=gain,
        theory_at_horizon=at_horizon,
    )


def _padded(curves: theory.Curves | None, config: Config) -> theory.Curves:
    """Curves for every round, with NaN where the theory gives none."""
    if curves and len(curves.bias) > config.T:
        return curves
    padded = np.full((2, config.T + 1), nan)
    if curves:
        padded[:, : len(curves.bias)] = curves
    return theory.Curves(*padded)
