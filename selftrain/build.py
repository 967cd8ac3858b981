"""The stages of a build, in order."""

from pathlib import Path

from selftrain.configs import Runs
from selftrain.experiments.report import Report, filled_sections, report_on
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
    filled_sections(runs)  # it refuses a catalogue that has lost a run of the report
    cache = Cache(cache_dir, workers.environment) if cache_dir else None
    tables, report = judged(assemble(runs, compute(runs, workers, cache)), runs)
    with output.replaced() as folder:
        manifest = package(folder, tables, runs, report, repo_id, workers.environment)
    return tables, manifest


def judged(tables: Tables, runs: Runs) -> tuple[Tables, Report]:
    """The tables with `checks` added, and the report on them. A failed check or conclusion raises."""
    checks = validate(tables, runs)
    report = report_on(view(tables, runs))
    rows = [vars(row) for row in checks + report.claims]
    verdicts = stack(LAYOUTS["checks"].columns, rows)
    return tables | {"checks": verdicts}, report
