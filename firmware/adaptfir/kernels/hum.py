"""HumCanceller: quadrature LMS on its own oscillator, with a frequency lock.

Phase and frequency are turns in Q30, sines Q14, and weights LSB in Q13. Each tick clamps the
weights to 3 * 2^27, and they grow by at most 2^26 before the next, so no product overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import state_of
from .arguments import block_length, check_family, sample
from .fixed import bit_length, clamp, larger, magnitude, rounded_quotient, saturate, signed16

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat fixed.py.
_FAMILY = const(0)
_FROZEN = const(1)
_BUSY = const(1 << 16)

HUM = const(0x300)  # the family's number

# Settings
COUNT = const(2)  # of harmonics
STEP_BITS = const(3)  # the step is 2^-STEP_BITS; a tick is a quarter of its inverse
BASELINE_BITS = const(4)
LOWEST = const(5)  # frequency
HIGHEST = const(6)

# State
PHASE = const(7)
FREQUENCY = const(8)
BASELINE = const(9)  # Q12
AGE = const(10)  # samples into this tick, from 1; 0 before the first sample

# One record for each harmonic
HARMONIC = const(11)
COSINE_WEIGHT = const(12)
SINE_WEIGHT = const(13)
EARLIER_COSINE_WEIGHT = const(14)  # at the last tick
EARLIER_SINE_WEIGHT = const(15)
COSINE = const(16)
SINE = const(17)
RECORD = const(7)

_WEIGHT_LIMIT = const(3 << 27)
_TURNS_Q18 = const(41722)  # in a radian


@micropython.viper
def _cosine(angle: int) -> int:
    """Of turns in Q16, within 3e-4: an odd polynomial of a triangle wave."""
    z = 16384 - int(magnitude(int(signed16(angle))))
    square = z * z >> 14
    return z * (51468 - ((42155 - (square * 4765 >> 14)) * square >> 15)) >> 15


@micropython.viper
def _lock(s: ptr32) -> object:  # out of line
    """Weights that turn show that the frequency is off."""
    largest = 0
    for h in range(s[COUNT]):
        for slot in range(COSINE_WEIGHT + RECORD * h, EARLIER_SINE_WEIGHT + RECORD * h + 1):
            weight = int(clamp(s[slot], 0 - _WEIGHT_LIMIT, _WEIGHT_LIMIT))
            s[slot] = weight
            largest |= int(magnitude(weight))
    down = int(larger(int(bit_length(largest)) - 12, 0))
    turn = 0
    power = 1
    for h in range(s[COUNT]):
        at = RECORD * h
        cosine = s[COSINE_WEIGHT + at] >> down
        sine = s[SINE_WEIGHT + at] >> down
        cross = (s[EARLIER_SINE_WEIGHT + at] >> down) * cosine
        cross -= (s[EARLIER_COSINE_WEIGHT + at] >> down) * sine
        turn += int(rounded_quotient(cross >> 8, s[HARMONIC + at]))
        power += cosine * cosine + sine * sine
        s[EARLIER_COSINE_WEIGHT + at] = s[COSINE_WEIGHT + at]
        s[EARLIER_SINE_WEIGHT + at] = s[SINE_WEIGHT + at]
    turn = int(rounded_quotient(turn << 8, (power >> 12) + 1))  # radians in Q12
    change = ((int(clamp(turn, -4096, 4096)) * _TURNS_Q18 >> (s[STEP_BITS] + 1)) + 1) >> 1
    s[FREQUENCY] = int(clamp(s[FREQUENCY] + change, s[LOWEST], s[HIGHEST]))


@micropython.viper
def _advance(s: ptr32, d: int) -> int:  # out of line
    if s[_FAMILY] & _BUSY:
        return d
    phase = (s[PHASE] + s[FREQUENCY]) & 0x3FFFFFFF
    s[PHASE] = phase
    phase >>= 6
    hum = 128
    for h in range(s[COUNT]):  # unroll 1
        angle = phase * s[HARMONIC + RECORD * h] >> 8
        cosine = int(_cosine(angle))
        s[COSINE + RECORD * h] = cosine
        hum += (s[COSINE_WEIGHT + RECORD * h] >> 13) * cosine >> 6
        sine = int(_cosine(angle - 16384))
        s[SINE + RECORD * h] = sine
        hum += (s[SINE_WEIGHT + RECORD * h] >> 13) * sine >> 6
    error = int(saturate(d - (hum >> 8)))

    # The weights learn only from what is above the wanted signal's offset and slow waves.
    baseline = error << 12
    if s[AGE]:
        earlier = s[BASELINE]
        baseline = earlier + ((baseline - earlier) >> s[BASELINE_BITS])
    s[BASELINE] = baseline
    down = s[STEP_BITS]
    age = (s[AGE] & ((1 << (down - 2)) - 1)) + 1
    s[AGE] = age
    if not s[_FROZEN]:
        drive = int(saturate(error - ((baseline + 2048) >> 12)))
        for h in range(s[COUNT]):  # unroll 1
            s[COSINE_WEIGHT + RECORD * h] += ((s[COSINE + RECORD * h] * drive >> down) + 1) >> 1
            s[SINE_WEIGHT + RECORD * h] += ((s[SINE + RECORD * h] * drive >> down) + 1) >> 1
        if age >> (down - 2):
            _lock(s)
    return error


@micropython.viper
def process(self: object, d: object, e: object) -> object:
    s = ptr32(state_of(self))
    check_family(s, HUM)
    count = int(block_length(d, d, e))
    ds = ptr16(d)
    es = ptr16(e)
    for i in range(count):
        es[i] = int(_advance(s, int(signed16(ds[i]))))


@micropython.viper
def step(self: object, d: object) -> int:
    s = ptr32(state_of(self))
    check_family(s, HUM)
    return int(_advance(s, int(sample(d))))
