"""Writes firmware/adaptfir/exp_table.py, AMFA's table exponential."""

import math
from pathlib import Path

TABLE_FILE = Path(__file__).resolve().parents[1] / "firmware" / "adaptfir" / "exp_table.py"
ENTRIES = 128
STEPS_PER_NEPER = 16


def table_source() -> str:
    factors = [round(2**14 * math.exp(-i / STEPS_PER_NEPER)) for i in range(ENTRIES)]
    rows = (" ".join(f"{f}," for f in factors[i : i + 8]) for i in range(0, ENTRIES, 8))
    return (
        f'"""exp(-i / {STEPS_PER_NEPER}) in Q14. Written by tools/make_exp_table.py."""\n\n'
        "# fmt: off\nEXP_Q14 = (\n" + "".join(f"    {row}\n" for row in rows) + ")\n"
    )


if __name__ == "__main__":
    TABLE_FILE.write_text(table_source())
