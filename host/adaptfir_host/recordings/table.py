"""Delimited text: finds the separator, the header and the first row of numbers."""

import csv
import itertools
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from charset_normalizer import from_path

from ..errors import InputError
from ..vectors import Floats
from .numbers import AmbiguousNumberError, decimal_mark, is_number, reader

_MOST_BYTES = 10**9
_SAMPLE_LINES = 1000
_SEPARATORS = (",", "\t", ";", "|", " ")  # the first wins a tie
_COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?])|%|//)\s*")  # but #N/A and #DIV/0! are cells

Row = tuple[int, list[str]]  # a line's number, and its cells


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")


def _cells(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(_split([line], separator), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _coverage(lines: list[str], separator: str) -> int:
    """How many characters this separator turns into numbers."""
    return sum(len(cell) + 1 for line in lines for cell in _cells(line, separator) if is_number(cell))


class TableFile:
    rate = None
    bits = 0

    def __init__(self, path: Path, one_signal: bool) -> None:
        self.path = path
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over {_MOST_BYTES // 10**9} GB; cut it into parts, or save it as WAV")
        self._text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=1).best() or "")
        if "\0" in self._text[:4096] or not self._text.strip():
            raise InputError(f"{path} is empty, or is neither a table of text nor a sound file")
        try:
            self._find_layout(one_signal)
        except csv.Error as error:
            raise InputError(f"{path} is not a table: {error}") from None

    def _lines(self) -> Iterator[tuple[int, str]]:
        matches = re.finditer(r"([^\r\n\x1a]*)\x1a?(?:\r*\n|\r|\Z)", self._text)
        return ((number, match[1]) for number, match in enumerate(matches, 1) if match[1].strip())

    def _find_layout(self, one_signal: bool) -> None:
        head = list(itertools.islice(self._lines(), _SAMPLE_LINES))
        body = [(number, line) for number, line in head if not _COMMENT.match(line)]
        later = [line for _, line in body[len(body) // 2 :]][-100:]  # past any titles
        self._separator = max(_SEPARATORS, key=lambda separator: _coverage(later, separator))
        pairs = later and all(re.fullmatch(r"\s*[-+]?\d+(,\d+([eE][-+]?\d+)?)?\s*", line) for line in later)
        if pairs and any("," in line for line in later):
            self._separator = self._pairs_or_decimals([line for _, line in head], later, one_signal)

        def numeric(line: str) -> tuple[int, ...]:
            return tuple(i for i, cell in enumerate(_cells(line, self._separator)) if is_number(cell))

        patterns = Counter(filter(None, map(numeric, later)))
        if not patterns:
            raise InputError(f"{self.path} has no rows of numbers")
        usual = set(patterns.most_common(1)[0][0])
        self._width = max(len(_cells(line, self._separator)) for line in later if set(numeric(line)) == usual)
        first = next(i for i, (_, line) in enumerate(body) if usual <= set(numeric(line)))
        start = body[first][0]

        # Headers name every column of numbers; above them are titles, and below them only data.
        above = [(n, _cells(_COMMENT.sub("", line, 1) if _COMMENT.match(line) else line, self._separator))
                 for n, line in head if n < start]
        headers = [(n, cells) for n, cells in above if len(cells) > max(usual) and not any(map(is_number, cells))]
        for number, line in reversed(body[:first]):
            below_header = headers and number > headers[-1][0]
            if not numeric(line) or not (below_header or 2 * len(usual & set(numeric(line))) > len(usual) or
                                         line.count(self._separator) == body[first][1].count(self._separator) > 0):
                break
            start = number  # a row with a bad cell, which must be reported rather than skipped
        self._start = start
        self._width = max([self._width] + [len(cells) for _, cells in headers[-1:] if self._separator != " "])
        self.names = [[cells[i] for _, cells in reversed(headers) if i < len(cells) <= self._width and cells[i]]
                      for i in range(self._width)]
        self._sample = [cells for _, cells in itertools.islice(self._rows(), _SAMPLE_LINES)]
        self.signals = sorted(usual)
        if len(usual) > 1 and self._counts_up(self.signals[0]):
            del self.signals[0]

    def _pairs_or_decimals(self, head: list[str], later: list[str], one_signal: bool) -> str:
        """Lines like 12,5 are two whole numbers, or one with a decimal comma."""
        titles = [line for line in itertools.takewhile(lambda line: not is_number(line), head)]
        if titles and len(_cells(titles[-1], ",")) == 2:
            return ","
        if any("," not in line or re.search(r",0\d", line) for line in later) and not titles:
            return ";"
        if titles and (not _COMMENT.match(titles[-1]) or not one_signal) and not _COMMENT.match(titles[-1]):
            return ";"
        if one_signal:
            raise InputError(
                f"{self.path}: {later[0].strip()!r} may be two columns or one number with a decimal"
                " comma; add a header line that names the columns"
            )
        return ","

    def _counts_up(self, column: int) -> bool:
        """Whether a column is time or a row number, rather than a signal."""
        cells = [row[column] for row in self._sample if column < len(row)]
        try:
            steps = np.diff(list(map(reader(decimal_mark(cells, False)), cells)))
        except ValueError:
            return False
        return len(steps) > 2 and bool(np.all(steps > 0))

    def _rows(self) -> Iterator[Row]:
        lines, copies = itertools.tee(
            (n, line) for n, line in self._lines() if n >= self._start and not _COMMENT.match(line)
        )
        rows = _split((line for _, line in copies), self._separator)
        for taken, cells in enumerate(rows, 1):
            number, _ = next(lines)
            if rows.line_num != taken:  # type: ignore[attr-defined]
                raise InputError(f"{self.path}, row {number}: a quotation mark is not closed")
            if any(map(str.strip, cells)):
                yield number, cells

    def read(self, columns: list[int]) -> list[Floats]:
        try:
            # A column may start with whole numbers, so its mark is sought all through the file.
            marks = [decimal_mark(self._telling_cells(column), self._separator == ";") for column in columns]
            readers = [(column, reader(mark), array("d")) for column, mark in zip(columns, marks, strict=True)]
            for number, cells in self._rows():
                if len(cells) != self._width:
                    self._check_width(number, cells)
                for column, read, values in readers:
                    try:
                        values.append(read(cells[column]))
                    except (ValueError, IndexError):
                        raise self._bad_cell(number, column, cells) from None
        except AmbiguousNumberError as error:
            raise InputError(
                f"{self.path}: {error} may have a decimal mark or a thousands separator;"
                " save the table without thousands separators, or with equal decimals throughout"
            ) from None
        except csv.Error as error:
            raise InputError(f"{self.path} is not a table: {error}") from None
        return [np.frombuffer(values) for _, _, values in readers]

    def _telling_cells(self, column: int) -> list[str]:
        cells = [row[column] for row in self._sample if column < len(row)]
        if any("," in cell or "." in cell for cell in cells) or not re.search(r"\d[.;\t |]\d" if self._separator == "," else r"\d[.,]\d", self._text):
            return cells
        marked = (row[column] for _, row in self._rows() if column < len(row) and re.search("[.,]", row[column]))
        return cells + list(itertools.islice(marked, _SAMPLE_LINES))

    def _check_width(self, number: int, cells: list[str]) -> None:
        # With spaces for separators a missing cell shifts the rest, and so does any extra one.
        if any(map(is_number, cells[self._width :])) or (self._separator == " " and len(cells) < len(self.signals) + self.signals[0]):
            raise InputError(f"{self.path}, row {number} has {len(cells)} cells where the others have {self._width}")

    def _bad_cell(self, number: int, column: int, cells: list[str]) -> InputError:
        cell = cells[column].strip() if column < len(cells) else ""
        name = f" ({self.names[column][-1]})" if self.names[column] else ""
        what = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
        if is_number(cell):
            what = f"{cell[:40]!r} is not written like the column's other numbers"
        return InputError(f"{self.path}, row {number}, column {column + 1}{name}: {what}")
