"""Where two versions of a table differ by more than another BLAS kernel's rounding explains."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selftrain.configs import Runs
from selftrain.generator.spectrum import Array, null_risk, rounding_floor
from selftrain.tables.layouts import Tables

SHOWN = 5  # differences in a column
RELATIVE = 1e-6
# A value that is a small difference of large ones is also allowed a share of its run's largest risk.
OF_RISK, OF_IGCV = 1e-9, 1e-6

Scales = dict[str, tuple[float, float, float]]


def run_scales(tables: Tables, runs: Runs) -> Scales:
    """By run: its largest risk, the mean square of its labels, and the risk that counts as 0."""
    largest = tables["trajectories"].group_by("run_id").aggregate([("sim_risk", "max")]).to_pydict()
    return {
        run_id: (risk, null_risk(runs[run_id]) + runs[run_id].sigma ** 2, rounding_floor(runs[run_id]))
        for run_id, risk in zip(largest["run_id"], largest["sim_risk_max"], strict=True)
    }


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


def _slack(column: str, run_ids: pa.ChunkedArray, scales: Scales) -> Array:
    by_row = pc.index_in(run_ids, pa.array(list(scales)))
    risk, labels, floor = np.array(list(scales.values()))[by_row].T
    if column.startswith("sim_residual"):  # a ridgeless fit's residual is rounding error itself
        return np.asarray(OF_RISK * np.sqrt(risk + labels))
    return np.asarray(
        (OF_IGCV if column.startswith(("igcv", "loo", "holdout", "pooled")) else OF_RISK) * risk + floor
    )
