"""A user's arrays and data frames as float64 matrices, or an error that names the fault."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from selftrain.errors import InputError
from selftrain.generator.ridge import Ridge
from selftrain.generator.spectrum import Array


def require_same_order(X: Any, y: Any) -> None:
    """Rows pair up by position, which is surely a mistake if pandas would pair them otherwise."""
    rows, labelled = (list(data.index) if hasattr(data, "iloc") else [] for data in (X, y))
    if rows != labelled and set(rows) == set(labelled):
        raise InputError("X and y have the same index in different orders; pass y.loc[X.index]")


def batches(unlabeled: Iterable[Any], columns: list[Any], p: int) -> Iterator[Array]:
    t = None
    for t, batch in enumerate(unlabeled):
        name, theirs = f"unlabeled[{t}]", column_names(batch)
        rows = numbers(name, batch, 2)
        if columns and theirs and theirs != columns:
            if odd := set(theirs) ^ set(columns) or [c for c, count in Counter(theirs).items() if count > 1]:
                raise InputError(f"{name} and X differ in the columns {sorted(odd, key=str)[:8]}; align them")
            place = {column: i for i, column in enumerate(theirs)}
            rows = np.ascontiguousarray(rows[:, [place[column] for column in columns]])
        if rows.shape[1] != p:
            raise InputError(f"{name} has {rows.shape[1]} columns and X has {p}; give them the same features")
        yield rows
    if t is None and isinstance(unlabeled, Iterator):
        raise InputError("unlabeled gave no batch, as if already used; make it anew, or pass [] for none")


def column_names(table: Any) -> list[Any]:
    """Of an Arrow, pandas or Polars table. An array has none."""
    return list(getattr(table, "column_names" if hasattr(table, "column_names") else "columns", ()))


def with_noise(fits: Iterator[Ridge], noises: Any) -> Iterator[tuple[Ridge, Array]]:
    for t, (fit, noise) in enumerate(zip_longest(fits, noises if isinstance(noises, Iterable) else ())):
        if fit is None or noise is None:
            raise InputError(f"label_noise[{t}] has no partner; give one vector for each batch")
        yield fit, vector(f"label_noise[{t}]", noise, len(fit.X))


def vector(name: str, values: ArrayLike, rows: int) -> Array:
    vector = numbers(name, values, 1)
    if len(vector) != rows:
        raise InputError(f"{name} has {len(vector)} values for {rows} rows; give one a row")
    return vector


def numbers(name: str, values: Any, ndim: int) -> Array:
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
