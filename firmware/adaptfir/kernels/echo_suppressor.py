"""Takes out the echo that the filter leaves: a Wiener gain for each bin of windowed frames.

The *leftover* in a bin is half the filter's residual, or 1/23 of its estimate, or what still rings
of either. While the error is no more than that explains, nobody is *near*, and the leftover counts
32 times. It works out what to take away, so that a gain of 1 leaves d to the last bit.
"""

# kernels stay in range

import micropython
from micropython import const

from .fixed import clamp, larger, signed16
from .logs import log_of, log_sum, power_of
from .spectra import fit_frame, mean_power, paired, squared_size, to_frame, to_spectrum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr32

# Viper sees only its own module's constants, so these repeat those of the modules before it.
_OCTAVE = const(1 << 16)
_NOTHING = const(-100 << 16)
_HOP = const(128)
_BANDS = const(16)
_BAND_BINS = const(8)
_TILE_EXPONENT = const(0)
_TILE_BINS = const(2)
_TILE = const(10)
_WORK = const(56)
_WINDOW_RISE = const(504)
_ECHO_SPECTRUM = const(632)
_ERROR_SPECTRUM = const(792)
_RESIDUALS = const(952)
_SEVEN_EIGHTHS = const(-12625)
_WATCH_END = const(1160)

NEAR = const(40)  # from 0 to 1, in Q14

LEFTOVERS = const(_WATCH_END)  # this and the next are logarithms, for each bin
PASSED = const(LEFTOVERS + _HOP)  # the power that the last frame let through
EARLIER_ERROR = const(PASSED + _HOP)
PENDING = const(EARLIER_ERROR + _HOP)  # what is so far to be taken from the last hop
SUPPRESSOR_END = const(PENDING + _HOP)

_FRAME_POWERS = const(_RESIDUALS)  # once the residuals have been used
_WINDOW_PEAK = const(_WINDOW_RISE + _HOP - 1)
_RINGING = const(-10240)  # from hop to hop: 0.9
_ESTIMATE_SHARE = const(-11 << 15)  # 1/23, and 1/2 for the window
_NEAR_FROM_Q14 = const(9216)  # the unexplained share at which NEAR starts to rise
_LEAST_GAIN = const(-6 << 16)


@micropython.viper
def _unexplained(s: ptr32, band: int) -> int:  # out of line
    """Brings the leftovers up to date. Returns the logarithm of the power beyond 4 times those."""
    e = _ERROR_SPECTRUM + band * _TILE
    y = _ECHO_SPECTRUM + band * _TILE
    e_scale = s[e + _TILE_EXPONENT] << 17
    y_scale = (s[y + _TILE_EXPONENT] << 17) + _ESTIMATE_SHARE
    first = band * _BAND_BINS
    total = 0
    for i in range(_BAND_BINS):  # unroll 1
        leftover = int(log_of(int(squared_size(s[y + _TILE_BINS + i])))) + y_scale
        leftover = int(larger(leftover, s[_RESIDUALS + first + i] - _OCTAVE))
        leftover = int(larger(leftover, s[LEFTOVERS + first + i] + _RINGING))
        s[LEFTOVERS + first + i] = int(larger(leftover, _NOTHING))
        power = int(squared_size(s[e + _TILE_BINS + i]))
        s[_FRAME_POWERS + first + i] = int(log_of(power)) + e_scale
        total += int(larger(power - int(power_of(leftover + 2 * _OCTAVE - e_scale)), 0))
    return int(log_of(total)) + e_scale


@micropython.viper
def _keep_what_goes(s: ptr32, band: int, excess: int) -> object:  # out of line
    """The voice over the leftover is 7/8 of what last passed, and 1/8 of what this frame shows."""
    e = _ERROR_SPECTRUM + band * _TILE
    first = band * _BAND_BINS
    for i in range(_BAND_BINS):  # unroll 1
        unit = s[LEFTOVERS + first + i] + excess - 12 * _OCTAVE
        power = s[_FRAME_POWERS + first + i]
        ratio = int(larger(int(power_of(power - unit - 3 * _OCTAVE)) - 512, 0))  # Q12
        ratio += int(power_of(s[PASSED + first + i] + _SEVEN_EIGHTHS - unit))
        gain = int(larger(0 - int(log_sum(0, 12 * _OCTAVE - int(log_of(ratio)))), _LEAST_GAIN))
        s[PASSED + first + i] = power + 2 * gain
        taken = 16384 - int(power_of(gain + 14 * _OCTAVE))
        pair = s[e + _TILE_BINS + i]
        real = (int(signed16(pair)) * taken + 8192) >> 14
        s[e + _TILE_BINS + i] = int(paired(real, ((pair >> 16) * taken + 8192) >> 14))


@micropython.viper
def suppress(s: ptr32, error: int, taken: int) -> object:  # out of line
    """Takes a hop of the error and of the estimate, which becomes all to take from the last hop."""
    for i in range(_HOP):  # unroll 1
        s[_WORK + 2 * i] = s[EARLIER_ERROR + i]
        s[_WORK + 2 * i + 1] = s[error + i]
        s[EARLIER_ERROR + i] = s[error + i]
    exponent = int(fit_frame(s)) - 4
    for i in range(_HOP):  # unroll 1
        s[_WORK + 2 * i] = (s[_WORK + 2 * i] * s[_WINDOW_RISE + i] + 2048) >> 12
        s[_WORK + 2 * i + 1] = (s[_WORK + 2 * i + 1] * s[_WINDOW_PEAK - i] + 2048) >> 12
    to_spectrum(s, exponent, _ERROR_SPECTRUM, _TILE)

    unexplained = 2 * _NOTHING
    for band in range(_BANDS):
        unexplained = int(log_sum(unexplained, int(_unexplained(s, band))))
    share = unexplained - int(mean_power(s, _ERROR_SPECTRUM)) - 7 * _OCTAVE
    near = 4 * (int(power_of(share + 14 * _OCTAVE)) - _NEAR_FROM_Q14)
    s[NEAR] = int(clamp(near, 15 * s[NEAR] >> 4, 16384))
    for band in range(_BANDS):
        _keep_what_goes(s, band, 20 * (16384 - s[NEAR]))

    down = int(clamp(7 - int(to_frame(s, _ERROR_SPECTRUM, _TILE, 1)), 0, 31))
    for i in range(_HOP):  # unroll 1
        estimate = s[taken + i]
        rising = s[_WORK + 2 * i] * s[_WINDOW_RISE + i]
        s[taken + i] = s[PENDING + i] + (((rising >> down) + 1) >> 1)
        falling = s[_WORK + 2 * i + 1] * s[_WINDOW_PEAK - i]
        s[PENDING + i] = estimate + (((falling >> down) + 1) >> 1)
