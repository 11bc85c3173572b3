"""Angles, as turns in Q16, and their cosines in Q14."""

# kernels stay in range

import micropython
from micropython import const

from .fixed import bit_length, larger, magnitude, signed16

QUARTER_TURN = const(16384)


@micropython.viper
def cosine(angle: int) -> int:
    """Within 3e-4: an odd polynomial of a triangle wave."""
    angle = int(signed16(angle))
    z = QUARTER_TURN - (0 - angle if angle < 0 else angle)
    square = z * z >> 14
    return z * (51468 - ((42155 - (square * 4765 >> 14)) * square >> 15)) >> 15


@micropython.viper
def sine(angle: int) -> int:
    return int(cosine(QUARTER_TURN - angle))


@micropython.viper
def angle_of(x: int, y: int) -> int:  # out of line
    """Of a point within 2^15, to a thousandth of a turn."""
    across = int(magnitude(x))
    up = int(magnitude(y))
    longer = int(larger(across, up))
    if not longer:
        return 0
    slope = ((across + up - longer) << 14) // longer
    angle = slope * (8192 + (2847 * (16384 - slope) >> 14)) >> 14
    if up > across:
        angle = QUARTER_TURN - angle
    if x < 0:
        angle = 2 * QUARTER_TURN - angle
    return angle if y >= 0 else 0 - angle


@micropython.viper
def log2_q12(value: int) -> int:
    """Of a positive value, at most 0.09 low: a straight line between powers of two."""
    bits = int(bit_length(value)) - 1
    return (bits << 12) + (value << (30 - bits) >> 18) - 4096
