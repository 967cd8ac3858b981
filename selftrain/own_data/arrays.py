"""A user's arrays and data frames as float64 matrices, or an error that names the fault."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selftrain.errors import InputError
from selftrain.generator.fits.residuals import Rows
from selftrain.generator.spectrum import Array


def penalty(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < 1e100:
        raise InputError(f"{name} is {value!r}; make it a number from 0 to 1e100")
    return float(value)


def require_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}; make it True or False")


def require_same_order(X: Any, **others: Any) -> None:
    """Refuse data that has X's pandas index in another order, as rows are paired by position."""
    for name, values in others.items():
        ours, theirs = (list(data.index) if hasattr(data, "iloc") else [] for data in (X, values))
        if ours != theirs and set(ours) == set(theirs):
            raise InputError(f"X and {name} have one index in different orders; pass {name}.loc[X.index]")


def batches(unlabeled: Any, noises: Any, columns: list[Any], p: int) -> Iterator[tuple[Array, Array | float]]:
    """Each batch, with what is added to its pseudo-labels."""
    if getattr(unlabeled, "ndim", 3) != 3 or column_names(unlabeled) or not isinstance(unlabeled, Iterable):
        raise InputError(
            "unlabeled must give one matrix a round. Split a pool into slices of m rows, as in "
            "[pool[i : i + m] for i in range(0, len(pool), m)], or let SelfTrainingRegressor split it"
        )
    t = None
    for t, (batch, noise) in enumerate(zip_longest(unlabeled, noises if np.iterable(noises) else ())):
        if noises is not None and (batch is None or noise is None):
            raise InputError(f"label_noise[{t}] has no partner; give one vector for each batch")
        rows = aligned(f"unlabeled[{t}]", batch, columns, p)
        yield rows, 0.0 if noise is None else vector(f"label_noise[{t}]", noise, len(rows))
    if t is None and isinstance(unlabeled, Iterator):
        raise InputError("unlabeled gave no batch, as if already used; make it anew, or pass [] for none")


def aligned(name: str, table: Any, columns: list[Any], p: int) -> Array:
    """The table as a matrix with X's p columns, in X's order if both have names."""
    rows, theirs = numbers(name, table, 2), column_names(table)
    if columns and theirs and theirs != columns:
        repeated = [column for column, count in Counter(theirs).items() if count > 1]
        if odd := set(theirs) ^ set(columns) or repeated:
            raise InputError(f"{name} and X differ in the columns {sorted(odd, key=str)[:8]}; align them")
        place = {column: i for i, column in enumerate(theirs)}
        rows = np.ascontiguousarray(rows[:, [place[column] for column in columns]])
    if rows.shape[1] != p:
        raise InputError(f"{name} has {rows.shape[1]} columns and X has {p}; give them the same features")
    return rows


def column_names(table: Any) -> list[Any]:
    """The column names of an Arrow, pandas or Polars table. An array has none."""
    return list(getattr(table, "column_names" if hasattr(table, "column_names") else "columns", ()))


def grouped(groups: Any, labelled: NDArray[np.bool_]) -> list[Rows]:
    """For each group with several labelled rows, their positions among the labelled rows."""
    import pandas as pd

    names, rows = np.asarray(groups, dtype=object), len(labelled)
    if names.shape not in ((rows,), (rows, 1)):
        raise InputError(f"groups has shape {names.shape} for {rows} rows; give one name or number a row")
    try:
        codes, distinct = pd.factorize(names.ravel()[labelled])
    except TypeError as error:
        raise InputError(f"groups must hold names or numbers ({error})") from None
    if codes.min() < 0:
        row = np.flatnonzero(labelled)[codes.argmin()]
        raise InputError(f"groups has no value at [{row}]; give every labelled row a group")
    if len(distinct) < 2:
        raise InputError("groups names only one group, and leaving it out leaves no rows; give at least 2")
    return members(codes)


def members(codes: Rows) -> list[Rows]:
    """The rows that share each code, where more than one does."""
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [group for group in groups if len(group) > 1]


def vector(name: str, values: ArrayLike, rows: int) -> Array:
    vector = numbers(name, values, 1)
    if len(vector) != rows:
        raise InputError(f"{name} has {len(vector)} values for {rows} rows; give one a row")
    return vector


def unmasked(values: Any) -> Any:
    """A masked array with NaN for what it hides. Anything else is returned as it is."""
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else values


def numbers(name: str, values: Any, ndim: int) -> Array:
    try:
        array = np.asarray(unmasked(values))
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
