"""Decides whether free runs that have parted did so through a fault.

Signs, levels and resets are decisions, and a near-tie that goes the other way can part a correct
device from every float run for good. So the reference is started again from the device's own
states. It must then keep pace, and the sample at which the two part must hold in lock step.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..device.device import Device
from ..models.model import Model, State
from ..vectors import Floats, Samples, decibels, mean_square
from . import curves

_ANCHORS = 16
_HORIZON = 64  # samples that the reference runs from each anchor, once its own work shows
_LEAST_SPAN = 32
_MOST_CHECKPOINT_ITEMS = 4000  # a board needs the RAM for a copy


class Parting:
    def __init__(
        self,
        device: Device,
        model: Model,
        inputs: Sequence[Samples],
        e: Samples,
        start_again: Callable[[], object],
    ) -> None:
        """The device is at the end of the run that gave `e`."""
        self._device = device
        self._model = model
        self._inputs = inputs
        self._e = e
        self._position = len(e)
        self._checkpoint = 0, start_again
        self.sample = 0  # where they part, once `faults` has run

    def faults(self, misses: list[curves.Miss]) -> Iterator[str]:
        yield from self._pace_faults(misses)
        yield from self._parting_faults(misses)
        self._state_at(len(self._e))

    def _state_at(self, sample: int) -> State:
        if sample < self._position:
            self._position, go_back = self._checkpoint
            go_back()
        *x, d = (vector[self._position : sample] for vector in self._inputs)
        self._device.process(x[0] if x else None, d)
        self._position = sample
        return self._device.state()

    def _resumed_run(self, state: State, start: int, end: int) -> Floats:
        return curves.free_run(self._model.resumed(state), [v[start:end] for v in self._inputs])

    def _apart_db(self, reference: Floats, span: slice) -> float:
        noise = curves.format_noise(self._model, self._inputs, span)
        ours, theirs = (mean_square(e - reference.mean()) for e in (reference, self._e[span]))
        return float(decibels((theirs + noise) / (ours + noise)))

    def _pace_faults(self, misses: list[curves.Miss]) -> Iterator[str]:
        first, last = min(m.span.start for m in misses), max(m.span.stop for m in misses)
        apart = []
        horizon = min(_HORIZON + 2 * self._model.latency, last - first)
        for start in np.linspace(first, last - horizon, _ANCHORS).astype(int).tolist():
            reference = self._resumed_run(self._state_at(start), start, start + horizon)
            apart.append(self._apart_db(reference, slice(start, start + horizon)))
        if abs(usual := np.median(apart)) > curves.SECOND_HALF_DB:
            yield f"from its own states, too, the device is {usual:+.1f} dB from the reference"

    def _agrees_from(self, state: State, start: int, misses: list[curves.Miss]) -> bool:
        reference = self._resumed_run(state, start, max(miss.span.stop for miss in misses))
        for miss in misses:
            span = slice(max(miss.span.start, start), miss.span.stop)
            if span.stop - span.start >= _LEAST_SPAN:
                part = reference[span.start - start : span.stop - start]
                if abs(self._apart_db(part, span)) > miss.limit_db:
                    return False
        return True

    def _parting_faults(self, misses: list[curves.Miss]) -> Iterator[str]:
        """Bisects for the last state from which the reference still goes another way."""
        apart, together = 0, max(miss.span.stop for miss in misses)
        while together - apart > 1:
            middle = (apart + together) // 2
            state = self._state_at(middle)
            if self._agrees_from(state, middle, misses):
                together = middle
            else:
                apart = middle
                self._keep_checkpoint(state)
        self.sample = apart
        sample = tuple(int(vector[apart]) for vector in self._inputs)
        before, after = self._state_at(apart), self._state_at(together)
        for fault in self._model.lock_step(before, after, sample, int(self._e[apart])):
            yield f"they part at sample {apart}, where {fault}"

    def _keep_checkpoint(self, state: State) -> None:
        if self._device.is_quick or sum(map(len, state.values())) < _MOST_CHECKPOINT_ITEMS:
            saved = self._device.saved()
            self._checkpoint = self._position, lambda: self._device.load(saved)
