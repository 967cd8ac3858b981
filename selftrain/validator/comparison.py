"""Someone else's table of results, matched to a build by run id and round. `--logbook` names the file."""

from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from selftrain.configs import Runs
from selftrain.errors import CheckError, InputError, listing
from selftrain.tables.columns import FLOAT
from selftrain.tables.layouts import CONTEXT, LAYOUTS, Tables
from selftrain.validator.spreadsheet import KEYS, Sheet, open_sheet

TABLE_OF = {
    column.name: table
    for table in ("trajectories", "igcv")
    for column in LAYOUTS[table].columns
    if column.type == FLOAT and column not in CONTEXT
}
# Format 1, like the release before it, gave the name theory_* to the paper's formula.
FORMULA_OF = {f"theory_{part}": f"closed_form_{part}" for part in "RBV"}

SHOWN = 3  # deviations in a column, and rows that match nothing
CLEAR_MAJORITY = 0.9  # of rows, for a column to follow one theory: it leaves room for typos and rounding

Values = NDArray[np.float64]  # one for each round of each run, in order; NaN where there is none


class Comparison:
    """Reads the file and finds its matching rows at once, so that a fault shows before any computing."""

    def __init__(self, path: Path, runs: Runs) -> None:
        self._path, self._runs = path, runs
        *starts, self._rounds = accumulate((run.T + 1 for run in runs.values()), initial=0)
        self._start_of = dict(zip(runs, starts, strict=True))
        self._matched = self._unmatched = 0
        self._first_unmatched: list[str] = []
        with open_sheet(path) as sheet:
            self._theirs = {name: np.full(self._rounds, np.nan) for name in _shared_columns(sheet, path)}
            self._read(sheet)
        used = {*KEYS, *map(str.lower, self._theirs)}
        self._unused = [name for name in sheet.header if name and name not in used]
        self._comments = sheet.comments
        if all(np.isnan(values).all() for values in self._theirs.values()):
            ours = listing(list(runs), SHOWN)
            raise CheckError(
                f"no row of {path} has a value for a run id and t of this build, whose ids are:{ours}"
            )

    def _read(self, sheet: Sheet) -> None:
        id_place, t_place = map(sheet.header.index, KEYS)
        columns = [(name, sheet.header.index(name.lower()), values) for name, values in self._theirs.items()]
        for cells in sheet:
            run_id, t = cells[id_place], cells[t_place]
            if (at := self._position(sheet, run_id, t)) is None:
                self._unmatched += 1
                if self._unmatched <= SHOWN:
                    self._first_unmatched.append(f'line {sheet.line}: run "{run_id}", round {t}')
                continue
            self._matched += 1
            for name, place, values in columns:
                if (value := sheet.number(name, cells[place])) is None or value == values[at]:
                    continue
                if not np.isnan(values[at]):
                    raise sheet.fault(f"{run_id} has other values at t = {t} above; keep one row")
                values[at] = value

    def _position(self, sheet: Sheet, run_id: str, cell: str) -> int | None:
        """Of a row's run and round among the build's, if it has them."""
        if cell and not run_id:
            raise sheet.fault("run_id is empty; fill it in on every row")
        if run_id not in self._runs:
            return None
        t = sheet.number("t", cell)
        if t is None or not t.is_integer():
            raise sheet.fault(f"t is {cell!r}; make it a whole number")
        return self._start_of[run_id] + int(t) if 0 <= t <= self._runs[run_id].T else None

    def report(self, tables: Tables) -> str:
        """The worst deviations in each shared column, and an account of all that was not compared."""
        deviations, notes = [], []
        for name, theirs in self._theirs.items():
            ours = self._ours(tables, name)
            deviations += self._worst(name, theirs, ours)
            lacking = np.isnan(ours)
            if name in FORMULA_OF:
                formula = self._ours(tables, FORMULA_OF[name])
                deviations += self._worst(f"{name} against {FORMULA_OF[name]}", theirs, formula)
                notes.append(_which_theory(name, theirs, ours, formula))
                lacking &= np.isnan(formula)
            if count := np.count_nonzero(lacking & ~np.isnan(theirs)):
                notes.append(f"Values of {name} not compared, as this build has none there: {count:,}")
        if not deviations:
            raise CheckError(f"{self._path} has values only where this build has nulls")
        if self._unmatched:
            notes.append(f"The first rows that match nothing:{listing(self._first_unmatched)}")
        if self._comments:
            notes.append(f"Lines skipped, as they start with #: {self._comments:,}")
        if self._unused:
            notes.append(f"Columns not compared: {', '.join(self._unused)}")
        counts = f"{self._matched:,} rows of the logbook match this build, and {self._unmatched:,} do not"
        return "\n".join([f"{counts}. The worst deviations:{listing(deviations, len(deviations))}", *notes])

    def _ours(self, tables: Tables, name: str) -> Values:
        values = np.full(self._rounds, np.nan)
        if (table := tables.get(TABLE_OF[name])) is not None:
            run_numbers = pc.index_in(table["run_id"], pa.array(list(self._start_of))).to_numpy()
            starts = np.array(list(self._start_of.values()))
            values[starts[run_numbers] + table["t"].to_numpy()] = table[name].to_numpy()
        return values

    def _worst(self, label: str, theirs: Values, ours: Values) -> list[str]:
        gaps, lines = np.abs(theirs - ours), []
        for at in np.argsort(-gaps, kind="stable")[:SHOWN]:  # NaN sorts last
            if not np.isnan(gaps[at]):
                start, run_id = max((start, name) for name, start in self._start_of.items() if start <= at)
                both = f"theirs {theirs[at]:.6g}, ours {ours[at]:.6g}"
                lines.append(f'{label}: {gaps[at]:.3g} at run "{run_id}", round {at - start} ({both})')
        return lines


def _shared_columns(sheet: Sheet, path: Path) -> list[str]:
    columns = [name for name in TABLE_OF if name.lower() in sheet.header]
    if not columns:
        raise InputError(f"{path} has no column to compare; name one as ours, such as sim_risk")
    for name in [*KEYS, *columns]:
        if sheet.header.count(name.lower()) > 1:
            raise InputError(f"{path} has two columns named {name}; keep one")
    return columns


def _which_theory(name: str, theirs: Values, theory: Values, formula: Values) -> str:
    """Each row votes for the nearer of our two columns, so that one wild value does not decide."""
    from_theory, from_formula = np.abs(theirs - theory), np.abs(theirs - formula)
    votes = {
        f"{name}, the theory at the run's own n": np.count_nonzero(from_theory < from_formula),
        f"{FORMULA_OF[name]}, the paper's formula": np.count_nonzero(from_formula < from_theory),
    }
    if not (rows := sum(votes.values())):
        return f"No row tells whether their {name} follows our {name} or our {FORMULA_OF[name]}."
    for ours, count in votes.items():
        if count >= CLEAR_MAJORITY * rows:
            return f"Their {name} follows our {ours}: that is the nearer in {count:,} of {rows:,} rows."
    shares = "; ".join(f"{count:,} rows are nearer {ours}" for ours, count in votes.items())
    return f"Their {name} follows neither of ours throughout: {shares}."
