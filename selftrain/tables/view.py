"""The tables read run by run, for the stages that look only at what is published."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

from selftrain.tables.schema import Tables

BY_ROUND = ("trajectories", "igcv", "trials", "directions")


class Run(SimpleNamespace):
    """The run's rows of `runs` and `selection` as attributes, with None for null.

    `rows` holds its columns of each longer table, as arrays with NaN for null. `curve` is short for
    those of `trajectories`.
    """

    rows: dict[str, SimpleNamespace]

    @property
    def curve(self) -> SimpleNamespace:
        return self.rows["trajectories"]

    def by_trial(self, column: str) -> Any:
        """A column of `trials`, with rounds on the first axis and trials on the second."""
        return getattr(self.rows["trials"], column).reshape(-1, self.T + 1).T

    def has(self, **settings: object) -> bool:
        return all(getattr(self, name) == value for name, value in settings.items())


def view(tables: Tables) -> list[Run]:
    """The tables must have complete rows, in order."""
    rows = zip(tables["selection"].to_pylist(), tables["runs"].to_pylist(), strict=True)
    runs = {config["run_id"]: Run(**(selection | config), rows={}) for selection, config in rows}
    for name in BY_ROUND:
        for run_id, columns in _slices(tables[name]) if name in tables else ():
            runs[run_id].rows[name] = columns
    return list(runs.values())


def _slices(table: pa.Table) -> Iterator[tuple[str, SimpleNamespace]]:
    columns = {name: table[name].to_numpy() for name in table.column_names}
    ids = columns["run_id"]
    starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    for start, stop in zip(starts, [*starts[1:], len(ids)], strict=True):
        yield ids[start], SimpleNamespace(**{name: values[start:stop] for name, values in columns.items()})
