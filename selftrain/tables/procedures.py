"""The rows that `score_procedures` gives for one run."""

from collections.abc import Iterator, Mapping

import numpy as np

from selftrain.configs import Config
from selftrain.generator import intervals
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.scores import best_round, best_simulated
from selftrain.generator.theory import Theories
from selftrain.tables.schema import Procedure

SELF_TRAINING, TUNED_RIDGE = "self_training", "tuned_ridge"


def compared(
    config: Config, theories: Theories, risks: Mapping[str, Array]
) -> Iterator[tuple[str, Procedure]]:
    """Each procedure against self-training's best round, from its risks by trial and round.

    The tails of a user's procedure are unknown, so it gets the skewness of self-training in the same round.
    """
    ours = risks[SELF_TRAINING]
    best = (
        best_round(theories.best_curves.risk) if theories.best else best_simulated(config, ours.mean(axis=0))
    )
    skewness = intervals.skewness_bound(config)
    for name, risk in risks.items():
        t = np.arange(risk.shape[1])
        own_skewness = skewness[np.minimum(t, config.T)]
        has_error = ~np.isnan(intervals.interval_factor(own_skewness, config.trials))

        differences = risk - ours[:, best, None]
        difference = differences.mean(axis=0)
        differing = np.count_nonzero(differences, axis=0)  # the trials that the interval rests on
        factor = intervals.interval_factor(np.maximum(own_skewness, skewness[best]), differing)
        half = factor * _standard_error(differences)
        yield (
            "procedures",
            Procedure(
                procedure=name,
                t=t,
                risk=risk.mean(axis=0),
                risk_se=np.where(has_error, _standard_error(risk), np.nan),
                difference=difference,
                difference_low=difference - half,
                difference_high=difference + half,
            ),
        )


def _standard_error(by_trial: Array) -> Array:
    return np.asarray(by_trial.std(axis=0) / np.sqrt(len(by_trial) - 1 or np.nan))
