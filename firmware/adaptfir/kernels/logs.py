"""Powers span too many bits for a word, so they are kept as base-2 logarithms in Q16.

Some tests here are marked as rare only so that they stay branches, which a Cortex-M0+ does sooner.
"""

# kernels stay in range

import micropython
from micropython import const

OCTAVE = const(1 << 16)  # a factor of 2
NOTHING = const(-100 << 16)  # stands for the logarithm of 0


@micropython.viper
def log_of(value: int) -> int:  # out of line
    """Of 0 to 2^30 - 1, within 0.008: a parabola between powers of two."""
    if not value:  # rarely
        return NOTHING
    whole = 29
    if not value >> 14:  # rarely
        value <<= 16
        whole = 13
    if not value >> 22:  # rarely
        value <<= 8
        whole -= 8
    if not value >> 26:  # rarely
        value <<= 4
        whole -= 4
    if not value >> 28:  # rarely
        value <<= 2
        whole -= 2
    if not value >> 29:  # rarely
        value <<= 1
        whole -= 1
    fraction = (value >> 14) - 32768
    return (whole << 16) + 2 * fraction + ((fraction * (32768 - fraction) >> 9) * 177 >> 14)


@micropython.viper
def _mantissa(log: int) -> int:
    """2 to the power of the logarithm's fraction, in Q28."""
    fraction = (log & 65535) >> 2
    return (1 << 28) + fraction * (10816 + (fraction * 87 >> 8))


@micropython.viper
def power_of(log: int) -> int:  # out of line
    """Within 0.3%, rounded down, and less than 2^29."""
    down = 28 - (log >> 16)
    if down >> 5:  # rarely
        return 0 if down > 0 else (1 << 29) - 1
    return int(_mantissa(log)) >> down


@micropython.viper
def log_sum(first: int, second: int) -> int:  # out of line
    """The logarithm of the sum. What the smaller adds is right to 0.5%, however little it is."""
    apart = first - second
    if apart < 0:  # rarely
        first = second
    else:
        apart = 0 - apart
    down = 12 - (apart >> 16)
    if down >> 5:  # rarely
        return first
    share = int(_mantissa(apart)) >> down
    return first + ((share * (11819 - (share * (5325 - (share * 1698 >> 16)) >> 16)) + 4096) >> 13)
