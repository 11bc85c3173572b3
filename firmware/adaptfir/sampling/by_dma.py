"""A Pico's ADC converts its pins in turn by its own clock, and DMA stores the results."""

import sys
from array import array

import rp2
import uctypes
from machine import ADC, mem32
from micropython import const

from ..shared.making import bits_in, zeros

_CLOCK_HZ = const(48_000_000)
_LEAST_CONVERSIONS = const(733)  # a second: the divider has 16 bits
_MOST_CONVERSIONS = const(500_000)
_FIRST_PIN = const(26)

# The ADC's registers, and their bits
_CONTROL = const(0)
_FIFO_CONTROL = const(8)
_FIFO = const(12)
_DIVIDER = const(16)
_ENABLED = const(1)
_SENSOR_ENABLED = const(2)
_FREE_RUNNING = const(8)
_READY = const(1 << 8)
_EMPTY = const(1 << 8)
_FIFO_WITH_DMA = const(1 << 24 | 9)

_COUNT_AND_TRIGGER = const(7)  # of a DMA channel's registers


class ByDma:
    lap = 1 << 24  # readings, after which a second channel starts the first again
    narrow = True
    slips = 0

    def __init__(self, pins: "tuple[int, ...]", rate_hz: int) -> None:
        conversions = rate_hz * len(pins)
        if conversions > _MOST_CONVERSIONS:
            raise ValueError("rate_hz times the pins must be at most %d" % _MOST_CONVERSIONS)
        self.readings = -(-_LEAST_CONVERSIONS // conversions)
        self.places = [sorted(pins).index(pin) for pin in pins]
        self._conversions = conversions * self.readings
        self._pins = pins
        second_chip = "RP2350" in sys.implementation._machine
        self._adc, self._request = (0x400A0000, 48) if second_chip else (0x4004C000, 36)
        self._store = self._restart = None

    def _halt(self) -> None:
        adc = self._adc
        mem32[adc + _CONTROL] = mem32[adc + _CONTROL] & _SENSOR_ENABLED | _ENABLED
        while not mem32[adc + _CONTROL] & _READY:
            pass
        mem32[adc + _FIFO_CONTROL] = mem32[adc + _DIVIDER] = 0
        while not mem32[adc + _FIFO_CONTROL] & _EMPTY:
            _ = mem32[adc + _FIFO]

    def start(self, size: int) -> "tuple[array[int], int]":
        """The ring's array, and its start there: DMA wraps at a multiple of its size."""
        for pin in self._pins:
            ADC(pin)
        self._halt()
        adc, self._room, self._lap = self._adc, zeros("H", 2 * size), array("I", [self.lap])
        address = uctypes.addressof(self._room)
        start = -address % (2 * size)
        self._store, self._restart = store, restart = rp2.DMA(), rp2.DMA()
        once = restart.pack_ctrl(inc_read=False, inc_write=False)
        restart.config(
            read=self._lap, write=store.registers[_COUNT_AND_TRIGGER:], count=1, ctrl=once
        )
        around = store.pack_ctrl(
            size=1,
            inc_read=False,
            ring_sel=True,
            ring_size=bits_in(size),
            treq_sel=self._request,
            chain_to=restart.channel,
            high_pri=True,
        )
        store.config(
            read=adc + _FIFO, write=address + start, count=self.lap, ctrl=around, trigger=True
        )
        mem32[adc + _FIFO_CONTROL] = _FIFO_WITH_DMA
        mem32[adc + _DIVIDER] = ((_CLOCK_HZ << 9) // self._conversions + 1 >> 1) - 256
        in_turn = sum(1 << (pin - _FIRST_PIN) for pin in self._pins) << 16
        mem32[adc + _CONTROL] |= in_turn | (min(self._pins) - _FIRST_PIN) << 12
        mem32[adc + _CONTROL] |= _FREE_RUNNING
        return self._room, start // 2

    def written(self) -> int:
        if self._store is None:
            raise ValueError("the sampler is closed")
        return -self._store.count

    def stop(self) -> None:
        if self._store and self._restart:
            self._halt()
            self._restart.close()
            self._store.close()
            self._store = self._restart = None
