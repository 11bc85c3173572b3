"""Takes one pin's samples from the ring that Sampler's source fills. Sums are under 2^27."""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import item_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# The ring's layout
START = const(0)  # in its array
MASK = const(1)  # its length is a power of two
PINS = const(2)
READINGS = const(3)  # of each pin, that are averaged into a sample
NARROW = const(4)  # whether they have 12 bits, not 16

_UNSIGNED = const(72)  # array('H')


@micropython.viper
def gather(layout: object, readings: object, first: int, block: object) -> object:
    s = ptr32(layout)
    ring = ptr16(readings)
    to = ptr16(block)
    at = first
    for i in range(int(item_count(block, _UNSIGNED))):  # unroll 1
        total = 0
        for _ in range(s[READINGS]):
            value = ring[s[START] + (at & s[MASK])]
            if s[NARROW]:
                value = value << 4 | value >> 8  # as read_u16 does
            total += value
            at += s[PINS]
        if s[READINGS] > 1:
            total = (total + (s[READINGS] >> 1)) // s[READINGS]
        to[i] = total
