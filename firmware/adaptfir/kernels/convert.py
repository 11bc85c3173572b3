"""Converts what ADCs and I2S deliver to samples. Gains are Q8, up to 256.

Each kernel returns 0, or -1 if it was handed the wrong buffers or settings.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import item_count
from .arguments import whole
from .fixed import saturate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr8, ptr16

# A sample's place in its frame
MONO = const(0)
LEFT = const(2)
RIGHT = const(3)

_SIGNED = const(104)  # the type codes 'h', 'H' and 'B'
_UNSIGNED = const(72)
_BYTES = const(66)


@micropython.viper
def _amplify(top: int, low_byte: int, gain: int) -> int:
    """A 16-bit sample and its next 8 bits, times the gain. The sum stays within 2^31."""
    scaled = top * gain + (low_byte * gain >> 8)
    return int(saturate(((scaled >> 7) + 1) >> 1))


@micropython.viper
def adc(counts: object, samples: object, gain_q8: object, zero_count: object) -> int:
    gain = int(whole(gain_q8))
    zero = int(whole(zero_count))
    count = int(item_count(samples, _SIGNED))
    if count < 0 or int(item_count(counts, _UNSIGNED)) != count or (gain - 1 | zero) >> 16:
        return -1
    source = ptr16(counts)
    to = ptr16(samples)
    for i in range(count):  # unroll 1
        value = source[i] - zero
        if gain > 256:  # it would saturate anyway, and the product would not fit
            value = int(saturate(value))
        to[i] = int(_amplify(value, 0, gain))
    return 0


@micropython.viper
def _frame_bytes(frames: object, samples: object, bits: int, place: int) -> int:
    size = bits >> 3 << (place >> 1)
    count = int(item_count(samples, _SIGNED))
    if (bits != 16 and bits != 32) or count < 0 or int(item_count(frames, _BYTES)) != count * size:
        return -1
    return size


@micropython.viper
def unpack(frames: object, samples: object, width: object, place: int, gain_q8: object) -> int:
    bits = int(whole(width))
    size = int(_frame_bytes(frames, samples, bits, place))
    gain = int(whole(gain_q8))
    if size < 0 or (gain - 1) >> 16:
        return -1
    source = ptr8(frames)
    to = ptr16(samples)
    at = (bits >> 3) * ((place & 1) + 1) - 2  # of the top two bytes
    for i in range(int(item_count(samples, _SIGNED))):  # unroll 1
        low_byte = 0
        if bits == 32:
            low_byte = source[at - 1]
        to[i] = int(_amplify((((source[at + 1] ^ 128) - 128) << 8) + source[at], low_byte, gain))
        at += size
    return 0


@micropython.viper
def pack(frames: object, samples: object, width: object, place: int) -> int:
    bits = int(whole(width))
    size = int(_frame_bytes(frames, samples, bits, place))
    if size < 0:
        return -1
    to = ptr8(frames)
    source = ptr16(samples)
    at = (bits >> 3) * ((place & 1) + 1) - 2
    for i in range(int(item_count(samples, _SIGNED))):  # unroll 1
        if bits == 32:
            to[at - 2] = 0
            to[at - 1] = 0
        to[at] = source[i] & 255
        to[at + 1] = source[i] >> 8 & 255
        at += size
    return 0
