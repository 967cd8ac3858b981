"""How far apart two tables are, cell by cell. The verifier and the publisher both compare tables with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from selftrain.generator.spectrum import Array


class Gaps(NamedTuple):
    """One column's differences, by row."""

    column: str
    gap: Array  # infinite where two cells differ and are not both floats
    size: Array  # of the reference's float, or else 0


def column_gaps(reference: pa.Table, other: pa.Table) -> Iterator[Gaps]:
    """The gaps in each column that both tables have, unless it is the same in both. Their rows must align."""
    for column in reference.column_names:
        if column in other.column_names and not reference[column].equals(other[column]):
            yield Gaps(column, *_gap_and_size(reference[column], other[column]))


def _gap_and_size(reference: pa.ChunkedArray, other: pa.ChunkedArray) -> tuple[Array, Array]:
    if not reference.type == other.type == pa.float64():
        pairs = zip(reference.to_pylist(), other.to_pylist(), strict=True)
        same = [one == another for one, another in pairs]
        return np.where(same, 0, np.inf), np.zeros(len(same))
    ours = reference.to_numpy()  # with NaN for null
    theirs = other.to_numpy()
    gap = np.abs(theirs - ours)
    gap[np.isnan(gap)] = np.inf
    gap[np.isnan(ours) & np.isnan(theirs)] = 0
    return gap, np.nan_to_num(np.abs(ours))
