"""Build the default dataset, and copy its card, report and figures into the repository for review."""

import shutil
from pathlib import Path

from selftrain import project
from selftrain.cli import main
from selftrain.packager.pages import TEMPLATES

CARD = Path(__file__).with_name("README.md")
STAMP = CARD.with_name("inputs.sha256")
PLOTS = CARD.parents[1] / "plots"


def inputs_digest() -> str:
    """Of all that decides what the pages and the figures say."""
    stages = (
        "configs",
        "generator",
        "tables",
        "validator",
        "experiments",
        "packager",
        "build.py",
        "__init__.py",
    )
    return project.source_digest("configs.json", "dataset_card/", *(f"selftrain/{name}" for name in stages))


if __name__ == "__main__":
    out = CARD.parents[1] / "out"
    if status := main(["--out", str(out)]):
        raise SystemExit(status)
    for stale in PLOTS.glob("*.png"):
        stale.unlink()
    shutil.copytree(out / "plots", PLOTS, dirs_exist_ok=True)
    for page in TEMPLATES:
        CARD.with_name(page).write_bytes((out / page).read_bytes().replace(b"](plots/", b"](../plots/"))
    STAMP.write_text(inputs_digest() + "\n")
