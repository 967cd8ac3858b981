"""What every engine returns for a block of trials, and where its randomness comes from."""

import numpy as np

from selftrain.generator.spectrum import Array

# Measures by name, with rounds on the first axis and trials on the last. Every engine gives `risk` and
# `error`, whose middle axis holds √λ_j (β̂_j − β_j) for each direction j that carries signal.
# The dense engine adds `residual`, `move` and, if asked, `igcv`.
Block = dict[str, Array]


def stream(seed: int, *key: int) -> np.random.Generator:
    """An independent random stream for each key."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))
