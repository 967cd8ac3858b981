"""Checks a built or published dataset: its hashes, its runs from their seeds, and all that follows from them.

Only the dataset's JSON, Parquet and CSV files and its card are read. Its code is never run.
"""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from selftrain import project
from selftrain.build import judged
from selftrain.configs import Runs, read_runs, select
from selftrain.errors import CheckError, InputError, listing
from selftrain.generator import SAMPLER_VERSION
from selftrain.generator.spectrum import Array, null_risk, rounding_floor
from selftrain.manifest import NAME, Manifest, sha256
from selftrain.packager import card, release_tag
from selftrain.packager.data import CSV_FILES, parquet_file
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables import assemble
from selftrain.tables.schema import LAYOUTS, Tables
from selftrain.validator.outcome import FAILED, Outcome

RELATIVE = 1e-6
# A value that is a small difference of large ones is also allowed a share of its run's largest risk.
OF_RISK, OF_IGCV = 1e-9, 1e-6

Scales = dict[str, tuple[float, float, float]]


def verify(folder: Path, present: list[str], only: list[str] | None, workers: Workers) -> str:
    """What was verified, in words, given the names of all files `present`. Any fault is a CheckError."""
    manifest = Manifest.read(folder)
    if manifest.sampler_version != SAMPLER_VERSION:
        raise InputError(
            f"this dataset was made by sampler version {manifest.sampler_version}, and this is version "
            f"{SAMPLER_VERSION}; install selftrain {manifest.package_version}, which is in its source/ folder"
        )
    _require("files do not match the manifest", manifest.altered(folder))
    _require(
        "the manifest is incomplete",
        [name for name in ("configs.json", "README.md") if name not in manifest.files],
    )
    unlisted = sorted(name for name in {*present} - {*manifest.files, NAME} if "__pycache__/" not in name)
    _require("files were added", [name for name in unlisted if name.startswith(("data/", "source/"))])
    runs = read_runs(folder / "configs.json")
    chosen = select(runs, only)
    published = _read_tables(folder, manifest)
    rebuilt, sections = judged({name: table for name, table in published.items() if name != "checks"}, runs)
    done = f"Verified {len(manifest.files)} hashes, every check, and {len(chosen):,} of {len(runs):,} runs"

    if unlisted:
        done = f"Not part of the dataset, and not checked:{listing(unlisted)}\n{done}"

    recomputed = assemble(chosen, compute(chosen, workers))
    scales = _scales(recomputed, chosen)
    faults: list[str] = []
    for name, ours in recomputed.items():
        theirs = published[name].filter(pc.is_in(published[name]["run_id"], pa.array(list(chosen))))
        faults += _differences(name, ours, theirs, scales)
    made_with, numpy = manifest.environment.get("numpy"), workers.environment["numpy"]
    hint = f" (made with NumPy {made_with}, whose random streams may differ from {numpy}'s)" * (
        made_with != numpy
    )
    _require(f"recomputed values differ{hint}", faults)
    _require(
        "the release tag is not that of the data",
        [manifest.release] * (manifest.release != release_tag(manifest.files)),
    )

    if any(
        manifest.files.get(f"source/{name}") != sha256(path) for name, path in project.source_files().items()
    ):
        return f"{done}. Its card and checks table were not compared, as its source/ differs from this code."
    _require(
        "the checks table differs", list(_differences("checks", rebuilt["checks"], published["checks"], {}))
    )
    figures = {Path(name).stem for name in manifest.files if name.startswith("plots/")}
    ours = card.render(published, sections, figures, manifest.repo_id, manifest.release).encode().splitlines()
    lines = zip_longest(ours, (folder / "README.md").read_bytes().splitlines())
    _require("the card differs from its tables", [f"line {i}" for i, (a, b) in enumerate(lines, 1) if a != b])
    return f"{done}. Its card and checks table follow from its data."


def _require(problem: str, cases: list[str]) -> None:
    if cases:
        raise CheckError(f"verification failed: {problem}:{listing(cases)}")


def _read_tables(folder: Path, manifest: Manifest) -> Tables:
    """The Parquet tables, once each CSV is seen to hold the same values."""
    tables = {}
    for name, layout in LAYOUTS.items():
        if parquet_file(name) not in manifest.files and name != "checks":
            continue
        try:
            with (folder / parquet_file(name)).open("rb") as file:
                tables[name] = parquet.ParquetFile(file).read()
            if name in CSV_FILES:
                options = csv.ConvertOptions(
                    column_types=layout.schema, strings_can_be_null=True, null_values=[""]
                )
                with (folder / CSV_FILES[name]).open("rb") as file:
                    copy = csv.read_csv(file, convert_options=options)
                _require(
                    f"{CSV_FILES[name]} is not its Parquet table",
                    list(_differences(name, tables[name], copy, {}, 0)),
                )
        except (pa.ArrowException, OSError) as error:
            raise CheckError(f"verification failed: the table {name} cannot be read: {error}") from None
    return tables


def _scales(tables: Tables, runs: Runs) -> Scales:
    """By run: its largest risk, the mean square of its labels, and the risk that counts as 0."""
    largest = tables["trajectories"].group_by("run_id").aggregate([("sim_risk", "max")]).to_pydict()
    return {
        run_id: (risk, null_risk(runs[run_id]) + runs[run_id].sigma ** 2, rounding_floor(runs[run_id]))
        for run_id, risk in zip(largest["run_id"], largest["sim_risk_max"], strict=True)
    }


def _slack(column: str, table: pa.Table, scales: Scales) -> Array | float:
    if not scales:
        return 0.0
    risk, labels, floor = np.array(list(scales.values()))[
        pc.index_in(table["run_id"], pa.array(list(scales)))
    ].T
    if column.startswith("sim_residual"):  # a ridgeless fit's residual is rounding error itself
        return np.asarray(OF_RISK * np.sqrt(risk + labels))
    return np.asarray((OF_IGCV if column.startswith("igcv") else OF_RISK) * risk + floor)


def _differences(
    name: str, ours: pa.Table, theirs: pa.Table, scales: Scales, relative: float = RELATIVE
) -> Iterator[str]:
    if ours.shape != theirs.shape or ours.schema != theirs.schema:
        yield f"{name}: expected {ours.shape} rows and columns of the documented types, found {theirs.shape}"
        return
    for column in ours.column_names:
        if ours[column].equals(theirs[column]):
            continue
        if ours[column].type == pa.float64():
            a, b = ours[column].to_numpy(), theirs[column].to_numpy()
            same = np.isclose(b, a, relative, _slack(column, ours, scales), equal_nan=True)
        else:
            same = np.array(
                [a == b for a, b in zip(ours[column].to_pylist(), theirs[column].to_pylist(), strict=True)]
            )
        for i in np.flatnonzero(~same)[:5]:
            row = ours.slice(i, 1).to_pylist()[0]
            yield str(
                Outcome(
                    FAILED,
                    row["run_id"],
                    f"{name}.{column}",
                    row.get("t"),
                    row[column],
                    theirs[column][i].as_py(),
                )
            )
