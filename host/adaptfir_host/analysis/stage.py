"""One filter at work on 16-bit signals. Several references make a chain of these."""

from dataclasses import dataclass, replace

import numpy as np

from ..models.spec import FilterSpec
from ..vectors import Samples


@dataclass(frozen=True)
class Stage:
    spec: FilterSpec
    delay: int = 0  # by which d lags x

    @classmethod
    def of(cls, spec: FilterSpec, delay: int) -> "Stage":
        return cls(replace(spec, delay=delay) if spec.has_delay_line else spec, delay)

    @property
    def latency(self) -> int:
        """On a board, where a bare filter's d must wait for an x that comes after it."""
        return self.spec.model.latency if self.spec.has_delay_line else max(-self.delay, 0)

    def varied(self, **settings: object) -> "Stage":
        return replace(self, spec=replace(self.spec, settings={**self.spec.settings, **settings}))

    def vectors(self, x: Samples, d: Samples) -> tuple[Samples, Samples]:
        """x and d as the device gets them. If its output is late, the last samples are
        repeated to flush it. A bare filter has no delay, so x is moved."""
        if not self.spec.has_delay_line:
            return moved(x, self.delay), d
        late = self.spec.model.latency
        return (np.pad(x, (0, late), "edge"), np.pad(d, (0, late), "edge")) if late else (x, d)


def moved(x: Samples, delay: int) -> Samples:
    return np.pad(x, (max(delay, 0), max(-delay, 0)))[max(-delay, 0) :][: len(x)]
