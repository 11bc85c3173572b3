"""All that is done to one signal of a recording, and the way through it on a device."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ..analysis.front_end import FrontEnd
from ..analysis.stage import Stage, flushed
from ..analysis.trial import Trials
from ..models.own import OwnBlock
from ..models.spec import FilterSpec
from ..recordings import Recording
from ..recordings.scaling import Channel
from ..vectors import Floats, Samples, quantise

if TYPE_CHECKING:
    from ..analysis.lines import HumLines

_LONGEST_FILLED_GAP = 1000

Runner = Callable[[FilterSpec | OwnBlock, Samples | None, Samples], Samples]


@dataclass(frozen=True)
class Link:
    """One filter of a chain."""

    stage: Stage
    x: Channel | None = None
    trials: Trials | None = None  # in which to try advice, if the user chose the filter


@dataclass(frozen=True)
class Job:
    recording: Recording
    d: Channel
    front: FrontEnd = field(default_factory=FrontEnd)
    links: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    own: OwnBlock | None = None  # in place of links
    hum: "HumLines | None" = None
    lag: int | None = None  # of d behind x, if it is clear

    @property
    def rate(self) -> float | None:
        """Behind the front end."""
        return self.recording.rate and self.recording.rate / self.front.factor

    @property
    def d_is_a_reference(self) -> bool:
        d = self.d.values
        return bool(np.ptp(d)) and any(np.array_equal(x.values, d) for x in self.recording.xs)

    @functools.cached_property
    def _places(self) -> Floats | None:
        """Where the rows stand in time. Only a filter with no x needs the lost ones put back."""
        lost = self.recording.lost
        if lost is None or self.recording.xs or self.own:
            return None
        filled = np.where(lost <= _LONGEST_FILLED_GAP, lost, 0)
        return np.cumsum(np.append(0, 1 + filled)) if filled.sum() <= len(lost) else None

    def _bridged_d(self) -> Samples:
        if (places := self._places) is None:
            return self.d.samples
        return quantise(np.interp(np.arange(places[-1] + 1), places, self.d.samples))

    def steady_d(self) -> Samples:
        """What the first filter will get, as the float references have it."""
        return self.front.filtered(self._bridged_d())

    def at_rows(self, output: Floats) -> Floats:
        """Leaves out what stands for lost rows."""
        if (places := self._places) is None:
            return output
        factor = self.front.factor
        kept: Floats = output[(places[factor - 1 :: factor] + 1) // factor - 1]
        return kept

    def wired(self) -> tuple[list[Link], int]:
        """The links as they run in a row, and the samples by which their output is late.

        A negative delay or a latency makes d late, so the x of each later link must wait as long.
        """
        links, late = [], 0
        for link in self.links:
            delay = link.stage.delay + late if link.x else 0
            links.append(replace(link, stage=Stage.of(link.stage.spec, delay)))
            late += links[-1].stage.latency
        return links, late

    def feed(self, run: Runner) -> tuple[Samples, Samples]:
        """Gives `run` each block's turn. Returns d behind the front end, and e aligned with it."""

        def fronted(samples: Samples) -> Samples:
            for spec in self.front.specs:
                samples = run(spec, None, samples)
            return samples

        d = fronted(self._bridged_d())
        if self.own:
            return d, run(self.own, next((fronted(x.samples) for x in self.recording.xs), None), d)
        links, late = self.wired()
        e = flushed(d, late)
        for link in links:
            x = None
            if link.x:
                x, e = link.stage.lined_up(flushed(fronted(link.x.samples), late), e)
            e = run(link.stage.spec, x, e)
        return d, e[late:]

    def samples_to_feed(self) -> int:
        count, inputs = len(self.d.samples), 1 + len(self.recording.xs)
        filters = len(self.links) + bool(self.own)
        return count * inputs * len(self.front.specs) + count // self.front.factor * filters

    @property
    def cancels(self) -> bool:
        """Whether e is what the filters got less something, rather than a signal of its own."""
        return bool(self.links) and self.links[0].stage.spec.model.takes_from_d

    def code(self) -> str:
        blocks = [*self.front.specs, *(link.stage.spec for link in self.wired()[0])]
        return " then ".join(block.code() for block in (*blocks, self.own) if block)
