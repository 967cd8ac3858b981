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
from selftrain.tables.layouts import Tables
from selftrain.validator import validate
from selftrain.verifier import files, values
from selftrain.verifier.files import require


def verify(folder: Path, present: list[str], only: list[str] | None, workers: Workers) -> str:
    """Verify the dataset, whose files are named in `present`, and say what was checked. A fault raises."""
    manifest = Manifest.read(folder)
    if manifest.sampler_version != SAMPLER_VERSION:
        raise InputError(
            f"this dataset was made by sampler version {manifest.sampler_version}, and this is version "
            f"{SAMPLER_VERSION}; install selftrain {manifest.package_version}, which is in its source/ folder"
        )
    unlisted = sorted({*present} - {*manifest.files, NAME})
    files.check_hashes(folder, manifest, unlisted)
    runs = read_runs(folder / "configs.json", "stored")
    chosen = select(runs, only)
    files.check_contents(folder, manifest, runs)
    is_our_code = _is_our_code(manifest)
    stored = files.read_tables(folder, manifest)
    require(
        "runs name an engine that cannot sample them", (i for i, run in runs.items() if not _fits_engine(run))
    )
    require("tables have runs that configs.json lacks", values.run_ids(stored) - runs.keys())

    problem = "recomputed values differ"
    if (made_with := manifest.environment.get("numpy")) != workers.environment["numpy"]:
        problem += f" (it was made with NumPy {made_with}, whose random streams may be other than yours)"
    require(problem, values.faults(stored, manifest.format_version, chosen, compute(chosen, workers)))

    version = manifest.format_version
    report = [
        f"Verified {len(manifest.files)} hashes, and recomputed {len(chosen):,} of {len(runs):,} runs.",
        f"No table, column, page or figure of format {version} is missing.",
    ]
    by_hash_alone = ["the figures"]
    written_by_its_code = [*files.pages(manifest), "the checks table", "source/"]
    if version < FORMAT_VERSION:
        report.append(f"The checks were not run, as they are for format {FORMAT_VERSION}.")
        by_hash_alone += written_by_its_code
        if len(chosen) < len(runs):
            by_hash_alone.append("the values of the runs that were not recomputed")
    elif is_our_code:
        _check_pages(folder, manifest, stored, runs)
        report.append("It passes all checks, and its report, card and checks table follow from its data.")
    else:
        validate(_without_checks(stored), runs)
        report.append("It passes all checks. Its source/ is not the code that you are running.")
        by_hash_alone += written_by_its_code
    report.append(f"Checked by hash alone: {', '.join(by_hash_alone)}.")
    if misread := [run_id for run_id, run in runs.items() if not _is_read_alike(run)]:
        report.append(
            f"Today's code refuses these runs or reads them otherwise; rebuild them:{listing(misread)}"
        )
    if strays := files.strays(manifest, unlisted):
        report.append(f"Not part of the dataset, and not checked:{listing(strays, len(strays))}")
    return "\n".join(report)


def _fits_engine(run: Config) -> bool:
    return run.engine in ENGINES and not ENGINES[run.engine].support.refusal(run)


def _is_read_alike(run: Config) -> bool:
    try:
        return parse_config(filled_in(run), "theory").phases == run.phases
    except InputError:
        return False


def _is_our_code(manifest: Manifest) -> bool:
    """Whether source/ is the running code. If it is only a part of that code, or empty, it has lost files."""
    ours = {f"source/{name}": sha256(path) for name, path in project.source_files().items()}
    theirs = {name: sha for name, sha in manifest.files.items() if name.startswith("source/")}
    if theirs.items() < ours.items():
        require("files are missing", sorted(ours.keys() - theirs.keys()) if theirs else ["source/"])
    return ours.items() <= theirs.items()


def _without_checks(tables: Tables) -> Tables:
    return {name: table for name, table in tables.items() if name != "checks"}


def _check_pages(folder: Path, manifest: Manifest, stored: Tables, runs: Runs) -> None:
    """Run the checks, and compare the checks table and the pages with those that the data gives."""
    tables, report = judged(_without_checks(stored), runs)
    scales = values.run_scales(stored, runs)
    found = values.differences("checks", tables["checks"], stored["checks"], scales)
    require("the checks table differs", found)
    for name, text in pages.render(stored, report, manifest.repo_id, manifest.release).items():
        require(f"{name} differs from its tables", _other_lines(text.encode(), (folder / name).read_bytes()))


def _other_lines(ours: bytes, theirs: bytes) -> Iterator[str]:
    lines = zip_longest(ours.splitlines(), theirs.splitlines())
    return (f"line {number}" for number, (one, other) in enumerate(lines, 1) if one != other)
