"""A dataclass as a table's layout: each field is `Annotated[type, "meaning"]`."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

TEXT, INT, FLOAT, BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()

# An array has an entry for each of a run's rows, and a single value stands for all of them.
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
# In these two, NaN is published as null.
NULLABLE = object()
MaybeFloat = Annotated[float, NULLABLE]
MaybeFloats = Annotated[Floats, NULLABLE]

ARROW_TYPES: dict[object, pa.DataType] = {
    str: TEXT,
    int: INT,
    float: FLOAT,
    bool: BOOL,
    Ints: INT,
    Floats: FLOAT,
}
OPTIONAL: dict[object, type] = {str | None: str, int | None: int}


class Column(NamedTuple):
    name: str
    type: pa.DataType
    meaning: str
    nullable: bool = False
    is_array: bool = False  # in its dataclass


@dataclass(frozen=True)
class Layout:
    row: str  # what one row stands for
    columns: tuple[Column, ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])


def columns_of(part: type[Any]) -> tuple[Column, ...]:
    """The columns that a dataclass's fields describe."""
    hints, found = get_type_hints(part, include_extras=True), []
    for field in fields(part):
        kind, *notes, meaning = get_args(hints[field.name])
        nullable = NULLABLE in notes or kind in OPTIONAL
        arrow_type = ARROW_TYPES[OPTIONAL.get(kind, kind)]
        found.append(Column(field.name, arrow_type, meaning, nullable, kind in (Ints, Floats)))
    return tuple(found)
