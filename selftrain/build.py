"""The stages of a build, in order."""

from pathlib import Path

from selftrain.configs import Runs
from selftrain.experiments import Section, sections
from selftrain.manifest import Manifest
from selftrain.packager import package
from selftrain.packager.folder import Output
from selftrain.runner import compute
from selftrain.runner.cache import Cache
from selftrain.runner.workers import Workers
from selftrain.tables import assemble, stack
from selftrain.tables.schema import LAYOUTS, Tables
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


def judged(tables: Tables, runs: Runs) -> tuple[Tables, list[Section]]:
    """The tables with `checks` added, and the experiments that they hold. A failed check raises."""
    records = validate(tables, runs)
    found = sections(view(tables))
    records += [claim for section in found for claim in section.claims()]
    return tables | {"checks": stack(LAYOUTS["checks"].schema, records)}, found
