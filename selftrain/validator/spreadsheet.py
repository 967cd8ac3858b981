"""A CSV file as spreadsheets save it: any usual separator, perhaps a title above the header."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from selftrain.errors import InputError

BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
MAX_BYTES = 2**30


class Sheet:
    """The header is the first line that names all of `keys`, and its separator is the file's."""

    def __init__(self, path: Path, keys: list[str]) -> None:
        self._path = path
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is past the limit of 1 GB; keep only the runs to compare")
            text = path.read_text("utf-8-sig")
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
        for separator in ",;\t|":
            self._reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for cells in islice(self._lines(), 50):
                self.header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
                if set(keys) <= set(self.header):
                    return
        raise InputError(f'{path} has no header with {" and ".join(keys)}; add one, and save as "CSV UTF-8"')

    def __iter__(self) -> Iterator[dict[str, str]]:
        width = len(self.header)
        for cells in self._lines():
            if any(cells[width:]) or any(self.header[len(cells) :]):
                raise self.fault(f"{len(cells)} cells under {width} columns; mend the row")
            yield dict(zip(self.header, cells, strict=False))

    def number(self, column: str, cell: str) -> float | None:
        if cell.lower() in BLANKS:
            return None
        decimal_comma = self._reader.dialect.delimiter != ","
        try:
            return float((cell.replace(",", ".") if decimal_comma else cell).replace("−", "-"))
        except ValueError:
            raise self.fault(f"{column} is {cell!r}; write a plain number, such as 1234.5") from None

    def fault(self, text: str) -> InputError:
        """An error in the line last read."""
        return InputError(f"{self._path}, line {self._reader.line_num}: {text}")

    def _lines(self) -> Iterator[list[str]]:
        try:
            for row in self._reader:
                if any(cells := [cell.strip() for cell in row]) and not cells[0].startswith("#"):
                    yield cells
        except csv.Error as error:
            raise self.fault(f"{error}; check its quotes") from None
