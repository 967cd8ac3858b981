"""Fill a dataset's folder: tables, figures, pages, source and manifest."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from selftrain import __version__, project
from selftrain.configs import Runs
from selftrain.experiments import drawing
from selftrain.experiments.report import Report
from selftrain.generator import SAMPLER_VERSION
from selftrain.manifest import Manifest, data_files, digest, files_in, sha256
from selftrain.packager import data, pages
from selftrain.progress import meter, progress
from selftrain.tables.layouts import Tables

TAG_DIGITS = 12


def package(
    folder: Path, tables: Tables, runs: Runs, report: Report, repo_id: str | None, environment: dict[str, str]
) -> Manifest:
    """Write a whole dataset into the empty `folder`, and return its manifest."""
    (folder / "plots").mkdir()
    with ThreadPoolExecutor() as beside:  # Arrow writes without the GIL
        written = beside.submit(data.write_tables, folder, tables)
        for name, draw in progress(report.figures().items(), "Drawing figures"):
            drawing.save(draw, folder / "plots" / f"{name}.png")
        with meter("Writing tables"):
            written.result()
    data.write_configs(folder, runs)
    release = release_tag(_hashes(folder))
    for name, text in pages.render(tables, report, repo_id, release).items():
        (folder / name).write_bytes(text.encode())
    for name, path in project.source_files().items():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / "source" / name)
    manifest = Manifest(
        sampler_version=SAMPLER_VERSION,
        package_version=__version__,
        repo_id=repo_id,
        release=release,
        environment=environment | {library: version(library) for library in ("pyarrow", "matplotlib")},
        files=_hashes(folder),
    )
    manifest.write(folder)
    return manifest


def release_tag(hashes: dict[str, str]) -> str:
    return f"data-{digest(data_files(hashes))[:TAG_DIGITS]}"


def _hashes(folder: Path) -> dict[str, str]:
    return {name: sha256(folder / name) for name in sorted(files_in(folder))}
