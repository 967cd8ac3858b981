"""Configs and small helpers that the tests share."""

import json
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

from selftrain import project
from selftrain.configs import parse_config
from selftrain.configs.engine_specs import cost
from selftrain.manifest import Manifest, sha256
from selftrain.packager import release_tag
from selftrain.packager.data import CSV_FILES, default_splits
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables.assembly import assemble

FIRST_DENSE = "igcv_joint_ridge0"  # it gives the CSV files their first errors of residuals


def needs_posix(reason):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"needs POSIX: {reason}")


def spiked(*spikes):
    return {"kind": "spiked", "spikes": list(spikes)}


def power_law(alpha=1):
    return {"kind": "power_law", "alpha": alpha}


ISOTROPIC = {"kind": "isotropic"}


def raw(**fields):
    """A small valid config. Giving `p` replaces the default `rho`."""
    base = {"covariance": spiked(25), "signal": [1.0], "n": 100, "T": 3, "trials": 50, "seed": 1}
    return base | ({} if "p" in fields else {"rho": 2}) | fields


def config(**fields):
    return parse_config(raw(**fields))


def with_trials(run, trials):
    return run.model_copy(update={"trials": trials})


def affordable(run, seconds):
    """The same run with only as many trials as take about that long, and at least two."""
    trials = int(seconds / (cost(run).seconds * (run.T + 1)))
    return with_trials(run, min(run.trials, max(trials, 2)))


def reduced_catalogue():
    """Every one of the project's runs, with few trials. The grids and rules get just enough for errors."""

    def reduced(run_id, run):
        if run.experiment in ("atlas", "igcv_atlas", "filtering") or run.rules or run_id == FIRST_DENSE:
            return with_trials(run, 40)
        return affordable(run, seconds=0.01)

    return {run_id: reduced(run_id, run) for run_id, run in project.catalogue().items()}


def tables_of(runs):
    return assemble(runs, compute(runs, Workers(1)))


def write(path, configs):
    path.write_text(json.dumps(configs))
    return path


def contents(folder):
    """A folder's files, named as in a manifest."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def command(*arguments):
    """For a subprocess."""
    return [sys.executable, str(project.ROOT / "build_dataset.py"), *map(str, arguments)]


def released(version, folder):
    """Unpack a small dataset of an older format. f8d274b, 9681ccc, d8ca19f and f95ce76 built 1 to 4."""
    shutil.unpack_archive(project.ROOT / f"tests/data/format{version}.zip", folder)
    return folder


def rehash(folder, **changes):
    """Make a dataset's manifest match its files, and forget those that were deleted."""
    manifest = Manifest.read(folder)
    files = {name: sha256(folder / name) for name in manifest.files if (folder / name).exists()}
    manifest.model_copy(update={"files": files, "release": release_tag(files)} | changes).write(folder)


def rewrite(folder, name, table):
    """Replace every copy of a table, and leave no trace in the manifest."""
    pq.write_table(table, folder / f"data/{name}.parquet")
    if name in CSV_FILES:
        csv.write_csv(table, folder / CSV_FILES[name])
    if (folder / f"data/default/{name}.parquet").exists():
        tables = {split: pq.read_table(folder / f"data/{split}.parquet") for split in CSV_FILES}
        for split, padded in default_splits(tables).items():
            pq.write_table(padded, folder / f"data/default/{split}.parquet")
    rehash(folder)


def alter(folder, name, column, start=0, change=lambda value: 1.001 * value):
    """Change one value in every copy of a table."""
    table = pq.read_table(folder / f"data/{name}.parquet")
    values = table[column].to_pylist()
    place = next(i for i in range(start, len(values)) if values[i])
    values[place] = change(values[place])
    table = table.set_column(table.column_names.index(column), column, pa.array(values, table[column].type))
    rewrite(folder, name, table)
