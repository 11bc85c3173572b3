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
        return cls(replace(spec, delay=delay) if spec.canceller else spec, delay)

    def varied(self, **settings: object) -> "Stage":
        return replace(self, spec=replace(self.spec, settings={**self.spec.settings, **settings}))

    def vectors(self, x: Samples, d: Samples) -> tuple[Samples, Samples]:
        """x and d as the device gets them. Canceller's negative delay makes its output late, so
        the last samples are repeated to flush it. A bare filter has no delay, so x is moved."""
        if not self.spec.canceller:
            return moved(x, self.delay), d
        late = self.spec.model.latency
        return (np.pad(x, (0, late), "edge"), np.pad(d, (0, late), "edge")) if late else (x, d)


def moved(x: Samples, delay: int) -> Samples:
    return np.pad(x, (max(delay, 0), max(-delay, 0)))[max(-delay, 0) :][: len(x)]
