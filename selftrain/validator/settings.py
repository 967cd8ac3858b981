"""The settings that are published beside the results, against the configs."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from selftrain.configs import Config
from selftrain.configs.settings import MEASUREMENT
from selftrain.tables.layouts import CONTEXT
from selftrain.tables.settings import SETTINGS
from selftrain.validator.outcome import FAILED, Outcome, Outcomes, check
from selftrain.validator.structure import Dataset

# The paper varies these, or they leave the procedure as it is.
NO_VARIANT = MEASUREMENT | {"n", "p", "rho", "sigma", "T", "igcv", "experiment"}
PAPERS_SIGNALS = {"unit bulk": [1], "other": [1] * 10}


@check("settings", "Every setting, in every table, is that of `configs.json`.")
def settings(dataset: Dataset) -> Outcomes:
    runs = dataset.tables["runs"]
    for row in runs.select(list(SETTINGS)).to_pylist():
        run_id, variant = row.pop("run_id"), row.pop("variant")
        fields = dataset.configs[run_id].model_dump(mode="json")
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
    """By column. An object's kind has the field's name, and its parameters follow with that as a prefix."""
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
    usual["signal"] = PAPERS_SIGNALS[
        "unit bulk" if covariance["kind"] in ("isotropic", "spiked") else "other"
    ]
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
