"""What a filter costs on a Pico, from the table that `adaptfir bench` measured on the emulator."""

import functools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..models.spec import FilterSpec
from .front_end import FrontEnd

COSTS_FILE = Path(__file__).with_name("costs.json")


class Cost(NamedTuple):
    cycles: int  # for each sample
    ram_bytes: int

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        return cls(*map(sum, zip(*costs, strict=True)))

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
    share = (size - low["size"]) / (high["size"] - low["size"] or 1)
    cycles, ram = (
        round(low[key] + share * (high[key] - low[key])) for key in ("cycles", "heap_bytes")
    )
    return Cost(cycles, ram)


def pico_cost(spec: FilterSpec) -> Cost:
    """In blocks of 64, on the native build, with a d that keeps the filter learning."""
    cycles, ram_bytes = _bare(spec.name, spec.model.size)
    if spec.canceller:
        wrapped = next(row for row in _table()["results"] if row["canceller"])
        alone = _bare(wrapped["filter"], wrapped["size"])
        cycles += wrapped["cycles"] - alone.cycles
        ram_bytes += wrapped["heap_bytes"] - alone.ram_bytes + 2 * abs(spec.delay)
    return Cost(round(cycles * _table()["noisy_factors"].get(spec.name, 1)), ram_bytes)


def chain_cost(front: FrontEnd, specs: Sequence[FilterSpec], inputs: int) -> Cost:
    """Of the module for a board, for each sample that goes in."""
    module, each_input = (Cost(*_table()[part]) for part in ("module", "module_input"))
    fronts = [pico_cost(spec).cycles for spec in front.specs]
    cycles = module.cycles + inputs * (each_input.cycles + sum(fronts))
    for spec in specs:  # a call costs about what an input does, however few samples are left
        cycles += round((pico_cost(spec).cycles - each_input.cycles) / front.factor)
        cycles += each_input.cycles
    ram_bytes = module.ram_bytes + inputs * each_input.ram_bytes
    ram_bytes += sum(pico_cost(spec).ram_bytes for spec in (*front.specs[:1], *specs))
    return Cost(cycles, ram_bytes)
