"""Checks a built or published dataset. Only its data and its pages are read; its code is never run."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from selftrain import project
from selftrain.build import judged
from selftrain.configs import Config, Runs, filled_in, parse_config, read_runs, select
from selftrain.configs.engine_specs import ENGINES
from selftrain.errors import InputError, listing
from selftrain.generator import SAMPLER_VERSION
from selftrain.manifest import FORMAT_VERSION, NAME, Manifest, sha256
from selftrain.packager import pages
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables.layouts import LAYOUTS, Tables
from selftrain.validator import validate
from selftrain.verifier import files, values
from selftrain.verifier.files import require


def verify(folder: Path, present: list[str], only: list[str] | None, workers: Workers) -> str:
    """What was verified, in words, given the names of all files `present`. Any fault is a CheckError."""
    manifest = Manifest.read(folder)
    if manifest.sampler_version != SAMPLER_VERSION:
        raise InputError(
            f"this dataset was made by sampler version {manifest.sampler_version}, and this is version "
            f"{SAMPLER_VERSION}; install selftrain {manifest.package_version}, which is in its source/ folder"
        )
    unlisted = sorted({*present} - {*manifest.files, NAME})
    files.check_hashes(folder, manifest, unlisted)
    runs = read_runs(folder / "configs.json", "stored")
    chosen, stored = select(runs, only), files.read_tables(folder, manifest)
    require(
        "runs name an engine that cannot sample them", (i for i, run in runs.items() if not _fits_engine(run))
    )
    require("tables have runs that configs.json lacks", values.run_ids(stored) - runs.keys())

    problem = "recomputed values differ"
    if (made_with := manifest.environment.get("numpy")) != workers.environment["numpy"]:
        problem += f" (it was made with NumPy {made_with}, whose random streams may be other than yours)"
    require(problem, values.faults(stored, manifest.format_version, chosen, compute(chosen, workers)))

    report = [f"Verified {len(manifest.files)} hashes, and recomputed {len(chosen):,} of {len(runs):,} runs."]
    report.append(_follow_the_data(folder, manifest, stored, runs))
    if misread := [run_id for run_id, run in runs.items() if not _is_read_alike(run)]:
        report.append(
            f"Today's code refuses these runs or reads them otherwise; rebuild them:{listing(misread)}"
        )
    if unlisted:
        report.append(f"Not part of the dataset, and not checked:{listing(unlisted)}")
    return "\n".join(report)


def _fits_engine(run: Config) -> bool:
    return run.engine in ENGINES and not ENGINES[run.engine].support.refusal(run)


def _is_read_alike(run: Config) -> bool:
    try:
        return parse_config(filled_in(run), "theory").phases == run.phases
    except InputError:
        return False


def _follow_the_data(folder: Path, manifest: Manifest, stored: Tables, runs: Runs) -> str:
    """Today's checks need today's columns, and the pages need this very code. It says what it compared."""
    data = {name: table for name, table in stored.items() if name != "checks"}
    our_source = {f"source/{name}": sha256(path) for name, path in project.source_files().items()}
    if not our_source.items() <= manifest.files.items():
        same_columns = all(table.column_names == LAYOUTS[name].schema.names for name, table in data.items())
        if manifest.format_version < FORMAT_VERSION or not same_columns:
            return "Other code made it, so its pages, checks table and any other runs were not compared."
        validate(data, runs)
        return "It passes all checks. Its pages and checks table were not compared, as other code made them."
    tables, report = judged(data, runs)
    require("the checks table differs", values.differences("checks", tables["checks"], stored["checks"]))
    for name, text in pages.render(stored, report, manifest.repo_id, manifest.release).items():
        require("the manifest lacks", {name} - {*manifest.files})
        require(f"{name} differs from its tables", _other_lines(text.encode(), (folder / name).read_bytes()))
    return "It passes all checks, and its report, card and checks table follow from its data."


def _other_lines(ours: bytes, theirs: bytes) -> Iterator[str]:
    lines = zip_longest(ours.splitlines(), theirs.splitlines())
    return (f"line {number}" for number, (one, other) in enumerate(lines, 1) if one != other)
