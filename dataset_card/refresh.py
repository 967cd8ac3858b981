"""Build the default dataset, and copy its card, report and figures into the repository for review.

It also pins what the reduced catalogue publishes. So a test fails whenever these copies may be stale.
"""

import shutil

from selftrain import project
from selftrain.build import judged
from selftrain.cli import main
from selftrain.packager.pages import TEMPLATES
from selftrain.tables.view import view
from tests.support import cases, pinned

OUT, PLOTS = project.ROOT / "out", project.ROOT / "plots"
LINKS = {b"](plots/": b"](../plots/", b"](source/": b"](../"}

if __name__ == "__main__":
    if status := main(["--out", str(OUT)]):
        raise SystemExit(status)
    shutil.rmtree(PLOTS)
    shutil.copytree(OUT / "plots", PLOTS)
    for page in TEMPLATES:
        text = (OUT / page).read_bytes()
        for in_dataset, in_repository in LINKS.items():
            text = text.replace(in_dataset, in_repository)
        (project.TEMPLATES / page).write_bytes(text)

    runs = cases.reduced_catalogue()
    tables, _ = judged(cases.tables_of(runs), runs)
    for name, text in pinned.snapshot(tables, view(tables, runs)).items():
        (pinned.FOLDER / name).write_bytes(text.encode())
