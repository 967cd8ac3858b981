"""`self_train`: the rounds, on batches that the user gives."""

import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from numpy.typing import ArrayLike

from selftrain.errors import InputError
from selftrain.generator.fits.intercept import WithIntercept
from selftrain.generator.fits.leave_one_out import LeaveOneOut
from selftrain.generator.fits.ridge import Ridge, factor
from selftrain.generator.spectrum import Array
from selftrain.generator.summary import one_blas_thread
from selftrain.own_data import arrays, columns
from selftrain.own_data.fit import Fit
from selftrain.own_data.validity import Audit

# Below this n·p·min(n, p), the thread pools of NumPy and SciPy lose more by contending than they gain.
THREADED_WORK = 5e9
KEPT = 1e-6  # coefficients that change by less than this share differ only by rounding


def self_train(
    X: ArrayLike,
    y: ArrayLike,
    unlabeled: Iterable[ArrayLike],
    ridge: float = 0.0,
    *,
    intercept: bool = False,
    groups: ArrayLike | None = None,
    label_noise: Iterable[ArrayLike] | None = None,
) -> Fit:
    """Fit (X, y), then refit on each batch of `unlabeled` to the last model's own predictions.

    A round with m rows Z and labels z minimises ‖z − Zβ − b‖² + m·ridge·‖β‖².

    Args:
        X: The labelled rows, n × p, as an array or a data frame.
        y: Their n labels.
        unlabeled: One matrix of p columns for each later round. They are read one at a time, and data
            frames are aligned with X by column name. With no ridge, give each fewer than p rows.
        ridge: The penalty. With 0, a round gives the least-squares fit of least norm.
        intercept: Whether to fit b, which is not penalised. Otherwise it is 0.
        groups: A name or number for each labelled row. Rows that share one, such as a subject's repeated
            measurements, are left out together.
        label_noise: One vector for each batch, to add to its pseudo-labels.

    Returns:
        A `Fit`, with every round's model, its leave-one-out error, and the best round.
    """
    ridge = arrays.penalty("ridge", ridge)
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept is {intercept!r}; make it True or False")
    arrays.require_batches(unlabeled)
    arrays.require_same_order(X, y, "y")
    arrays.require_same_order(X, groups, "groups")
    design, names = arrays.numbers("X", X, 2), arrays.column_names(X)
    (n, p), labels = design.shape, arrays.vector("y", y, len(design))
    together = None if groups is None else arrays.grouped(groups, n)
    if intercept and n < 2:
        raise InputError("X has 1 row, and leaving it out leaves none for the intercept; give at least 2")

    with suitable_threads(design):
        first = factored("X", design, ridge, intercept)
        centred = None if intercept else columns.recentred(design, first.residual_map)
        if centred is not None:  # or the rounding left in the columns' means would be fitted as a feature
            first = factor(centred, ridge)
        models = [first.fit(labels)]
        estimates = LeaveOneOut(first, labels, models[0], together or ())
        curves, idle = [(estimates.loo, estimates.igcv)], []
        audit = Audit(design, labels, first, centred=centred is not None, grouped=together is not None)
        batches = arrays.with_noise(arrays.batches(unlabeled, names, p), label_noise)
        for t, (batch, noise) in enumerate(batches, start=1):
            fit = factored(f"unlabeled[{t - 1}]", batch, ridge, intercept)
            models.append(fit.fit(fit.X @ models[-1] + noise))
            estimates.advance(fit, models[-1])
            curves.append((estimates.loo, estimates.igcv))
            audit.see(batch, estimates.moved)
            if not estimates.moved and _kept(models[-2][:p], models[-1][:p]):
                idle.append(t)
        loo_fault, igcv_fault = audit.faults()

    if idle:
        warnings.warn(
            f"{len(idle)} of {len(models) - 1} batches could not change the model, which says nothing of "
            f"whether self-training helps. With no ridge, a batch that spans all {p} columns, or repeats the "
            "last batch, returns its teacher. Give each round new rows, fewer than the columns' rank, or "
            "set a ridge.",
            stacklevel=2,
        )
    stacked, (loo, igcv) = np.array(models), np.array(curves).T.copy()
    intercepts = stacked[:, p] if intercept else np.zeros(len(models))
    return Fit(stacked[:, :p], intercepts, tuple(idle), loo_fault or loo, igcv_fault or igcv, names)


def _kept(teacher: Array, student: Array) -> bool:
    """Whether a round returned its teacher. Estimates also stop moving once a model has faded to nothing."""
    return bool(np.linalg.norm(student - teacher) < KEPT * np.linalg.norm(teacher))


def factored(name: str, rows: Array, ridge: float, intercept: bool) -> Ridge | WithIntercept:
    """One round's design, ready to fit any labels."""
    fit = WithIntercept(rows, ridge) if intercept else factor(rows, ridge)
    columns.require_comparable_scales(name, fit.slopes if isinstance(fit, WithIntercept) else fit, rows)
    return fit


def suitable_threads(rows: Array) -> AbstractContextManager[None]:
    return one_blas_thread() if rows.size * min(rows.shape) < THREADED_WORK else nullcontext()
