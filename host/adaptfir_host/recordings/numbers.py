"""Numbers as tables spell them: decimal commas, grouped thousands, typographic signs."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

from ..errors import InputError

_TIDY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_GROUPED = r"[1-9]\d{0,2}(?:[%s]\d{3})+"
_FORMS = {
    mark: re.compile(
        rf"[-+]?(?:(?:{_GROUPED % groups}|\d+)(?:[{mark}]\d+|{bare})?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, groups, bare in ((".", ", '", r"\."), (",", ". '", ""))
}


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_TIDY).strip()


def is_number(cell: str) -> bool:
    return any(form.fullmatch(_tidy(cell)) for form in _FORMS.values())


def decimal_mark(cells: Sequence[str], commas_likely: bool) -> str:
    """The mark that one column's cells agree on. Only 1.234 and 1,234 can be read both ways."""
    numbers = [cell for cell in map(_tidy, cells) if is_number(cell)]
    votes = {
        mark: sum(not _FORMS[other].fullmatch(n) for n in numbers) for mark, other in (".,", ",.")
    }
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    marked = [number for number in numbers if "," in number or "." in number]
    if not marked:
        return "," if commas_likely else "."
    mark = "," if "," in marked[0] else "."
    if len(marked) < len(numbers):
        raise InputError(
            f"{marked[0]} may have a decimal mark or a thousands separator; save the table"
            " without thousands separators, or with equal decimals throughout"
        )
    return mark


def reader(mark: str) -> Callable[[str], float]:
    """Returns a function that reads a cell, or raises ValueError."""
    plain = str.maketrans({" ": None, "'": None, ",": None, ".": None} | {mark: "."})

    def read(cell: str) -> float:
        if not _FORMS[mark].fullmatch(cell) and not _FORMS[mark].fullmatch(cell := _tidy(cell)):
            raise ValueError
        if not math.isfinite(value := float(cell.translate(plain))):
            raise ValueError
        return value

    return read
