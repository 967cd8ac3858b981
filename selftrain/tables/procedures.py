"""The rows that `score_procedures` gives for one run, and the paired interval of both scorers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from selftrain.configs import Config
from selftrain.generator import intervals
from selftrain.generator.spectrum import Array, rounding_floor
from selftrain.generator.stopping.scores import TIE
from selftrain.tables.schema import Procedure


class Paired(NamedTuple):
    """Mean differences, with their standard errors and 95% intervals where the trials are enough."""

    mean: Array
    se: Array
    low: Array
    high: Array


def paired(config: Config, risks: Array, baseline: Array, skewness: ArrayLike) -> Paired:
    """Each column of `risks` less the baseline's risk. Both have a row for each trial."""
    differences = risks - baseline[:, None]
    # The same model, reached by other arithmetic, must not win or lose by its rounding.
    differences[np.abs(differences) <= TIE * risks + rounding_floor(config)] = 0
    # As with regret, the interval rests on the trials in which the difference is not 0.
    factor = intervals.interval_factor(skewness, np.count_nonzero(differences, axis=0))
    mean, se = differences.mean(axis=0), _standard_error(differences, factor)
    return Paired(mean, se, mean - factor * se, mean + factor * se)


def compared(
    config: Config, risks: Mapping[str, Array], baseline: str, baseline_t: int, at_horizon: bool
) -> Iterator[tuple[str, Procedure]]:
    """Each procedure against one round of the baseline, from their risks by trial and round.

    The tails of a user's procedure are unknown, so it gets the skewness of self-training in the same round.
    """
    skewness = intervals.skewness_bound(config)
    baseline_skewness = skewness[min(baseline_t, config.T)]
    for name, risk in risks.items():
        t = np.arange(risk.shape[1])
        own_skewness = skewness[np.minimum(t, config.T)]
        factor = intervals.interval_factor(own_skewness, config.trials)
        larger_skewness = np.maximum(own_skewness, baseline_skewness)
        difference = paired(config, risk, risks[baseline][:, baseline_t], larger_skewness)
        rows = Procedure(
            procedure=name,
            t=t,
            risk=risk.mean(axis=0),
            risk_se=_standard_error(risk, factor),
            difference=difference.mean,
            difference_low=difference.low,
            difference_high=difference.high,
            baseline=baseline,
            baseline_t=baseline_t,
            at_horizon=at_horizon,
            interval_factor=factor,
        )
        yield "procedures", rows


def _standard_error(by_trial: Array, factor: Array) -> Array:
    """It is withheld wherever the interval's `factor` is."""
    error = by_trial.std(axis=0) / np.sqrt(len(by_trial) - 1 or np.nan)
    return np.where(np.isnan(factor), np.nan, error)
