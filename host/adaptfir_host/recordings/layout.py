"""Finds a table's separator, its header and its first row of numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..errors import InputError
from .numbers import is_number

Line = tuple[int, str]  # its number from 1, and its text

_SEPARATORS = (",", "\t", ";", "|", " ")  # the first wins a tie
_COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?])|%|//|```)\s*")  # #N/A and #DIV/0! are cells
_NO_VALUE = re.compile(r"[-+]?(nan|inf(inity)?|∞)|#?n/?a|null|none|\?|#\S+[!?]", re.IGNORECASE)
_PAIR = re.compile(r"\s*[-+]?\d+(,\d+([eE][-+]?\d+)?)?\s*")


@dataclass(frozen=True)
class Layout:
    separator: str
    first_row: int  # a line's number
    names: list[list[str]]  # for each column, what its header lines say, top first
    numeric: list[int]  # the columns of numbers

    def is_row(self, line: str) -> bool:
        return _numeric(line, self.separator) >= set(self.numeric)


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")


def _cells(line: str, separator: str) -> list[str]:
    """A comment may be a header, as numpy writes them."""
    line = _COMMENT.sub("", line, 1) if is_comment(line) else line
    cells = [cell.strip() for cell in next(split([line], separator), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _numeric(line: str, separator: str) -> frozenset[int]:
    return frozenset(i for i, cell in enumerate(_cells(line, separator)) if is_number(cell))


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(_NO_VALUE.fullmatch(cell))


def _is_dirty_value(above: str, cell: str) -> bool:
    """In one column, "about 12" under a one-word name is a bad cell rather than a second header."""
    return " " not in above and any(map(is_number, cell.split()))


def _find_separator(head: list[str], rows: list[str], one_signal: bool) -> str:
    """The one that turns most characters into numbers."""
    if all(map(_PAIR.fullmatch, rows)) and any("," in row for row in rows):
        return "," if _are_pairs(head, rows, one_signal) else ";"

    def coverage(separator: str) -> int:
        cells = (cell for row in rows for cell in _cells(row, separator))
        return sum(len(cell) + 1 for cell in cells if is_number(cell))

    return max(_SEPARATORS, key=coverage)


def _are_pairs(head: list[str], rows: list[str], one_signal: bool) -> bool:
    """Lines like 12,5 are two whole numbers, or one with a decimal comma."""
    titles = head[: next(i for i, line in enumerate(head) if _PAIR.fullmatch(line))]
    if titles and len(_cells(titles[-1], ",")) == 2:
        return True
    one_name = titles and not is_comment(titles[-1]) and one_signal
    if one_name or any("," not in row or re.search(r",0\d", row) for row in rows):
        return False
    if one_signal:
        raise InputError(
            f"{rows[0].strip()!r} may be two columns, or one number with a decimal comma;"
            " add a header line that names the columns"
        )
    return not titles or is_comment(titles[-1]) or " " in titles[-1].strip()


def find_layout(head: list[Line], one_signal: bool) -> Layout:
    """`head` is the file's first lines that are not blank."""
    body = [(number, line) for number, line in head if not is_comment(line)]
    rows = [line for _, line in body[len(body) // 2 :]][-100:]  # past any titles
    separator = _find_separator([line for _, line in head], rows, one_signal)
    patterns = Counter(filter(None, (_numeric(row, separator) for row in rows)))
    if not patterns:
        raise InputError("it has no rows of numbers")
    usual = patterns.most_common(1)[0][0]
    width = max(len(_cells(row, separator)) for row in rows if _numeric(row, separator) == usual)
    first = next(i for i, (_, line) in enumerate(body) if usual <= _numeric(line, separator))

    # A header names every column of numbers. Above it are titles, and below it only data.
    above = [(number, _cells(line, separator)) for number, line in head if number < body[first][0]]
    headers = [
        (number, cells)
        for number, cells in above
        if len(cells) > max(usual) and not any(_is_value(cells[i]) for i in usual)
    ]
    if width == 1 and len(headers) > 1 and _is_dirty_value(headers[-2][1][0], headers[-1][1][0]):
        headers.pop()
    while first and _is_damaged_row(body[first - 1], separator, usual, headers):
        first -= 1  # so that its bad cell is reported, and the row is not skipped as a title
    if headers and separator != " ":
        width = max(width, len(headers[-1][1]))
    names = [
        [cells[i] for _, cells in headers if i < len(cells) <= width and cells[i]]
        for i in range(width)
    ]
    return Layout(separator, body[first][0], names, sorted(usual))


def _is_damaged_row(
    line: Line, separator: str, usual: frozenset[int], headers: list[tuple[int, list[str]]]
) -> bool:
    number, text = line
    cells = next(split([text], separator))
    found = sum(i < len(cells) and _is_value(cells[i].strip()) for i in usual)
    if headers:
        return number > headers[-1][0] and (found > 0 or len(cells) > max(usual))
    return 2 * found >= len(usual) and (separator != " " or len(cells) <= max(usual) + 1)
