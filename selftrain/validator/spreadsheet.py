"""A CSV file of results as spreadsheets save it: any usual separator, perhaps a title above the header."""

import csv
import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

from selftrain.errors import InputError
from selftrain.progress import meter

KEYS = ["run_id", "t"]
BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none", "nan(ind)", "-nan(ind)"}  # and all that reads as NaN
CHUNK = 2**20  # characters held at a time; the header must be among the first so many

# The separator is the character beside the header's run_id cell.
_RUN_ID = r'[ "]*run(?:_|[ -]+)id[ "]*'
_SEPARATOR = re.compile(rf"^{_RUN_ID}([,;\t|])|^(?!#).*?([,;\t|]){_RUN_ID}(?:\2|$)", re.I | re.M)
_ROUND = re.compile(r'[\s"]*\d+([.,]0*)?[\s"]*')


@contextmanager
def open_sheet(path: Path) -> Iterator["Sheet"]:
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
                raise self.fault(f"{len(cells)} cells under {width} columns; mend the row")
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
