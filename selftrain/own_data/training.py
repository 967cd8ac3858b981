"""`self_train`, which runs the rounds on batches that the user gives, and its result."""

import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from selftrain.errors import InputError
from selftrain.generator.blas import one_blas_thread
from selftrain.generator.fits.leave_one_out import LeaveOneOut
from selftrain.generator.fits.ridge import factor
from selftrain.generator.spectrum import Array
from selftrain.generator.stopping.scores import best_round
from selftrain.own_data import arrays, guards

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from matplotlib.axes import Axes

# Below this n·p·min(n, p), the thread pools of NumPy and SciPy lose more by contending than they gain.
THREADED_WORK = 5e9
KEPT = 1e-6  # coefficients that change by less than this share differ only by rounding


@dataclass(frozen=True, eq=False)
class Fit:
    """The models of rounds 0..T, and estimates of their errors.

    `coefs` has shape (T + 1, p), and `intercepts` (T + 1,). `idle_rounds` lists the rounds whose batch could
    not change the model. If the data would make an estimate misleading, then reading it, or anything
    that depends on it, raises an InputError that gives the cause and the fix.

    Examples:
        >>> from selftrain import self_train
        >>> fit = self_train([[1, 0], [0, 1], [1, 1]], [1, 3, 4], [[[1, 1]]])
        >>> fit.coefs.round(2).tolist()
        [[1.0, 3.0], [2.0, 2.0]]
        >>> fit.best_t, fit.predict([[2, 1]]).round(2).tolist()
        (0, [5.0])
    """

    coefs: Array
    intercepts: Array
    idle_rounds: tuple[int, ...]
    _loo: Array | str = field(repr=False)  # the estimate, or why there is none
    _igcv: Array | str = field(repr=False)
    _columns: list[Any] = field(repr=False)

    @property
    def loo(self) -> Array:
        """Each round's exact leave-one-out (or leave-one-group-out) squared error, label noise included."""
        return _valid("Leave-one-out", self._loo)

    @property
    def best_t(self) -> int:
        """The earliest round with the least `loo`."""
        return int(best_round(self.loo))

    @property
    def at_horizon(self) -> bool:
        """Whether no round after `best_t` changed the model, so that more or smaller batches might help."""
        return set(range(self.best_t + 1, len(self.coefs))) <= set(self.idle_rounds)

    @property
    def igcv(self) -> Array:
        """The paper's estimate of each round's error: leave-one-out, with each leverage set to the mean."""
        return _valid("iGCV", self._igcv)

    @property
    def best_t_igcv(self) -> int:
        """The earliest round with the least `igcv`."""
        return int(best_round(self.igcv))

    def predict(self, X: ArrayLike, t: int | None = None) -> Array:
        """The predictions of round t, by default `best_t`, with one value for each row of the m × p X."""
        last = len(self.coefs) - 1
        if t is None:
            t = self.best_t if last else 0
        if not isinstance(t, Integral) or not 0 <= t <= last:
            raise InputError(f"t is {t!r}; this fit has rounds 0 to {last}")
        rows = arrays.aligned("X_new", X, self._columns, self.coefs.shape[1])
        return np.asarray(rows @ self.coefs[int(t)] + self.intercepts[int(t)])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw both estimates by round, and mark `best_t`, on `ax` or on a new figure. Returns the Axes."""
        from matplotlib import pyplot, ticker

        loo, best, idle = self.loo, self.best_t, list(self.idle_rounds)
        if ax is None:
            _, ax = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
        (line,) = ax.plot(loo, "o-", markersize=4, label="leave-one-out")
        if not isinstance(self._igcv, str):
            ax.plot(self._igcv, "s--", markersize=3, linewidth=1, label="iGCV")
        label = f"best round, {best}" + (" (at the horizon)" if self.at_horizon else "")
        ax.plot(best, loo[best], "o", markersize=12, fillstyle="none", color=line.get_color(), label=label)
        if idle:
            ax.plot(idle, loo[idle], "kx", markersize=9, label="the batch could change nothing")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
        ax.set(xlabel="round t", ylabel="estimated squared error")
        ax.legend(frameon=False)
        return ax

    def to_arrow(self) -> "pa.Table":
        """A table of `t`, `igcv` (null if it is undefined), `coef`, `intercept` and `loo`, by round."""
        import pyarrow as pa

        rounds = len(self.coefs)
        igcv = pa.nulls(rounds, pa.float64()) if isinstance(self._igcv, str) else self._igcv
        model = {"coef": list(self.coefs), "intercept": self.intercepts}
        return pa.table({"t": range(rounds), "igcv": igcv, **model, "loo": self.loo})

    def to_pandas(self) -> "pd.DataFrame":
        """The table that `to_arrow` gives, as a data frame."""
        return self.to_arrow().to_pandas()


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

    Examples:
        >>> import numpy as np
        >>> from selftrain import self_train
        >>> rng = np.random.default_rng(0)
        >>> X, *batches = rng.standard_normal((6, 50, 75)) * np.r_[5, np.ones(74)]  # one strong direction
        >>> fit = self_train(X, X[:, 0] + rng.standard_normal(50), batches)
        >>> fit.coefs.shape, fit.best_t > 0
        ((6, 75), True)
    """
    ridge = arrays.penalty("ridge", ridge)
    arrays.require_flag("intercept", intercept)
    arrays.require_same_order(X, y=y, groups=groups)
    design, names = arrays.numbers("X", X, 2), arrays.column_names(X)
    n, p = design.shape
    labels = arrays.vector("y", y, n)
    together = None if groups is None else arrays.grouped(groups, np.ones(n, bool))
    if intercept and n < 2:
        raise InputError("X has 1 row, and leaving it out leaves none for the intercept; give at least 2")

    with suitable_threads(design):
        first = guards.factored("X", design, ridge, intercept)
        if centred := guards.centred(first):  # what rounding left of the means would be fitted as a feature
            first = factor(design - design.mean(axis=0) * (np.ptp(design, axis=0) > 0), ridge)
        models = [first.fit(labels)]
        estimates = LeaveOneOut(first, labels, models[0], together or ())
        curves, idle = [(estimates.loo, estimates.igcv)], []
        audit, overlap = guards.Audit(design, first), guards.Overlap(design)
        for t, (batch, noise) in enumerate(arrays.batches(unlabeled, label_noise, names, p), start=1):
            fit = guards.factored(f"unlabeled[{t - 1}]", batch, ridge, intercept)
            models.append(fit.fit(fit.X @ models[-1] + noise))
            estimates.advance(fit, models[-1])
            curves.append((estimates.loo, estimates.igcv))
            audit.see(batch)
            if estimates.moved:
                overlap.see(batch)
            elif _kept(models[-2][:p], models[-1][:p]):
                idle.append(t)
        loo_fault: str | None
        igcv_fault: str | None
        if centred:
            loo_fault = igcv_fault = guards.CENTRED
        elif overlap.found():
            loo_fault = igcv_fault = guards.OVERLAP
        else:
            loo_fault, igcv_fault = audit.faults(labels, grouped=together is not None)

    if idle:
        warnings.warn(
            f"{len(idle)} of {len(models) - 1} batches could not change the model, which says nothing of "
            f"whether self-training helps. With no ridge, a batch that spans all {p} columns, or repeats the "
            "last batch, returns its teacher. Give each round new rows, fewer than the columns' rank, or "
            "set a ridge.",
            stacklevel=2,
        )
    stacked = np.array(models)
    loo, igcv = np.array(curves).T.copy()
    intercepts = stacked[:, p] if intercept else np.zeros(len(models))
    return Fit(stacked[:, :p], intercepts, tuple(idle), loo_fault or loo, igcv_fault or igcv, names)


def _kept(teacher: Array, student: Array) -> bool:
    """Whether a round returned its teacher. Estimates also stop moving once a model has faded to nothing."""
    return bool(np.linalg.norm(student - teacher) < KEPT * np.linalg.norm(teacher))


def _valid(name: str, estimate: Array | str) -> Array:
    if isinstance(estimate, str):
        raise InputError(f"{name} is undefined here: {estimate}. `coefs` is still valid.")
    return estimate


def suitable_threads(rows: Array) -> AbstractContextManager[None]:
    return one_blas_thread() if rows.size * min(rows.shape) < THREADED_WORK else nullcontext()
