"""Someone else's table of results, matched to a build by run id and round. `--logbook` names the file."""

import csv
import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from selftrain.configs import Runs
from selftrain.errors import CheckError, InputError, listing
from selftrain.progress import meter
from selftrain.tables.layouts import CONTEXT, LAYOUTS, Tables
from selftrain.tables.schema import FLOAT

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

KEYS = ["run_id", "t"]
BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none", "nan(ind)", "-nan(ind)"}  # and all that reads as NaN
CHUNK = 2**20  # characters held at a time; the header must be among the first so many

# The separator is the character beside the header's run_id cell.
_RUN_ID = r'[ "]*run(?:_|[ -]+)id[ "]*'
_SEPARATOR = re.compile(rf"^{_RUN_ID}([,;\t|])|^(?!#).*?([,;\t|]){_RUN_ID}(?:\2|$)", re.I | re.M)
_ROUND = re.compile(r'[\s"]*\d+([.,]0*)?[\s"]*')


@contextmanager
def open_sheet(path: Path) -> Iterator[Sheet]:
    """The file is streamed, so its size has no limit."""
    with closing(_chunks(path)) as chunks:
        yield Sheet(path, chunks)


def _chunks(path: Path) -> Generator[list[str]]:
    try:
        size = path.stat().st_size
        with path.open(encoding="utf-8-sig") as file, meter(f"Reading {path.name}", size) as advance:
            while lines := file.readlines(CHUNK):
                yield lines
                advance(sum(map(len, lines)))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None


class Sheet:
    """The rows below the first line that names run_id and t, each as a list of cells."""

    def __init__(self, path: Path, chunks: Iterator[list[str]]) -> None:
        self._path = path
        self.line = 0  # where the row last read starts
        self.comments = 0  # the lines below the header that were skipped, as they start with #
        start = next(chunks, [])
        if found := _SEPARATOR.search("".join(start)):
            self._separator = found[1] or found[2]
            lines = chain(start, chain.from_iterable(chunks))
            self._reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
            for cells, _ in self._records():
                self.header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
                if set(KEYS) <= set(self.header):
                    return
        raise InputError(f'{path} has no header with {" and ".join(KEYS)}; add one, and save as "CSV UTF-8"')

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.header)
        for cells, record in self._records():
            is_comment = cells[0].startswith("#")
            if self._reader.line_num > self.line and self._rows_within(record) > (0 if is_comment else 1):
                raise self.fault("a quote opens here and takes in the rows below; close it, or remove it")
            if is_comment:
                self.comments += 1
            elif len(cells) != width and (any(cells[width:]) or any(self.header[len(cells) :])):
                raise self.fault(f"{len(cells)} cells under {width} columns; fix the row")
            else:
                yield cells

    def number(self, column: str, cell: str) -> float | None:
        """None for a missing value."""
        if cell.lower() in BLANKS:
            return None
        with_point = cell if self._separator == "," else cell.replace(",", ".")
        try:
            value = float(with_point.replace("−", "-"))
        except ValueError:
            raise self.fault(f"{column} is {cell!r}; write a plain number, such as 1234.5") from None
        return None if math.isnan(value) else value

    def fault(self, text: str) -> InputError:
        """An error in the row last read."""
        return InputError(f"{self._path}, line {self.line}: {text}")

    def _records(self) -> Iterator[tuple[list[str], list[str]]]:
        """The cells of each record that is not blank: stripped, and as written."""
        try:
            self.line = self._reader.line_num + 1
            for record in self._reader:
                if any(cells := [cell.strip() for cell in record]):
                    yield cells, record
                self.line = self._reader.line_num + 1
        except csv.Error as error:
            raise self.fault(f"{error}; check its quotes") from None

    def _rows_within(self, record: list[str]) -> int:
        """How many of a record's lines have a round in the place of t.

        A quoted note may run over several lines. So does a stray quote, and the lines that it takes are rows.
        """
        place = self.header.index("t")
        lines = (line.split(self._separator) for line in self._separator.join(record).split("\n"))
        return sum(1 for line in lines if len(line) > max(place, 1) and _ROUND.fullmatch(line[place]))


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
        """The place of a row's run and round among the build's rows, if it has them."""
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
