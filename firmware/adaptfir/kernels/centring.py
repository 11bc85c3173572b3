"""Canceller's offsets, which it takes from x and d before the filter sees them.

Both are means over one window, which keeps growing: what x loses, it cannot explain. The filter
also learns without the error's *baseline*, which is the wanted signal's slow part.

Means and offsets are Q14 and half an LSB high, so that their top bits are rounded. Baselines are
Q14 and are held within full scale. A tick's totals are under 2^21, so nothing overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from .fixed import bit_length, clamp, larger, magnitude, shifted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr32

# Viper sees only its own module's constants, so these repeat control.py.
_TICK = const(32)
_SILENCE = const(32)
_X_TOTAL = const(10)
_D_TOTAL = const(11)
_E_TOTAL = const(12)
_SLOW_X = const(17)
_SLOW_D = const(18)
_SLOW_E = const(19)

WINDOW = const(41)  # samples
X_MEAN = const(42)
D_MEAN = const(43)
X_OFFSET = const(44)  # each follows its mean over an eighth of the window, which takes out ripple
D_OFFSET = const(45)
D_BASELINE = const(46)  # over 256 samples, from the offset
E_BASELINE = const(47)
D_WANDER = const(48)  # the baselines' quartered powers over 32 reviews
E_WANDER = const(49)
MUTED_LEVEL = const(50)  # where a muted d rests, in LSB from its usual centre

_SHORTEST_WINDOW = const(64)
_LONGEST_WINDOW = const(1 << 18)
_HALF_LSB = const(8192)
_FULL_SCALE = const(1 << 29)
_HALF_SCALE_POWER = const(1 << 28)
_NEARLY_CENTRED = const(2048 << 14)


@micropython.viper
def x_centre(s: ptr32) -> int:
    return s[X_OFFSET] >> 14


@micropython.viper
def d_centre(s: ptr32) -> int:
    return ((s[D_OFFSET] + s[E_BASELINE]) >> 14) + s[MUTED_LEVEL]


@micropython.viper
def is_centred(s: ptr32) -> int:
    return s[WINDOW]


@micropython.viper
def centre_on(s: ptr32, x: int, d: int) -> object:
    """The first sample stands in for the means, so that a large offset is gone at once."""
    s[X_OFFSET] = (x << 14) + _HALF_LSB
    s[D_OFFSET] = (d << 14) + _HALF_LSB


@micropython.viper
def _approach(s: ptr32, target: int, bits: int, slot: int) -> object:  # out of line
    s[slot] += int(shifted(target - s[slot], bits)) if bits > 0 else target - s[slot]


@micropython.viper
def _recentre_d(s: ptr32, bits: int) -> object:
    level = (int(d_centre(s)) * _TICK + s[_D_TOTAL] << 9) + _HALF_LSB
    if bits:
        slow_part = int(clamp(level - s[D_OFFSET], 0 - _FULL_SCALE, _FULL_SCALE))
        _approach(s, slow_part, 3, D_BASELINE)
        baseline = s[E_BASELINE] + (s[_E_TOTAL] + s[MUTED_LEVEL] * _TICK << 6)
        s[E_BASELINE] = int(clamp(baseline, 0 - _FULL_SCALE, _FULL_SCALE))
    s[MUTED_LEVEL] = 0
    _approach(s, level, bits, D_MEAN)
    _approach(s, s[D_MEAN], bits - 3, D_OFFSET)


@micropython.viper
def recentre(s: ptr32, muted: int) -> object:  # out of line
    """At the end of a tick. A muted d says nothing of where it will be when it is back."""
    window = int(clamp(s[WINDOW] + _TICK, 0, _LONGEST_WINDOW))
    s[WINDOW] = window
    bits = int(bit_length(window - 1)) - 5
    _approach(s, (int(x_centre(s)) * _TICK + s[_X_TOTAL] << 9) + _HALF_LSB, bits, X_MEAN)
    x_mean = s[X_MEAN]
    if s[_SLOW_X] > _HALF_SCALE_POWER and int(magnitude(x_mean)) < _NEARLY_CENTRED:
        x_mean = _HALF_LSB  # an x that fills the range has no room to be moved
    _approach(s, x_mean, bits - 3, X_OFFSET)
    if muted and bits:
        s[MUTED_LEVEL] += s[_D_TOTAL] >> 5
    else:
        _recentre_d(s, bits)


@micropython.viper
def review_window(s: ptr32) -> object:  # out of line
    """Shortens the window if x's slow part is not in d, and lengthens it if it explains d's."""
    for i in range(2):  # unroll 1
        baseline = s[D_BASELINE + i] >> 15
        _approach(s, baseline * baseline, 5, D_WANDER + i)
    if s[E_WANDER] > 2 * s[D_WANDER] + ((s[_SLOW_E] + _SILENCE) >> 4):
        s[WINDOW] = int(larger(s[WINDOW] >> 2, _SHORTEST_WINDOW))
    elif s[D_WANDER] > int(larger(2 * s[E_WANDER], s[_SLOW_D] >> 5)):
        s[WINDOW] = int(clamp(2 * s[WINDOW], 0, _LONGEST_WINDOW))
