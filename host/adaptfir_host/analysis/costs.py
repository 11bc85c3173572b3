"""What a filter costs on a Pico, from the table that `adaptfir bench` measured on the emulator."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

from ..models.spec import FilterSpec

COSTS_FILE = Path(__file__).with_name("costs.json")


class Cost(NamedTuple):
    cycles: int  # for each sample
    ram_bytes: int

    def load(self, rate_hz: float) -> float:
        """The share of the processor that it takes."""
        return float(self.cycles * rate_hz / _table()["clock_hz"])


@functools.cache
def _table() -> Any:
    return json.loads(COSTS_FILE.read_text())


def is_measured(name: str) -> bool:
    return any(row["filter"] == name for row in _table()["results"])


def _bare(name: str, size: int) -> Cost:
    rows = [
        r for r in _table()["results"] if r["filter"] == name and r["block"] and not r["canceller"]
    ]
    above = next((i for i, row in enumerate(rows) if i and row["size"] >= size), len(rows) - 1)
    low, high = rows[above - 1], rows[above]
    share = (size - low["size"]) / (high["size"] - low["size"])
    cycles, ram = (
        round(low[key] + share * (high[key] - low[key])) for key in ("cycles", "heap_bytes")
    )
    return Cost(cycles, ram)


def pico_cost(spec: FilterSpec) -> Cost:
    """In blocks of 64, on the native build."""
    own = _bare(spec.name, spec.model.size)
    if not spec.canceller:
        return own
    wrapped = next(row for row in _table()["results"] if row["canceller"])
    alone = _bare(wrapped["filter"], wrapped["size"])
    return Cost(
        own.cycles + wrapped["cycles"] - alone.cycles,
        own.ram_bytes + wrapped["heap_bytes"] - alone.ram_bytes + 2 * abs(spec.delay),
    )
