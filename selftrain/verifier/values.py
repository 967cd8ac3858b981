"""Compares each stored value, in any format, with today's value of the same meaning."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from selftrain.configs import Config, Runs
from selftrain.gaps import column_gaps
from selftrain.generator import intervals
from selftrain.generator.spectrum import Array, null_risk, rounding_floor
from selftrain.generator.stopping.scores import best_round, best_simulated
from selftrain.generator.summary import Summary
from selftrain.manifest import FORMAT_VERSION
from selftrain.tables.assembly import assemble
from selftrain.tables.layouts import Tables
from selftrain.tables.schema import Predicted, PredictedChoice, columns_of

SHOWN = 5  # differences in a column
RELATIVE = 1e-6  # which allows for another BLAS kernel
# A value that is a small difference of large ones is also allowed a share of its run's largest risk.
OF_RISK = 1e-9
OF_RISK_FOR_CRITERIA = 1e-6
CRITERIA = ("igcv", "loo", "holdout", "pooled")

# The formats since which today's theories have covered a run: one that is not rescaled, and one that is.
THEORY_SINCE, RESCALED_THEORY_SINCE = 3, 5
# A dataset of an earlier format has nulls in these columns throughout a run whose theory came later.
FROM_THEORY = {
    "kappa",
    "equivalent_survival",
    *(c.name for c in columns_of(Predicted) + columns_of(PredictedChoice) if c.nullable),
}
BY_SOURCE = {"theory_R", "theory_B", "theory_V"}  # a run has these if it has a `theory_source`
FORMAT_1_FACTOR = 2.0  # the standard errors that made an interval, for `resolved`


class Scale(NamedTuple):
    """The sizes in one run from which its absolute tolerances follow."""

    largest_risk: float
    label_mean_square: float
    zero_risk: float  # a risk below this is rounding error


Scales = dict[str, Scale]


def run_ids(tables: Tables) -> set[str]:
    """The runs that have rows. A row of no run is named "(null)", but in `checks`, which has such rows."""
    found = set()
    for name, table in tables.items():
        ids = table["run_id"].drop_null() if name == "checks" else table["run_id"].fill_null("(null)")
        found.update(ids.unique().to_pylist())
    return found


def faults(
    stored: Tables, format_version: int, runs: Runs, summaries: Mapping[str, Summary]
) -> Iterator[str]:
    """The differences between the stored rows of these runs and their recomputed `summaries`."""
    stored = {name: table.filter(pc.field("run_id").isin(list(runs))) for name, table in stored.items()}
    if format_version == FORMAT_VERSION:
        expected = assemble(runs, summaries)
    else:
        expected = _in_older_format(stored, format_version, runs, summaries)
    if len(stored["trajectories"]) == len(expected["trajectories"]):  # `differences` reports other lengths
        expected["selection"] = _with_stored_ties(expected["selection"], stored["trajectories"], runs)
    scales = run_scales(expected, runs)
    for name, theirs in stored.items():
        if name in expected:
            yield from differences(name, expected[name].select(theirs.column_names), theirs, scales)
        elif name != "checks" and len(theirs):
            yield f"{name} should have no rows"


def _with_stored_ties(selection: pa.Table, curves: pa.Table, runs: Runs) -> pa.Table:
    """`selection`, with its best rounds read off the stored curves, which are compared in their turn.

    A curve that levels off comes to tie with its least value, and a last bit can decide in which round.
    """
    rows = selection.to_pylist()
    start = 0
    for row, run in zip(rows, runs.values(), strict=True):
        curve = curves.slice(start, run.T + 1)
        start += run.T + 1
        row["t_star_true"] = int(best_simulated(run, curve["sim_risk"].to_numpy()))
        row["at_horizon"] = row["t_star_true"] == run.T
        if len(theory := curve["theory_R"].drop_null()):
            row["t_star_theory"] = int(best_round(theory.to_numpy()))
            row["theory_at_horizon"] = row["t_star_theory"] == len(theory) - 1
        if "closed_form_R" in curve.column_names and curve["closed_form_R"][0].is_valid:
            row["t_star_closed_form"] = int(best_round(curve["closed_form_R"].to_numpy()))
    return pa.Table.from_pylist(rows, selection.schema)


def _in_older_format(
    stored: Tables, format_version: int, runs: Runs, summaries: Mapping[str, Summary]
) -> Tables:
    """The tables that an older release should have written for these runs.

    It may have used another theory, published an error that is now withheld, or lacked a value altogether.
    """
    curves = stored["trajectories"]
    sources = dict(zip(curves["run_id"].to_pylist(), curves["theory_source"].to_pylist(), strict=True))
    today = assemble(runs, summaries, sources, format_version=format_version)
    with np.errstate(invalid="ignore"):  # an infinite factor is never compared
        interval = partial(_factor_never_withheld, format_version)
        expected = assemble(runs, summaries, sources, interval, format_version=1)  # which withheld no theory
    expected["selection"] = _unresolved_without_errors(expected["selection"], curves)
    before_theory = [run_id for run_id, run in runs.items() if format_version < _theory_since(run)]
    for name, theirs in stored.items():
        if name in expected and len(theirs) == len(expected[name]):  # `differences` reports other lengths
            for column in theirs.column_names:
                excused = _excused_nulls(theirs, today[name], column, before_theory)
                if pc.any(excused).as_py():
                    values = pc.if_else(excused, None, expected[name][column])
                    expected[name] = _with_column(expected[name], column, values)
    return expected


def _theory_since(run: Config) -> int:
    return RESCALED_THEORY_SINCE if run.rescale else THEORY_SINCE


def _factor_never_withheld(format_version: int, skewness: ArrayLike, trials: int) -> Array:
    if format_version == 1:
        return np.full_like(skewness, FORMAT_1_FACTOR)
    return intervals.expanded_factor(skewness, trials)


def _unresolved_without_errors(selection: pa.Table, curves: pa.Table) -> pa.Table:
    """`selection`, with `resolved` false for each run in which a later round has no standard error."""
    without_error = curves.filter(pc.field("sim_se").is_null() & (pc.field("t") > 0))
    unresolved = pc.is_in(selection["run_id"], without_error["run_id"].combine_chunks())
    return _with_column(selection, "resolved", pc.and_not(selection["resolved"], unresolved))


def _excused_nulls(
    stored: pa.Table, today: pa.Table, column: str, before_theory: list[str]
) -> pa.ChunkedArray:
    """The rows in which `column` is null for a reason: it is null today too, or the run had no theory."""
    may_be_null = today[column].is_null()
    if column in FROM_THEORY and before_theory:
        evidence = stored["theory_source" if column in BY_SOURCE else column]
        with_theory = stored["run_id"].filter(evidence.is_valid()).unique().to_pylist()
        without_theory = pa.array(set(before_theory) - set(with_theory), pa.string())
        may_be_null = pc.or_(may_be_null, pc.is_in(stored["run_id"], without_theory))
    return pc.and_(stored[column].is_null(), may_be_null)


def _with_column(table: pa.Table, column: str, values: pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(column), column, values)


def differences(name: str, ours: pa.Table, theirs: pa.Table, scales: Scales | None = None) -> Iterator[str]:
    """The first few differences in each column. Without the runs' `scales`, the tables must be equal."""
    if len(ours) != len(theirs):
        yield f"{name}: expected {len(ours):,} rows, found {len(theirs):,}"
        return
    for column, gap, size in column_gaps(ours, theirs):
        allowed = RELATIVE * size + _absolute_tolerance(column, ours["run_id"], scales) if scales else 0
        for i in np.flatnonzero(gap > allowed)[:SHOWN]:
            (row,) = ours.slice(i, 1).to_pylist()
            where = f'run "{row["run_id"]}"' + (f", round {row['t']}" if row.get("t") is not None else "")
            yield f"{where}, {name}.{column}: expected {row[column]}, observed {theirs[column][i].as_py()}"


def run_scales(tables: Tables, runs: Runs) -> Scales:
    largest = tables["trajectories"].group_by("run_id").aggregate([("sim_risk", "max")]).to_pydict()
    scales = {}
    for run_id, risk in zip(largest["run_id"], largest["sim_risk_max"], strict=True):
        run = runs[run_id]
        scales[run_id] = Scale(risk, null_risk(run) + run.sigma**2, rounding_floor(run))
    return scales


def _absolute_tolerance(column: str, run_ids: pa.ChunkedArray, scales: Scales) -> Array:
    """What each row of `column` may be off by, on top of the relative tolerance."""
    by_run = pa.array([_tolerance_in_run(column, scale) for scale in scales.values()])
    by_row = by_run.take(pc.index_in(run_ids, pa.array(list(scales))))
    return np.asarray(by_row.fill_null(0))  # some rows of `checks` have no run


def _tolerance_in_run(column: str, scale: Scale) -> float:
    if column.startswith("sim_residual"):  # a ridgeless fit's residual is rounding error itself
        return OF_RISK * math.sqrt(scale.largest_risk + scale.label_mean_square)
    if column.startswith("sim_survival"):  # a share of the signal, whatever the risk
        return OF_RISK * max(scale.largest_risk, 1) + scale.zero_risk
    share = OF_RISK_FOR_CRITERIA if column.startswith(CRITERIA) else OF_RISK
    return share * scale.largest_risk + scale.zero_risk
