"""A run with no theory, simulated again with its new setting made harmless, against the plain run."""

import math
from typing import Any

import numpy as np

from selftrain.configs import Config, parse_config
from selftrain.configs.support import OBSERVERS
from selftrain.errors import InputError
from selftrain.generator.spectrum import Array
from selftrain.generator.summary import summarise
from selftrain.validator.invariants import rounding_error
from selftrain.validator.outcome import Outcomes, check, left_out, within
from selftrain.validator.subject import Subject

TRIALS = 2
KEEPS_ALL = math.nextafter(1, 0)  # a share that sends the rows through the filter, which then drops none
# By design: what makes round 1 that of a fresh run, or else leaves the model as round 0 made it.
NEUTRAL: dict[str, dict[str, Any]] = {
    "fresh": {},
    "reused": {},
    "labelled": {"ridge_fresh": 0, "pseudo_label_sigma": 0},
    "accumulate": {"ridge": 0, "ridge_fresh": 0, "pseudo_label_sigma": 0},
}


@check(
    "neutral setting",
    "A run with no theory starts as the plain run does, trial by trial. Simulated again through the same "
    "code with its own setting made neutral, it gives the plain run's risks.",
)
def neutral_setting(subject: Subject) -> Outcomes:
    run, config = subject.run, subject.config
    if subject.theories.equivalent:
        return
    fields = config.model_dump(exclude=set(OBSERVERS)) | {"trials": min(TRIALS, config.trials), "T": 0}
    plain = {"design": "fresh", "keep_share": 1}
    first = _distances(parse_config(fields | plain))
    published = np.sqrt(np.abs(run.by_trial(run.trials.risk).T[:TRIALS, :1]))
    yield within("√risk of the first trials", first, published, rounding_error(config, first.max() ** 2))

    fields |= NEUTRAL[config.design] | {"T": 1, "keep_share": KEEPS_ALL if config.keep_share < 1 else 1}
    stands_still = bool(NEUTRAL[config.design])
    try:
        neutral = parse_config(fields)
        reference = parse_config(fields | plain | {"T": 0 if stands_still else 1})
    except InputError:
        yield left_out("the neutral setting is not a valid config")
        return
    expected = _distances(reference)
    tolerance = rounding_error(neutral, expected.max() ** 2)
    yield within("√risk at the neutral setting", expected, _distances(neutral), tolerance)


def _distances(config: Config) -> Array:
    """The square root of the risk, by trial and round."""
    return np.sqrt(summarise(config, range(config.trials)).kept["risk"].T)
