"""Checks on the tables' form. Each yields only its failures, and may count on those before it."""

import math
from collections.abc import Iterator
from itertools import product, zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from selftrain.configs import Config, Runs
from selftrain.tables.layouts import LAYOUTS, Tables
from selftrain.tables.predicted import followed_directions
from selftrain.validator.outcome import FAILED, Outcome

KEY_COLUMNS = ("run_id", "trial", "direction", "t")


def schema(tables: Tables, runs: Runs) -> Iterator[Outcome]:
    """Every table has the documented columns and types, in order."""
    for name, table in tables.items():
        wanted, found = ([f"{f.name}: {f.type}" for f in s] for s in (LAYOUTS[name].schema, table.schema))
        for i, (expected, observed) in enumerate(zip(LAYOUTS[name].schema, table.schema, strict=False)):
            if expected != observed:
                yield Outcome(FAILED, detail=f"column {i} of {name}", expected=wanted[i], observed=found[i])
        if len(wanted) != len(found):
            yield Outcome(FAILED, detail=f"columns of {name}", expected=len(wanted), observed=len(found))


def complete_rows(tables: Tables, runs: Runs) -> Iterator[Outcome]:
    """Every table has each row that the configs call for, once and in order."""
    for name in LAYOUTS:
        if name in ("checks", "stopping"):
            continue
        wanted = (key for run_id, run in runs.items() for key in product([run_id], *_axes(name, run)))
        columns = [column for column in KEY_COLUMNS if column in LAYOUTS[name].schema.names]
        batches = tables[name].select(columns).to_batches(2**16) if name in tables else []
        found = (key for batch in batches for key in zip(*batch.to_pydict().values(), strict=True))
        for expected, observed in zip_longest(wanted, found):
            if expected != observed:
                key = dict[str, Any](zip(columns, expected or observed, strict=True))
                yield Outcome(FAILED, key["run_id"], f"row of {name}", key.get("t"), expected, observed)
                break


def _axes(table: str, run: Config) -> list[range | list[int]]:
    rounds = range(run.T + 1)
    match table:
        case "trajectories":
            return [rounds]
        case "igcv":
            return [rounds if run.igcv else []]
        case "trials":
            return [range(run.published_trials), rounds]
        case "directions":
            return [followed_directions(run).tolist(), rounds]
    return []


def finite_values(tables: Tables, runs: Runs) -> Iterator[Outcome]:
    """No value is NaN or infinite, and no required one is null."""
    for name, table in tables.items():
        for column in LAYOUTS[name].columns:
            values = table[column.name]
            bad = pc.and_(values.is_null(), not column.nullable)
            if column.type == pa.float64():
                bad = pc.or_(bad, pc.invert(pc.is_finite(values)).fill_null(False))
            for row in table.filter(bad).slice(0, 5).to_pylist():
                value = row[column.name]
                observed = "NaN" if value is not None and math.isnan(value) else value
                yield Outcome(
                    FAILED, row["run_id"], f"{name}.{column.name}", row.get("t"), "a value", observed
                )
