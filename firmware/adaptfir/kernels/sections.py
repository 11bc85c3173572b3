"""BandPass and Decimator: second-order sections in a row, each of two trapezoidal integrators.

Unlike a biquad's, their coefficients stay apart at a low corner, and each integrator carries what
rounding leaves to its next sample. So a corner at 1/65536 of the rate is as exact as any other.

Signals are LSB in Q10, less the first sample, so under 2^26. A corner above a quarter of the rate
is *mirrored*: the section works at half the rate less that, on a signal of alternating sign. That
keeps every inner value within 16 times the input, and so nothing overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import item_count, state_of
from .arguments import block_length, check_family, sample
from .fixed import saturate, signed16

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat fixed.py.
_FAMILY = const(0)
_BUSY = const(1 << 16)

BAND_PASS = const(0x700)  # the families' numbers
DECIMATOR = const(0x800)

# Settings
COUNT = const(2)  # of sections
FACTOR = const(3)  # samples in, for each one out
KEEPS_OFFSET = const(4)

# State
STARTED = const(5)
ORIGIN = const(6)  # the first sample, so that an offset gives no transient
AGE = const(7)  # samples since the last output

# One record for each section. With g = tan(pi corner / rate) and k = 1 / Q:
KIND = const(8)
GAIN = const(9)  # g in Q15, times 2^GAIN_BITS
GAIN_BITS = const(10)
FEEDBACK = const(11)  # g + k, Q14
NORMALISER = const(12)  # 1 / (1 + g (g + k)), Q15
BAND = const(13)  # the integrators, each with its carry
BAND_CARRY = const(14)
LOW = const(15)
LOW_CARRY = const(16)
RECORD = const(9)

# Bits of a kind
HIGH_OUTPUT = const(1)
MIRRORED = const(2)

NO_OUTPUT = const(32768)
_SIGNED = const(104)  # array('h')


@micropython.viper
def _times_q15(value: int, factor: int) -> int:
    return (value >> 15) * factor + ((value & 32767) * factor >> 15)


@micropython.viper
def _section(s: ptr32, at: int, value: int) -> int:
    band = s[BAND + at]
    low = s[LOW + at]
    gain = s[GAIN + at]
    bits = s[GAIN_BITS + at]
    high = value - low - (int(_times_q15(band, s[FEEDBACK + at])) << 1)
    high = int(_times_q15(high, s[NORMALISER + at]))

    total = int(_times_q15(high, gain)) + s[BAND_CARRY + at]
    half_move = total >> bits
    s[BAND_CARRY + at] = total - (half_move << bits)
    band += half_move
    total = int(_times_q15(band, gain)) + s[LOW_CARRY + at]
    s[BAND + at] = band + half_move

    half_move = total >> bits
    s[LOW_CARRY + at] = total - (half_move << bits)
    low += half_move
    s[LOW + at] = low + half_move
    if s[KIND + at]:
        if s[KIND + at] & MIRRORED:
            for i in range(4):  # unroll 1
                s[BAND + at + i] = 0 - s[BAND + at + i]
        if s[KIND + at] & HIGH_OUTPUT:
            return high
    return low


@micropython.viper
def _advance(s: ptr32, d: int) -> int:  # out of line
    if s[_FAMILY] & _BUSY:
        return d
    if not s[STARTED]:
        s[STARTED] = 1
        s[ORIGIN] = d
    value = (d - s[ORIGIN]) << 10
    for section in range(s[COUNT]):  # unroll 1
        value = int(_section(s, RECORD * section, value))
    return int(saturate(((value + 512) >> 10) + s[ORIGIN] * s[KEEPS_OFFSET]))


@micropython.viper
def process(self: object, d: object, e: object) -> object:
    s = ptr32(state_of(self))
    check_family(s, BAND_PASS)
    count = int(block_length(d, d, e))
    ds = ptr16(d)
    es = ptr16(e)
    for i in range(count):
        es[i] = int(_advance(s, int(signed16(ds[i]))))


@micropython.viper
def step(self: object, d: object) -> int:
    s = ptr32(state_of(self))
    check_family(s, BAND_PASS)
    return int(_advance(s, int(sample(d))))


@micropython.viper
def _is_due(s: ptr32) -> int:
    age = s[AGE] + 1
    if age >= s[FACTOR]:
        age = 0
    s[AGE] = age
    return 0 if age else 1


@micropython.viper
def decimate(self: object, d: object, e: object) -> int:
    s = ptr32(state_of(self))
    check_family(s, DECIMATOR)
    count = int(item_count(d, _SIGNED))
    room = int(item_count(e, _SIGNED))
    if count < 0 or room < 0 or (count + (s[AGE] & 65535)) // s[FACTOR] > room:
        raise ValueError("buffers must be writable array('h'), with room in e for each output")
    ds = ptr16(d)
    es = ptr16(e)
    written = 0
    for i in range(count):
        output = int(_advance(s, int(signed16(ds[i]))))
        if int(_is_due(s)):
            if written < room:
                es[written] = output
                written += 1
    return written


@micropython.viper
def decimate_one(self: object, d: object) -> int:
    s = ptr32(state_of(self))
    check_family(s, DECIMATOR)
    output = int(_advance(s, int(sample(d))))
    if int(_is_due(s)):
        return output
    return NO_OUTPUT
