"""Checks a dataset's files: that the hashes match, nothing is missing, and copies of a table agree."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from selftrain.configs import Runs
from selftrain.errors import CheckError, listing
from selftrain.manifest import Manifest
from selftrain.packager import release_tag
from selftrain.packager.data import CSV_FILES, default_splits, parquet_file, split_file
from selftrain.progress import progress
from selftrain.tables.assembly import followed_directions
from selftrain.tables.layouts import LAYOUTS, SPLITS, SPLITS_SINCE, Tables
from selftrain.verifier.values import differences

PAGES_SINCE = {"README.md": 1, "REPORT.md": 2}  # the first format that has each page
# What `hf download` and `git clone` add to a folder.
LEFT_BY_DOWNLOAD = re.compile(r"\.gitattributes|\.cache/huggingface/.+|\.git/.+")
FIGURE_LINK = re.compile(r"\]\((plots/[^)\s]+)\)")


def require(problem: str, cases: Iterable[str]) -> None:
    if found := list(cases):
        raise CheckError(f"verification failed: {problem}:{listing(found)}")


def check_hashes(folder: Path, manifest: Manifest, unlisted: list[str]) -> None:
    require("files do not match the manifest", manifest.altered(folder))
    require("files are missing", sorted({"configs.json", *pages(manifest)} - {*manifest.files}))
    require("files were added", (name for name in unlisted if name.startswith(("data/", "source/"))))
    require("the release tag is not that of the data", {manifest.release} - {release_tag(manifest.files)})


def strays(manifest: Manifest, unlisted: list[str]) -> list[str]:
    """The unlisted files to tell the user of. A folder that is no part of the dataset is named only once."""
    our_folders = {name.partition("/")[0] for name in manifest.files}
    found = set()
    for name in unlisted:
        if not LEFT_BY_DOWNLOAD.fullmatch(name):
            top, slash, _ = name.partition("/")
            found.add(name if top in our_folders else top + slash)
    return sorted(found)


def pages(manifest: Manifest) -> list[str]:
    """The pages that a dataset of this format has."""
    return [name for name, since in PAGES_SINCE.items() if since <= manifest.format_version]


def check_contents(folder: Path, manifest: Manifest, runs: Runs) -> None:
    """Require that, outside source/, the manifest lists just the files that its format has for these runs."""
    text = "".join((folder / page).read_text("utf-8", "replace") for page in pages(manifest))
    figures = FIGURE_LINK.findall(text)
    tables = _table_names(manifest, runs)
    expected = {"configs.json", *pages(manifest), *figures, *map(parquet_file, tables)}
    expected |= {CSV_FILES[name] for name in tables if name in CSV_FILES}
    if manifest.format_version >= SPLITS_SINCE:
        expected |= {split_file(name) for name in tables if name in SPLITS}
    listed = {name for name in manifest.files if not name.startswith("source/")}
    require("files are missing", sorted(expected - listed))
    require(f"format {manifest.format_version} has no such files for these runs", sorted(listed - expected))
    if not figures:
        require("every dataset has figures, but these pages show none", pages(manifest))


def _table_names(manifest: Manifest, runs: Runs) -> list[str]:
    """The tables of this format, less those that would have no rows."""
    empty = set[str]()
    if not any(run.igcv for run in runs.values()):
        empty |= {"igcv", "stopping"}
    if not any(len(followed_directions(run)) for run in runs.values()):
        empty.add("directions")
    return [name for name in LAYOUTS if LAYOUTS[name].since <= manifest.format_version and name not in empty]


def read_tables(folder: Path, manifest: Manifest) -> Tables:
    """The Parquet tables. Each must have its format's columns, and the rows of its CSV file and its split."""
    names = [name for name in LAYOUTS if parquet_file(name) in manifest.files]
    tables = {
        name: _read(folder, parquet_file(name), LAYOUTS[name].schema_in(manifest.format_version))
        for name in progress(names, "Reading tables")
    }
    for name in CSV_FILES.keys() & tables.keys():
        table = tables[name]
        copy = _read(folder, CSV_FILES[name], table.schema)
        order = [(key, "ascending") for key in ("run_id", "t") if key in table.column_names]
        found = differences(name, table.sort_by(order), copy.sort_by(order))
        require(f"{CSV_FILES[name]} is not its Parquet table", found)
    if manifest.format_version >= SPLITS_SINCE:
        for name, split in default_splits(tables).items():
            copy = _read(folder, split_file(name), split.schema)
            require(f"{split_file(name)} is not its table", differences(name, split, copy))
    return tables


def _read(folder: Path, name: str, schema: pa.Schema) -> pa.Table:
    """A Parquet or CSV file, which must have the columns of `schema` in some order."""
    try:
        with (folder / name).open("rb") as file:
            if name in CSV_FILES.values():
                options = csv.ConvertOptions(column_types=schema, strings_can_be_null=True, null_values=[""])
                table = csv.read_csv(file, convert_options=options)
            else:
                table = parquet.ParquetFile(file).read()
    except (pa.ArrowException, OSError) as error:
        raise CheckError(f"verification failed: {name} cannot be read: {error}") from None
    require(f"{name} does not have the columns of its format", _column_faults(schema, table.schema))
    return table.select(schema.names)


def _column_faults(expected: pa.Schema, found: pa.Schema) -> Iterator[str]:
    for column in expected:
        types = [field.type for field in found if field.name == column.name]
        if not types:
            yield f"{column.name} is missing"
        elif types != [column.type]:
            yield f"{column.name} should be one column of {column.type}, not {' and '.join(map(str, types))}"
    yield from (f"{name} does not belong" for name in found.names if name not in expected.names)
