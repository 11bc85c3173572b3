"""A timer's callback reads the pins, and checks by the clock that it keeps its rate."""

import sys
from time import ticks_diff, ticks_us  # type: ignore[attr-defined]

from machine import ADC, Pin, Timer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from typing import Any

_MOST_READINGS = 20_000  # a second: more could leave the program no time to stop the timer


def _started(number: "int | None", rate_hz: int, callback: "Any") -> "Any":
    if sys.platform.startswith("nrf"):  # its timers count microseconds, and its radio has number 0
        period = (1_000_000 + rate_hz // 2) // rate_hz
        timer = Timer(1 if number is None else number, period=period, callback=callback)
        timer.start()
        return timer
    usual = 0 if sys.platform == "esp32" else -1  # which has no virtual timers before 1.29
    timer = Timer(usual if number is None else number)
    try:  # any other callback must wait until a filter has finished its block
        timer.init(mode=Timer.PERIODIC, freq=rate_hz, callback=callback, hard=True)
    except (TypeError, ValueError):
        timer.init(mode=Timer.PERIODIC, freq=rate_hz, callback=callback)
    return timer


class ByTimer:
    narrow = False
    readings = 1

    def __init__(self, pins: "tuple[Any, ...]", rate_hz: int, number: "int | None") -> None:
        if rate_hz * len(pins) > _MOST_READINGS:
            raise ValueError(
                "with a timer, rate_hz times the pins must be at most %d" % _MOST_READINGS
            )
        adcs = (p if hasattr(p, "read_u16") else ADC(Pin(p)) for p in pins)
        self._readers = [adc.read_u16 for adc in adcs]
        self.places = range(len(pins))
        self._rate_hz, self._number = rate_hz, number
        self._period_q4 = 16_000_000 // rate_hz
        self._last_us: int | None = None
        self.overruns = self._lateness_q4 = self._at = self._filling = self._oldest = 0

    def start(self, ring: "array[int]", slots: int) -> None:
        self._ring, self._slots, self._per_slot = ring, slots, len(ring) // slots
        self._timer = _started(self._number, self._rate_hz, self._sample)

    def _sample(self, _: object) -> None:
        now, ring, at = ticks_us(), self._ring, self._at
        for read in self._readers:
            ring[at] = read()
            at += 1
        if at % self._per_slot == 0:
            following = (self._filling + 1) % self._slots
            if following == self._oldest:
                self.overruns += 1
            else:
                self._filling = following
            at = self._filling * self._per_slot
        self._at = at
        if self._last_us is not None:
            lateness = self._lateness_q4 + (ticks_diff(now, self._last_us) << 4) - self._period_q4
            if 4 * abs(lateness) > 3 * self._period_q4:
                self.overruns += 1
                lateness = 0
            self._lateness_q4 = lateness - (lateness >> 8)  # forgives a period that was rounded
        self._last_us = now

    def is_full(self, slot: int) -> bool:
        return slot != self._filling

    def release(self, slot: int) -> None:
        self._oldest = (slot + 1) % self._slots

    def stop(self) -> None:
        self._timer.deinit()
