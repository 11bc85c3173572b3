"""Notch's view of the spectrum. A steady tone turns by the same angle from frame to frame.

So each bin keeps the mean of its turns, as a point in Q14, whose length is the bin's *coherence*.
A frame is scaled to 16 bits and each stage of the FFT halves it, so nothing overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from .angles import angle_of, cosine, log2_q12, sine
from .fixed import bit_length, larger

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr32

FRAME_BITS = const(2)  # a setting
SAMPLES = const(3)  # where the frame starts; then come as many slots for the FFT,
BINS = const(4)  # and here a record for each bin

# In a bin's record
BIN_PHASE = const(0)  # in the last frame
TURN_X = const(1)
TURN_Y = const(2)
LEVEL = const(3)  # the mean of log2 of its amplitude squared, Q12
BIN = const(4)

_EMPTY_POWER = const(8)


@micropython.viper
def _load(s: ptr32, count: int, first: int) -> int:
    """Windows the frame into bit-reversed order, leaving zeros. Returns its scale's exponent."""
    low = 32767
    high = -32768
    for i in range(count):
        high = int(larger(high, s[first + i]))
        low = 0 - int(larger(0 - low, 0 - s[first + i]))
    up = 16 - int(bit_length(high - low))
    middle = (low + high + 1) >> 1
    place = 0
    for i in range(count):
        window = 16384 - int(cosine(i << (16 - s[FRAME_BITS])))
        s[first + count + place] = (((s[first + i] - middle) << up) * (window >> 1) + 8192) >> 14
        s[first + i] = 0
        bit = count >> 1
        while place & bit:
            place ^= bit
            bit >>= 1
        place |= bit
    return up


@micropython.viper
def _transform(s: ptr32, count: int, imaginary: int) -> object:  # out of line
    """An FFT in place, over its length. The real parts follow the imaginary ones."""
    for stage in range(s[FRAME_BITS]):
        half = 1 << stage
        for k in range(half):
            angle = k << (15 - stage)
            along = int(cosine(angle))
            across = int(sine(angle))
            at = imaginary + k
            while at < imaginary + count:
                far = at + half
                x = (s[far + count] * along + s[far] * across + 8192) >> 14
                y = (s[far] * along - s[far + count] * across + 8192) >> 14
                s[far + count] = (s[at + count] - x + 1) >> 1
                s[at + count] = (s[at + count] + x) >> 1
                s[far] = (s[at] - y + 1) >> 1
                s[at] = (s[at] + y) >> 1
                at = far + half


@micropython.viper
def observe(s: ptr32) -> object:  # out of line
    """Takes in a whole frame. Turns are averaged over 32 frames, and levels over 16."""
    count = 1 << s[FRAME_BITS]
    first = s[SAMPLES]
    up = int(_load(s, count, first))
    _transform(s, count, first)
    for k in range(count >> 1):
        at = s[BINS] + BIN * k
        x = s[first + count + k]
        y = s[first + k]
        power = x * x + y * y
        phase = int(angle_of(x, y))
        turn = phase - s[at + BIN_PHASE]
        s[at + BIN_PHASE] = phase
        x = 0
        y = 0
        if power >= _EMPTY_POWER:
            x = int(cosine(turn))
            y = int(sine(turn))
        s[at + TURN_X] += (x - s[at + TURN_X] + 16) >> 5
        s[at + TURN_Y] += (y - s[at + TURN_Y] + 16) >> 5
        level = int(larger(int(log2_q12(power + 1)) + ((4 - 2 * up) << 12), 0))
        s[at + LEVEL] += (level - s[at + LEVEL] + 8) >> 4


@micropython.viper
def level_at(s: ptr32, k: int) -> int:
    return s[s[BINS] + BIN * k + LEVEL]


@micropython.viper
def coherence_squared(s: ptr32, k: int) -> int:  # out of line
    """Q28."""
    at = s[BINS] + BIN * k
    return s[at + TURN_X] * s[at + TURN_X] + s[at + TURN_Y] * s[at + TURN_Y]


@micropython.viper
def frequency_at(s: ptr32, k: int) -> int:
    """In bins, Q16. The turn gives it but for a whole bin, which the stronger neighbour settles."""
    at = s[BINS] + BIN * k
    offset = int(angle_of(s[at + TURN_X], s[at + TURN_Y]))
    side = 1 if int(level_at(s, k + 1)) > int(level_at(s, k - 1)) else -1
    if offset * side < -16384:
        offset += side << 16
    return (k << 16) + offset
