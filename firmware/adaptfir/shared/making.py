"""What constructors share: checking settings and allocating state."""

import gc
import sys
from array import array

from ..kernels.fixed import BUSY, FAMILY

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


def new_state(family: int, slots: int) -> "array[int]":
    """It is busy until its first reset."""
    state = zeros("i", slots)
    state[FAMILY] = family | BUSY
    return state


def unload(*names: str) -> None:
    """Frees modules that only constructors need: a quarter of a small filter's heap."""
    for name in names:
        package, _, name = (__name__.split(".")[0] + "." + name).rpartition(".")
        if sys.modules.pop(package + "." + name, None):
            delattr(sys.modules[package], name)
