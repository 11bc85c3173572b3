"""Takes raw blocks through a Chain, a piece at a time. In Python it costs far more.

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

PIECE = const(64)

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
def _take(source: object, raw: object, at: int, count: int) -> object:  # out of line
    """An Input's samples for a piece of its block."""
    samples = source._afir_view(count)
    s = ptr32(source._afir_settings)
    end = at + count
    if int(item_count(raw, _UNSIGNED)) >= end:
        _scale_narrow(s, ptr16(raw), ptr16(samples), at, count, 0)
    elif int(item_count(raw, _SIGNED)) >= end:
        _scale_narrow(s, ptr16(raw), ptr16(samples), at, count, 1)
    elif int(item_count(raw, _WIDE)) >= end:
        _scale_wide(s, ptr32(raw), ptr16(samples), at, count)
    else:
        raise ValueError("x and d must be writable arrays of type h, H or i")
    stage = source._afir_first
    while stage:
        written = stage.process(samples, samples)
        if stage.decimates:
            samples = source._afir_view(written)
        stage = stage.next
    return samples


@micropython.viper
def _deliver(samples: object, e: object, at: int) -> int:
    count = int(item_count(samples, _SIGNED))
    if int(item_count(e, _SIGNED)) < at + count:
        raise ValueError("e must be a writable array('h'), with room for each output")
    source = ptr16(samples)
    to = ptr16(e)
    for i in range(count):  # unroll 4
        to[at + i] = source[i]
    return count


@micropython.viper
def _reference(stage: object, x: object) -> object:  # out of line
    if stage.pick:
        return stage.pick(x)
    return x


@micropython.viper
def process(self: object, x: object, d: object, e: object) -> int:
    total = int(len(d))
    stage = self._afir_first
    while stage:
        if stage.source:
            if int(len(_reference(stage, x))) != total:
                raise ValueError("x and d must be of one length")
        stage = stage.next
    at = 0
    written = 0
    count = PIECE
    while at < total:
        while at + count > total:
            count >>= 1
        samples = _take(self._afir_d, d, at, count)
        stage = self._afir_first
        while stage:
            if stage.source:
                reference = _take(stage.source, _reference(stage, x), at, count)
                stage.process(reference, samples, samples)
            else:
                stage.process(samples, samples)
            stage = stage.next
        written += int(_deliver(samples, e, written))
        at += count
    return written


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
