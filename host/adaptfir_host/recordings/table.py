"""Reads columns of numbers from delimited text."""

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ..errors import InputError
from .layout import Layout, is_comment, is_value, split
from .numbers import decimal_mark, is_number, reader
from .text import SAMPLE_LINES, Line, Row, TextFile, lines_of


class TableFile(TextFile):
    def __init__(self, path: Path, text: str, layout: Layout) -> None:
        super().__init__(path)
        self._text = text
        self._layout = layout
        self.names = layout.names
        self.notes += layout.notes
        self._sample = [cells for _, cells in itertools.islice(self._all_rows(), SAMPLE_LINES)]
        self._find_signals(layout.numeric, self._sample)

    def _reader(self, column: int) -> Callable[[str], float]:
        return reader(decimal_mark(self._telling_cells(column), self._layout.separator == ";"))

    def _all_rows(self) -> Iterator[Row]:
        layout = self._layout
        taken: list[Line] = []  # the lines of one row: a quoted cell may span several

        def lines() -> Iterator[str]:
            for number, line in lines_of(self._text):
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

    def _rows(self) -> Iterator[Row]:
        end = self._end()
        last, gap = self._layout.first_row, 0
        numbers = [number for number, _ in itertools.islice(self._all_rows(), 10)]
        spacing = int(min(np.diff(numbers), default=1))  # 2 if the whole table is double-spaced
        for number, cells in self._all_rows():
            if end and number >= end:
                self._note_skipped_end(number)
                break
            if number - last > spacing:
                gap = gap or last + spacing
            last = number
            if len(cells) != len(self.names):
                self._check_width(number, cells)
            yield number, cells
        if gap:  # it may have been a missing sample
            self.notes.append(
                f"Row {gap} of {self.path} is the first with no values; such rows were skipped."
            )

    def _end(self) -> int | None:
        """The line at which a log breaks off: in mid-row, or into a prompt or a traceback."""
        layout = self._layout
        start = max(len(self._text) - 4096, 0)
        start = (start and self._text.find("\n", start) + 1) or start
        tail = [line for line in lines_of(self._text[start:]) if not is_comment(line[1])]
        end = None
        for number, line in reversed(tail[1:]):
            cells = next(split([line], layout.separator))
            values = [is_value(cells[i].strip()) for i in layout.numeric if i < len(cells)]
            unfinished = (
                number == tail[-1][0]
                and self._text.endswith(line)
                and (len(values) < len(layout.numeric) or not cells[layout.numeric[-1]].strip(" -"))
            )
            if any(values) and not unfinished:
                break
            end = number
        return end and end + len(re.findall(r"\r\r\n|\r\n|\r|\n", self._text[:start]))

    def _telling_cells(self, column: int) -> list[str]:
        """Cells that show the column's decimal mark, however late the first one comes."""
        cells = [row[column] for row in self._sample if column < len(row)]
        if any("," in cell or "." in cell for cell in cells):
            return cells
        marks = r'"|\d\.\d' if self._layout.separator == "," else r"\d[.,]\d"
        if not re.search(marks, self._text):
            return cells
        later = (row[column] for _, row in self._all_rows() if column < len(row))
        marked = (cell for cell in later if "," in cell or "." in cell)
        return cells + list(itertools.islice(marked, SAMPLE_LINES))

    def _check_width(self, number: int, cells: list[str]) -> None:
        """An extra number shifts the cells after it; between spaces, so does a missing one."""
        short = self._layout.separator == " " and len(cells) <= self._layout.numeric[-1]
        if short or any(map(is_number, cells[len(self.names) :])):
            raise InputError(
                f"row {number} has {len(cells)} cells where the others have {len(self.names)}"
            )
