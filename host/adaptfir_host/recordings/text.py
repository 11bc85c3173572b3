"""What tables and logs share: lines of text, rows of cells, and perhaps a time column."""

import re
from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path

import charset_normalizer
import numpy as np

from ..errors import InputError
from ..vectors import Floats
from .clock import Clock, is_time, stamp_seconds
from .numbers import is_number
from .source import Source

Line = tuple[int, str]  # its number from 1, and its text
Row = tuple[int, list[str]]  # its first line's number, and its cells

SAMPLE_LINES = 1000
_MOST_BYTES = 10**9
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_text(path: Path) -> str:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over 1 GB; cut it into parts, or save it as WAV")
    matches = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, threshold=99
    )
    text = str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=""))
    if text[:4096].count("\0") > 4 or not text or text.isspace():
        raise InputError(f"{path} is empty, or is neither a table of text nor a sound file")
    return text


def lines_of(text: str) -> Iterator[Line]:
    """Those that are not blank."""
    matches = re.finditer(r"([^\r\n]*)(?:\r\r\n|\r\n|\r|\n|\Z)", text)
    lines = ((number, match[1].rstrip("\x1a")) for number, match in enumerate(matches, 1))
    return ((number, line) for number, line in lines if line.strip())


def _has_stamp(cell: str) -> bool:
    try:
        return stamp_seconds(cell) >= 0
    except ValueError:
        return False


class TextFile(Source):
    """Its errors do not name the file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._time: int | None = None
        self._stamped = False
        self._row_numbers = array("I")

    @abstractmethod
    def _rows(self) -> Iterator[Row]:
        """All that should hold numbers. It may add notes."""

    @abstractmethod
    def _reader(self, column: int) -> Callable[[str], float]:
        """A function that reads the column's cells, or raises ValueError."""

    def _find_signals(self, numeric: list[int], sample: list[list[str]]) -> None:
        self.signals = list(numeric)
        for column in numeric if numeric[1:] else []:
            # Only the first may show by its values that it is the time.
            values = self._opening(column, sample if column == numeric[0] else [])
            if is_time(self.names[column], values):
                self._time = column
                self.signals.remove(column)
                return
        texts = enumerate(sample[0] if sample else [])
        self._time = next((i for i, cell in texts if i not in numeric and _has_stamp(cell)), None)
        self._stamped = True

    def _opening(self, column: int, sample: list[list[str]]) -> Floats:
        """The values that can be read, up to the first that cannot."""
        values = []
        try:
            read = self._reader(column) if sample else float
            for cells in sample:
                values.append(read(cells[column]))
        except (ValueError, IndexError):
            pass
        return np.array(values)

    def _time_reader(self) -> Callable[[list[str]], float]:
        """A time that cannot be read costs the clock, and nothing else."""
        column = self._time
        try:
            read = stamp_seconds if self._stamped or column is None else self._reader(column)
        except InputError:
            read = float

        def time_of(cells: list[str]) -> float:
            try:
                return read(cells[column or 0])
            except (ValueError, IndexError):
                return np.nan

        return time_of

    def read(self, columns: list[int]) -> list[Floats]:
        readers = [(column, self._reader(column), array("d")) for column in columns]
        time_of, times = self._time_reader(), array("d")
        timed = self._time is not None and self._time not in columns
        for number, cells in self._rows():
            self._row_numbers.append(number)
            for column, read, values in readers:
                try:
                    values.append(read(cells[column]))
                except (ValueError, IndexError):
                    raise self._bad_cell(number, column, cells) from None
            if timed:
                times.append(time_of(cells))
        if self._time is not None and len(times) > 2:
            names = self.names[self._time] if self._time < len(self.names) else []
            self.clock = Clock.of(names, np.frombuffer(times), self._stamped)
        return [np.frombuffer(values) for _, _, values in readers]

    def place(self, index: int) -> str:
        return f"row {self._row_numbers[index]}"

    def _note_once(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _note_skipped_end(self, number: int) -> None:
        self._note_once(f"From row {number} on, {self.path.name} is cut short or holds no samples.")

    def _bad_cell(self, number: int, column: int, cells: list[str]) -> InputError:
        cell = cells[column].strip() if column < len(cells) else ""
        name = f" ({self.names[column][0]})" if self.names[column] else ""
        what = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
        if is_number(cell):
            what = f"{cell[:40]!r} is too large, or is not written like the column's other numbers"
        return InputError(f"row {number}, column {column + 1}{name}: {what}")
