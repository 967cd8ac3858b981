"""The dataset's card and its report: their templates, filled from the tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from selftrain import __version__, project
from selftrain.experiments import evidence, other_rules, section, words
from selftrain.experiments.report import SECTIONS, Report
from selftrain.packager.data import default_splits, parquet_file, split_file
from selftrain.tables.layouts import CONTEXT, LAYOUTS, RUN_ID, SPLITS, Tables
from selftrain.tables.schema import CheckRow
from selftrain.validator import logbook, tolerances
from selftrain.validator.outcome import PASSED

Row = dict[str, Any]

TEMPLATES = {"README.md": "card.md.jinja", "REPORT.md": "report.md.jinja"}
# The public notes through which we know the paper.
RECORD = "https://github.com/dmarx/nucleation/blob"
NOTES = {
    "theory": f"{RECORD}/3f6be004f7b498e03c5f1c3972d162c02719201b/record/theory.d/THEORY-tmpp515i.md",
    "paper": f"{RECORD}/cca97eb9251ec80df26815a1586da7a867a77fb3/record/notes.d/NOTE-tmpbslp3.md",
    "figures": "https://github.com/ruyishu/ruyishu.github.io/blob/a5f0beabd958e8eb9f371e271d2adc40c6234474"
    "/src/content/blog/paper-reading/2026-09-22-self-distillation.md",
}
VERDICTS = (
    section.REPRODUCED,
    section.PARTLY,
    section.NOT_REPRODUCED,
    section.INCONCLUSIVE,
    section.NOT_TESTED,
)
FILTERS: dict[str, Callable[..., object]] = {
    "shown": words.shown,
    "of": words.count,
    "series": words.series,
    "sig": words.rounded,
    "percent": words.percent,
    "setting": lambda run: words.setting(run.config),
    "risk_at": evidence.risk_at,
    "least_risk": evidence.least_risk,
    "best": evidence.best,
    "last_risk": evidence.last_risk,
    "pilot": other_rules.pilot,
}
GRID = {
    "spike": "s",
    "alpha": "α",
    "n": "n",
    "rho": "ρ",
    "sigma": "σ",
    "ridge": "λ",
    "T": "T",
    "trials": "trials",
}

SIZES = {10**3: "n<1K", 10**4: "1K<n<10K", 10**5: "10K<n<100K", 10**6: "100K<n<1M", 10**7: "1M<n<10M"}
DTYPES = {pa.string(): "string", pa.int64(): "int64", pa.float64(): "float64", pa.bool_(): "bool"}


def render(tables: Tables, report: Report, repo_id: str | None, release: str) -> dict[str, str]:
    """Each page's text, by its file name."""
    runs = tables["runs"].select(["run_id", "experiment", "engine", "igcv", "leverage", *GRID]).to_pylist()
    of_the_paper = [claim for claim in report.claims if claim.source.startswith(section.PAPER)]
    of_others = [claim for claim in report.claims if claim not in of_the_paper]
    example = next((run for run in runs if run["run_id"] == "u_shape_rho2"), runs[0])
    leverages = Counter(run["leverage"] for run in runs if run["igcv"])
    checks = tables["checks"].filter(pc.field("kind") == "check").to_pylist()
    theorems = [claim for claim in of_the_paper if "Theorem" in claim.source or "Corollary" in claim.source]
    values = {
        "header": header(tables, release),
        "repo_id": repo_id,
        "release": release,
        "version": __version__,
        "notes": NOTES,
        "runs": runs,
        "example": example,
        "leverages": leverages,
        "sections": report.sections,
        "others": report.others,
        "figures": report.figures(),
        "has_every_section": len(report.sections) == len(SECTIONS),
        "claims": {"paper": of_the_paper, "others": of_others},
        "theorems_hold": all(claim.verdict == section.REPRODUCED for claim in theorems),
        "grid": list(_grid(runs)),
        "tables": {name: (LAYOUTS[name], len(table)) for name, table in tables.items()},
        "splits": [name for name in SPLITS if name in tables],
        "shared": (RUN_ID, *CONTEXT),
        **_validation(checks),
    }
    engine = jinja2.Environment(
        loader=jinja2.FileSystemLoader(project.TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    engine.filters |= FILTERS | {"table": _markdown, "tally": _tally}
    return {name: engine.get_template(template).render(values) for name, template in TEMPLATES.items()}


def _tally(claims: list[CheckRow]) -> str:
    """How many claims have each verdict, such as "7 reproduced and 2 not tested"."""
    counts = Counter(claim.verdict for claim in claims)
    return words.series(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


def _markdown(table: list[dict[str, str]]) -> str:
    """A Markdown table, from rows that are keyed by heading."""
    rows = [list(table[0]), ["---"] * len(table[0]), *(list(row.values()) for row in table)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def _validation(records: list[Row]) -> Row:
    sources = _grouped([entry._asdict() for entry in logbook.entries()], "source")
    return {
        "passed": sum(row["verdict"] == PASSED for row in records),
        "checks": [_check(name, rows) for name, rows in _grouped(records, "name").items()],
        "false_alarm": tolerances.FALSE_ALARM,
        "logbook": {source: list(_grouped(entries, "what")) for source, entries in sources.items()},
    }


def _check(name: str, rows: list[Row]) -> dict[str, str]:
    passed = [row for row in rows if row["verdict"] == PASSED]
    shares = [
        row["tolerance"] / abs(row["expected"]) for row in passed if row["tolerance"] and row["expected"]
    ]
    return {
        "check": name,
        "what it demands": rows[0]["source"],
        "passed": words.shown(len(passed)),
        "not applicable": words.shown(len(rows) - len(passed)),
        "median tolerance": words.percent(median(shares)) if shares else words.ABSENT,
    }


def _grouped(rows: list[Row], key: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def _grid(runs: list[Row]) -> Iterator[dict[str, str]]:
    for experiment, members in _grouped(runs, "experiment").items():
        spans = {symbol: _span(members, column) for column, symbol in GRID.items()}
        engines = sorted({run["engine"] for run in members})
        yield {
            "`experiment`": f"`{experiment}`" if experiment else "none",
            "runs": words.shown(len(members)),
            **spans,
            "engine": ", ".join(engines),
        }


def _span(runs: list[Row], column: str) -> str:
    """The range of a setting over these runs, such as "50–500"."""
    values = {run[column] for run in runs} - {None}
    if not values:
        return ""
    ends = sorted({min(values), max(values)})
    return "–".join(map(words.shown, ends))


def header(tables: Tables, release: str) -> str:
    """The default config has three splits, and each table is a config of its own too.

    `load_dataset` keys its cache on this header, so naming the release in it keeps a rebuilt folder fresh.
    """
    splits = default_splits(tables)
    files = {"default": {name: split_file(name) for name in splits}}
    files |= {name: {"train": parquet_file(name)} for name in tables}
    schemas = {"default": splits["trajectories"].schema} | {
        name: table.schema for name, table in tables.items()
    }
    rows = sum(map(len, tables.values()))
    size = next((size for limit, size in SIZES.items() if rows < limit), "10M<n<100M")
    configs = []
    for config, paths in files.items():
        data_files = [{"split": split, "path": path} for split, path in paths.items()]
        configs.append({"config_name": config, "description": f"Release {release}", "data_files": data_files})
    features = [{"config_name": config, "features": _features(schema)} for config, schema in schemas.items()]
    fields = {
        "pretty_name": "Self-training in linear regression: denoising and forgetting",
        "license": "mit",
        "size_categories": [size],
        "task_categories": ["tabular-regression"],
        "tags": ["tabular", "synthetic", "simulation", "self-training", "self-distillation", "reproduction"],
        "configs": configs,
        "dataset_info": features,
    }
    return yaml.safe_dump(fields, sort_keys=False, default_flow_style=None)


def _features(schema: pa.Schema) -> list[dict[str, Any]]:
    return [
        {"name": field.name, "sequence": DTYPES[field.type.value_type]}
        if pa.types.is_list(field.type)
        else {"name": field.name, "dtype": DTYPES[field.type]}
        for field in schema
    ]
