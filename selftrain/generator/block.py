"""What every engine returns for a block of trials, and where its randomness comes from."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from selftrain.generator.spectrum import Array

Measure = Literal[
    # From every engine.
    "risk",
    "error",  # its middle axis holds √s_j (β̂_j − β_j), for each direction j that carries signal
    # From an engine that forms the matrices.
    "residual",
    "move",
    # On request: the criterion whose least round a stopping rule picks.
    "igcv",
    "loo",
    "holdout",
    "pooled",
    "pilot",  # the risk of the pooled rule's pilot fit; it has one round
    # For scoring a user's own functions.
    "models",  # its middle axis holds the coefficients
    "own_picks",  # the round that each of the user's rules names, with the rules in place of the rounds
    "tuned_ridge",  # the risk of that fit; it has one round
    # Derived from those by `summary.py`.
    "rise",  # the risk's change from each round to the next
    "igcv_gap",  # iGCV less the risk
    "excess",  # the risk above that of the trial's own best round
    "is_best",  # 1 in the trial's own best round, else 0
    # The same, with one of the run's rules in place of a round.
    "hit",  # 1 if the rule picks the trial's own best round
    "near",  # 1 if it is at most one round off
    "regret",  # the excess at the round that it picks
    "picked_risk",  # the risk there
]

# Rounds lie on the first axis, and trials on the last.
Block = dict[Measure, Array]


def stream(seed: int, *key: int) -> np.random.Generator:
    """An independent random stream for each key."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


def stacked(trials: list[Block]) -> Block:
    """A block, from the measures of single trials."""
    return {name: np.stack([one[name] for one in trials], axis=-1) for name in trials[0]}


def in_batches(sample: Callable[[range], Block], trials: range, size: int) -> Block:
    """A block, from batches of at most `size` trials that are each sampled at once."""
    batches = [sample(trials[start : start + size]) for start in range(0, len(trials), size)]
    return {name: np.concatenate([batch[name] for batch in batches], axis=-1) for name in batches[0]}
