"""Configs and small helpers that the tests share."""

import json
import shutil
import sys
from pathlib import Path

from selftrain import project
from selftrain.configs import parse_config, read_runs
from selftrain.configs.engines import cost
from selftrain.runner import compute
from selftrain.runner.workers import Workers
from selftrain.tables import assemble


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


def affordable(run, seconds):
    """The same run with only as many trials as take about that long, and at least two."""
    trials = int(seconds / (cost(run).seconds * (run.T + 1)))
    return parse_config(run.model_dump() | {"trials": min(run.trials, max(trials, 2))})


def catalogue(seconds):
    """The project's own runs with fewer trials, and a thinner atlas."""
    runs = read_runs(project.CONFIGS)
    kept = [
        i
        for i, run in runs.items()
        if run.experiment != "atlas" or (run.spikes[0] in (1, 25) and run.rho >= 2)
    ]
    return {run_id: affordable(runs[run_id], seconds) for run_id in kept}


def tables_of(runs):
    return assemble(runs, compute(runs, Workers(1)))


def write(path, configs):
    path.write_text(json.dumps(configs))
    return path


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def command(*arguments):
    """For a subprocess."""
    return [sys.executable, str(project.ROOT / "build_dataset.py"), *map(str, arguments)]


def format1(folder):
    """Unpack a small dataset that release 1 (commit f8d274b) built from the configs.json in it."""
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), folder)
    return folder
