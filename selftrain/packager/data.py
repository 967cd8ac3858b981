"""The tables as Parquet and CSV, and the expanded configs."""

import json
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from selftrain.configs import Runs, expanded
from selftrain.tables.layouts import FIRST_SCREEN, SPLITS, Tables
from selftrain.tables.schema import FLOAT, TEXT

# The earlier release's names.
CSV_FILES = {"trajectories": "trajectories.csv", "igcv": "igcv.csv", "selection": "selection_summary.csv"}

GUESSED_FROM = 100  # rows. That is Polars' default; DuckDB and `load_dataset` read more.
BATCH_ROWS = 2**14
PARQUET_OPTIONS = {
    "compression": "zstd",
    "write_page_index": True,
    "use_content_defined_chunking": True,
    "data_page_version": "1.0",  # in version 2, fastparquet cannot read booleans or integers with nulls
}


def parquet_file(table: str) -> str:
    return f"data/{table}.parquet"


def split_file(split: str) -> str:
    return f"data/default/{split}.parquet"


def default_splits(tables: Tables) -> Tables:
    """The splits of the `default` config. They must share a schema, so each is padded with null columns.

    Only declaring those columns in the card, without storing them, would break filters and the Hub's viewer.
    """
    present = {name: tables[name] for name in SPLITS if name in tables}
    union = pa.unify_schemas([table.schema for table in present.values()]).empty_table()
    first = [name for name in FIRST_SCREEN if name in union.column_names]
    union = union.select(first + [name for name in union.column_names if name not in first])
    return {
        name: pa.concat_tables([union, table], promote_options="default").combine_chunks()
        for name, table in present.items()
    }


def write_tables(folder: Path, tables: Tables) -> None:
    """Write every Parquet and CSV file. Python opens them, as Arrow takes a folder like `run:1` for a URI."""
    files = {parquet_file(name): table for name, table in tables.items()}
    files |= {split_file(name): table for name, table in default_splits(tables).items()}
    files |= {file: tables[name] for name, file in CSV_FILES.items() if name in tables}
    for name, table in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as file:
            if name in CSV_FILES.values():
                write_csv(table, file)
            else:
                parquet.write_table(table, file, **PARQUET_OPTIONS)


def write_configs(folder: Path, runs: Runs) -> None:
    """Write configs.json, with one run on each line."""
    lines = [f" {json.dumps(run_id)}: {json.dumps(config)}" for run_id, config in expanded(runs).items()]
    (folder / "configs.json").write_bytes(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def write_csv(table: pa.Table, file: BinaryIO) -> None:
    """Write a table as CSV. Arrow's own writer would write the float 2.0 as 2, which reads as an integer."""
    file.write(",".join(table.column_names).encode() + b"\n")
    for batch in in_csv_order(table).to_batches(BATCH_ROWS):
        lines = pc.binary_join_element_wise(*map(_cells, batch.columns), ",", null_handling="replace")
        file.write("".join(f"{line}\n" for line in lines.to_pylist()).encode())


def _cells(values: pa.Array) -> pa.Array:
    """A column's values as CSV cells. Text is quoted but not escaped, as no name or label holds a quote."""
    text = values.cast(TEXT)
    if values.type == FLOAT:
        return pc.if_else(
            pc.equal(pc.floor(values), values), pc.replace_substring_regex(text, r"^-?\d+$", r"\0.0"), text
        )
    return pc.binary_join_element_wise('"', text, '"', "") if values.type == TEXT else text


def in_csv_order(table: pa.Table) -> pa.Table:
    """The table's rows, in an order that lets a CSV reader guess every column's type.

    If some column's first value comes too late, the rows with each column's first value move to the top.
    A run's rounds stay in order.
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
