"""A Pico's ADC converts its pins in turn by its own clock, and DMA stores the results.

One channel fills a slot, and another then hands it the next slot's address from a list. The slot
before the oldest has 0 there, which stops both. So a program that ends without closing them leaves
nothing writing into the heap, which a soft reset would not prevent.
"""

import sys

import rp2
import uctypes
from machine import ADC, mem32
from micropython import const

from ..shared.making import bits_in, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

_CLOCK_HZ = const(48_000_000)
_LEAST_CONVERSIONS = const(733)  # a second: the divider has 16 bits
_MOST_CONVERSIONS = const(500_000)
_FIRST_PIN = const(26)

# Bits of the ADC's registers
_ENABLED = const(1)
_SENSOR_ENABLED = const(2)
_FREE_RUNNING = const(8)
_READY = const(1 << 8)
_EMPTY = const(1 << 8)
_FIFO_WITH_DMA = const(1 << 24 | 9)  # enabled, and asking for DMA at one result

_ADDRESS_AND_TRIGGER = const(11)  # of a DMA channel's registers


class ByDma:
    narrow = True
    running: "ByDma | None" = None  # there is one ADC; this also keeps the ring from being freed

    def __init__(self, pins: "tuple[int, ...]", rate_hz: int) -> None:
        conversions = rate_hz * len(pins)
        if conversions > _MOST_CONVERSIONS:
            raise ValueError("rate_hz times the pins must be at most %d" % _MOST_CONVERSIONS)
        self.readings = -(-_LEAST_CONVERSIONS // conversions)
        self.places = [sorted(pins).index(pin) for pin in pins]
        self._conversions = conversions * self.readings
        self._pins = pins
        second_chip = "RP2350" in sys.implementation._machine
        adc, self._request = (0x400A0000, 48) if second_chip else (0x4004C000, 36)
        # These are big integers, so working them out later would allocate.
        self._control, self._fifo_control, self._fifo = adc, adc + 8, adc + 12
        self._divider_register = adc + 16
        self.overruns = 0

    def _halt(self) -> None:
        mem32[self._control] = mem32[self._control] & _SENSOR_ENABLED | _ENABLED
        while not mem32[self._control] & _READY:
            pass
        while not mem32[self._fifo_control] & _EMPTY:
            _ = mem32[self._fifo]
        mem32[self._fifo_control] = mem32[self._divider_register] = 0

    def start(self, ring: "array[int]", slots: int) -> None:
        for pin in self._pins:
            ADC(pin)
        if ByDma.running:
            ByDma.running.stop()
        self._ring, self._slots, self._slot_bytes = ring, slots, 2 * len(ring) // slots
        self._first_address = uctypes.addressof(ring)
        # DMA wraps around a list that starts at a multiple of its size.
        room = zeros("i", 2 * slots)
        self._list = memoryview(room)[-uctypes.addressof(room) % (4 * slots) // 4 :]
        self._list_address = uctypes.addressof(self._list)
        self._fill, self._next = fill, following = rp2.DMA(), rp2.DMA()
        ByDma.running = self
        fill.active(False)  # in case another program has left it running
        paced = fill.pack_ctrl(
            size=1, inc_read=False, treq_sel=self._request, chain_to=following.channel, high_pri=1
        )
        fill.config(read=self._fifo, count=len(ring) // slots, ctrl=paced)
        around = following.pack_ctrl(inc_write=False, ring_size=bits_in(slots) + 1)
        following.config(write=fill.registers[_ADDRESS_AND_TRIGGER:], count=1, ctrl=around)
        in_turn = sum(1 << (pin - _FIRST_PIN) for pin in self._pins) << 16
        self._selection = in_turn | (min(self._pins) - _FIRST_PIN) << 12
        self._divider = ((_CLOCK_HZ << 9) // self._conversions + 1 >> 1) - 256
        self._run_from(0)

    def _run_from(self, slot: int) -> None:
        self._halt()
        for each in range(self._slots):
            self._list[each] = self._first_address + each * self._slot_bytes
        self._list[(slot - 1) % self._slots] = 0
        self._next.read = self._list_address + 4 * slot
        self._next.active(True)
        mem32[self._fifo_control] = _FIFO_WITH_DMA
        mem32[self._divider_register] = self._divider
        mem32[self._control] |= self._selection
        mem32[self._control] |= _FREE_RUNNING

    def is_full(self, slot: int) -> bool:
        if ByDma.running is not self:
            raise OSError("another Sampler has taken the ADC")
        if not self._fill.write:  # it has met the 0, and the ADC has lost its place among the pins
            self.overruns += 1
            self._run_from(slot)
            return False
        filling = ((self._next.read - self._list_address) // 4 - 1) % self._slots
        return bool(filling != slot)

    def release(self, slot: int) -> None:
        earlier = (slot - 1) % self._slots
        self._list[slot] = 0
        self._list[earlier] = self._first_address + earlier * self._slot_bytes

    def stop(self) -> None:
        if ByDma.running is self:
            ByDma.running = None
            self._halt()
            self._next.ctrl = 0  # or stopping the other might start it again
            self._fill.active(False)  # closing a channel does not stop it
            self._next.close()
            self._fill.close()
