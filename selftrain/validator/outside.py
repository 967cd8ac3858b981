"""Someone else's table of results, matched to a build by run id and round."""

import heapq
from collections import defaultdict
from pathlib import Path

from selftrain.configs import Runs
from selftrain.errors import CheckError, InputError, listing
from selftrain.tables.schema import CONTEXT, FLOAT, LAYOUTS, Tables
from selftrain.validator.spreadsheet import Sheet

KEYS = ["run_id", "t"]
TABLE_OF = {
    column.name: table
    for table in ("trajectories", "igcv")
    for column in LAYOUTS[table].columns
    if column.type == FLOAT and column not in CONTEXT
}


class Outside:
    """Reads the file and finds its matching rows at once, so that a fault shows before any computing."""

    def __init__(self, path: Path, runs: Runs) -> None:
        sheet = Sheet(path, KEYS)
        columns = [name for name in TABLE_OF if name.lower() in sheet.header]
        if not columns:
            raise InputError(f"{path} has no column to compare; name one as ours, such as sim_risk")
        used = [*KEYS, *map(str.lower, columns)]
        if twice := [name for name in used if sheet.header.count(name) > 1]:
            raise InputError(f"{path} has two columns named {twice[0]}; keep one")
        self._unused = [name for name in sheet.header if name and name not in used]
        self._values = defaultdict[str, dict[tuple[str, int], float]](dict)  # by column, then run and round
        self._matched = self._unmatched = 0
        for row in sheet:
            if key := _key(sheet, row, runs):
                self._matched += 1
                self._add(sheet, row, key, [c for c in columns if TABLE_OF[c] != "igcv" or runs[key[0]].igcv])
            else:
                self._unmatched += 1
        if not self._values:
            ours = listing(list(runs), 3)
            raise CheckError(
                f"no row of {path} has a value for a run id and t of this build, whose ids are:{ours}"
            )

    def _add(self, sheet: Sheet, row: dict[str, str], key: tuple[str, int], columns: list[str]) -> None:
        for column in columns:
            value = sheet.number(column, row[column.lower()])
            if value is not None and self._values[column].setdefault(key, value) != value:
                raise sheet.fault(f"{key[0]} has other values at t = {key[1]} above; keep one row")

    def report(self, tables: Tables) -> str:
        """The worst deviations in each shared column."""
        lines = []
        for column, values in self._values.items():
            rows = zip(*tables[TABLE_OF[column]].select([*KEYS, column]).to_pydict().values(), strict=True)
            pairs = (
                (abs(theirs - ours), run_id, t, theirs, ours)
                for run_id, t, ours in rows
                if ours is not None and (theirs := values.get((run_id, t))) is not None
            )
            for gap, run_id, t, theirs, ours in heapq.nlargest(3, pairs):
                where = f'run "{run_id}", round {t}'
                lines.append(f"{column}: {gap:.3g} at {where} (theirs {theirs:.6g}, ours {ours:.6g})")
        if not lines:
            raise CheckError("the logbook has values only where this build has nulls")
        counts = f"{self._matched:,} rows of the logbook match this build, and {self._unmatched:,} do not"
        unused = f"\nColumns not compared: {', '.join(self._unused)}" * bool(self._unused)
        return f"{counts}. The worst deviations:{listing(lines, len(lines))}{unused}"


def _key(sheet: Sheet, row: dict[str, str], runs: Runs) -> tuple[str, int] | None:
    """The row's run and round, if the build has them."""
    if row["t"] and not row["run_id"]:
        raise sheet.fault("run_id is empty; fill it in on every row")
    if row["run_id"] not in runs:
        return None
    t = sheet.number("t", row["t"])
    if t is None or not t.is_integer():
        raise sheet.fault(f"t is {row['t']!r}; make it a whole number")
    return (row["run_id"], int(t)) if 0 <= t <= runs[row["run_id"]].T else None
