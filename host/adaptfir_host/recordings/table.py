"""Reads columns of numbers from delimited text."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from bs4 import UnicodeDammit

from ..errors import InputError
from ..vectors import Floats
from .layout import Line, find_layout, is_comment, split
from .numbers import decimal_mark, is_number, reader

_MOST_BYTES = 10**9
_SAMPLE_LINES = 1000
_TIME = re.compile(r"t|ts|time.*|millis|micros|seconds|index", re.IGNORECASE)
_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # after a byte-order mark's


class TableFile:
    rate = None
    bits = 0

    def __init__(self, path: Path, one_signal: bool) -> None:
        self.path = path
        self.notes: list[str] = []
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over 1 GB; cut it into parts, or save it as WAV")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty")
        self._text = (
            UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS).unicode_markup or ""
        )
        if self._text[:4096].count("\0") > 4 or not self._text or self._text.isspace():
            raise InputError(f"{path} is empty, or is neither a table of text nor a sound file")
        with self._naming_the_file():
            self._layout = find_layout(
                list(itertools.islice(self._lines(), _SAMPLE_LINES)), one_signal
            )
            self._sample = [cells for _, cells in itertools.islice(self._rows(), _SAMPLE_LINES)]
        self.names = self._layout.names
        self.signals = list(self._layout.numeric)
        if len(self.signals) > 1 and self._counts_up(self.signals[0]):
            del self.signals[0]

    def read(self, columns: list[int]) -> list[Floats]:
        with self._naming_the_file():
            marks = [
                decimal_mark(self._telling_cells(c), self._layout.separator == ";") for c in columns
            ]
            readers = [
                (c, reader(mark), array("d")) for c, mark in zip(columns, marks, strict=True)
            ]
            last, gap = self._layout.first_row, 0
            spacing = self._line_spacing()
            for number, cells in self._rows():
                if number - last > spacing:
                    gap = gap or last + spacing
                last = number
                if len(cells) != len(self.names):
                    self._check_width(number, cells)
                for column, read, values in readers:
                    try:
                        values.append(read(cells[column]))
                    except (ValueError, IndexError):
                        raise self._bad_cell(number, column, cells) from None
        if gap:  # it may have been a missing sample
            self.notes.append(
                f"Row {gap} of {self.path} is the first with no values; such rows were skipped."
            )
        return [np.frombuffer(values) for _, _, values in readers]

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (InputError, csv.Error) as error:
            raise InputError(f"{self.path}: {error}") from None

    def _lines(self) -> Iterator[Line]:
        matches = re.finditer(r"([^\r\n]*)(?:\r\r\n|\r\n|\r|\n|\Z)", self._text)
        lines = ((number, match[1].rstrip("\x1a")) for number, match in enumerate(matches, 1))
        return ((number, line) for number, line in lines if line.strip())

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        layout = self._layout
        taken: list[Line] = []  # the lines of one row: a quoted cell may span several

        def lines() -> Iterator[str]:
            for number, line in self._lines():
                if number >= layout.first_row and not is_comment(line):
                    taken.append((number, line))
                    yield line

        for cells in split(lines(), layout.separator):
            number = taken[0][0]
            if len(taken) > 1 and sum(layout.is_row(line) for _, line in taken) > 1:
                raise InputError(f"row {number}: a quotation mark is not closed")
            taken.clear()
            if len(layout.names) == 1 or any(map(str.strip, cells)):
                yield number, cells

    def _line_spacing(self) -> int:
        """2 if the whole table is double-spaced, and otherwise 1."""
        numbers = [number for number, _ in itertools.islice(self._rows(), 10)]
        return int(min(np.diff(numbers), default=1))

    def _counts_up(self, column: int) -> bool:
        """Whether a column is time or a row number, rather than a signal."""
        if any(map(_TIME.fullmatch, self.names[column])):
            return True
        cells = [row[column] for row in self._sample if column < len(row)]
        try:
            steps = np.diff(list(map(reader(decimal_mark(cells, False)), cells)))
        except ValueError:
            return False
        return bool(len(steps) > 2 and np.mean(steps >= 0) > 0.98 and np.mean(steps > 0) > 0.3)

    def _telling_cells(self, column: int) -> list[str]:
        """Cells that show the column's decimal mark, however late the first one comes."""
        cells = [row[column] for row in self._sample if column < len(row)]
        if any("," in cell or "." in cell for cell in cells):
            return cells
        if not re.search(r'"' if self._layout.separator == "," else r"\d[.,]\d", self._text):
            return cells
        later = (row[column] for _, row in self._rows() if column < len(row))
        marked = (cell for cell in later if "," in cell or "." in cell)
        return cells + list(itertools.islice(marked, _SAMPLE_LINES))

    def _check_width(self, number: int, cells: list[str]) -> None:
        """An extra number shifts the cells after it; between spaces, so does a missing one."""
        short = self._layout.separator == " " and len(cells) <= self._layout.numeric[-1]
        if short or any(map(is_number, cells[len(self.names) :])):
            raise InputError(
                f"row {number} has {len(cells)} cells where the others have {len(self.names)}"
            )

    def _bad_cell(self, number: int, column: int, cells: list[str]) -> InputError:
        cell = cells[column].strip() if column < len(cells) else ""
        name = f" ({self.names[column][0]})" if self.names[column] else ""
        what = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
        if is_number(cell):
            what = f"{cell[:40]!r} is too large, or is not written like the column's other numbers"
        return InputError(f"row {number}, column {column + 1}{name}: {what}")
