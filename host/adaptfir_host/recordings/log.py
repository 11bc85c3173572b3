"""Numbers that a program printed, among labels, brackets, units and time stamps.

One rule finds them: a number is a field unless it is part of a word. What is left of a line is its
shape. Rows are the lines, or runs of lines, whose shapes keep coming back.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import InputError
from .clock import STAMP
from .numbers import is_number, reader
from .text import Line, Row, TextFile, lines_of

_TOKEN = re.compile(
    r"\x1b\[[\d;]*[a-z]"  # a colour
    r"|\d{1,4}(?P<between>[-/.])\d\d?(?P=between)\d{2,4}T?"  # a date
    rf"|(?P<field>{STAMP}|0x[\da-f]+|[-+\u2212]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?:nan|inf|ovf)\b))"
    r"|(?P<word>[^\W\d]\w*)",
    re.IGNORECASE,
)
_OTHER_SIGN = re.compile(r"\([\d.]+\)|\d[-\u2212](?![\w.>])")
_MOST_LINES_IN_A_ROW = 8

Shape = tuple[str, ...]  # the word before each field, if there is one


def _fields(line: str) -> tuple[list[str], Shape]:
    cells, labels, word = [], [], ""
    for token in _TOKEN.finditer(line):
        if token.lastgroup == "field":
            cells.append(token[0])
            labels.append(word)
        word = token["word"] or ""
    return cells, tuple(labels)


def _cycle(shapes: list[Shape]) -> list[Shape]:
    """The shapes of one row, in any turn; or none, if the lines are not regular."""
    for length in range(1, min(_MOST_LINES_IN_A_ROW, len(shapes) // 2) + 1):
        repeats = [at for at in range(len(shapes) - length) if shapes[at] == shapes[at + length]]
        if len(repeats) >= 0.75 * (len(shapes) - length):
            starts = [at for at in repeats if at + length - 1 in repeats]
            runs = [shapes[at : at + length] for at in starts]
            return max(runs, key=runs.count, default=[])
    return []


class LogFile(TextFile):
    def __init__(self, path: Path, text: str, head: list[Line]) -> None:
        super().__init__(path)
        self._text = text
        self._has_messages = False
        parsed = [_fields(line) for _, line in head]
        cycle = _cycle([shape for _, shape in parsed[len(parsed) // 2 :][-100:] if shape])
        first = next((at for at, (_, shape) in enumerate(parsed) if shape in cycle), 0)
        turn = cycle.index(parsed[first][1]) if cycle else 0
        self._cycle = cycle[turn:] + cycle[:turn]
        self._first_row = head[first][0]
        self._lines = [
            line for (_, line), (_, shape) in zip(head, parsed, strict=True) if shape in cycle
        ]
        cells = [cell for cells, shape in parsed if shape in cycle for cell in cells]
        labels = [label for shape in self._cycle for label in shape]
        width = len(labels) or 1
        self._sample = [cells[at : at + width] for at in range(0, len(cells) - width + 1, width)]
        recent = self._sample[-100:]
        self._numeric = [
            column
            for column in range(len(labels))
            if 2 * sum(is_number(row[column]) for row in recent) > len(recent)
        ]

        self.names = [[label] if label else [] for label in labels]
        above = head[first - 1][1] if first else ""
        titles = re.findall(r"[^\W\d]\w*", re.sub(r"\(.*?\)|\[.*?\]", "", above) or above)
        named = {len(self._numeric): self._numeric, len(labels): range(len(labels))}
        self.has_header = bool(titles) and len(titles) in named
        for column, title in zip(named.get(len(titles), []), titles, strict=False):
            self.names[column].append(title)
        self._find_signals(self._numeric, self._sample)

    def coverage(self) -> float:
        """The characters of a line that it takes for changing numbers, as `Layout` counts them."""
        changing = [c for c in self._numeric if len({row[c] for row in self._sample}) > 1]
        rows = self._sample[len(self._sample) // 2 :][-100:]
        total = sum(len(row[column]) + 1 for row in rows for column in changing)
        return total / max(len(rows) * len(self._cycle), 1)

    def is_in_turns(self) -> bool:
        return len(self._cycle) > 1

    def _reader(self, column: int) -> Callable[[str], float]:
        return reader(".")

    def _refuse_decimal_commas(self) -> None:
        """In `x:1,5 d:2,5` every comma joins two whole numbers, and no more."""
        runs = [re.findall(r"[\d.]+(?:,[\d.]+)+", line) for line in self._lines[-20:]]
        labelled = any(self.names[column] for column in self._numeric) and not self.has_header
        pairs = all(re.fullmatch(r"\d+,\d+", run) for line in runs for run in line)
        if pairs and runs[-1] and (len(runs[-1]) > 1 or labelled):
            raise InputError(
                f"{runs[-1][0]!r} may be two numbers, or one with a decimal comma; print decimal"
                " points, or a space after each comma"
            )

    def _refuse_other_signs(
        self, number: int, line: str, shape: Shape, usual: dict[Shape, int]
    ) -> None:
        """Brackets or a dash that only some rows have may be a spreadsheet's minus sign."""
        found = _OTHER_SIGN.findall(line)
        if len(found) != usual.setdefault(shape, len(found)):
            raise InputError(
                f"row {number}: {line[:40]!r} differs from earlier rows in brackets or dashes that"
                " may stand for a minus; write negative numbers with a leading minus sign"
            )

    def _rows(self) -> Iterator[Row]:
        self._refuse_decimal_commas()
        if self._first_row > 1 and not self.has_header:
            self._note_once(f"The samples of {self.path.name} start at row {self._first_row}.")
        row: list[str] = []
        turn = start = 0
        other_signs: dict[Shape, int] = {}
        odd: list[tuple[int, str, Shape]] = []  # lines since the last that belonged
        for number, line in lines_of(self._text):
            if number < self._first_row:
                continue
            cells, shape = _fields(line)
            if shape != self._cycle[turn]:
                odd.append((number, line, shape))
                continue
            if odd:
                self._pass_over(odd)
                odd = []
            self._refuse_other_signs(number, line, shape, other_signs)
            start = start if turn else number
            row += cells
            turn = (turn + 1) % len(self._cycle)
            if not turn:
                yield start, row
                row = []
        if any(shape in self._cycle for _, _, shape in odd):
            self._pass_over(odd)
        if odd or turn:
            self._note_skipped_end(start if turn else odd[0][0])

    def _pass_over(self, odd: list[tuple[int, str, Shape]]) -> None:
        """A message among the samples is harmless, but a damaged row has lost one."""
        labels = {label for shape in self._cycle for label in shape}
        for number, line, shape in odd:
            values = [
                label
                for cell, label in zip(_fields(line)[0], shape, strict=True)
                if ":" not in cell
            ]
            if values and set(values) <= labels:
                raise InputError(f"row {number}: {line[:40]!r} is not like the other rows")
        if not self._has_messages:
            self._has_messages = True
            self.notes.append(
                f"Row {odd[0][0]} of {self.path.name} is the first message among the samples;"
                " such rows were skipped."
            )
