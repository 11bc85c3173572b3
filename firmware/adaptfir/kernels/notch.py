"""Notch: for each steady tone that steadiness.py shows, quadrature LMS with a frequency lock.

Phases and frequencies are turns in Q30, sines Q14, and weights LSB in Q13. Each tick clamps the
weights to 3 * 2^27, and they grow by at most 2^27 before the next, so no product overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import state_of
from .angles import cosine, sine
from .arguments import block_length, check_family, sample
from .fixed import bit_length, clamp, larger, magnitude, rounded_quotient, saturate, signed16
from .steadiness import coherence_squared, frequency_at, level_at, observe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat fixed.py and steadiness.py.
_FAMILY = const(0)
_FROZEN = const(1)
_BUSY = const(1 << 16)
_FRAME_BITS = const(2)
_SAMPLES = const(3)

NOTCH = const(0x600)  # the family's number

# Settings
COUNT = const(5)  # of tones
ENHANCE = const(6)
SETTINGS_END = const(7)

# State
STARTED = const(7)
AGE = const(8)  # samples into the frame; a tick is an eighth of one
BASELINE = const(9)  # of the error, over a frame; Q12
LOUDNESS = const(10)  # its mean size, Q4: rises at once, falls over four ticks
TICK_TOTAL = const(11)  # of its sizes so far

# One record for each tone
FREQUENCY = const(12)  # 0 if the record is not in use
PHASE = const(13)
COSINE_WEIGHT = const(14)
SINE_WEIGHT = const(15)
EARLIER_COSINE_WEIGHT = const(16)  # at the last tick
EARLIER_SINE_WEIGHT = const(17)
SIZE = const(18)  # its amplitude as the spectrum has it, Q4
PACE = const(19)  # a factor on the step of 4 over the frame's length, Q10
COSINE = const(20)
SINE = const(21)
RECORD = const(10)

_WEIGHT_LIMIT = const(3 << 27)
_TURNS_Q18 = const(41722)  # in a radian
_STEADY_SQUARED = const(81 << 20)  # a coherence of 9/16
_UNSTEADY_SQUARED = const(1 << 24)  # and of 1/4
_LOWEST_BIN = const(2)
_APART = const(2)  # bins between two tones
_STRONGER = const(2 << 12)  # the level by which a tone must beat the one that it replaces


@micropython.viper
def _bin_of(s: ptr32, tone: int) -> int:
    """0 for a record that is not in use."""
    return ((s[FREQUENCY + RECORD * tone] >> (29 - s[_FRAME_BITS])) + 1) >> 1


@micropython.viper
def _clear(s: ptr32, tone: int) -> object:  # out of line
    for i in range(RECORD):
        s[FREQUENCY + RECORD * tone + i] = 0


@micropython.viper
def _is_new_tone(s: ptr32, k: int) -> int:  # out of line
    if int(coherence_squared(s, k)) <= _STEADY_SQUARED:
        return 0
    if int(level_at(s, k)) < int(larger(int(level_at(s, k - 1)), int(level_at(s, k + 1)))):
        return 0
    for tone in range(s[COUNT]):
        used = int(_bin_of(s, tone))
        if used and int(magnitude(used - k)) <= _APART:
            return 0
    return 1


@micropython.viper
def _choose(s: ptr32) -> object:  # out of line
    """Lets go of tones that have stopped, and takes up the strongest new one."""
    last_bin = (1 << s[_FRAME_BITS] >> 1) - 1
    weakest = 0
    to_beat = 1 << 29
    for tone in range(s[COUNT]):
        used = int(_bin_of(s, tone))
        steadiest = 0
        for k in range(int(larger(used - 1, 0)), int(clamp(used + 1, 0, last_bin)) + 1):
            steadiest = int(larger(steadiest, int(coherence_squared(s, k))))
        level = -1
        if used and steadiest >= _UNSTEADY_SQUARED:
            level = int(level_at(s, used)) + _STRONGER
        else:
            _clear(s, tone)
        if level < to_beat:
            weakest = tone
            to_beat = level
    strongest = 0
    for k in range(_LOWEST_BIN, last_bin):
        if int(level_at(s, k)) > to_beat and int(_is_new_tone(s, k)):
            strongest = k
            to_beat = int(level_at(s, k))
    if strongest:
        _clear(s, weakest)
        s[FREQUENCY + RECORD * weakest] = int(frequency_at(s, strongest)) << (14 - s[_FRAME_BITS])
    for tone in range(s[COUNT]):
        if s[FREQUENCY + RECORD * tone]:
            level = int(level_at(s, int(_bin_of(s, tone)))) >> 1
            s[SIZE + RECORD * tone] = (4096 + (level & 4095)) << (level >> 12) >> 8


@micropython.viper
def _lock(s: ptr32, at: int) -> object:  # out of line
    """Weights that turn show that the frequency is off."""
    largest = 0
    for i in range(4):
        weight = int(clamp(s[COSINE_WEIGHT + at + i], 0 - _WEIGHT_LIMIT, _WEIGHT_LIMIT))
        s[COSINE_WEIGHT + at + i] = weight
        largest |= int(magnitude(weight))
    down = int(larger(int(bit_length(largest)) - 12, 0))
    of_cosine = s[COSINE_WEIGHT + at] >> down
    of_sine = s[SINE_WEIGHT + at] >> down
    cross = (s[EARLIER_SINE_WEIGHT + at] >> down) * of_cosine
    cross -= (s[EARLIER_COSINE_WEIGHT + at] >> down) * of_sine
    s[EARLIER_COSINE_WEIGHT + at] = s[COSINE_WEIGHT + at]
    s[EARLIER_SINE_WEIGHT + at] = s[SINE_WEIGHT + at]
    power = of_cosine * of_cosine + of_sine * of_sine
    turn = int(clamp(int(rounded_quotient(cross << 4, (power >> 8) + 1)), -4096, 4096))  # Q12
    change = (((turn * _TURNS_Q18 >> 10) * s[PACE + at] >> (s[_FRAME_BITS] - 1)) + 1) >> 1
    one_bin = 1 << (30 - s[_FRAME_BITS])
    s[FREQUENCY + at] = int(clamp(s[FREQUENCY + at] + change, one_bin, (1 << 29) - one_bin))


@micropython.viper
def _end_tick(s: ptr32) -> object:  # out of line
    """A tone learns as fast as it stands out, so that a voice cannot drag it along."""
    loudness = s[TICK_TOTAL] << 7 >> s[_FRAME_BITS]
    loudness = int(larger(loudness, s[LOUDNESS] - ((s[LOUDNESS] + 2) >> 2)))
    s[LOUDNESS] = loudness
    s[TICK_TOTAL] = 0
    for tone in range(s[COUNT]):
        at = RECORD * tone
        if s[FREQUENCY + at] and not s[_FROZEN]:
            _lock(s, at)
            s[PACE + at] = int(clamp((s[SIZE + at] << 7) // (loudness + 16), 0, 1024))
    if not s[AGE]:
        observe(s)
        if not s[_FROZEN]:
            _choose(s)


@micropython.viper
def _advance(s: ptr32, d: int) -> int:  # out of line
    if s[_FAMILY] & _BUSY:
        return d
    tones = 128
    for tone in range(s[COUNT]):  # unroll 1
        if s[FREQUENCY + RECORD * tone]:
            phase = (s[PHASE + RECORD * tone] + s[FREQUENCY + RECORD * tone]) & 0x3FFFFFFF
            s[PHASE + RECORD * tone] = phase
            s[COSINE + RECORD * tone] = int(cosine(phase >> 14))
            s[SINE + RECORD * tone] = int(sine(phase >> 14))
            tones += (s[COSINE_WEIGHT + RECORD * tone] >> 13) * s[COSINE + RECORD * tone] >> 6
            tones += (s[SINE_WEIGHT + RECORD * tone] >> 13) * s[SINE + RECORD * tone] >> 6
    error = int(saturate(d - (tones >> 8)))

    bits = s[_FRAME_BITS]
    if not s[STARTED]:
        s[STARTED] = 1
        s[BASELINE] = d << 12
    s[BASELINE] += ((error << 12) - s[BASELINE]) >> bits
    drive = int(saturate(error - ((s[BASELINE] + 2048) >> 12)))
    s[TICK_TOTAL] += int(magnitude(drive))
    limit = (s[LOUDNESS] >> 2) + 2
    drive = int(clamp(drive, 0 - limit, limit))
    for tone in range(s[COUNT]):  # unroll 1
        pace = s[PACE + RECORD * tone]
        if pace and not s[_FROZEN]:
            change = ((s[COSINE + RECORD * tone] * drive + 512) >> 10) * pace
            s[COSINE_WEIGHT + RECORD * tone] += ((change >> (bits - 2)) + 1) >> 1
            change = ((s[SINE + RECORD * tone] * drive + 512) >> 10) * pace
            s[SINE_WEIGHT + RECORD * tone] += ((change >> (bits - 2)) + 1) >> 1

    s[s[_SAMPLES] + s[AGE]] = d
    s[AGE] = (s[AGE] + 1) & ((1 << bits) - 1)
    if s[AGE] & ((1 << bits >> 3) - 1) == 0:
        _end_tick(s)
    return int(saturate(tones >> 8)) if s[ENHANCE] else error


@micropython.viper
def process(self: object, d: object, e: object) -> object:
    s = ptr32(state_of(self))
    check_family(s, NOTCH)
    count = int(block_length(d, d, e))
    ds = ptr16(d)
    es = ptr16(e)
    for i in range(count):
        es[i] = int(_advance(s, int(signed16(ds[i]))))


@micropython.viper
def step(self: object, d: object) -> int:
    s = ptr32(state_of(self))
    check_family(s, NOTCH)
    return int(_advance(s, int(sample(d))))
