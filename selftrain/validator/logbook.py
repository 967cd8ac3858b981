"""Values from outside this project. A run meets an entry by its setting, never by its id."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from selftrain import project
from selftrain.generator.spectrum import Array
from selftrain.tables.settings import described
from selftrain.tables.view import Run


class Entry(NamedTuple):
    name: str
    what: str
    source: str
    deterministic: bool  # such values are checks; simulated ones are claims
    setting: dict[str, Any]
    column: str
    values: list[float]  # from round 0 on
    precision: float  # one unit in the last printed place

    def matches(self, run: Run) -> bool:
        settings = described(run.run_id, run.config)
        return all(
            settings[name] == (tuple(v) if isinstance(v, list) else v) for name, v in self.setting.items()
        )

    def pairs(self, runs: Iterable[Run]) -> Iterator[tuple[Run, Array, Array]]:
        """Each run with this setting, then the entry's values and the run's, for the rounds in both."""
        for run in runs:
            if self.matches(run):
                ours = np.atleast_1d((vars(run.facts) | vars(run.selection) | vars(run.curve))[self.column])[
                    : len(self.values)
                ]
                yield run, np.array(self.values[: len(ours)]), ours


@cache
def entries(name: str | None = None) -> list[Entry]:
    book = json.loads(project.LOGBOOK.read_bytes())
    everything = (
        Entry(**entry | {"setting": book["common"] | entry["setting"]}) for entry in book["entries"]
    )
    return [entry for entry in everything if name in (None, entry.name)]
