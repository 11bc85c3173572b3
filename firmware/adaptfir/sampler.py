"""Reads ADC pins at a steady rate, a block at a time."""

import sys
import time
from array import array

from .kernels.ring import gather
from .shared.making import bits_in, checked, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_READINGS = 16384  # in a ring: the most that a Pico's DMA can wrap around


def _source(pins: "tuple[Any, ...]", rate_hz: int, timer: "int | None") -> "Any":
    if timer is None and sys.platform == "rp2" and all(pin in (26, 27, 28, 29) for pin in pins):
        from .sampling.by_dma import ByDma

        return ByDma(pins, rate_hz)
    from .sampling.by_timer import ByTimer

    return ByTimer(pins, rate_hz, timer)


class Sampler:
    """It starts at once, and fills a ring while the program works on the last block.

    `overruns` counts the blocks that were dropped, and the times that a timer fell behind.
    """

    def __init__(
        self,
        pins: "Any",
        rate_hz: int,
        block: int = 64,
        *,
        buffer_ms: int = 30,
        timer: "int | None" = None,
    ) -> None:
        from machine import idle

        pins = tuple(pins) if isinstance(pins, (list, tuple)) else (pins,)
        checked("the number of pins", len(pins), 1, 16)
        if any(pins.count(pin) > 1 for pin in pins):
            raise ValueError("a pin is named twice")
        source = _source(pins, checked("rate_hz", rate_hz, 1, 500000), timer)
        per_sample = len(pins) * source.readings
        self._per_block = per_sample * checked("block", block, 1, _MOST_READINGS // 3 // per_sample)
        spare = checked("buffer_ms", buffer_ms, 0, 2000) * rate_hz // 1000 * per_sample
        self._size = 1 << bits_in(min(max(3 * self._per_block, spare), _MOST_READINGS) - 1)
        self.blocks = tuple(zeros("H", block) for _ in pins)
        self._places = tuple(zip(source.places, self.blocks))
        self._patience_ms = 1000 + 2000 * block // rate_hz
        self._idle, self._source = idle, source
        self._taken = self._dropped = 0
        self._layout = array("i", (0, self._size - 1, len(pins), source.readings, source.narrow))
        self._ring, self._layout[0] = source.start(self._size)

    @property
    def overruns(self) -> int:
        return int(self._dropped + self._source.slips)

    def _backlog(self) -> int:
        return int((self._source.written() - self._taken) & (self._source.lap - 1))

    def read(self) -> "tuple[array[int], ...]":
        """Waits for the next block. It is always in the same arrays, `blocks`, one for each pin."""
        began, per_block = time.ticks_ms(), self._per_block  # type: ignore[attr-defined]
        while self._backlog() < per_block:
            if time.ticks_diff(time.ticks_ms(), began) > self._patience_ms:  # type: ignore[attr-defined]
                raise OSError("the sampling has stopped")
            self._idle()
        while True:
            for place, block in self._places:
                gather(self._layout, self._ring, self._taken + place, block)
            backlog = self._backlog()
            overwritten = backlog >= self._size
            passed = backlog // per_block - 1 if overwritten else 1  # only the newest is sure
            self._taken = (self._taken + passed * per_block) & (self._source.lap - 1)
            if not overwritten:
                return self.blocks
            self._dropped += passed

    def close(self) -> None:
        self._source.stop()

    def __enter__(self) -> "Sampler":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
