"""CSV that gives the table's own types to readers that guess them from the first rows."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selftrain.tables.columns import FLOAT, TEXT

GUESSED_FROM = 100  # rows. That is Polars' default; DuckDB and `load_dataset` read more.
BATCH_ROWS = 2**14


def write_csv(table: pa.Table, file: BinaryIO) -> None:
    """Arrow's own writer would give the float 2 as an integer, and cannot be told otherwise."""
    file.write(",".join(table.column_names).encode() + b"\n")
    for batch in in_csv_order(table).to_batches(BATCH_ROWS):
        lines = pc.binary_join_element_wise(*map(_cells, batch.columns), ",", null_handling="replace")
        file.write("".join(f"{line}\n" for line in lines.to_pylist()).encode())


def _cells(values: pa.Array) -> pa.Array:
    """Text is quoted, though the names and labels in these tables hold no comma or quote."""
    text = values.cast(TEXT)
    if values.type == FLOAT:
        return pc.if_else(
            pc.equal(pc.floor(values), values), pc.replace_substring_regex(text, r"^-?\d+$", r"\0.0"), text
        )
    return pc.binary_join_element_wise('"', text, '"', "") if values.type == TEXT else text


def in_csv_order(table: pa.Table) -> pa.Table:
    """The table as it is, unless a column's first value comes too late for its type to be guessed.

    Then the rows with each column's first value lead. A run's rounds stay in order.
    """
    firsts = [pc.index(column.is_valid(), True).as_py() for column in table.columns]
    if max(firsts) < GUESSED_FROM:
        return table
    leads = np.zeros(len(table), dtype=bool)
    for row in firsts:
        if row >= 0:
            earlier_rounds = table["t"][row].as_py() if "t" in table.column_names else 0
            leads[row - earlier_rounds : row + 1] = True
    return table.take(np.argsort(~leads, kind="stable"))
