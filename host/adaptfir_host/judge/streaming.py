"""Streams vectors through a device, and checks that how they are cut changes no bit."""

import time
from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np

from ..device.device import Device
from ..progress import Progress
from ..vectors import Floats, Samples, cancelled_db, first_difference, sha256, window_powers
from .verdict import SAME_BITS, Verdict

_EVIDENT_POWER = 100  # LSB^2
_QUICK_LINK_BLOCK, SLOW_LINK_BLOCK = 2000, 300  # samples in a long block
_PROGRESS_SAMPLES = 2048


def _first_active(values: Floats) -> int:
    powers = window_powers(values, 32)
    active = powers >= min(powers.max(initial=0) / 100, _EVIDENT_POWER)
    return 32 * int(np.argmax(active)) if active.any() else 0


class Run(ABC):
    """Takes a device through the vectors. The opening is run twice, cut in different ways.

    It lasts until the reference has been at work for a while, since on silence any cut would do.
    A block with a `stride` gives only the last of so many samples, and `e` has zeros between them.
    """

    def __init__(
        self,
        device: Device,
        inputs: tuple[Samples, ...],
        expected: Floats,
        lead: int,
        stride: int = 1,
    ) -> None:
        self.device = device
        self.inputs = inputs
        self.count = len(expected)
        self.e = np.empty(self.count, np.int16)
        self.stride = stride
        self.kept = slice(stride - 1, None, stride)
        self.long_block = _QUICK_LINK_BLOCK if device.is_quick else SLOW_LINK_BLOCK
        changes = np.diff(inputs[0].astype(np.float32), prepend=inputs[0][:1])
        active = max(_first_active(inputs[-1] - expected), _first_active(changes) + lead)
        self.opening = min(active + self.long_block, self.count)
        self.stepped = range(0)  # the samples that first go through `step`
        self.stops = {*range(0, self.count, _PROGRESS_SAMPLES), self.opening, self.count}
        self.same_bits_faults: list[str] = []

    def part(self, start: int, end: int) -> tuple[Samples | None, Samples]:
        *x, d = (vector[start:end] for vector in self.inputs)
        return x[0] if x else None, d

    def run(self, progress: Progress | None) -> None:
        began = time.monotonic()
        for start, end in pairwise(sorted(self.stops)):
            self.advance(start, end)
            if progress:
                progress(end - start)
            if end == self.opening:
                self._repeat_opening(time.monotonic() - began)

    def advance(self, start: int, end: int) -> None:
        feed = self.device.step if start in self.stepped else self.device.process
        self.e[start:end] = self.spread(feed(*self.part(start, end)), start, end)

    def spread(self, outputs: Samples, start: int, end: int) -> Samples:
        """Each at the place of the input that completed it."""
        e = np.zeros(end - start, np.int16)
        places = e[(-1 - start) % self.stride :: self.stride]
        if len(outputs) == len(places):
            places[:] = outputs
        else:
            self.same_bits_faults.append(
                f"samples {start} to {end} gave {len(outputs)} outputs, not {len(places)}"
            )
        return e

    @abstractmethod
    def start_again(self) -> bool:
        """Returns whether the block may be given one buffer for both d and e."""

    def _repeat_opening(self, first_took_s: float) -> None:
        in_place = self.start_again()
        ends = [0, *range(self.opening, 0, -self.long_block)[::-1]]
        again = np.concatenate(
            [
                self.spread(
                    self.device.process_at_once(*self.part(*span), in_place, first_took_s), *span
                )
                for span in pairwise(ends)
            ]
        )
        if (differing := np.flatnonzero(again != self.e[: self.opening])).size:
            first = "step" if differing[0] in self.stepped else "short blocks"
            self.same_bits_faults.append(
                f"a block of {min(self.long_block, self.opening)}, with old values in e, gives"
                f" other bits than {first}: {first_difference(self.e[: self.opening], again)}"
            )

    def verdict(self, expected: Floats, faults: dict[str, list[str]]) -> Verdict:
        d, e, expected = self.inputs[-1], self.e[self.kept], expected[self.kept]
        figures = cancelled_db(d, e), cancelled_db(d, expected), sha256(e)
        return Verdict(e, expected, *figures, faults | {SAME_BITS: self.same_bits_faults})
