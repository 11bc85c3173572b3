"""Reads ADC pins at a steady rate, a block at a time."""

import sys
from array import array
from time import ticks_diff, ticks_ms  # type: ignore[attr-defined]

from .kernels.ring import gather
from .shared.making import bits_in, checked, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LEAST_SLOTS, _MOST_SLOTS = 4, 512


def _source(pins: "tuple[Any, ...]", rate_hz: int, timer: "int | None") -> "Any":
    if timer is None and sys.platform == "rp2" and all(pin in (26, 27, 28, 29) for pin in pins):
        from .sampling.by_dma import ByDma

        return ByDma(pins, rate_hz)
    from .sampling.by_timer import ByTimer

    return ByTimer(pins, rate_hz, timer)


class Sampler:
    """It starts at once, and fills a ring of slots while the program works on the last block.

    `overruns` counts the times that samples were lost: the ring was full, or a timer was late.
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
        self._per_slot = len(pins) * source.readings * checked("block", block, 1, 4096)
        wanted = checked("buffer_ms", buffer_ms, 0, 2000) * rate_hz // (1000 * block) + 2
        self._slots = 1 << bits_in(min(max(wanted, _LEAST_SLOTS), _MOST_SLOTS) - 1)
        self.blocks = tuple(zeros("H", block) for _ in pins)
        self._places = tuple(zip(source.places, self.blocks))
        self._layout = array("i", (len(pins), source.readings, source.narrow, block))
        self._ring = zeros("H", self._slots * self._per_slot)
        self._patience_ms = 1000 + 2000 * block // rate_hz
        self._idle, self._source, self._slot = idle, source, 0
        self._closed = False
        source.start(self._ring, self._slots)

    @property
    def overruns(self) -> int:
        return int(self._source.overruns)

    def read(self) -> "tuple[array[int], ...]":
        """Waits for the next block. It is always in the same arrays, `blocks`, one for each pin."""
        if self._closed:
            raise ValueError("the sampler is closed")
        source, slot, began = self._source, self._slot, ticks_ms()
        while not source.is_full(slot):
            if ticks_diff(ticks_ms(), began) > self._patience_ms:
                raise OSError("the sampling has stopped")
            self._idle()
        for place, block in self._places:
            gather(self._layout, self._ring, slot * self._per_slot + place, block)
        source.release(slot)
        self._slot = (slot + 1) % self._slots
        return self.blocks

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._source.stop()

    def __enter__(self) -> "Sampler":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
