"""The steps of a verification: the files, the runs from their seeds, and all that follows from them."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import pyarrow.compute as pc

from selftrain import project
from selftrain.build import judged
from selftrain.configs import Runs, read_runs, select
from selftrain.errors import InputError, listing
from selftrain.generator import SAMPLER_VERSION
from selftrain.manifest import NAME, Manifest, sha256
from selftrain.packager import pages
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables import assemble
from selftrain.tables.layouts import Tables
from selftrain.validator import validate
from selftrain.verifier import files, format1
from selftrain.verifier.differences import differences, run_scales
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
    runs = read_runs(folder / "configs.json")
    chosen, published = select(runs, only), files.read_tables(folder, manifest)
    steps = _format1 if manifest.format_version == 1 else _current
    pages_compared = steps(folder, manifest, published, runs, chosen, workers)

    report = [
        f"Verified {len(manifest.files)} hashes, all checks, and {len(chosen):,} of {len(runs):,} runs."
    ]
    if pages_compared:
        report.append("Its report, card and checks table follow from its data.")
    else:
        report.append("Its pages and checks table were not compared, as its source/ differs from this code.")
    if unlisted:
        report.append(f"Not part of the dataset, and not checked:{listing(unlisted)}")
    return "\n".join(report)


def _current(
    folder: Path, manifest: Manifest, published: Tables, runs: Runs, chosen: Runs, workers: Workers
) -> bool:
    """Whether the pages and the checks table could be compared too."""
    tables, found = judged({name: table for name, table in published.items() if name != "checks"}, runs)
    files.check_default_splits(folder, published)
    _compare(assemble(chosen, compute(chosen, workers)), published, chosen, manifest, workers)
    our_source = {f"source/{name}": sha256(path) for name, path in project.source_files().items()}
    if not our_source.items() <= manifest.files.items():
        return False
    require("the checks table differs", differences("checks", tables["checks"], published["checks"]))
    for name, text in pages.render(published, found, manifest.repo_id, manifest.release).items():
        require("the manifest lacks", {name} - {*manifest.files})
        require(f"{name} differs from its tables", _other_lines(text.encode(), (folder / name).read_bytes()))
    return True


def _format1(
    folder: Path, manifest: Manifest, published: Tables, runs: Runs, chosen: Runs, workers: Workers
) -> bool:
    """Today's checks need today's columns, so they are run on the recomputed runs, which must be its own."""
    summaries = compute(chosen, workers)
    _compare(format1.assemble(chosen, summaries), published, chosen, manifest, workers)
    for name in format1.COLUMNS.keys() & published.keys():
        require(
            f"{name} has runs that configs.json lacks",
            {*published[name]["run_id"].unique().to_pylist()} - {*runs},
        )
    validate(assemble(chosen, summaries), chosen)
    return False


def _compare(recomputed: Tables, published: Tables, runs: Runs, manifest: Manifest, workers: Workers) -> None:
    require("tables are missing", recomputed.keys() - published.keys())
    scales, faults = run_scales(recomputed, runs), list[str]()
    for name, ours in recomputed.items():
        faults += differences(name, ours, published[name].filter(pc.field("run_id").isin(list(runs))), scales)
    problem = "recomputed values differ"
    if (made_with := manifest.environment.get("numpy")) != workers.environment["numpy"]:
        problem += f" (it was made with NumPy {made_with}, whose random streams may be other than yours)"
    require(problem, faults)


def _other_lines(ours: bytes, theirs: bytes) -> Iterator[str]:
    lines = zip_longest(ours.splitlines(), theirs.splitlines())
    return (f"line {number}" for number, (one, other) in enumerate(lines, 1) if one != other)
