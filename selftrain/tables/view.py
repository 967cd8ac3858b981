"""The tables read back run by run, for the stages that look only at what is published."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import pyarrow.compute as pc

from selftrain.configs import Config, Runs
from selftrain.tables.layouts import Tables, described
from selftrain.tables.schema import (
    FLOAT,
    Directions,
    Floats,
    Igcv,
    RunFacts,
    Selection,
    Stopping,
    Trajectory,
    Trials,
    columns_of,
)


@dataclass(frozen=True, eq=False)
class Run:
    """One run's config and its rows of each table. A null is NaN in a float, and otherwise None."""

    run_id: str
    config: Config
    facts: RunFacts
    curve: Trajectory
    selection: Selection
    trials: Trials
    stopping: dict[str, Stopping]  # by rule
    igcv: Igcv | None
    directions: Directions | None

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The run's settings, by column of `runs`."""
        return described(self.run_id, self.config)

    def by_trial(self, column: Floats) -> Floats:
        """A column of `trials`, with rounds on the first axis and trials on the second."""
        return column.reshape(-1, self.config.T + 1).T


def view(tables: Tables, configs: Runs) -> list[Run]:
    """The tables must have complete rows, in order."""
    facts, curves = dict(_read(tables, "runs", RunFacts)), dict(_read(tables, "trajectories", Trajectory))
    selections, trials = dict(_read(tables, "selection", Selection)), dict(_read(tables, "trials", Trials))
    igcv, directions = dict(_read(tables, "igcv", Igcv)), dict(_read(tables, "directions", Directions))
    stopping = defaultdict[str, dict[str, Stopping]](dict)
    for run_id, row in _read(tables, "stopping", Stopping):
        stopping[run_id][row.rule] = row
    return [
        Run(
            run_id,
            config,
            facts[run_id],
            curves[run_id],
            selections[run_id],
            trials[run_id],
            stopping[run_id],
            igcv.get(run_id),
            directions.get(run_id),
        )
        for run_id, config in configs.items()
    ]


def _read[Part](tables: Tables, name: str, part: type[Part]) -> Iterator[tuple[str, Part]]:
    """A table's run ids and parts: one for each run if the part has arrays, else one for each row."""
    if name not in tables:
        return
    table, columns = tables[name], columns_of(part)
    ids, starts = table["run_id"], np.arange(len(table))
    if any(column.is_array for column in columns):
        starts = np.flatnonzero(np.append(True, np.asarray(pc.not_equal(ids[1:], ids[:-1]), dtype=bool)))
    values: dict[str, list[Any]] = {}
    for column in columns:
        if column.is_array:
            values[column.name] = np.split(table[column.name].to_numpy(), starts[1:])
        else:
            firsts = table[column.name].take(starts)
            values[column.name] = (firsts.fill_null(nan) if column.type == FLOAT else firsts).to_pylist()
    for i, run_id in enumerate(ids.take(starts).to_pylist()):
        yield run_id, part(**{field: each[i] for field, each in values.items()})
