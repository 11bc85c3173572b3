"""Joins the compiled core to a chip of rp2040py's, so that either may run the next instruction."""

import ctypes
import functools
from array import array
from typing import Any

from rp2040py.sio import RPSIO

from . import machine_code, state
from .state import APSR, INTERRUPT_WAITS, PRIMASK

_SIO_SLOTS = {
    "spin_lock": state.SPIN_LOCKS,
    "div_dividend": state.DIVIDEND,
    "div_divisor": state.DIVISOR,
    "div_quotient": state.QUOTIENT,
    "div_remainder": state.REMAINDER,
    "div_csr": state.DIVIDER_STATUS,
}


def _kept_in(words: "array[int]", slot: int) -> property:
    def write(_: object, value: float) -> None:
        words[slot] = int(value) & 0xFFFFFFFF

    return property(lambda _: words[slot], write)


def _pointer(buffer: Any, size: int) -> ctypes.c_void_p:
    return ctypes.c_void_p(ctypes.addressof((ctypes.c_char * size).from_buffer(buffer)))


class CompiledCore:
    def __init__(self, chip: Any) -> None:
        self._core = chip.core
        self._words = words = array("I", bytes(4 * state.WORDS))
        registers = memoryview(words)[: state.REGISTERS]
        registers[:] = memoryview(chip.core.registers)
        chip.core.registers = registers
        for name, slot in _SIO_SLOTS.items():
            words[slot] = int(getattr(chip.sio, name)) & 0xFFFFFFFF
        shared = {name: _kept_in(words, slot) for name, slot in _SIO_SLOTS.items()}
        chip.sio.__class__ = type("SharedSio", (RPSIO,), shared)
        self._run = functools.partial(
            machine_code.load(),
            _pointer(words, 4 * state.WORDS),
            _pointer(chip.bootrom, state.ROM_BYTES),
            _pointer(chip.flash, state.FLASH_BYTES),
            _pointer(chip.sram, state.RAM_BYTES),
        )

    def run(self, cycles: float) -> int:
        """As `thumb.run`. rp2040py must have looked at its interrupts since they last changed."""
        core, words = self._core, self._words
        words[APSR] = core.apsr
        words[PRIMASK] = core.pm
        words[INTERRUPT_WAITS] = core.pm and bool(
            core.pending_interrupts & core.enabled_interrupts
            or core.pending_pend_sv
            or core.pending_svcall
            or core.pending_systick
        )
        spent = self._run(cycles)
        core.apsr = words[APSR]
        core.pm = words[PRIMASK]
        return spent
