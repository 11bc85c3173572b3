"""What the module for a board costs a Pico: from the table, or timed on the emulator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..analysis.costs import Cost, chain_cost, is_measured
from ..analysis.path import loudest_stretch
from ..device.bench import BLOCK
from ..device.module_timing import Raw, time_module
from ..errors import AdaptfirError
from ..recordings.scaling import Channel
from .board_code import board_module
from .job import Job

_WARM_UP, _TIMED = 256, 768
_MOST_STRIDE = 4  # a decimator needs more samples, and gets up to this many times as many


def estimated_cost(job: Job) -> Cost:
    specs = [link.stage.spec for link in job.wired()[0]]
    return chain_cost(job.front, specs, 1 + len(job.recording.xs))


def _measured_cost(jobs: list[Job], text: str) -> Cost:
    """Where x is loudest, since a filter that is not learning may cost less."""
    recording, stride = jobs[0].recording, min(jobs[0].front.factor, _MOST_STRIDE)
    workloads = (link.stage.spec.model.workload(BLOCK) for job in jobs for link in job.links)
    needed = max((workload[1] for workload in workloads if workload), default=_WARM_UP)
    timed = max(_TIMED, 1 << (needed // 8).bit_length())  # a power of two holds whole frames
    warm_up, count = stride * needed, stride * (needed + timed)
    span = loudest_stretch([*recording.xs, jobs[0].d][0].samples, count)

    def raw(channel: Channel) -> Raw:
        return channel.type_code(), np.resize(channel.raw(channel.values[span]), count)

    xs, ds = [raw(x) for x in recording.xs], [raw(job.d) for job in jobs]
    return Cost(*time_module(text, xs, ds, warm_up))


@dataclass(frozen=True)
class BoardModule:
    text: str
    cost: Cost | None  # None for a family that is not in the table either
    rate: float | None
    obstacle: str = ""  # to timing it, if the cost is only the table's

    @classmethod
    def of(cls, jobs: list[Job]) -> "BoardModule":
        text, rate = board_module(jobs), jobs[0].recording.rate
        try:
            return cls(text, _measured_cost(jobs, text), rate)
        except AdaptfirError as error:
            obstacle = str(error).splitlines()[-1]
            known = all(is_measured(link.stage.spec.name) for job in jobs for link in job.links)
            return cls(
                text, Cost.total(map(estimated_cost, jobs)) if known else None, rate, obstacle
            )

    def figures(self) -> dict[str, Any]:
        cycles, ram_bytes = self.cost or (None, None)
        load = self.cost.load(self.rate) if self.cost and self.rate else None
        figures = {"cycles": cycles, "ram_bytes": ram_bytes, "load": load}
        return {"code": self.text, **figures, "timed": not self.obstacle}

    def note(self) -> str:
        if self.cost is None:
            return f"The module could not be timed: {self.obstacle}."
        load = f" ({self.cost.load(self.rate):.1%} of its time)" if self.rate else ""
        cost = (
            f"{self.cost.cycles:,} cycles a sample{load} and {self.cost.ram_bytes / 1000:.1f} kB of"
            f" heap, in blocks of {BLOCK}"
        )
        if self.obstacle:
            return (
                f"By the table for default settings, the module would take a Pico about {cost}. It"
                f" could not be timed: {self.obstacle}."
            )
        return f"On an emulated Pico, the module takes {cost}."
