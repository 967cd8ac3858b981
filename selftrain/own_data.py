"""Self-training on a user's own arrays, and when to stop."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import repeat
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from selftrain.errors import InputError
from selftrain.generator.ridge import Ridge, factor
from selftrain.generator.spectrum import Array
from selftrain.generator.threads import one_blas_thread
from selftrain.generator.training import best_round, factored, train

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# Below this n·p·min(n, p), the thread pools of NumPy and SciPy lose more by contending than they gain.
THREADED_WORK = 5e9


@dataclass(frozen=True, eq=False)
class Fit:
    """`coefs` has one row a round. Where iGCV is undefined, all that rests on it raises InputError."""

    coefs: Array
    _igcv: Array | None = field(repr=False)

    @property
    def igcv(self) -> Array:
        """Each round's estimated squared error on new labelled rows, their noise included."""
        if self._igcv is None:
            raise InputError(
                "iGCV is undefined here: the fit passes through all rows, and some rows are determined by "
                "the others (repeated rows, or centred columns), so none can stand as held out. "
                "Drop repeated rows, centre with other data's means, or raise ridge. `coefs` is still valid."
            )
        return self._igcv

    @property
    def best_t(self) -> int:
        return int(best_round(self.igcv))

    def to_arrow(self) -> "pa.Table":
        import pyarrow as pa

        return pa.table({"t": range(len(self.coefs)), "igcv": self.igcv, "coef": list(self.coefs)})

    def to_pandas(self) -> "pd.DataFrame":
        return self.to_arrow().to_pandas()


def self_train(
    X: ArrayLike,
    y: ArrayLike,
    unlabeled: Iterable[ArrayLike],
    ridge: float = 0.0,
    *,
    label_noise: Iterable[ArrayLike] | None = None,
) -> Fit:
    """Fit (X, y), then refit on each batch of `unlabeled` to the last model's own predictions.

    There is no intercept. A round of n rows has the penalty n·ridge, and ridge 0 is the minimum-norm fit.
    Batches are read one at a time. `label_noise` gives one vector a batch, to add to its pseudo-labels.
    """
    if not isinstance(ridge, Real) or not 0 <= ridge < np.inf:
        raise InputError(f"ridge is {ridge!r}; make it a finite number, 0 or more")
    if getattr(unlabeled, "ndim", 3) != 3 or not isinstance(unlabeled, Iterable):
        raise InputError("unlabeled must give one matrix a round; split it, as in np.array_split(rows, 10)")
    design = _numbers("X", X, 2)
    labels = _vector("y", y, len(design))
    with one_blas_thread() if design.size * min(design.shape) < THREADED_WORK else nullcontext():
        first = factor(design, float(ridge))
        fits = factored(first, _batches(unlabeled, _column_names(X), design.shape[1]), float(ridge))
        later = zip(fits, repeat(0.0)) if label_noise is None else _with_noise(fits, iter(label_noise))
        defined = _igcv_is_defined(first)
        coefs, _, igcv = zip(*train(first, labels, later, defined), strict=True)
    return Fit(np.array(coefs), np.array(igcv) if defined else None)


def _igcv_is_defined(first: Ridge) -> bool:
    """Not if the only residuals left are those that dependent rows force: they say nothing of new rows."""
    n, p = first.X.shape
    distinct = len({hash((row + 0.0).tobytes()) for row in first.X})
    if distinct < n:
        return distinct - float(np.square(first.root()).sum()) > 1.5
    return bool(first.penalty) or not first.rank == n - 1 < p


def _batches(unlabeled: Iterable[Any], columns: list[Any], p: int) -> Iterator[Array]:
    for t, batch in enumerate(unlabeled):
        name, theirs = f"unlabeled[{t}]", _column_names(batch)
        if columns and theirs and theirs != columns:
            if odd := set(theirs) ^ set(columns):
                raise InputError(f"{name} and X do not share the columns {sorted(odd, key=str)}; align them")
            batch = batch[columns]
        rows = _numbers(name, batch, 2)
        if rows.shape[1] != p:
            raise InputError(f"{name} has {rows.shape[1]} columns and X has {p}; give them the same features")
        yield rows


def _column_names(table: Any) -> list[Any]:
    """Of a pandas or Polars frame. An array has none."""
    return [name for name in getattr(table, "columns", ()) if isinstance(name, str | int | tuple)]


def _with_noise(fits: Iterator[Ridge], noises: Iterator[ArrayLike]) -> Iterator[tuple[Ridge, Array]]:
    for t, fit in enumerate(fits):
        yield fit, _vector(f"label_noise[{t}]", next(noises, ()), len(fit.X))


def _vector(name: str, values: ArrayLike, rows: int) -> Array:
    vector = _numbers(name, values, 1)
    if len(vector) != rows:
        raise InputError(f"{name} has {len(vector)} values for {rows} rows; give one a row")
    return vector


def _numbers(name: str, values: Any, ndim: int) -> Array:
    try:
        array = np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype}")
        array = np.ascontiguousarray(array, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a dense array of real numbers, with none missing ({error})"
        ) from None
    if ndim == 1 and array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != ndim or not array.size:
        raise InputError(f"{name} has shape {array.shape}; give it {ndim} dimensions, none of them empty")
    size = np.maximum(array.max(), -array.min())
    if not np.isfinite(size):
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name} has {array[tuple(where)]} at {where}; drop or impute such values")
    if size and not 1e-50 < size < 1e50:
        raise InputError(f"{name} has values of size {size:.0e}, outside 1e-50 to 1e50; rescale it")
    return array
