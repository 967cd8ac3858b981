"""Checks on the tables' form and settings, against the configs. Each yields only its failures."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selftrain.configs import Config, Runs, filled_in
from selftrain.configs.settings import MEASUREMENT
from selftrain.generator import theory
from selftrain.generator.spectrum import signal_of
from selftrain.tables.layouts import CONTEXT, LAYOUTS, SETTINGS, Tables
from selftrain.tables.schema import MAX_DIRECTIONS
from selftrain.validator.outcome import FAILED, Outcome, Outcomes, check

# Within a run, these tables have one group of rows for each value of this column.
GROUPED_BY = {"trials": "trial", "directions": "direction", "stopping": "rule"}
SHOWN = 5  # bad values of one column

# The paper varies these, or they leave the procedure as it is.
NO_VARIANT = MEASUREMENT | {"n", "p", "rho", "sigma", "T", "igcv", "experiment"}
USUAL_SIGNALS = {"unit bulk": [1], "other": [1] * 10}


class Dataset(NamedTuple):
    tables: Tables
    configs: Runs


@check("schema", "Every table has the documented columns and types, in order.", knows=None)
def schema(dataset: Dataset) -> Outcomes:
    for name, table in dataset.tables.items():
        wanted, found = ([(f.name, f.type) for f in each] for each in (LAYOUTS[name].schema, table.schema))
        for place, (expected, observed) in enumerate(zip_longest(wanted, found)):
            if expected != observed:
                yield Outcome(
                    FAILED, detail=f"column {place} of {name}", expected=expected, observed=observed
                )


@check("complete rows", "Every table has each row that the configs call for, once and in order.", knows=None)
def complete_rows(dataset: Dataset) -> Outcomes:
    for name in LAYOUTS:
        if name == "checks":
            continue
        wanted = _keys(name, dataset.configs)
        found = dataset.tables[name].select(wanted.column_names) if name in dataset.tables else wanted[:0]
        if not wanted.equals(found):
            pairs = zip_longest(wanted.to_pylist(), found.to_pylist())
            expected, observed = next(pair for pair in pairs if pair[0] != pair[1])
            key = expected or observed
            yield Outcome(FAILED, key["run_id"], f"row of {name}", key.get("t"), expected, observed)


def _keys(table: str, configs: Runs) -> pa.Table:
    """The columns that say which row is which, as they should be."""
    layout = LAYOUTS[table].schema
    if table == "stopping":
        groups = _rules(configs)
    else:
        groups = [(run_id, group) for run_id, config in configs.items() for group in _groups(table, config)]
    by_round = "t" in layout.names
    lengths = np.array([configs[run_id].T + 1 if by_round else 1 for run_id, _ in groups], dtype=int)
    owner = np.repeat(np.arange(len(groups)), lengths)
    keys = {"run_id": pa.array([run_id for run_id, _ in groups], pa.string()).take(owner)}
    if column := GROUPED_BY.get(table):
        keys[column] = pa.array([group for _, group in groups], layout.field(column).type).take(owner)
    if by_round:
        starts = lengths.cumsum() - lengths
        keys["t"] = pa.array(np.arange(len(owner)) - starts[owner])
    return pa.table(keys)


def _rules(configs: Runs) -> list[tuple[str, object]]:
    """Each iGCV run's id, with each rule that is scored on it."""
    scored = {run_id: config for run_id, config in configs.items() if config.igcv}
    solved = theory.solve(list(scored.values()), ["exact", "equivalent"])
    pairs: list[tuple[str, object]] = []
    for (run_id, config), theories in zip(scored.items(), solved, strict=True):
        rules = ["igcv", *config.rules]
        if theories.best:
            rules.append("theory")
        pairs += [(run_id, rule) for rule in rules]
    return pairs


def _groups(table: str, config: Config) -> Sequence[object]:
    if table == "igcv" and not config.igcv:
        return []
    if table == "trials":
        return range(config.published_trials)
    if table == "directions":
        spikes = len(config.spikes or ())
        on_spikes = signal_of(config)[:spikes] if spikes > 1 else ()
        return [place for place, signal in enumerate(on_spikes) if signal][:MAX_DIRECTIONS]
    return [None]


@check("finite values", "No value is NaN or infinite, and no required one is null.", knows=None)
def finite_values(dataset: Dataset) -> Outcomes:
    for name, table in dataset.tables.items():
        for column in LAYOUTS[name].columns:
            values = table[column.name]
            good = pc.is_finite(values) if column.type == pa.float64() else pc.true_unless_null(values)
            good = good.fill_null(column.nullable)
            if good.length() == pc.sum(good, min_count=0).as_py():
                continue
            for row in table.filter(pc.invert(good))[:SHOWN].to_pylist():
                value = row[column.name]
                observed = "NaN" if value is not None and math.isnan(value) else value
                yield Outcome(
                    FAILED, row["run_id"], f"{name}.{column.name}", row.get("t"), "a value", observed
                )


@check("settings", "Every setting, in every table, is that of `configs.json`.", knows=None)
def settings(dataset: Dataset) -> Outcomes:
    runs = dataset.tables["runs"]
    for row in runs.select(list(SETTINGS)).to_pylist():
        run_id, variant = row.pop("run_id"), row.pop("variant")
        fields = filled_in(dataset.configs[run_id])
        wanted = _flat(fields)
        for name, observed in row.items():
            if observed != wanted.get(name):
                yield Outcome(FAILED, run_id, f"runs.{name}", None, wanted.get(name), observed)
        named = [part.partition("=")[0] for part in variant.split("; ")] if variant is not None else []
        if named != (departures := _departures(fields)):
            yield Outcome(FAILED, run_id, "the fields in runs.variant", None, departures, named)
    for name, table in dataset.tables.items():
        if name != "runs":
            yield from _repeated(name, table, runs)


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    """A config by column. An object's kind takes the field's name, which also prefixes its parameters."""
    columns = {"spike": max(fields["covariance"].get("spikes") or [None])}
    for name, value in fields.items():
        if not isinstance(value, dict):
            columns[name] = value
            continue
        prefix = "" if name == "covariance" else f"{name}_"
        columns |= {prefix + parameter: its for parameter, its in value.items() if parameter != "kind"}
        if name != "signal":  # whose own column is a list
            columns[name] = value["kind"]
    return columns


def _departures(fields: dict[str, Any]) -> list[str]:
    """The fields in which a run is not one of the paper's."""
    covariance = fields["covariance"]
    usual = {name: field.default for name, field in Config.model_fields.items()}
    usual["n_fresh"] = fields["n"]
    usual["signal"] = USUAL_SIGNALS["unit bulk" if covariance["kind"] in ("isotropic", "spiked") else "other"]
    if covariance["kind"] != "spectrum" and len(covariance.get("spikes", ())) <= 1:
        usual["covariance"] = covariance
    return [name for name, value in fields.items() if name not in NO_VARIANT and value != usual[name]]


def _repeated(name: str, table: pa.Table, runs: pa.Table) -> Outcomes:
    """A table's copies of the settings against those in `runs`."""
    wanted = {column.name: runs[column.name] for column in CONTEXT}
    wanted["leverage"] = pc.if_else(runs["igcv"], runs["leverage"], None)
    if not (copied := [column for column in wanted if column in table.column_names]):
        return
    owner = pc.index_in(table["run_id"], runs["run_id"].combine_chunks())
    for column in copied:
        expected, observed = wanted[column].take(owner), table[column]
        if not expected.equals(observed):
            rows = zip(table["run_id"].to_pylist(), expected.to_pylist(), observed.to_pylist(), strict=True)
            run_id, ours, theirs = next(row for row in rows if row[1] != row[2])
            yield Outcome(FAILED, run_id, f"{name}.{column}", None, ours, theirs)
