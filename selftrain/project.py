"""Where the project's own files are, in a checkout or in an installed copy."""

import tomllib
from functools import cache
from pathlib import Path

from selftrain.configs import Runs, read_runs

OFFICIAL_REPO = "evalstate/synthetic-selftrain-denoising-forgetting"

PACKAGE = Path(__file__).parent
ROOT = PACKAGE / "_project" if (PACKAGE / "_project").is_dir() else PACKAGE.parent
CONFIGS = ROOT / "configs.json"
TEMPLATES = ROOT / "dataset_card"
LOGBOOK = PACKAGE / "validator" / "logbook.json"
MODULES = "[!.]*.py"  # editors and file managers leave hidden files beside them
STAGES = (
    "configs",
    "generator",
    "runner",
    "tables",
    "validator",
    "experiments",
    "packager",
    "publisher",
    "verifier",
    "scoring",
    "own_data",
)


@cache
def catalogue() -> Runs:
    """The project's own runs."""
    return read_runs(CONFIGS)


def source_files() -> dict[str, Path]:
    """The files of a dataset's source/ folder: the package's modules, and those that pyproject.toml lists."""
    build = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]
    files = {name: ROOT / name for name in build["targets"]["wheel"]["force-include"]}
    manual = files.pop("docs")
    for page in manual.glob("[!.]*.md"):  # no pictures, which the Hub would count with the figures
        files[f"docs/{page.name}"] = page
    files["README.md"] = TEMPLATES / "source.md"  # the project's README links to pages that source/ lacks
    modules = list(PACKAGE.glob(MODULES))
    for stage in STAGES:
        modules += (PACKAGE / stage).rglob(MODULES)
    for path in [*modules, LOGBOOK, PACKAGE / "py.typed"]:
        files[path.relative_to(PACKAGE.parent).as_posix()] = path
    return dict(sorted(files.items()))
