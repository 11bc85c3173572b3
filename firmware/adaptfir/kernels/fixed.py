"""Fixed-point helpers and the state slots that all kernels share."""

# kernels stay in range

import micropython
from micropython import const

# The first slots of every state
FAMILY = const(0)  # a number that only one family's kernels accept, plus BUSY
FROZEN = const(1)

BUSY = const(1 << 16)  # the state is being rewritten
FULL_PACE = const(512)  # Canceller slows a filter by handing it a pace, a factor on its step in Q9

_SHIFTED_LIMIT = const(1 << 29)


@micropython.viper
def signed16(loaded: int) -> int:
    """A ptr16 reads 0 to 65535."""
    return ((loaded + 32768) & 65535) - 32768


@micropython.viper
def saturate(value: int) -> int:
    if (value + 32768) >> 16:  # rarely
        return (value >> 31) ^ 32767
    return value


@micropython.viper
def clamp(value: int, low: int, high: int) -> int:
    if value < low:  # rarely
        return low
    if value > high:  # rarely
        return high
    return value


@micropython.viper
def larger(first: int, second: int) -> int:
    if first > second:
        return first
    return second


@micropython.viper
def smaller(first: int, second: int) -> int:
    if first < second:
        return first
    return second


@micropython.viper
def magnitude(value: int) -> int:
    return (value ^ (value >> 31)) - (value >> 31)


@micropython.viper
def sign(value: int) -> int:
    return (value >> 31) - ((0 - value) >> 31)


@micropython.viper
def bit_length(value: int) -> int:  # out of line
    """Of a value that is not negative."""
    bits = 0
    if value >> 16:
        value >>= 16
        bits = 16
    if value >> 8:
        value >>= 8
        bits += 8
    if value >> 4:
        value >>= 4
        bits += 4
    if value >> 2:
        value >>= 2
        bits += 2
    if value >> 1:
        return bits + 2
    return bits + value


@micropython.viper
def _scaled_up(value: int, up: int) -> int:  # one copy
    if up > 29:
        up = 29
    limit = _SHIFTED_LIMIT >> up
    return int(clamp(value, 0 - limit, limit)) << up


@micropython.viper
def shifted(value: int, down: int) -> int:
    """value / 2^down, rounded. A negative `down` scales up, and saturates at 2^29."""
    if (down - 1) >> 5:  # rarely
        if down > 0:
            return 0
        return int(_scaled_up(value, 0 - down))
    return ((value >> (down - 1)) + 1) >> 1


@micropython.viper
def root_bound(value: int) -> int:  # out of line
    """At least the square root, and within 7% + 1 of it: one step of Newton's method."""
    half = int(bit_length(value)) >> 1
    return (((1 << half) + (value >> half)) >> 1) + 1


@micropython.viper
def rounded_quotient(numerator: int, denominator: int) -> int:
    """For a positive denominator. Kernels divide only what is not negative."""
    quotient = (int(magnitude(numerator)) + (denominator >> 1)) // denominator
    if numerator < 0:
        return 0 - quotient
    return quotient


@micropython.viper
def product(first: int, second: int, down: int) -> int:  # out of line
    """first * second / 2^down from 15-bit mantissas, for numbers that are not negative."""
    first_excess = int(larger(int(bit_length(first)) - 15, 0))
    second_excess = int(larger(int(bit_length(second)) - 15, 0))
    both = (first >> first_excess) * (second >> second_excess)
    return int(shifted(both, down - first_excess - second_excess))


@micropython.viper
def ratio(numerator: int, denominator: int, up: int) -> int:  # out of line
    """numerator * 2^up / denominator to 9 bits, for a positive denominator."""
    numerator_room = 31 - int(bit_length(numerator))
    denominator_room = 31 - int(bit_length(denominator))
    quotient = (numerator << numerator_room) // (denominator << denominator_room >> 10)
    return int(shifted(quotient, 10 + numerator_room - denominator_room - up))
