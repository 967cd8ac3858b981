"""Each stored value against today's value of the same meaning, in any format.

Only the stored columns are compared, so a new field or column needs nothing here.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from selftrain.configs import Runs
from selftrain.generator import intervals
from selftrain.generator.spectrum import Array, null_risk, rounding_floor
from selftrain.generator.summary import Summary
from selftrain.manifest import FORMAT_VERSION
from selftrain.tables.assembly import assemble
from selftrain.tables.layouts import Tables
from selftrain.tables.schema import Predicted, PredictedChoice, columns_of

SHOWN = 5  # differences in a column
RELATIVE = 1e-6  # which allows for another BLAS kernel
# A value that is a small difference of large ones is also allowed a share of its run's largest risk.
OF_RISK, OF_IGCV = 1e-9, 1e-6

FIRST_FORMAT = {"stopping": 2}  # of each table that format 1 lacks
# An older dataset has nulls in these throughout a run whose theory came later.
FROM_THEORY = {
    "kappa",
    "equivalent_survival",
    *(c.name for c in columns_of(Predicted) + columns_of(PredictedChoice) if c.nullable),
}
BY_SOURCE = {"theory_R", "theory_B", "theory_V"}  # which a run has if it names their source
FORMAT_1_FACTOR = 2.0  # the standard errors that made an interval, for `resolved`

Scales = dict[str, tuple[float, float, float]]


def run_ids(tables: Tables) -> set[str]:
    return {
        run_id for table in tables.values() for run_id in table["run_id"].unique().drop_null().to_pylist()
    }


def faults(
    stored: Tables, format_version: int, runs: Runs, summaries: Mapping[str, Summary]
) -> Iterator[str]:
    """Where the stored rows of these runs are not what their recomputed `summaries` give."""
    stored = {name: table.filter(pc.field("run_id").isin(list(runs))) for name, table in stored.items()}
    if format_version == FORMAT_VERSION:
        expected = assemble(runs, summaries)
    else:
        expected = _as_it_was_meant(stored, format_version, runs, summaries)
    scales = _run_scales(expected, runs)
    for name, ours in expected.items():
        if name in stored:
            shared = [column for column in stored[name].column_names if column in ours.column_names]
            yield from differences(name, ours.select(shared), stored[name], scales)
        elif format_version >= FIRST_FORMAT.get(name, 1):
            yield f"the table {name} is missing"
    yield from (
        f"{name} should have no rows" for name in stored.keys() - {*expected, "checks"} if len(stored[name])
    )


def _as_it_was_meant(
    stored: Tables, format_version: int, runs: Runs, summaries: Mapping[str, Summary]
) -> Tables:
    """Today's tables, with the theories that the dataset names, and with nulls where it may have them."""
    curves = stored["trajectories"]
    sources = dict(zip(curves["run_id"].to_pylist(), curves["theory_source"].to_pylist(), strict=True))

    def never_withheld(skewness: ArrayLike, trials: int) -> Array:
        if format_version == 1:
            return np.full_like(skewness, FORMAT_1_FACTOR)
        return intervals.expanded_factor(skewness, trials)

    today = assemble(runs, summaries, sources)
    with np.errstate(invalid="ignore"):  # an infinite factor is never compared
        in_full = assemble(runs, summaries, sources, never_withheld)

    # No best round was resolved in a run that had a later round, and some round with no interval.
    unresolved = curves.filter(pc.field("sim_se").is_null() & (pc.field("t") > 0))["run_id"].combine_chunks()
    chosen = in_full["selection"]
    resolved = pc.and_not(chosen["resolved"], pc.is_in(chosen["run_id"], unresolved))
    in_full["selection"] = _with(chosen, "resolved", resolved)

    for name in in_full.keys() & stored.keys():
        if len(stored[name]) != len(in_full[name]):
            continue
        for column in set(stored[name].column_names) & set(in_full[name].column_names):
            theirs = stored[name][column]
            may_be_null = today[name][column].is_null()
            if column in FROM_THEORY:
                sign = curves["theory_source"] if column in BY_SOURCE else theirs
                with_a_value = stored[name]["run_id"].filter(sign.is_valid()).combine_chunks()
                may_be_null = pc.or_(may_be_null, pc.invert(pc.is_in(stored[name]["run_id"], with_a_value)))
            if pc.any(null := pc.and_(theirs.is_null(), may_be_null)).as_py():
                in_full[name] = _with(in_full[name], column, pc.if_else(null, None, in_full[name][column]))
    return in_full


def _with(table: pa.Table, column: str, values: pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(column), column, values)


def differences(
    name: str, ours: pa.Table, theirs: pa.Table, scales: Scales | None = None, relative: float = RELATIVE
) -> Iterator[str]:
    """The first few in each column."""
    if ours.shape != theirs.shape or ours.schema != theirs.schema:
        yield f"{name}: expected {ours.shape} rows and columns of the documented types, found {theirs.shape}"
        return
    for column in ours.column_names:
        expected, observed = ours[column], theirs[column]
        if expected.equals(observed):
            continue
        if expected.type == pa.float64():
            slack = _slack(column, ours["run_id"], scales) if scales else 0.0
            same = np.isclose(observed.to_numpy(), expected.to_numpy(), relative, slack, equal_nan=True)
        else:
            same = np.array([a == b for a, b in zip(expected.to_pylist(), observed.to_pylist(), strict=True)])
        for i in np.flatnonzero(~same)[:SHOWN]:
            (row,) = ours.slice(i, 1).to_pylist()
            where = f'run "{row["run_id"]}"' + (f", round {row['t']}" if row.get("t") is not None else "")
            yield f"{where}, {name}.{column}: expected {row[column]}, observed {observed[i].as_py()}"


def _run_scales(tables: Tables, runs: Runs) -> Scales:
    """By run: its largest risk, the mean square of its labels, and the risk that counts as 0."""
    largest = tables["trajectories"].group_by("run_id").aggregate([("sim_risk", "max")]).to_pydict()
    return {
        run_id: (risk, null_risk(runs[run_id]) + runs[run_id].sigma ** 2, rounding_floor(runs[run_id]))
        for run_id, risk in zip(largest["run_id"], largest["sim_risk_max"], strict=True)
    }


def _slack(column: str, run_ids: pa.ChunkedArray, scales: Scales) -> Array:
    by_row = pc.index_in(run_ids, pa.array(list(scales)))
    risk, labels, floor = np.array(list(scales.values()))[by_row].T
    if column.startswith("sim_residual"):  # a ridgeless fit's residual is rounding error itself
        return np.asarray(OF_RISK * np.sqrt(risk + labels))
    if column.startswith("sim_survival"):  # a share of the signal, whatever the risk
        risk = np.maximum(risk, 1)
    return np.asarray(
        (OF_IGCV if column.startswith(("igcv", "loo", "holdout", "pooled")) else OF_RISK) * risk + floor
    )
