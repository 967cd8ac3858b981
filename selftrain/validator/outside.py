"""Someone else's CSV of results, matched to a build by run id and round."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from selftrain.configs import Runs
from selftrain.errors import CheckError, InputError, listing
from selftrain.tables.schema import CONTEXT, FLOAT, LAYOUTS, Tables

COLUMNS = {
    column.name.lower(): (table, column.name)
    for table in ("trajectories", "igcv")
    for column in LAYOUTS[table].columns
    if column.type == FLOAT and column not in CONTEXT
}
BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
MAX_BYTES = 2**30

Key = tuple[str, int]


class Outside:
    """Reads the file and finds its matching rows at once, so that a fault shows before any computing."""

    def __init__(self, path: Path, runs: Runs) -> None:
        self._path, self._values = path, dict[Key, dict[str, float]]()
        header, rows, self._decimal_comma = self._table()
        self._unmatched = 0
        for line, cells in rows:
            if any(cells[len(header) :]) or len(cells) < len(header) - header[::-1].count(""):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; mend the row"
                )
            self._add(dict(zip(header, cells, strict=False)), line, runs)
        if not any(self._values.values()):
            raise CheckError(
                f"no row of {path} has a value for a run id and t of this build; "
                f"ids here are like:{listing(list(runs), 3)}"
            )

    def _table(self) -> tuple[list[str], Iterator[tuple[int, list[str]]], bool]:
        """The header is the first line that names run_id and t. Its separator is the file's."""
        try:
            if self._path.stat().st_size > MAX_BYTES:
                raise InputError(f"{self._path} is past the limit of 1 GB; keep only the runs to compare")
            text = self._path.read_text("utf-8-sig")
        except OSError as error:
            raise InputError(f"cannot read {self._path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f'{self._path} is not UTF-8 text; save it as "CSV UTF-8"') from None
        for separator in ",;\t|":
            rows = self._rows(text, separator)
            for _, cells in islice(rows, 50):
                header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
                if {"run_id", "t"} <= set(header):
                    if twice := [name for name in ("run_id", "t", *COLUMNS) if header.count(name) > 1]:
                        raise InputError(f"{self._path} has two columns named {twice[0]}; keep one")
                    if not COLUMNS.keys() & header:
                        raise InputError(
                            f"{self._path} has no column to compare; name one as ours, such as sim_risk"
                        )
                    return header, rows, separator != ","
        raise InputError(
            f'{self._path} has no header with the columns run_id and t; add one, and save it as "CSV UTF-8"'
        )

    def _rows(self, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]) and not cells[0].startswith("#"):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise InputError(f"{self._path}, line {reader.line_num}: {error}; check its quotes") from None

    def _add(self, row: dict[str, str], line: int, runs: Runs) -> None:
        run_id = row.get("run_id", "")
        if not run_id and row.get("t"):
            raise InputError(f"{self._path}, line {line}: run_id is empty; fill it in on every row")
        t = self._number(row, "t", line) if run_id in runs else -1.0
        if t is None or not t.is_integer():
            raise InputError(f"{self._path}, line {line}: t is {row.get('t')!r}; make it a whole number")
        if t < 0 or t > runs[run_id].T:
            self._unmatched += 1
            return
        usable = (name for name in COLUMNS.keys() & row if COLUMNS[name][0] != "igcv" or runs[run_id].igcv)
        values = {
            name: value for name in sorted(usable) if (value := self._number(row, name, line)) is not None
        }
        if self._values.setdefault((run_id, int(t)), values) != values:
            raise InputError(
                f"{self._path}, line {line}: {run_id} has other values at t = {t:g} above; keep one row"
            )

    def _number(self, row: dict[str, str], column: str, line: int) -> float | None:
        cell = row.get(column, "").replace("−", "-")
        if cell.lower() in BLANKS:
            return None
        with suppress(ValueError):
            if math.isfinite(value := float(cell.replace(",", ".") if self._decimal_comma else cell)):
                return value
        raise InputError(
            f"{self._path}, line {line}: {COLUMNS[column][1] if column in COLUMNS else column} is {cell!r}; "
            "write a plain number such as 1234.5, with no grouping or unit"
        )

    def report(self, tables: Tables) -> str:
        """The worst deviation in each shared column."""
        lines = []
        for name, (table, column) in COLUMNS.items():
            if table not in tables or not any(name in values for values in self._values.values()):
                continue
            ours = zip(*tables[table].select(["run_id", "t", column]).to_pydict().values(), strict=True)
            pairs = [
                (abs(theirs - value), run_id, t, theirs, value)
                for run_id, t, value in ours
                if value is not None and (theirs := self._values.get((run_id, t), {}).get(name)) is not None
            ]
            for gap, run_id, t, theirs, value in sorted(pairs, reverse=True)[:3]:
                lines.append(
                    f'{column}: {gap:.3g} at run "{run_id}", round {t} '
                    f"(theirs {theirs:.6g}, ours {value:.6g})"
                )
        if not lines:
            raise CheckError(f"the logbook {self._path} has values only where this build has nulls")
        matched = (
            f"{len(self._values):,} rows of the logbook match this build, and {self._unmatched:,} do not"
        )
        return f"{matched}. The worst deviations:{listing(lines, len(lines))}"
