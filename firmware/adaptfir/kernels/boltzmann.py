"""AMFA's equation 20: the Boltzmann mean of one weight over its levels.

The cost is a parabola in the weight, so a level at a distance t from the parabola's minimum has
the factor exp(-K t^2), where K = R_kk / c. Levels and distances are Q14, and factors Q14.
The slots here are the first of AMFA's state.
"""

# kernels stay in range

import micropython
from micropython import const

from .fixed import clamp, rounded_quotient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr32

# Settings
LEVEL_COUNT = const(2)
LEVEL_LIST = const(3)  # the slot where the sorted levels start; 0 if they are evenly spaced
GAP_BITS = const(4)  # log2 of the smallest gap between levels, rounded down
TABLE = const(5)  # the slot where exp(-i / 16) starts
MEANS = const(14)  # the slot where `tabulate` puts its table; 0 for none
TABULATED = const(15)  # that table serves minima within plus or minus this

# State: K is COLD * 2^(COLD_BITS - 14), with COLD from 2^14 up to 2^15
COLD = const(16)
COLD_BITS = const(17)

_TABLE_LENGTH = const(128)


@micropython.viper
def _level(s: ptr32, number: int) -> int:
    if s[LEVEL_LIST]:
        return s[s[LEVEL_LIST] + number]
    return (number - (s[LEVEL_COUNT] >> 1)) << s[GAP_BITS]


@micropython.viper
def _search(s: ptr32, value: int) -> int:  # out of line
    first = s[LEVEL_LIST]
    low = first
    high = first + s[LEVEL_COUNT] - 1
    while low < high:
        middle = (low + high) >> 1
        if 2 * value < s[middle] + s[middle + 1]:
            high = middle
        else:
            low = middle + 1
    return low - first


@micropython.viper
def _nearest_number(s: ptr32, value: int) -> int:
    if s[LEVEL_LIST]:
        return int(_search(s, value))
    last = s[LEVEL_COUNT] - 1
    return int(clamp((((value >> (s[GAP_BITS] - 1)) + 1) >> 1) + (last >> 1), 0, last))


@micropython.viper
def nearest_level(s: ptr32, value: int) -> int:  # out of line
    return int(_level(s, int(_nearest_number(s, value))))


@micropython.viper
def boltzmann_mean(s: ptr32, minimum: int) -> int:  # out of line
    """`minimum` is within +-1.5, so that no squared distance overflows."""
    centre = int(_nearest_number(s, minimum))
    nearest = int(_level(s, centre))
    slope = 2 * (nearest - minimum)
    down = 15 - s[COLD_BITS]
    up = 0
    if down < 0:
        up = 0 - down
        down = 0
    cold = s[COLD]
    table = s[TABLE]
    listed = s[LEVEL_LIST]
    total = s[table]  # costs count from the nearest level's, so its factor is exp(0)
    moment = 0
    halvings = 0
    side = 1
    end = s[LEVEL_COUNT]
    while side > -2:  # outward from the centre, up and then down, until a factor is zero
        number = centre + side
        gap = side << s[GAP_BITS]
        offset = 0
        while number != end:
            offset = s[listed + number] - nearest if listed else offset + gap
            cost = (offset >> 1) * (offset + slope) >> down
            if cost >> (15 - up):
                break
            entry = ((cost * cold >> (21 - up)) + 1) >> 1
            if entry >= _TABLE_LENGTH:
                break
            factor = s[table + entry]
            total += factor
            moment += factor * offset >> halvings
            if (moment + (1 << 28)) >> 29:
                moment >>= 1
                halvings += 1
            number += side
        side -= 2
        end = -1
    return nearest + int(rounded_quotient(moment, total >> halvings))


@micropython.viper
def warm_bits(s: ptr32) -> int:
    """log2 of the K at which a level one gap from the minimum has the factor exp(-4)."""
    return 30 - 2 * s[GAP_BITS]


@micropython.viper
def warm_up(s: ptr32) -> object:
    s[COLD] = 16384
    s[COLD_BITS] = int(warm_bits(s))


@micropython.viper
def tabulate(s: ptr32) -> object:
    """The warm mean less the minimum, for each place between two evenly spaced levels.

    Only the nearest level's two neighbours count then, so every gap but the outermost is alike.
    """
    if s[MEANS] and s[s[MEANS]]:  # a level is its own mean, so a finished table starts with 0
        warm_up(s)
        for minimum in range((1 << s[GAP_BITS]) - 1, -1, -1):
            s[s[MEANS] + minimum] = int(boltzmann_mean(s, minimum)) - minimum


@micropython.viper
def is_tabulated(s: ptr32, minimum: int) -> int:
    return int((minimum ^ (minimum >> 31)) < s[TABULATED])


@micropython.viper
def warm_mean(s: ptr32, minimum: int) -> int:
    return minimum + s[s[MEANS] + (minimum & ((1 << s[GAP_BITS]) - 1))]


@micropython.viper
def inner_level(s: ptr32, value: int) -> int:
    """`nearest_level` for a tabulated mean, which is far from the ends."""
    return ((value >> (s[GAP_BITS] - 1)) + 1) >> 1 << s[GAP_BITS]
