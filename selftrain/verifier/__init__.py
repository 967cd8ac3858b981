"""Checks a built or published dataset: its hashes, its runs from their seeds, and all that follows from them.

Only the dataset's JSON, Parquet and CSV files and its card are read. Its code is never run.
"""

from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from selftrain import project
from selftrain.build import judged
from selftrain.configs import Runs, read_runs, select
from selftrain.errors import CheckError, InputError, listing
from selftrain.experiments import Section
from selftrain.generator import SAMPLER_VERSION
from selftrain.manifest import NAME, Manifest, sha256
from selftrain.packager import card, release_tag
from selftrain.packager.data import CSV_FILES, parquet_file
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables import assemble
from selftrain.tables.schema import LAYOUTS, Tables
from selftrain.verifier.differences import differences, run_scales


def verify(folder: Path, present: list[str], only: list[str] | None, workers: Workers) -> str:
    """What was verified, in words, given the names of all files `present`. Any fault is a CheckError."""
    manifest = Manifest.read(folder)
    if manifest.sampler_version != SAMPLER_VERSION:
        raise InputError(
            f"this dataset was made by sampler version {manifest.sampler_version}, and this is version "
            f"{SAMPLER_VERSION}; install selftrain {manifest.package_version}, which is in its source/ folder"
        )
    unlisted = sorted(name for name in {*present} - {*manifest.files, NAME} if "__pycache__/" not in name)
    _check_files(folder, manifest, unlisted)
    runs = read_runs(folder / "configs.json")
    chosen = select(runs, only)
    published = {name: _read(folder, name) for name in LAYOUTS if parquet_file(name) in manifest.files}
    checks = published.pop("checks")
    tables, sections = judged(published, runs)
    _check_runs(published, chosen, manifest, workers)

    report = [
        f"Verified {len(manifest.files)} hashes, all checks, and {len(chosen):,} of {len(runs):,} runs."
    ]
    our_source = {f"source/{name}": sha256(path) for name, path in project.source_files().items()}
    if our_source.items() <= manifest.files.items():
        _require("the checks table differs", differences("checks", tables["checks"], checks))
        _check_card(folder, published | {"checks": checks}, sections, manifest)
        report.append("Its card and checks table follow from its data.")
    else:
        report.append("Its card and checks table were not compared, as its source/ differs from this code.")
    if unlisted:
        report.append(f"Not part of the dataset, and not checked:{listing(unlisted)}")
    return "\n".join(report)


def _require(problem: str, cases: Iterable[str]) -> None:
    if found := list(cases):
        raise CheckError(f"verification failed: {problem}:{listing(found)}")


def _check_files(folder: Path, manifest: Manifest, unlisted: list[str]) -> None:
    _require("files do not match the manifest", manifest.altered(folder))
    _require("the manifest lacks", {"configs.json", "README.md", parquet_file("checks")} - {*manifest.files})
    _require("files were added", (name for name in unlisted if name.startswith(("data/", "source/"))))
    _require("the release tag is not that of the data", {manifest.release} - {release_tag(manifest.files)})


def _read(folder: Path, name: str) -> pa.Table:
    """A Parquet table, once its CSV, if it has one, is seen to hold the same values."""
    options = csv.ConvertOptions(
        column_types=LAYOUTS[name].schema, strings_can_be_null=True, null_values=[""]
    )
    try:
        with (folder / parquet_file(name)).open("rb") as file:
            table = parquet.ParquetFile(file).read()
        if name in CSV_FILES:
            with (folder / CSV_FILES[name]).open("rb") as file:
                copy = csv.read_csv(file, convert_options=options)
            _require(
                f"{CSV_FILES[name]} is not its Parquet table", differences(name, table, copy, relative=0)
            )
    except (pa.ArrowException, OSError) as error:
        raise CheckError(f"verification failed: the table {name} cannot be read: {error}") from None
    return table


def _check_runs(published: Tables, runs: Runs, manifest: Manifest, workers: Workers) -> None:
    recomputed = assemble(runs, compute(runs, workers))
    scales, faults = run_scales(recomputed, runs), list[str]()
    for name, ours in recomputed.items():
        faults += differences(name, ours, published[name].filter(pc.field("run_id").isin(list(runs))), scales)
    problem = "recomputed values differ"
    if (made_with := manifest.environment.get("numpy")) != workers.environment["numpy"]:
        problem += f" (it was made with NumPy {made_with}, whose random streams may be other than yours)"
    _require(problem, faults)


def _check_card(folder: Path, tables: Tables, sections: list[Section], manifest: Manifest) -> None:
    figures = {Path(name).stem for name in manifest.files if name.startswith("plots/")}
    ours = card.render(tables, sections, figures, manifest.repo_id, manifest.release).encode()
    lines = zip_longest(ours.splitlines(), (folder / "README.md").read_bytes().splitlines())
    _require("the card differs from its tables", (f"line {i}" for i, (a, b) in enumerate(lines, 1) if a != b))
