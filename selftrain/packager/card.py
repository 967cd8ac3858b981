"""The dataset card: its template, filled from the tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import jinja2
import pyarrow.compute as pc

from selftrain import __version__, project
from selftrain.experiments import Section
from selftrain.experiments.kit.group import shown
from selftrain.packager import metadata
from selftrain.tables.schema import CONTEXT, LAYOUTS, ROUND, RUN_ID, SPLITS, Tables
from selftrain.validator import logbook, statistics
from selftrain.validator.outcome import NOT_APPLICABLE, PASSED

Row = dict[str, Any]
GRID = ("spike", "alpha", "n", "rho", "sigma", "ridge", "T", "trials", "engine")


def render(
    tables: Tables, sections: list[Section], figures: set[str], repo_id: str | None, release: str
) -> str:
    runs, records = tables["runs"].to_pylist(), _grouped(tables["checks"].to_pylist(), "kind")
    findings = [
        {"name": part.name, "title": part.experiment.title, "text": text, "figure": part.name in figures}
        for part in sections
        if (text := part.finding())
    ]
    engine = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    engine.filters["shown"] = shown
    return engine.from_string(project.TEMPLATE.read_text("utf-8")).render(
        header=metadata.header(tables, release),
        repo_id=repo_id,
        release=release,
        version=__version__,
        runs=runs,
        fits=sum(run["trials"] * (run["T"] + 1) for run in runs),
        example=next((run for run in runs if run["run_id"] == "u_shape_rho2"), runs[0]),
        dense_example=next((run for run in runs if run["igcv"] and not run["pseudo_label_sigma"]), None),
        findings=findings,
        claims=records["claim"],
        limit_gap=_limit_gap(tables),
        grid=list(_grid(runs)),
        tables={name: (LAYOUTS[name], len(table)) for name, table in tables.items()},
        splits=[name for name in SPLITS if name in tables],
        shared=(RUN_ID, ROUND, *CONTEXT),
        **_validation(records["check"]),
    )


def _validation(records: list[Row]) -> Row:
    checks = _grouped(records, "name")
    verdicts = Counter((row["name"], row["verdict"]) for row in records)
    skipped = {(row["detail"], row["run_id"]) for row in records if row["verdict"] == NOT_APPLICABLE}
    compared = (row for row in checks["risk against equivalent"] if row["expected"])
    sources = _grouped([entry._asdict() for entry in logbook.entries()], "source")
    return {
        "checks": [
            (name, rows[0]["source"], verdicts[name, PASSED], verdicts[name, NOT_APPLICABLE])
            for name, rows in checks.items()
        ],
        "skipped": sorted(Counter(reason for reason, run_id in skipped if run_id).items()),
        "tolerances": sorted(row["tolerance"] / row["expected"] for row in compared),
        "false_alarm": statistics.FALSE_ALARM,
        "logbook": {source: list(_grouped(entries, "what")) for source, entries in sources.items()},
    }


def _grouped(rows: list[Row], key: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def _limit_gap(tables: Tables) -> Row | None:
    """How often, and how far, the closed form lies below the deterministic equivalent."""
    curves = tables["trajectories"]
    low = curves.filter(pc.field("equivalent_R") > pc.field("theory_R") * 1.1)
    if not len(low):
        return None
    ratios = pc.divide(low["theory_R"], low["equivalent_R"])
    worst = low.slice(pc.index(ratios, pc.min(ratios)).as_py(), 1).to_pylist()[0]
    return {**worst, "runs": len(low["run_id"].unique())}


def _grid(runs: list[Row]) -> Iterator[list[str]]:
    for experiment, members in _grouped(runs, "experiment").items():
        cells = [_span(sorted({run[column] for run in members} - {None})) for column in GRID]
        yield [f"`{experiment}`" if experiment else "none", shown(len(members)), *cells]


def _span(values: list[Any]) -> str:
    if len(values) > 1 and not isinstance(values[0], str):
        return f"{shown(values[0])}–{shown(values[-1])}"
    return ", ".join(map(shown, values))
