"""HumCanceller: quadrature LMS on its own oscillator, with a frequency lock.

Phase and frequency are turns in Q30, sines Q14, and weights LSB in Q13. Each tick clamps the
weights to 3 * 2^27, and they grow by at most 2^27 before the next, so no product overflows, nor
does a sum over 50 harmonics. A harmonic's number is under 128, and multiplies 24 bits of phase.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import state_of
from .angles import cosine, sine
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
BASELINE_BITS = const(4)  # log2 of twice the high-pass's time constant
LOWEST = const(5)  # frequency
HIGHEST = const(6)

# State
PHASE = const(7)
FREQUENCY = const(8)
BASELINE = const(9)  # Q12: of the error,
SLOPE = const(10)  # and of what that leaves
AGE = const(11)  # samples into this tick, from 1; 0 before the first sample
LIMIT = const(12)  # on what the weights learn from
PEAK = const(13)  # of that before the limit, in this span of four time constants
SPAN_AGE = const(14)

# One record for each harmonic
HARMONIC = const(15)
COSINE_WEIGHT = const(16)
SINE_WEIGHT = const(17)
EARLIER_COSINE_WEIGHT = const(18)  # at the last tick
EARLIER_SINE_WEIGHT = const(19)
COSINE = const(20)
SINE = const(21)
LEAD = const(22)  # each stage of the high-pass has the gain 1 / (1 - j LEAD) here; Q12
RECORD = const(8)

_WEIGHT_LIMIT = const(3 << 27)
_TURNS_Q18 = const(41722)  # in a radian


@micropython.viper
def _set_lead(s: ptr32, at: int) -> int:
    """Returns 0 for a harmonic that aliases below the high-pass's corner, among the slow waves."""
    half_angle = (s[FREQUENCY] >> 6) * s[HARMONIC + at] >> 9 & 32767
    across = int(cosine(half_angle))
    divisor = int(sine(half_angle)) * ((1 << s[BASELINE_BITS]) - 1)
    if int(magnitude(across)) >= divisor:
        s[LEAD + at] = 0
        return 0
    s[LEAD + at] = int(rounded_quotient(across << 12, divisor))
    return 1


@micropython.viper
def _lock(s: ptr32) -> object:  # out of line
    """Weights that turn show that the frequency is off."""
    largest = 0
    for h in range(s[COUNT]):
        limit = _WEIGHT_LIMIT * int(_set_lead(s, RECORD * h))
        for i in range(4):  # unroll 1
            weight = int(clamp(s[COSINE_WEIGHT + RECORD * h + i], 0 - limit, limit))
            s[COSINE_WEIGHT + RECORD * h + i] = weight
            largest |= int(magnitude(weight))
    down = int(larger(int(bit_length(largest)) - 12, 0))
    turn = 0
    power = 1
    for h in range(s[COUNT]):
        at = RECORD * h
        of_cosine = s[COSINE_WEIGHT + at] >> down
        of_sine = s[SINE_WEIGHT + at] >> down
        cross = (s[EARLIER_SINE_WEIGHT + at] >> down) * of_cosine
        cross -= (s[EARLIER_COSINE_WEIGHT + at] >> down) * of_sine
        turn += int(rounded_quotient(cross >> 8, s[HARMONIC + at]))
        power += of_cosine * of_cosine + of_sine * of_sine
        s[EARLIER_COSINE_WEIGHT + at] = s[COSINE_WEIGHT + at]
        s[EARLIER_SINE_WEIGHT + at] = s[SINE_WEIGHT + at]
    turn = int(rounded_quotient(turn << 8, (power >> 12) + 1))  # radians in Q12
    change = ((int(clamp(turn, -4096, 4096)) * _TURNS_Q18 >> (s[STEP_BITS] + 1)) + 1) >> 1
    s[FREQUENCY] = int(clamp(s[FREQUENCY] + change, s[LOWEST], s[HIGHEST]))


@micropython.viper
def _stage(s: ptr32, value: int, bits: int, slot: int) -> int:
    rest = value - s[slot]
    half_move = rest >> bits
    s[slot] += 2 * half_move
    return rest - half_move


@micropython.viper
def _high_pass(s: ptr32, error: int) -> int:
    """Second order, so that the weights learn nothing from an offset or a slow wave."""
    if not s[AGE]:  # rarely
        s[BASELINE] = error << 12
    rest = int(_stage(s, error << 12, s[BASELINE_BITS], BASELINE))
    rest = int(_stage(s, rest, s[BASELINE_BITS], SLOPE))
    return int(saturate(((rest >> 11) + 1) >> 1))


@micropython.viper
def _limited(s: ptr32, value: int) -> int:
    """Hum peaks in every span and a spike does not: the limit falls at once, and rises slowly."""
    limit = s[LIMIT]
    size = 0 - value if value < 0 else value
    if size > s[PEAK]:  # rarely
        s[PEAK] = size
    s[SPAN_AGE] += 1
    if s[SPAN_AGE] >> s[BASELINE_BITS] > 1:  # rarely
        s[LIMIT] = int(clamp(2 * s[PEAK], 0, 2 * limit - (limit >> 2))) + 2
        s[PEAK] = 0
        s[SPAN_AGE] = 0
    if size > limit:  # rarely
        return int(clamp(value, 0 - limit, limit))
    return value


@micropython.viper
def _oscillate(s: ptr32) -> int:
    """Moves the oscillator on, and returns the hum that the weights expect."""
    phase = (s[PHASE] + s[FREQUENCY]) & 0x3FFFFFFF
    s[PHASE] = phase
    phase >>= 6
    hum = 128
    for h in range(s[COUNT]):  # unroll 1
        angle = phase * s[HARMONIC + RECORD * h] >> 8
        wave = int(sine(angle))
        s[SINE + RECORD * h] = wave
        hum += (s[SINE_WEIGHT + RECORD * h] >> 13) * wave >> 6
        wave = int(cosine(angle))
        s[COSINE + RECORD * h] = wave
        hum += (s[COSINE_WEIGHT + RECORD * h] >> 13) * wave >> 6
    return hum >> 8


@micropython.viper
def _learn(s: ptr32, drive: int) -> object:
    down = s[STEP_BITS]
    for h in range(s[COUNT]):  # unroll 1
        # Times (1 + j LEAD)^2, which undoes what the high-pass does to this harmonic
        across = ((drive * s[LEAD + RECORD * h] >> 10) + 1) >> 1
        along = drive - (((across * s[LEAD + RECORD * h] >> 12) + 1) >> 1)
        of_cosine = s[COSINE + RECORD * h] * along - s[SINE + RECORD * h] * across
        of_sine = s[SINE + RECORD * h] * along + s[COSINE + RECORD * h] * across
        s[COSINE_WEIGHT + RECORD * h] += ((of_cosine >> down) + 1) >> 1
        s[SINE_WEIGHT + RECORD * h] += ((of_sine >> down) + 1) >> 1


@micropython.viper
def _advance(s: ptr32, d: int) -> int:  # out of line
    if s[_FAMILY] & _BUSY:  # rarely
        return d
    error = int(saturate(d - int(_oscillate(s))))
    drive = int(_limited(s, int(_high_pass(s, error))))
    s[AGE] = (s[AGE] & ((1 << (s[STEP_BITS] - 2)) - 1)) + 1
    if not s[_FROZEN]:
        _learn(s, drive)
        if s[AGE] >> (s[STEP_BITS] - 2):  # rarely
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
