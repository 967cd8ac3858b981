"""Tests for data that would silently spoil a fit, or the estimates of its error.

Leave-one-out takes a labelled row to be as hard to predict from the rest as a new row is. The unlabelled rows
show what a new row is like, so a flaw counts only if it is clearly commoner among the labelled ones.
docs/stopping.md explains each test.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import svdvals
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc, chdtri

from selftrain.errors import InputError
from selftrain.generator.fits.intercept import WithIntercept
from selftrain.generator.fits.residuals import Rows
from selftrain.generator.fits.ridge import Ridge, Singular, factor
from selftrain.generator.spectrum import Array
from selftrain.own_data import arrays

Mask = NDArray[np.bool_]
Count = int | np.integer

SCALE_MARGIN = 100  # a singular value this many times the cut-off is more than rounding in the data
CENTRED_RATIO = 0.8  # centring matters if it shrinks the estimate below this share
CENTRED_CHANCE = 1e-4  # the most that its test may risk of a false alarm
COMMONER_CHANCE = 0.01  # likewise, for the test that a flaw is commoner among the labelled rows
AUDIT_SAMPLE = 64  # rows of each kind are compared, which gives a share to within about 0.06
OVERLAP_SHARE = 0.1  # copies matter if the batches hold more than this share of the labelled rows
OVERLAP_RESOLUTION = 1e-5  # in standard deviations of a row's key: coarse enough to match a float32 copy
NEIGHBOUR_GAP = 4  # in squared distance: a row's neighbours are at most half as far from it as other rows
REPEAT_RATIO = 0.8  # repeats matter if they shrink the estimate below this share
REPEAT_ROWS_PER_COLUMN = 20  # past this the mean leverage is under 0.05, so a repeat gives little away
REPEAT_RARE_LABEL = 0.1  # a label that is on at most this share of the rows is not a class
REPEAT_RICH_ROW = 10  # rows with more unusual cells than this are not equal by chance
DEPENDENT_RATIO = 100  # in squared distance: how much nearer to the rest a dependent row is than a new one
UNEVEN_RATIO = 100  # the most that iGCV's mean weight may be, over the median
UNEVEN_GAP = 25  # in squared distance: real data has the odd pair of neighbours, but few so close
UNEVEN_EXCESS = 0.25  # the share of iGCV's weight that close rows may hold beyond their share of the rows
WILD_RANGES = 10  # how many ranges a wild cell lies outside its column's range among the labelled rows
MARKER_RATIO = 10  # −1 is a marker if it is this many times as common as any other label

CENTRED = (
    "X's columns are centred, so each row follows from the rest and none can stand as held out. "
    "Pass intercept=True"
)
REPEATED = (
    "rows of X repeat, exactly or nearly, and give away each other's labels. Pass `groups`, with one name "
    "for the rows of each source, and use `loo`. If new rows repeat these just as often, pass "
    "groups=range(len(X))"
)
DEPENDENT = (
    "X's rows follow from each other far more closely than the unlabelled rows follow from them, as when "
    "rows are centred by group, or mixed from others. Pass `groups`, with one name for the rows that depend "
    "on each other. Check too that labelled and unlabelled rows have the same units"
)
OVERLAP = (
    "the batches overlap X, so later rounds have seen the rows that are left out. Take the labelled rows out "
    "of `unlabeled`"
)
UNEVEN = (
    "the fit passes through most rows but not through a few, such as repeated ones, so the mean leverage "
    "stands for none of them. Use `loo` and `best_t`"
)


def slopes_of(fit: Ridge | WithIntercept) -> Ridge:
    """The part of a fit that gives the slopes."""
    return fit.slopes if isinstance(fit, WithIntercept) else fit


def factored(name: str, rows: Array, ridge: float, intercept: bool) -> Ridge | WithIntercept:
    """A round's rows, ready to fit any labels. They are refused if units alone would lose a direction."""
    fit = WithIntercept(rows, ridge) if intercept else factor(rows, ridge)
    slopes = slopes_of(fit)
    if not isinstance(slopes, Singular) or slopes.rank in (0, min(slopes.X.shape)):
        return fit
    cut = np.finfo(float).eps * max(slopes.X.shape)
    sizes, used = np.abs(rows).max(axis=0), np.flatnonzero(slopes.X.any(axis=0))
    in_even_units = svdvals(slopes.X[:, used] / sizes[used])
    if np.count_nonzero(in_even_units > SCALE_MARGIN * cut * max(in_even_units[0], 1)) > slopes.rank:
        small, large = used[sizes[used].argmin()], used[sizes[used].argmax()]
        raise InputError(
            f"{name}'s columns have scales too far apart to fit: column {large} reaches {sizes[large]:.2g}, "
            f"and column {small} only {sizes[small]:.2g}. Rescale them, and fit an intercept in place of "
            "a constant column"
        )
    return fit


def centred(first: Ridge | WithIntercept) -> bool:
    """Whether the columns' means were taken out, so that each row is minus the sum of the rest."""
    if isinstance(first, WithIntercept):
        return False
    # Left-out errors shrink by the all-ones direction's share of the residual degrees of freedom.
    share = first.residual_map.scaled(np.ones(len(first.X))).mean() / first.residual_map.scaled_diagonal.sum()
    if (1 - share) ** 2 > CENTRED_RATIO or not (varying := np.ptp(first.X, axis=0) > 0).any():
        return False
    # Half of the squared singular values exceed their median. So for independent rows, the squared norm of
    # their sum is at least about that median times a χ² variate.
    squares, total = svdvals(first.X[:, varying]) ** 2, first.X[:, varying].sum(axis=0)
    return bool(total @ total < np.median(squares) * chdtri(max(len(squares) // 2, 1), 1 - CENTRED_CHANCE))


def unusable(X: Array, pool: Array) -> Mask:
    """Which rows of the pool are wild, or are copies of the labelled rows X."""
    overlap = Overlap(X)
    overlap.see(pool)
    return _wild(X, pool) | (overlap.found() and overlap.copies())


def found_groups(X: Array, Y: Array, pool: Array, first: Ridge | WithIntercept) -> list[Rows]:
    """The labelled rows that must be left out together. A fault that no groups would fix is refused."""
    if centred(first):
        raise InputError("the labelled rows are centred, which makes them dependent; set fit_intercept=True")
    audit = Audit(X, first)
    audit.see(pool)
    if not (groups := audit.repeats(Y)) and audit.dependent():
        raise InputError(f"Leave-one-out is undefined here: {DEPENDENT}")
    return groups


def refuse_marked(Y: Array) -> None:
    """Refuse labels, outputs × n, in which −1 plainly stands for no label."""
    marked = (Y == -1).all(axis=0)
    others = Y[:, ~marked]
    values = np.unique(others[others != -1])
    if len(values) < 2:  # two classes, such as ±1
        return
    commonest = np.unique_counts(others[0]).counts.max()
    clipped = -1 < values[0] < 0  # then −1 may be the lowest that the labels can go
    if marked.mean() > 1 / 2 or (marked.sum() > MARKER_RATIO * commonest and not clipped):
        raise InputError(
            f"y is -1 in {marked.sum()} of {len(marked)} rows, as if to mark them unlabelled. Mark those "
            "with NaN, as in np.where(y == -1, np.nan, y). If -1 is a real label, add a constant to y"
        )


class Overlap:
    """Finds the labelled rows X among unlabelled ones, by a key: one random projection of each row."""

    def __init__(self, X: Array) -> None:
        ranges = np.ptp(X, axis=0)
        self._direction = np.random.default_rng(0).standard_normal(len(ranges))
        self._direction /= np.where(ranges > 0, ranges, np.inf)
        self._direction /= OVERLAP_RESOLUTION * np.std(X @ self._direction) or 1
        self._keys = [np.rint(X @ self._direction)]  # of X, and then of each batch

    def see(self, batch: Array) -> None:
        self._keys.append(np.rint(batch @ self._direction))

    def copies(self) -> Mask:
        """Which rows of the last batch are in X."""
        return np.isin(self._keys[-1], self._keys[0])

    def found(self) -> bool:
        """Whether the batches hold more than a few labelled rows, and chance does not explain it.

        Discrete features make equal rows too, but within X or a batch as readily as between them.
        """
        labelled, *batches = self._keys
        unlabelled = np.sort(np.concatenate([[], *batches]))
        copies = unlabelled.searchsorted(labelled, "right") - unlabelled.searchsorted(labelled)
        if np.mean(copies > 0) <= OVERLAP_SHARE:
            return False
        counts = np.concatenate([np.unique_counts(keys).counts for keys in self._keys])
        equal_within = counts @ (counts - 1) // 2
        pairs_within = sum(math.comb(len(keys), 2) for keys in self._keys)
        # The pairs of a common row are not independent, so ask for twice the rate.
        return _commoner(copies.sum(), 2 * len(labelled) * len(unlabelled), equal_within, pairs_within)


class Audit:
    """Compares the labelled rows X, and round 0's fit to them, with the unlabelled rows that it is shown."""

    def __init__(self, X: Array, first: Ridge | WithIntercept) -> None:
        self._X, self._first, self._new = X, first, X[:0]
        self._sample = np.random.default_rng(0).permutation(len(X))[:AUDIT_SAMPLE]
        self._gaps, self._links = _neighbours(X, X[self._sample], self._sample)

    def see(self, batch: Array) -> None:
        """Sample the batch, until there are enough new rows."""
        if wanted := min(AUDIT_SAMPLE - len(self._new), len(batch)):
            self._new = np.vstack([self._new, batch[np.arange(wanted) * len(batch) // wanted]])

    def faults(self, y: Array, grouped: bool) -> tuple[str | None, str | None]:
        """Why leave-one-out is invalid, and why iGCV is; None for one that is valid."""
        fault = None
        if self.repeats(y[None]):
            fault = REPEATED
        elif self.dependent():
            fault = DEPENDENT
        if fault:  # groups fix leave-one-out, but iGCV has no use for them
            return None if grouped else fault, fault
        return None, UNEVEN if self._uneven() else None

    def repeats(self, Y: Array) -> list[Rows]:
        """The groups of rows that give away each other's labels, in any output of Y, outputs × n."""
        if not (ours := self._gaps > NEIGHBOUR_GAP).any():
            return []
        theirs = _neighbours(self._X, self._new)[0] > NEIGHBOUR_GAP
        if theirs.sum() > ours.mean() / 2 * len(theirs):  # new rows have neighbours too, as in clusters
            return []
        rows, partners = self._sample[ours], self._links[ours].argmax(axis=1)
        copied = any(_copied(self._X, y, rows, partners) for y in Y)
        if not copied and not _commoner(ours.sum(), len(ours), theirs.sum(), len(theirs)):
            return []
        groups = _linked_groups(self._X)
        singly = np.square(self._first.residual_map.left_out(Y)).mean(axis=1)
        together = np.square(self._first.residual_map.left_out(Y, groups)).mean(axis=1)
        return groups if (singly < REPEAT_RATIO * together).any() else []

    def dependent(self) -> bool:
        """Whether most labelled rows are far nearer to the span of the other rows than new rows are.

        Both kinds are measured in one stack. If they come from one source, any of its rows is as likely to
        be near as another, even though a single chance dependence can make many of them near at once.
        """
        n = len(self._X)
        spare_columns = np.count_nonzero(np.ptp(self._X, axis=0)) - n
        # The stack must have fewer rows than columns. Taking every second row breaks up any dependent runs.
        new = self._new[: max(spare_columns, 0) : 2]
        if not len(new):
            return False
        slopes = slopes_of(self._first)
        farthest = np.square(new - self._X[0]).sum(axis=1).max() + slopes.penalty
        if DEPENDENT_RATIO * np.median(self._first.residual_map.distances()) >= farthest:
            return False  # this spares most data a second factorisation
        stack = np.vstack([self._X, new])
        fitter = factor if slopes is self._first else WithIntercept
        distances = fitter(stack, slopes.penalty / len(stack)).residual_map.distances()
        near = distances < np.median(distances[n:]) / DEPENDENT_RATIO
        return bool(near[:n].mean() > 1 / 2) and _commoner(near[:n].sum(), n, near[n:].sum(), len(new))

    def _uneven(self) -> bool:
        """Whether iGCV, which weights a row's left-out error by 1 − leverage, would rest on a few rows."""
        weights = self._first.residual_map.scaled_diagonal
        sampled = weights[self._sample]
        close = self._gaps > UNEVEN_GAP
        excess = sampled[close].sum() / sampled.sum() - close.mean() if close.any() else 0
        return bool(UNEVEN_RATIO * np.median(weights) < weights.mean() or excess > UNEVEN_EXCESS)


def _wild(X: Array, pool: Array) -> Mask:
    """Which rows of the pool have a cell far outside its column's range in the labelled rows X."""
    low, high = X.min(axis=0), X.max(axis=0)
    ranges = high - low
    if not ranges.any():
        return np.zeros(len(pool), bool)
    # A column that seldom leaves one end, such as a rare word's count, has not shown its range yet.
    unseen = np.maximum((low == X).mean(axis=0), (high == X).mean(axis=0)) > 1 / 2
    ranges[unseen] = np.maximum(ranges[unseen], np.median(ranges[ranges > 0]))
    room = WILD_RANGES * ranges
    return np.asarray(((pool < low - room) | (pool > high + room)).any(axis=1))


def _commoner(hits: Count, tries: Count, other_hits: Count, other_tries: Count) -> bool:
    """Whether the first rate exceeds the other beyond chance, which would split the hits as the tries."""
    return bool(bdtrc(hits - 1, hits + other_hits, tries / (tries + other_tries)) < COMMONER_CHANCE)


def _neighbours(X: Array, rows: Array, places: Rows | None = None) -> tuple[Array, Mask]:
    """For each row, the widest gap in its sorted squared distances to X, and its neighbours before that gap.

    Neighbours are a third of X at most, and a narrow gap makes none. `places` says where in X the rows are.
    """
    if not 3 <= len(X) <= REPEAT_ROWS_PER_COLUMN * X.shape[1]:
        return np.ones(len(rows)), np.zeros((len(rows), len(X)), bool)
    mean = X.mean(axis=0)
    X, rows = X - mean, rows - mean
    squares = np.vecdot(X, X)
    distances = np.vecdot(rows, rows)[:, None] + squares - 2 * rows @ X.T
    distances = distances.clip(np.finfo(float).eps * squares.mean() or 1)  # any less is rounding error
    if places is not None:
        distances[np.arange(len(rows)), places] = np.inf
    rising = np.sort(distances, axis=1)[:, : len(X) // 3 + 1]
    steps = rising[:, 1:] / rising[:, :-1]
    gaps = steps.max(axis=1)
    before_gap = rising[np.arange(len(rows)), steps.argmax(axis=1)]
    return gaps, (distances <= before_gap[:, None]) & (gaps > NEIGHBOUR_GAP)[:, None]


def _linked_groups(X: Array) -> list[Rows]:
    """The sets of rows that are joined by being neighbours."""
    blocks = np.array_split(np.arange(len(X)), math.ceil(len(X) / AUDIT_SAMPLE))
    links = np.vstack([_neighbours(X, X[block], block)[1] for block in blocks])
    _, codes = connected_components(links, directed=False)
    return arrays.members(codes.astype(np.intp))


def _copied(X: Array, y: Array, rows: Rows, partners: Rows) -> bool:
    """Whether most of the rows have their partners' label, and not merely as two of a class do."""
    equal_rows, equal_labels = (X[rows] == X[partners]).all(axis=1), y[rows] == y[partners]
    if (equal_rows & ~equal_labels).any():  # then equal rows are a category
        return False
    rare_labels = (y[rows, None] == y).sum(axis=1) <= max(REPEAT_RARE_LABEL * len(y), 2)
    rich_rows = np.count_nonzero(X[rows] - np.median(X, axis=0), axis=1) > REPEAT_RICH_ROW
    return bool(np.mean(equal_labels & (rare_labels | (equal_rows & rich_rows))) > 1 / 2)
