"""Puts generated tables into the pages under docs/."""

import re
from collections.abc import Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def fill(page: str, name: str, header: Sequence[object], rows: Sequence[Sequence[object]]) -> None:
    """Replaces what stands between <!-- name --> and <!-- end --> with a table."""
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row]
        for row in (header, *rows)
    ]
    cells.insert(1, ["---"] * len(header))
    table = "".join(f"| {' | '.join(row)} |\n" for row in cells)
    print(table)
    text, found = re.subn(
        rf"(<!-- {name} -->\n).*?(<!-- end -->)",
        lambda m: m[1] + table + m[2],
        (DOCS / page).read_text(),
        flags=re.S,
    )
    if not found:
        raise LookupError(f"docs/{page} has no place for the table {name}")
    (DOCS / page).write_text(text)
