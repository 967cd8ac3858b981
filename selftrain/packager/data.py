"""The tables as Parquet and CSV, and the expanded configs."""

import json
from pathlib import Path

from pyarrow import csv, parquet

from selftrain.configs import Runs, expanded
from selftrain.tables.schema import Tables

# The earlier release's names.
CSV_FILES = {"trajectories": "trajectories.csv", "igcv": "igcv.csv", "selection": "selection_summary.csv"}


def parquet_file(table: str) -> str:
    return f"data/{table}.parquet"


def write_tables(folder: Path, tables: Tables) -> None:
    """Python opens the files, as Arrow would take a folder named like `run:1` for a URI."""
    (folder / "data").mkdir()
    for name, table in tables.items():
        with (folder / parquet_file(name)).open("wb") as file:
            parquet.write_table(
                table, file, compression="zstd", write_page_index=True, use_content_defined_chunking=True
            )
        if name in CSV_FILES:
            with (folder / CSV_FILES[name]).open("wb") as file:
                csv.write_csv(table, file, csv.WriteOptions(quoting_header="none"))


def write_configs(folder: Path, runs: Runs) -> None:
    """One run a line."""
    lines = [f" {json.dumps(run_id)}: {json.dumps(config)}" for run_id, config in expanded(runs).items()]
    (folder / "configs.json").write_bytes(("{\n" + ",\n".join(lines) + "\n}\n").encode())
