"""A dataset's files: their hashes, and that each copy of a table holds the same values."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from selftrain.errors import CheckError, listing
from selftrain.manifest import Manifest
from selftrain.packager import release_tag
from selftrain.packager.data import CSV_FILES, parquet_file, split_file
from selftrain.progress import progress
from selftrain.tables.layouts import LAYOUTS, Tables
from selftrain.verifier.values import differences

ALWAYS = ("trajectories", "selection", "runs", "trials", "checks")


def require(problem: str, cases: Iterable[str]) -> None:
    if found := list(cases):
        raise CheckError(f"verification failed: {problem}:{listing(found)}")


def check_hashes(folder: Path, manifest: Manifest, unlisted: list[str]) -> None:
    require("files do not match the manifest", manifest.altered(folder))
    require(
        "the manifest lacks",
        sorted({"configs.json", "README.md", *map(parquet_file, ALWAYS)} - {*manifest.files}),
    )
    require("files were added", (name for name in unlisted if name.startswith(("data/", "source/"))))
    require("the release tag is not that of the data", {manifest.release} - {release_tag(manifest.files)})


def read_tables(folder: Path, manifest: Manifest) -> Tables:
    """The Parquet tables, once their CSV files and padded copies are seen to hold the same rows."""
    names = [name for name in LAYOUTS if parquet_file(name) in manifest.files]
    tables = {name: _read(folder, parquet_file(name)) for name in progress(names, "Reading tables")}
    for name in CSV_FILES.keys() & tables.keys():
        table, copy = tables[name], _read(folder, CSV_FILES[name], tables[name].schema)
        if copy.schema == table.schema:
            order = [(key, "ascending") for key in ("run_id", "t") if key in table.column_names]
            table, copy = table.sort_by(order), copy.sort_by(order)
        require(f"{CSV_FILES[name]} is not its Parquet table", differences(name, table, copy, relative=0))
    for name in tables:
        if split_file(name) in manifest.files:
            padded = _read(folder, split_file(name))
            nulls = {field.name: pa.nulls(len(tables[name]), field.type) for field in padded.schema}
            expected = pa.table(
                nulls | dict(zip(tables[name].column_names, tables[name].columns, strict=True))
            )
            require(f"{split_file(name)} is not its table", differences(name, expected, padded, relative=0))
    return tables


def _read(folder: Path, name: str, csv_schema: pa.Schema | None = None) -> pa.Table:
    try:
        with (folder / name).open("rb") as file:
            if csv_schema is None:
                return parquet.ParquetFile(file).read()
            options = csv.ConvertOptions(column_types=csv_schema, strings_can_be_null=True, null_values=[""])
            return csv.read_csv(file, convert_options=options)
    except (pa.ArrowException, OSError) as error:
        raise CheckError(f"verification failed: {name} cannot be read: {error}") from None
