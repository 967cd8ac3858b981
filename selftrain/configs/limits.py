"""The limits on a whole configs file. Where they can be, they are judged before any sweep is expanded."""

import math

from selftrain.configs import sweep
from selftrain.configs.engines import ENGINES
from selftrain.configs.model import Config
from selftrain.configs.sweep import Raw

MAX_RUNS = 100_000
MAX_ROWS = 5_000_000  # rounds over all runs, counting each published trial of an iGCV run
MAX_LISTED = 20_000_000  # each run's lists are held in memory, and written out in full in the dataset
MAX_TRACKED = 10**8  # the mean of each signal coordinate in each round is held until the tables are made

_ROW_FIELDS = ("T", "trials", "igcv", "leverage")
_LIST_FIELDS = ("signal", "covariance", "covariance_fresh")


def excesses_as_written(entries: list[Raw]) -> list[str]:
    """For entries whose sweeps are well formed. Any other faulty value counts for little or nothing."""
    rows = sum(sweep.total(entry, _ROW_FIELDS, _rows) for entry in entries)
    listed = sum(sweep.total(entry, _LIST_FIELDS, _listed) for entry in entries)
    excesses = [_too_many_rows(rows)] if rows > MAX_ROWS else []
    if listed > MAX_LISTED:
        excesses.append(
            f"the runs list {listed:,} eigenvalues and signal coordinates, past the limit of {MAX_LISTED:,}; "
            "thin the grid"
        )
    return excesses


class Tally:
    """Adds up validated runs, for what depends on their engines and defaults."""

    def __init__(self) -> None:
        self._rows = self._tracked = 0

    def add(self, run: Config) -> None:
        self._rows += (run.T + 1) * (run.published_trials if run.igcv else 1)
        self._tracked += (run.T + 1) * ENGINES[run.engine].coordinates(run)

    @property
    def excess(self) -> str | None:
        if self._rows > MAX_ROWS:
            return _too_many_rows(self._rows)
        if self._tracked > MAX_TRACKED:
            return f"rounds times signal coordinates pass {MAX_TRACKED:,}; build fewer runs at a time"
        return None


def _too_many_rows(rows: int) -> str:
    return f"{rows:,} or more rows are past the limit of {MAX_ROWS:,}; lower T, or trials of iGCV runs"


def _rows(run: Raw) -> int:
    all_published = run.get("igcv") is True and run.get("leverage", "exact") == "exact"
    return (_count(run.get("T")) + 1) * (_count(run.get("trials")) if all_published else 1)


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < math.inf else 0


def _listed(run: Raw) -> int:
    values = [run.get(field) for field in _LIST_FIELDS]
    values += [inner for value in values if isinstance(value, dict) for inner in value.values()]
    return sum(len(value) for value in values if isinstance(value, list))
