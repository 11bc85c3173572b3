"""What every filter and canceller shares: its state array, freezing, saving and loading."""

import gc
import sys
from array import array

from .kernels.fixed import FROZEN, PAD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def checked(name: str, value: "Any", low: int, high: int) -> int:
    if not isinstance(value, (int, bool)) or not low <= value <= high:
        raise ValueError("%s must be an integer from %d to %d, not %r" % (name, low, high, value))
    return int(value)


def zeros(typecode: str, count: int) -> "array[int]":
    try:
        buffer = array(typecode, range(count))  # a range has a length, so this allocates once
    except MemoryError:
        gc.collect()
        needed = count * (4 if typecode == "i" else 2)
        free = gc.mem_free()  # type: ignore[attr-defined]
        raise MemoryError("needs %d bytes in one piece; %d are free" % (needed, free)) from None
    for i in range(count):
        buffer[i] = 0
    return buffer


def bits_in(value: int) -> int:
    """int.bit_length(), which MicroPython lacks."""
    bits = 0
    while value >> bits:
        bits += 1
    return bits


class Block:
    _settings_end: int  # slots from FIRST_SETTING up to here never change

    def _allocate(self, slots: int) -> "array[int]":
        self._state = state = zeros("i", slots)
        state[PAD] = 32 if sys.maxsize >> 31 else 0
        return state

    @property
    def frozen(self) -> bool:
        """While this is true, the weights filter but do not learn."""
        return bool(self._state[FROZEN])

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._state[FROZEN] = 1 if frozen else 0

    def save(self, path: str) -> None:
        from .storage import save

        save(self, path)

    def load(self, path: str) -> None:
        from .storage import load

        load(self, path)

    def _arrays(self) -> "list[tuple[array[int], int]]":
        """All of the state, each array with the end of its settings."""
        return [(self._state, self._settings_end)]

    def _refuse_block(self) -> None:
        raise ValueError("buffers must be writable array('h') of one length")

    def _refuse_sample(self) -> None:
        raise ValueError("samples must be from -32768 to 32767")
