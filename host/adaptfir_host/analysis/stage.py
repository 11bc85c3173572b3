"""One filter at work on 16-bit signals. Several references make a chain of these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..models.spec import FilterSpec
from ..vectors import Samples

Runner = Callable[[FilterSpec, Samples, Samples], Samples]  # from x and d to e


@dataclass(frozen=True)
class Stage:
    spec: FilterSpec
    delay: int = 0  # by which d lags x

    @classmethod
    def of(cls, spec: FilterSpec, delay: int) -> "Stage":
        return cls(replace(spec, delay=delay) if spec.has_delay_line else spec, delay)

    @property
    def latency(self) -> int:
        """The samples by which e is later than d."""
        return self.spec.model.latency if self.spec.has_delay_line else max(-self.delay, 0)

    def with_settings(self, settings: Mapping[str, object]) -> "Stage":
        return replace(self, spec=replace(self.spec, settings=settings))

    def varied(self, **settings: object) -> "Stage":
        return self.with_settings({**self.spec.settings, **settings})

    def lined_up(self, x: Samples, d: Samples) -> tuple[Samples, Samples]:
        """A filter with no delay line needs whichever comes first held back for it."""
        if self.spec.has_delay_line:
            return x, d
        return moved(x, max(self.delay, 0)), moved(d, max(-self.delay, 0))

    def vectors(self, x: Samples, d: Samples) -> tuple[Samples, Samples]:
        """A whole recording as the filter gets it."""
        return self.lined_up(flushed(x, self.latency), flushed(d, self.latency))

    def output(self, run: Runner, x: Samples, d: Samples) -> Samples:
        """Aligned with d."""
        return run(self.spec, *self.vectors(x, d))[self.latency :]


def flushed(samples: Samples, latency: int) -> Samples:
    """With the last sample repeated, to push out an output that is late."""
    return np.pad(samples, (0, latency), "edge")


def moved(x: Samples, delay: int) -> Samples:
    return np.pad(x, (max(delay, 0), max(-delay, 0)))[max(-delay, 0) :][: len(x)]
