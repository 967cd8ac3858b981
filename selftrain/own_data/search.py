"""Choose round 0's ridge and the last round together, from labelled rows and one pool of unlabelled ones."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from selftrain.errors import InputError
from selftrain.generator.fits.intercept import WithIntercept, with_constant
from selftrain.generator.fits.residuals import Rows
from selftrain.generator.fits.ridge import Fitter
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.pilot import Pool, Prior
from selftrain.generator.stopping.scores import best_round
from selftrain.own_data import arrays, columns
from selftrain.own_data.overlap import Overlap
from selftrain.own_data.ridge_path import RidgePath
from selftrain.own_data.training import factored
from selftrain.own_data.validity import TWINS, Audit

# Of the columns' rank. For the same noise removed, larger batches forget less signal but need more rounds.
BATCH_SHARE = 0.75
RIDGES, MARGIN = 30, 100  # the default grid's size, and how far it reaches past the Gram matrix's eigenvalues
# A pilot whose left-out error is this many times a candidate's is no guide, so leave-one-out decides alone.
REFUTED = 2


class Search(NamedTuple):
    """Every candidate's estimated squared errors, rounds × ridges, and the best one."""

    ridges: Array
    criterion: Array
    loo: Array
    best: tuple[int, int]  # its round, and the place of its ridge
    models: Array  # outputs × coefficients, with any intercept last


def without_labelled_rows(pool: Array, X: Array) -> Array:
    """The pool, less any copies of the rows of X that chance does not explain."""
    overlap = Overlap(X)
    overlap.see(pool)
    return pool[~overlap.labelled(pool)] if overlap.shared() else pool


def independent_groups(X: Array, y: Array, pool: Array, intercept: bool) -> list[Rows]:
    """The rows that must be left out together, for a user who named no groups."""
    first = factored("X", X, 0.0, intercept)
    if not intercept and columns.recentred(X, first.residual_map) is not None:
        raise InputError(
            "the labelled rows are centred, so each follows from the rest; set fit_intercept=True"
        )
    audit = Audit(X, y, first, centred=False, grouped=False)
    audit.see(pool, moved=False)
    fault, _ = audit.faults()
    if fault == TWINS:
        return arrays.grouped(audit.twins.labels(), len(X))
    if fault:
        raise InputError(f"Leave-one-out is undefined here: {fault}")
    return []


def later_rounds(
    pool: Array, size: int | None, intercept: bool, rng: np.random.RandomState
) -> Iterator[Fitter]:
    """Ridgeless fits on batches of the shuffled pool, for as long as it can change the model."""
    count, p = pool.shape
    if size is None:
        size = min(int(BATCH_SHARE * p), count // 2)
        if size > 1:
            probe = WithIntercept(pool[rng.permutation(count)[:size]], 0.0)
            if probe.slopes.rank < size - 1:  # then so many rows span about all that the pool does
                size = int(BATCH_SHARE * probe.slopes.rank)
    while 0 < size <= count:
        order = rng.permutation(count)
        for start in range(0, count - size + 1, size):
            yield factored("X", pool[order[start : start + size]], 0.0, intercept)
        if count <= p:  # a second pass could never leave the span of these few rows
            return


def default_ridges(singular_values: Array, n: int) -> Array:
    """No ridge, then a grid from one that changes next to nothing to one that keeps next to nothing."""
    if not len(singular_values):
        return np.zeros(1)
    eigenvalues = singular_values**2 / n
    return np.append(0, np.geomspace(eigenvalues[-1] / MARGIN, eigenvalues[0] * MARGIN, RIDGES))


def search(
    X: Array,
    Y: Array,
    pool: Array,
    later: Iterable[Fitter],
    *,
    ridges: Array | None,
    intercept: bool,
    groups: Sequence[Rows],
) -> Search:
    """Score every ridge and round by the pooled rule, averaged over the rows of Y, outputs × n.

    With an intercept, X and the pool must be centred by the mean of all their rows.
    """
    (n, p), path = X.shape, RidgePath(X, intercept)
    ridges = default_ridges(path.svd.values, n) if ridges is None else ridges
    path.start(Y, ridges, groups)
    everything = Pool(np.vstack([X, pool]))
    prior = Prior(X, everything, intercept)
    pilots = [prior.pilot(y, groups) for y in Y]
    centres = np.array([pilot.coef for pilot in pilots])
    if intercept:
        centres = np.column_stack([centres, Y.mean(axis=1) - centres @ X.mean(axis=0)])
    design = with_constant(X) if intercept else X
    criteria, loo, leaders, loo_leaders = [], [], [], []

    def score() -> None:
        models, errors, totals = path.models(), path.errors(), np.zeros(len(ridges))
        for pilot, gaps, theirs in zip(pilots, models - centres[:, None], errors, strict=True):
            distances = everything.mean_squares(gaps[:, :p]) + np.square(gaps[:, p:]).sum(axis=1)
            # On the labelled rows, only left-out predictions are as far apart as on a new row.
            swap = np.square(theirs - pilot.errors) - np.square(gaps @ design.T)
            totals += pilot.criterion(distances + swap.sum(axis=1) / everything.size, theirs)
        criteria.append(totals / len(Y))
        loo.append(np.square(errors).mean(axis=(0, 2)))
        leaders.append(models[:, best_round(criteria[-1])].copy())
        loo_leaders.append(models[:, best_round(loo[-1])].copy())

    score()
    for fit in later:
        path.advance(fit)
        score()
    if np.mean([pilot.errors**2 for pilot in pilots]) > REFUTED * np.min(loo):
        criteria, leaders = loo, loo_leaders
    t = int(best_round(np.min(criteria, axis=1)))
    return Search(ridges, np.array(criteria), np.array(loo), (t, int(best_round(criteria[t]))), leaders[t])
