"""What a filter costs on a Pico, from the table that `adaptfir bench` measured on the emulator."""

import functools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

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


def _bare(name: str, size: int, key: str) -> int:
    """On the line through the two nearest sizes that were measured."""
    rows = [
        r for r in _table()["results"] if r["filter"] == name and r["block"] and not r["canceller"]
    ]
    above = next((i for i, row in enumerate(rows) if i and row["size"] >= size), len(rows) - 1)
    low, high = rows[above - 1], rows[above]
    share = (size - low["size"]) / (high["size"] - low["size"] or 1)
    return round(float(low[key] + share * (high[key] - low[key])))


def _measure(spec: FilterSpec, key: str) -> int:
    """One of `bench`'s figures."""
    own = _bare(spec.name, spec.model.size, key)
    if spec.canceller:
        wrapped = next(row for row in _table()["results"] if row["canceller"])
        own += wrapped[key] - _bare(wrapped["filter"], wrapped["size"], key)
    delay_line_bytes = 2 * abs(spec.delay)
    return int(own if key == "cycles" else own + delay_line_bytes)


def pico_cost(spec: FilterSpec) -> Cost:
    """In blocks of 64, on the native build, with a d that keeps the filter learning."""
    factor = _table()["noisy_factors"].get(spec.name, 1)
    return Cost(round(_measure(spec, "cycles") * factor), _measure(spec, "heap_bytes"))


def _module_cost(references: int) -> Cost:
    """Less its filters and front end."""
    none, one, two = np.array(_table()["module"])
    cost = one if references == 1 else none + references * (two - none) // 2
    return Cost(*cost.tolist())


def chain_cost(front: FrontEnd, specs: Sequence[FilterSpec], inputs: int) -> Cost:
    """Of the module for a board, for each sample that goes in."""
    cycles, ram_bytes = _module_cost(inputs - 1)
    cycles += inputs * sum(pico_cost(spec).cycles for spec in front.specs)
    call = _module_cost(1).cycles - _module_cost(0).cycles  # about; decimating does not lessen it
    cycles += sum(call + round((pico_cost(spec).cycles - call) / front.factor) for spec in specs)
    loaded = set()
    for spec in (*front.specs * inputs, *specs):  # blocks of a kind share their code
        kind = spec.model.kernel if spec in front.specs else spec.name
        ram_bytes += _measure(spec, "state_bytes" if kind in loaded else "heap_bytes")
        loaded.add(kind)
    return Cost(cycles, ram_bytes)
