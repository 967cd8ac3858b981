"""Labelled rows that repeat, exactly or nearly, and so give each other's labels away."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtr, bdtrc

from selftrain.generator.fits.residuals import ResidualMap, Rows
from selftrain.generator.spectrum import Array
from selftrain.own_data.limits import FEWEST_NEW_ROWS, LEAST_RATIO

SAMPLE = 64  # rows, which give the share that have twins with a standard error of 0.06 at most
ROWS_PER_COLUMN = 20  # past this the mean leverage is under 0.05, so a twin moves an error by less
ROUNDING = 1e-12  # of a squared distance, as a share of the rows' squared norms
# In squared distance: a row's twins are at most half as far from it as any other row.
GAP = 4
# Without unlabelled rows to show what is usual, twins that are any farther or more may be a true cluster.
UNCONFIRMED_GAP, UNCONFIRMED_MOST = 25, 10
LEVEL = 0.01  # of each of two binomial tests, which must agree


class Twins:
    """Those among the labelled rows X. `new` is a sample of the unlabelled rows, and may be empty."""

    def __init__(self, X: Array, new: Array) -> None:
        self._X, self._new = X, new if len(new) >= FEWEST_NEW_ROWS else None
        self._gap, self._most = GAP, len(X) // 3
        if self._new is None:
            self._gap, self._most = UNCONFIRMED_GAP, min(self._most, UNCONFIRMED_MOST)
        self._sample = np.random.default_rng(0).permutation(len(X))[:SAMPLE]
        matter = self._most > 0 and len(X) <= ROWS_PER_COLUMN * X.shape[1]
        # For each sampled row that has twins: that row, followed by them.
        self._sets = self._twin_sets(self._sample) if matter else []

    def flatter(self, residual_map: ResidualMap, y: Array) -> bool:
        """Whether leave-one-out is too hopeful because of twins that a new row would not have."""
        if not self._sets or self._expected(y):
            return False
        rows, alone = [twins[0] for twins in self._sets], residual_map.left_out(y) ** 2
        together = alone.copy()
        together[rows] = [errors[0] ** 2 for errors in residual_map.left_out_together(y, self._sets)]
        if alone[self._sample].sum() >= LEAST_RATIO * together[self._sample].sum():
            return False
        if self._copies(y):
            return True
        worse = int(np.count_nonzero(together > alone))
        return bool(bdtrc(worse - 1, len(rows), 0.5) < LEVEL)

    def excess_weight(self, weights: Array) -> float:
        """The share of the rows' total weight that those with twins hold, less their share of the rows."""
        rows = [twins[0] for twins in self._sets]
        return float(weights[rows].sum() / weights[self._sample].sum()) - len(rows) / len(self._sample)

    def labels(self) -> Rows:
        """For every row, a number that it shares with its twins."""
        n = len(self._X)
        blocks = np.array_split(np.arange(n), -(-n // SAMPLE))
        pairs = np.array([(s[0], twin) for block in blocks for s in self._twin_sets(block) for twin in s])
        links = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(n, n))
        return connected_components(links, directed=False)[1].astype(np.intp)

    def _copies(self, y: Array) -> bool:
        """Whether each row shares its label with its nearest twin, and not merely as two of a class do."""
        rows, nearest = np.transpose([twins[:2] for twins in self._sets])
        telling = len(np.unique(y)) >= len(y) / 2 or np.array_equal(self._X[rows], self._X[nearest])
        return telling and np.array_equal(y[rows], y[nearest])

    def _expected(self, y: Array) -> bool:
        """Whether new rows have twins among the labelled ones too, as with discrete features."""
        if self._new is None:  # equal rows with unequal labels are a category, and not copies
            pairs = (twins[:2] for twins in self._sets)
            return any(y[i] != y[j] and np.array_equal(self._X[i], self._X[j]) for i, j in pairs)
        theirs = int(np.count_nonzero(self._counts(self._distances(self._new))))
        ours = len(self._sets) / len(self._sample)
        return bool(theirs >= len(self._new) * ours / 2 or bdtr(theirs, len(self._new), ours) >= LEVEL)

    def _twin_sets(self, rows: Rows) -> list[Rows]:
        distances = self._distances(self._X[rows])
        distances[np.arange(len(rows)), rows] = np.inf
        counts = self._counts(distances)
        return [np.append(rows[i], distances[i].argsort()[: counts[i]]) for i in np.flatnonzero(counts)]

    def _counts(self, distances: Array) -> Rows:
        """How many neighbours come before the widest gap in each row's distances, if it is wide enough."""
        nearest = np.sort(distances, axis=1)[:, : self._most + 1]
        gaps = nearest[:, 1:] / nearest[:, :-1]
        return np.where(gaps.max(axis=1) > self._gap, gaps.argmax(axis=1) + 1, 0)

    def _distances(self, rows: Array) -> Array:
        """Squared, from each of `rows` to each labelled row."""
        mean, centred, squares = self._centred
        rows = rows - mean
        distances = np.vecdot(rows, rows)[:, None] + squares - 2 * (rows @ centred.T)
        return np.asarray(distances.clip(ROUNDING * squares.mean() or 1))

    @cached_property
    def _centred(self) -> tuple[Array, Array, Array]:
        mean = self._X.mean(axis=0)
        centred = self._X - mean
        return mean, centred, np.vecdot(centred, centred)
