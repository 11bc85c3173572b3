"""What tells EchoCanceller that it knows less than it thinks.

A Kalman filter that has grown sure takes a changed path for a voice, and never learns it. A voice,
though, does not follow the estimate or x. An error that follows the estimate raises the *drift*.
One that follows x, which *probes* watch in a bin of each tile, raises that partition's uncertainty.
"""

# kernels stay in range

import micropython
from micropython import const

from .echo_filter import newest, older
from .fixed import clamp, larger, sign, signed16, smaller
from .logs import log_of, log_sum, power_of
from .spectra import paired, squared_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr32

# Viper sees only its own module's constants, so these repeat logs.py, spectra.py, echo_filter.py.
_OCTAVE = const(1 << 16)
_NOTHING = const(-100 << 16)
_BANDS = const(16)
_BAND_BINS = const(8)
_TILE_EXPONENT = const(0)
_TILE_POWER = const(1)
_TILE_BINS = const(2)
_TILE = const(10)
_PARTITIONS = const(3)
_WEIGHTS_AT = const(5)
_GAIN_BOUND = const(34)
_ECHO_SPECTRUM = const(632)
_ERROR_SPECTRUM = const(792)
_FILTER_END = const(1112)
_TILE_UNCERTAINTY = const(10)
_TILE_PROBE = const(11)
_WEIGHT_TILE = const(12)
_PARTITION = const(192)
_LEAST_POWER = const(5 << 16)

# Logarithms of a hop's energy, over 32 hops
SLOW_ERROR = const(35)
SLOW_FAR = const(36)
SLOW_HEARD = const(37)
LOUDEST_FAR = const(38)  # that they have ever been
LOUDEST_HEARD = const(39)

# For each band, over 8 hops and in Q14: E Y*, as two parts, and |Y|^2; all over |E|^2 + |Y|^2
FOLLOWING = const(_FILTER_END)
WATCH_END = const(FOLLOWING + 3 * _BANDS)

_FIRST_PRIOR = const(-1 << 16)  # the first partition's uncertainty before anything is known,
_PRIOR_FALL = const(5 << 12)  # and its fall from each to the next
_USUAL_DRIFT = const(-15 << 16)  # while x is loud; a pause should not wear the weights down
_MOST_DRIFT = const(-2 << 16)
_PROBED_BIN = const(4)
_CHANCE_Q24 = const(5 << 18)  # 2.5 times the mean square of a probe that sees only noise
_MOST_GAIN = const(8 << 16)  # that d's energy over x's is taken to show
_QUIET_FAR = const(13 << 16)  # a hop of 8 LSB rms
_THIRTY_ONE_32NDS = const(-3002)  # its logarithm


@micropython.viper
def prior(partition: int) -> int:
    return _FIRST_PRIOR - partition * _PRIOR_FALL


@micropython.viper
def activity(s: ptr32) -> int:  # out of line
    """The logarithm of x's loudness over a quarter of the most that it has had, up to 0."""
    usual = int(log_sum(s[LOUDEST_FAR], _QUIET_FAR)) - 2 * _OCTAVE
    return int(smaller(s[SLOW_FAR] - usual, 0))


@micropython.viper
def _average(s: ptr32, slot: int, value: int) -> int:
    at = FOLLOWING + slot
    s[at] += (value - s[at] + 4) >> 3
    return s[at]


@micropython.viper
def drift_shown(s: ptr32) -> int:  # out of line
    """The power of the error that follows the estimate, beyond chance, over the estimate's."""
    followed = 0
    estimated = 0
    for band in range(_BANDS):
        e = _ERROR_SPECTRUM + band * _TILE
        y = _ECHO_SPECTRUM + band * _TILE
        real = 0
        imaginary = 0
        for i in range(_BAND_BINS):  # unroll 1
            e_real = int(signed16(s[e + _TILE_BINS + i]))
            e_imaginary = s[e + _TILE_BINS + i] >> 16
            y_real = int(signed16(s[y + _TILE_BINS + i]))
            y_imaginary = s[y + _TILE_BINS + i] >> 16
            real += e_real * y_real + e_imaginary * y_imaginary
            imaginary += e_imaginary * y_real - e_real * y_imaginary
        both = int(log_sum(int(log_sum(s[e + _TILE_POWER], s[y + _TILE_POWER])), _LEAST_POWER))
        # The mean product is at most half of `both`, so this factor takes it to 2^27 at most.
        factor = int(power_of(((s[e + _TILE_EXPONENT] + s[y + _TILE_EXPONENT] + 38) << 16) - both))
        real = int(_average(s, 3 * band, ((real + 4096) >> 13) * factor >> 14))
        imaginary = int(_average(s, 3 * band + 1, ((imaginary + 4096) >> 13) * factor >> 14))
        power = int(power_of(s[y + _TILE_POWER] - both + 14 * _OCTAVE))
        power = int(_average(s, 3 * band + 2, power))
        followed += (real * real + imaginary * imaginary) // (power + 16)
        estimated += power
    excess = followed - (3 * ((_BANDS << 14) - estimated) >> 6)
    shown = int(log_of(int(larger(excess, 0)))) - int(log_of(estimated + 256)) + 2 * _OCTAVE
    usual = _USUAL_DRIFT + int(larger(int(activity(s)), -3 * _OCTAVE))
    return int(smaller(int(log_sum(shown, usual)), _MOST_DRIFT))


@micropython.viper
def _coherence(s: ptr32, w: int, x: int) -> int:  # out of line
    """A probe is the mean of the signs of X* E over 32 hops, in Q12. This is their mean square."""
    total = 0
    for band in range(_BANDS):  # unroll 1
        far = s[x + band * _TILE + _TILE_BINS + _PROBED_BIN]
        error = s[_ERROR_SPECTRUM + band * _TILE + _TILE_BINS + _PROBED_BIN]
        real = int(signed16(far)) * int(signed16(error)) + (far >> 16) * (error >> 16)
        imaginary = int(signed16(far)) * (error >> 16) - (far >> 16) * int(signed16(error))
        probe = s[w + band * _WEIGHT_TILE + _TILE_PROBE]
        real = 128 * int(sign(real)) + ((31 * int(signed16(probe)) + 16) >> 5)
        imaginary = 128 * int(sign(imaginary)) + ((31 * (probe >> 16) + 16) >> 5)
        probe = int(paired(real, imaginary))
        s[w + band * _WEIGHT_TILE + _TILE_PROBE] = probe
        total += int(squared_size(probe))
    return total >> 4


@micropython.viper
def _slow_mean(mean: int, energy: int) -> int:
    return int(log_sum(mean + _THIRTY_ONE_32NDS, energy - 5 * _OCTAVE))


@micropython.viper
def note_energies(s: ptr32, far: int, heard: int, error: int) -> int:  # out of line
    """Takes the logarithms of the hop's energies, and returns that of x's *novelty*.

    What was learned while x was far quieter than now counts for nothing. And the path can be no
    stronger than d has been over x, once the echo of a novel x has had time to arrive.
    """
    known = int(power_of(s[LOUDEST_FAR] - far + 19 * _OCTAVE))  # Q14: 32 times the ratio
    novelty = int(log_of(int(larger(16384 - known, 0)))) - 14 * _OCTAVE
    s[SLOW_ERROR] = int(_slow_mean(s[SLOW_ERROR], error))
    s[SLOW_FAR] = int(_slow_mean(s[SLOW_FAR], far))
    s[SLOW_HEARD] = int(_slow_mean(s[SLOW_HEARD], heard))
    s[LOUDEST_FAR] = int(larger(s[LOUDEST_FAR], s[SLOW_FAR]))
    s[LOUDEST_HEARD] = int(larger(s[LOUDEST_HEARD], s[SLOW_HEARD]))
    lingering = int(larger(s[_GAIN_BOUND] - _OCTAVE // 4, novelty + _OCTAVE))
    s[_GAIN_BOUND] = int(clamp(s[LOUDEST_HEARD] - s[LOUDEST_FAR], lingering, _MOST_GAIN))
    return novelty


@micropython.viper
def doubt(s: ptr32, novelty: int) -> object:  # out of line
    """Raises the uncertainties that the probes or a novel x show to be too low."""
    gain = int(smaller(s[SLOW_ERROR] - s[SLOW_FAR], _MOST_GAIN))
    x = int(newest(s))
    for partition in range(s[_PARTITIONS]):
        w = s[_WEIGHTS_AT] + partition * _PARTITION
        excess = int(larger(int(_coherence(s, w, x)) - _CHANCE_Q24, 0))
        least = int(log_of(excess)) - 23 * _OCTAVE + gain
        least = int(larger(least, novelty + int(prior(partition))))
        if least > _NOTHING:
            for band in range(_BANDS):  # unroll 1
                if s[w + band * _WEIGHT_TILE + _TILE_UNCERTAINTY] < least:
                    s[w + band * _WEIGHT_TILE + _TILE_UNCERTAINTY] = least
        x = int(older(s, x))
