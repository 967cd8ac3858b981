"""The stages of a build, in order."""

from pathlib import Path

from selftrain.configs import Runs
from selftrain.experiments.survey import Survey, survey
from selftrain.manifest import Manifest
from selftrain.packager import package
from selftrain.packager.folder import Output
from selftrain.runner import compute
from selftrain.runner.cache import Cache
from selftrain.runner.workers import Workers
from selftrain.tables.assembly import assemble, stack
from selftrain.tables.layouts import LAYOUTS, Tables
from selftrain.tables.view import view
from selftrain.validator import validate


def build(
    runs: Runs, output: Output, workers: Workers, cache_dir: Path | None, repo_id: str | None
) -> tuple[Tables, Manifest]:
    cache = Cache(cache_dir, workers.environment) if cache_dir else None
    tables, found = judged(assemble(runs, compute(runs, workers, cache)), runs)
    with output.replaced() as folder:
        manifest = package(folder, tables, runs, found, repo_id, workers.environment)
    return tables, manifest


def judged(tables: Tables, runs: Runs) -> tuple[Tables, Survey]:
    """The tables with `checks` added, and what the experiments find in them. A failed check raises."""
    checks = validate(tables, runs)
    found = survey(view(tables, runs))
    rows = [vars(row) for row in (*checks, *found.claims)]
    return tables | {"checks": stack(LAYOUTS["checks"].columns, rows)}, found
