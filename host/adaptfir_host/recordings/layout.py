"""Finds a table's separator, its header and its first row of numbers."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .numbers import is_number
from .text import Line

_SEPARATORS = (",", "\t", ";", "|", " ")  # the first wins a tie
_ENDING = 8  # lines of a log that may be a cut row, a traceback or a prompt
_COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?])|%|//|```)\s*")  # #N/A and #DIV/0! are cells
_NO_VALUE = re.compile(r"[-+]?(nan|inf(inity)?|∞)|#?n/?a|null|none|\?|#\S+[!?]", re.IGNORECASE)
_PAIR = re.compile(r"\s*[-+]?\d+(,\d+([eE][-+]?\d+)?)?\s*")


@dataclass(frozen=True)
class Layout:
    separator: str
    first_row: int  # a line's number
    names: list[list[str]]  # for each column, what its header lines say, top first
    numeric: list[int]  # the columns of numbers
    coverage: float  # the characters of a row that it takes for numbers
    notes: list[str]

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


def is_value(cell: str) -> bool:
    return is_number(cell) or bool(_NO_VALUE.fullmatch(cell))


def _is_dirty_value(above: str, cell: str) -> bool:
    """In one column, "about 12" under a one-word name is a bad cell rather than a second header."""
    return " " not in above and any(map(is_number, cell.split()))


def _find_separator(head: list[str], rows: list[str], one_signal: bool) -> str:
    """The one that turns most characters into numbers."""
    if all(map(_PAIR.fullmatch, rows)) and any("," in row for row in rows):
        return "," if _are_pairs(head, rows, one_signal) else ";"
    if _are_spaced_columns(head, rows):
        return " "
    return max(_SEPARATORS, key=lambda separator: _coverage(rows, separator))


def _coverage(rows: list[str], separator: str) -> float:
    cells = (cell for row in rows for cell in _cells(row, separator))
    return sum(len(cell) + 1 for cell in cells if is_number(cell)) / len(rows)


def _are_spaced_columns(head: list[str], rows: list[str]) -> bool:
    """Lines like 640 597 are columns, unless a header of one word makes each one number."""
    widths = Counter(len(row.split(" ")) for row in map(str.strip, rows) if is_number(row))
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    titles = list(itertools.takewhile(lambda line: not is_number(line), head))
    one_name = titles and not is_comment(titles[-1]) and len(titles[-1].split()) == 1
    return width > 1 and count >= 0.98 * len(rows) - 1 and 2 * count > len(rows) and not one_name


def _are_pairs(head: list[str], rows: list[str], one_signal: bool) -> bool:
    """Lines like 12,5 are two whole numbers, or one with a decimal comma."""
    titles = head[: next(i for i, line in enumerate(head) if _PAIR.fullmatch(line))]
    titles = [title for title in titles if title.strip().isprintable()]  # not a wrong baud rate's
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


def find_layout(head: list[Line], one_signal: bool) -> Layout | None:
    """`head` is the file's first lines that are not blank."""
    body = [(number, line) for number, line in head if not is_comment(line)]
    rows = [line for _, line in body[len(body) // 2 :]][-100:]  # past any titles
    rows = rows[:-_ENDING] if len(rows) > 3 * _ENDING else rows
    separator = _find_separator([line for _, line in head], rows, one_signal)
    patterns = Counter(filter(None, (_numeric(row, separator) for row in rows)))
    if not patterns:
        return None
    usual = patterns.most_common(1)[0][0]
    width = max(len(_cells(row, separator)) for row in rows if _numeric(row, separator) == usual)
    first = next(i for i, (_, line) in enumerate(body) if usual <= _numeric(line, separator))
    first, titles_end = _past_settings(body, first, separator, usual)
    notes = []
    if first == 0 and _numbers_the_columns([_cells(line, separator) for _, line in body], usual):
        first = titles_end = 1
        notes.append(f"Row {body[0][0]} numbers the columns, and was taken for a header.")

    # A header names every column of numbers. Above it are titles, and below it only data.
    between = range(body[titles_end - 1][0] + 1 if titles_end else 0, body[first][0])
    above = [(number, _cells(line, separator)) for number, line in head if number in between]
    headers = [
        (number, cells)
        for number, cells in above
        if len(cells) > max(usual) and not any(is_value(cells[i]) for i in usual)
    ]
    if width == 1 and len(headers) > 1 and _is_dirty_value(headers[-2][1][0], headers[-1][1][0]):
        headers.pop()
    while first > titles_end and _is_damaged_row(body[first - 1], separator, usual, headers):
        if first == 1 and not headers and _starts_in_mid_row(body[0][1], separator, width):
            notes.append(f"Row {body[0][0]} is only the end of a row, and was skipped.")
            break
        first -= 1  # so that its bad cell is reported, and the row is not skipped as a title
    if headers and separator != " ":
        width = max(width, len(headers[-1][1]))
    names = [
        [cells[i] for _, cells in headers if i < len(cells) <= width and cells[i]]
        for i in range(width)
    ]
    return Layout(
        separator, body[first][0], names, sorted(usual), _coverage(rows, separator), notes
    )


def _past_settings(
    body: list[Line], first: int, separator: str, usual: frozenset[int]
) -> tuple[int, int]:
    """An instrument may list each channel's settings, as numbers, above its header. Such a line
    has a name where the data has an empty cell. Returns where the data starts, and they end."""
    empty = {i for i, cell in enumerate(_cells(body[-1][1], separator)) if not cell}
    empty &= {i for i, cell in enumerate(_cells(body[len(body) // 2][1], separator)) if not cell}
    start, end = first, 0
    for at in range(first, len(body)):
        cells = _cells(body[at][1], separator)
        if usual <= _numeric(body[at][1], separator):
            if not any(cells[i] for i in empty if i < len(cells)):
                return (at, end) if end < at > start else (first, 0)
            end = at + 1
    return first, 0


def _numbers_the_columns(rows: list[list[str]], usual: frozenset[int]) -> bool:
    """pandas heads unnamed columns 0, 1 and so on. Samples can start so too, but not from afar."""
    if len(rows) < 20 or [cell for cell in rows[0] if cell] != [*map(str, range(len(usual)))]:
        return False
    odd_starts, rough = [], []
    for column in usual:
        cells = [row[column] for row in rows if column < len(row) and is_number(row[column])][:100]
        ungrouped = (
            cell.replace(",", ".") for cell in cells if cell.count(",") + cell.count(".") < 2
        )
        steps = np.abs(np.diff([float(re.sub(r"[^-+.\deE]", "", cell)) for cell in ungrouped]))
        no_other_is_whole = all(not cell.lstrip("-").isdecimal() for cell in cells[1:])
        leaps = len(steps) > 2 and steps[0] > 4 * steps[1:].max()
        odd_starts.append(no_other_is_whole or leaps)
        rough.append(len(steps) > 2 and np.median(steps) > 10 and steps[0] > 0)
    return any(odd_starts) or (len(usual) > 1 and all(rough))


def _starts_in_mid_row(line: str, separator: str, width: int) -> bool:
    cells = next(split([line], separator))
    return len(cells) < width or not cells[0]


def _is_damaged_row(
    line: Line, separator: str, usual: frozenset[int], headers: list[tuple[int, list[str]]]
) -> bool:
    number, text = line
    cells = next(split([text], separator))
    found = sum(i < len(cells) and is_value(cells[i].strip()) for i in usual)
    if headers:
        return number > headers[-1][0] and (found > 0 or len(cells) > max(usual))
    return 2 * found >= len(usual) and (separator != " " or len(cells) <= max(usual) + 1)
