"""Moves samples into, along and out of a pipeline. Each kernel checks the buffers that it is given.

A raw value is first held to where its product with the gain is under 2^30, so nothing overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import item_count
from .arguments import block_length
from .fixed import clamp, saturate, signed16

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# An input's settings
OFFSET = const(0)
GAIN = const(1)
GAIN_BITS = const(2)
DROPPED_BITS = const(3)
UNSIGNED_ZERO = const(4)
LOWEST = const(5)
HIGHEST = const(6)

_SIGNED = const(104)  # the type codes 'h', 'H' and 'i'
_UNSIGNED = const(72)
_WIDE = const(105)


@micropython.viper
def _scale_narrow(s: ptr32, raw: ptr16, to: ptr16, at: int, count: int, signed: int) -> object:
    top_bit = signed << 15
    zero = top_bit
    if not signed:
        zero = s[UNSIGNED_ZERO]
    dropped = s[DROPPED_BITS]
    offset = s[OFFSET]
    bits = s[GAIN_BITS]
    half = 1 << bits >> 1
    for i in range(count):  # unroll 1
        value = (((raw[at + i] & 65535) ^ top_bit) - zero) >> dropped
        value = int(clamp(value, s[LOWEST], s[HIGHEST])) - offset
        to[i] = int(saturate((value * s[GAIN] + half) >> bits))


@micropython.viper
def _scale_wide(s: ptr32, raw: ptr32, to: ptr16, at: int, count: int) -> object:
    half = 1 << s[GAIN_BITS] >> 1
    for i in range(count):  # unroll 1
        value = int(clamp(raw[at + i] >> s[DROPPED_BITS], s[LOWEST], s[HIGHEST])) - s[OFFSET]
        to[i] = int(saturate((value * s[GAIN] + half) >> s[GAIN_BITS]))


@micropython.viper
def scale(settings: object, raw: object, at: int, samples: object) -> object:
    """Fills `samples` from `raw`, from `at` on."""
    s = ptr32(settings)
    count = int(item_count(samples, _SIGNED))
    end = at + count
    if int(item_count(raw, _UNSIGNED)) >= end:
        _scale_narrow(s, ptr16(raw), ptr16(samples), at, count, 0)
    elif int(item_count(raw, _SIGNED)) >= end:
        _scale_narrow(s, ptr16(raw), ptr16(samples), at, count, 1)
    elif int(item_count(raw, _WIDE)) >= end:
        _scale_wide(s, ptr32(raw), ptr16(samples), at, count)
    else:
        raise ValueError("x and d must be writable arrays of one length, of type h, H or i")


@micropython.viper
def deliver(samples: object, e: object, at: int) -> object:
    count = int(item_count(samples, _SIGNED))
    if int(item_count(e, _SIGNED)) < at + count:
        raise ValueError("e must be a writable array('h'), with room for each output")
    source = ptr16(samples)
    to = ptr16(e)
    for i in range(count):  # unroll 4
        to[at + i] = source[i]


@micropython.viper
def delay(line: object, oldest: int, d: object, e: object) -> int:
    """Returns where the oldest sample then is."""
    count = int(block_length(d, d, e))
    length = int(item_count(line, _SIGNED))
    waiting = ptr16(line)
    ds = ptr16(d)
    es = ptr16(e)
    at = oldest
    for i in range(count):  # unroll 1
        older = int(signed16(waiting[at]))
        waiting[at] = ds[i]
        es[i] = older
        at += 1
        if at == length:
            at = 0
    return at
