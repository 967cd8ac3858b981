"""Labelled rows that turn up again among the unlabelled ones."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from selftrain.generator.spectrum import Array
from selftrain.own_data.limits import CHANCE

RESOLUTION = 1e-5  # of a row's key, in its standard deviations: coarse enough to match a float32 copy
MOST_SHARED = 0.1  # of the labelled rows; a few shared ones move the mean of the errors little


class Overlap:
    """Compares each batch with the labelled rows X, by one random projection of every row.

    Discrete features make equal rows by chance. Such pairs fall within X or a batch as readily as between
    them, so only an excess between them counts.
    """

    def __init__(self, X: Array) -> None:
        spread = np.ptp(X, axis=0)
        self._direction = np.random.default_rng(0).standard_normal(len(spread))
        self._direction /= np.where(spread > 0, spread, np.inf)
        self._direction /= RESOLUTION * np.std(X @ self._direction) or 1
        self._labelled, self._batches = self._keys(X), list[Array]()

    def _keys(self, rows: Array) -> Array:
        return np.rint(rows @ self._direction)

    def see(self, batch: Array) -> None:
        """Take in a batch. One number is kept for each of its rows."""
        self._batches.append(self._keys(batch))

    def labelled(self, rows: Array) -> NDArray[np.bool_]:
        """Which of the rows are in X."""
        return np.isin(self._keys(rows), self._labelled)

    def shared(self) -> int:
        """How many labelled rows were in a batch; or 0, if they are few or chance explains them."""
        n, unlabelled = len(self._labelled), np.sort(np.concatenate(self._batches))
        copies = unlabelled.searchsorted(self._labelled, "right") - unlabelled.searchsorted(self._labelled)
        if (count := int(np.count_nonzero(copies))) <= MOST_SHARED * n:
            return 0
        sets, between = [self._labelled, *self._batches], int(copies.sum())
        equal = between + sum(map(_equal_pairs, sets))
        # Twice the odds that chance gives, as the pairs of a common row are not independent.
        odds = 2 * n * len(unlabelled) / max(sum(math.comb(len(keys), 2) for keys in sets), 1)
        return count if bdtrc(between - 1, equal, odds / (1 + odds)) < CHANCE else 0


def _equal_pairs(keys: Array) -> int:
    _, counts = np.unique(keys, return_counts=True)
    return int(counts @ (counts - 1)) // 2
