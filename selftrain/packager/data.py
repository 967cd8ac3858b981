"""The tables as Parquet and CSV, and the expanded configs."""

import json
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from selftrain.configs import Runs, expanded
from selftrain.packager.csv_text import write_csv
from selftrain.progress import progress
from selftrain.tables.layouts import SPLITS, Tables

# The earlier release's names.
CSV_FILES = {"trajectories": "trajectories.csv", "igcv": "igcv.csv", "selection": "selection_summary.csv"}


def parquet_file(table: str) -> str:
    return f"data/{table}.parquet"


def split_file(split: str) -> str:
    return f"data/default/{split}.parquet"


def default_splits(tables: Tables) -> Tables:
    """The splits of one config must share a schema, so each is padded with nulls to their union.

    Declaring the union over files that lack some columns would break filters, and the Hub's viewer.
    """
    present = {name: tables[name] for name in SPLITS if name in tables}
    union = pa.unify_schemas([table.schema for table in present.values()]).empty_table()
    return {
        name: pa.concat_tables([union, table], promote_options="default").combine_chunks()
        for name, table in present.items()
    }


def write_tables(folder: Path, tables: Tables) -> None:
    """Python opens the files, as Arrow would take a folder named like `run:1` for a URI."""
    files = {parquet_file(name): table for name, table in tables.items()}
    files |= {split_file(name): table for name, table in default_splits(tables).items()}
    files |= {file: tables[name] for name, file in CSV_FILES.items() if name in tables}
    for name, table in progress(files.items(), "Writing tables"):
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as file:
            if name in CSV_FILES.values():
                write_csv(table, file)
            else:
                parquet.write_table(
                    table, file, compression="zstd", write_page_index=True, use_content_defined_chunking=True
                )


def write_configs(folder: Path, runs: Runs) -> None:
    """One run a line."""
    lines = [f" {json.dumps(run_id)}: {json.dumps(config)}" for run_id, config in expanded(runs).items()]
    (folder / "configs.json").write_bytes(("{\n" + ",\n".join(lines) + "\n}\n").encode())
