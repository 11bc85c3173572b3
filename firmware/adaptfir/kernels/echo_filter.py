"""EchoCanceller's linear part: a Kalman filter on spectra, with a partition for each 128 taps.

Each tile of weights has an *uncertainty* P, the expected power of their error. The *residual* is
the echo that this leaves in a bin, and each weight moves by its share of it:

    R = sum of P |X|^2        W += P X* E / (R + base)

The base is at least 3/4 of E's mean power in the band, so a tile moves by at most 1.7 root(P).
Its exponent keeps root(P) within 2^12 and each part of a weight within 2^13, so none passes 2^14.
A tile's own note of its power dates from when it was last tidied.
"""

# kernels stay in range

import micropython
from micropython import const

from .fixed import clamp, larger, shifted, signed16, smaller
from .logs import log_of, log_sum, power_of
from .spectra import fit_frame, pack_band, paired, tile_power, to_frame, to_spectrum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr32

# Viper sees only its own module's constants, so these repeat logs.py and spectra.py.
_OCTAVE = const(1 << 16)
_NOTHING = const(-100 << 16)
_HOP = const(128)
_BANDS = const(16)
_BAND_BINS = const(8)
_TILE_EXPONENT = const(0)
_TILE_POWER = const(1)
_TILE_BINS = const(2)
_TILE = const(10)
_EMPTY_EXPONENT = const(-50)
_WORK = const(56)
_BAND = const(8)
_SPECTRA_END = const(632)

# Settings
PATH_TAPS = const(2)
PARTITIONS = const(3)
HISTORY_AT = const(4)  # a ring of x's spectra, one for each partition
WEIGHTS_AT = const(5)

# State
NEWEST = const(32)  # x's, as an offset into the ring; older ones follow it
TURN = const(33)  # the partition to be tidied next
GAIN_BOUND = const(34)  # the most power that the path can have, as a logarithm

SPECTRUM = const(_BANDS * _TILE)
ECHO_SPECTRUM = const(_SPECTRA_END)
ERROR_SPECTRUM = const(ECHO_SPECTRUM + SPECTRUM)
RESIDUALS = const(ERROR_SPECTRUM + SPECTRUM)  # of each bin; this and the next two are logarithms
BAND_RESIDUALS = const(RESIDUALS + _HOP)
BAND_NOISES = const(BAND_RESIDUALS + _BANDS)  # the error's power, over 8 hops
FILTER_END = const(BAND_NOISES + _BANDS)

# A tile of weights has two slots more.
TILE_UNCERTAINTY = const(_TILE)  # a logarithm
TILE_PROBE = const(_TILE + 1)  # see echo_watch.py
WEIGHT_TILE = const(_TILE + 2)
PARTITION = const(_BANDS * WEIGHT_TILE)

# Logarithms
LEAST_POWER = const(5 << 16)  # 32 LSB^2 in a bin: three times what rounding to 16 bits leaves
SEVEN_EIGHTHS = const(-12625)
_SIX = const(169408)
_MOST_DRIFTED = const(10 << 16)  # that drift adds to an uncertainty in one hop
_LEAST_SIZE = const(-11 << 16)  # of GAIN_BOUND, which any tile may gain when the path drifts

_LOG2_E_Q8 = const(369)


@micropython.viper
def older(s: ptr32, spectrum: int) -> int:
    """The ring ends where the weights begin."""
    if spectrum + SPECTRUM >= s[WEIGHTS_AT]:
        return spectrum + SPECTRUM - s[WEIGHTS_AT] + s[HISTORY_AT]
    return spectrum + SPECTRUM


@micropython.viper
def newest(s: ptr32) -> int:
    return s[HISTORY_AT] + s[NEWEST]


@micropython.viper
def remember(s: ptr32, exponent: int) -> object:
    """Takes x's fitted frame from WORK, in place of the oldest."""
    s[NEWEST] = (s[NEWEST] if s[NEWEST] else s[PARTITIONS] * SPECTRUM) - SPECTRUM
    to_spectrum(s, exponent, int(newest(s)), _TILE)


@micropython.viper
def _add_tile(s: ptr32, w: int, x: int, down: int, uncertainty: int) -> object:  # out of line
    """Each product is within 2^27, so 32 of them, shifted down by 3, fit."""
    for i in range(_BAND_BINS):  # unroll 8
        x_real = int(signed16(s[x + _TILE_BINS + i]))
        x_imaginary = s[x + _TILE_BINS + i] >> 16
        w_real = int(signed16(s[w + _TILE_BINS + i]))
        w_imaginary = s[w + _TILE_BINS + i] >> 16
        real = (w_real * x_real - w_imaginary * x_imaginary) >> down
        imaginary = (w_real * x_imaginary + w_imaginary * x_real) >> down
        s[_BAND + i] += real
        s[_BAND + _BAND_BINS + i] += imaginary
        power = (x_real * x_real + x_imaginary * x_imaginary) >> 11
        s[_BAND + 2 * _BAND_BINS + i] += power * uncertainty


@micropython.viper
def estimate_band(s: ptr32, band: int) -> object:  # out of line
    """Fills this band of the echo's spectrum and of the residuals."""
    first_w = s[WEIGHTS_AT] + band * WEIGHT_TILE
    end = first_w + s[PARTITIONS] * PARTITION
    exponent = 4 * _EMPTY_EXPONENT
    scale = 4 * _NOTHING
    x = int(newest(s)) + band * _TILE
    for w in range(first_w, end, PARTITION):
        exponent = int(larger(exponent, s[w + _TILE_EXPONENT] + s[x + _TILE_EXPONENT] + 3))
        scale = int(larger(scale, s[w + TILE_UNCERTAINTY] + (s[x + _TILE_EXPONENT] << 17)))
        x = int(older(s, x))
    scale -= 10 * _OCTAVE
    for i in range(3 * _BAND_BINS):  # unroll 4
        s[_BAND + i] = 0
    for w in range(first_w, end, PARTITION):
        down = exponent - s[w + _TILE_EXPONENT] - s[x + _TILE_EXPONENT]
        log = s[w + TILE_UNCERTAINTY] + (s[x + _TILE_EXPONENT] << 17) - scale
        _add_tile(s, w, x, down if down < 31 else 31, (int(power_of(log + _OCTAVE)) + 1) >> 1)
        x = int(older(s, x))
    total = 0
    for i in range(_BAND_BINS):  # unroll 8
        total += s[_BAND + 2 * _BAND_BINS + i] >> 3
    for i in range(_BAND_BINS):  # unroll 1
        residual = s[_BAND + 2 * _BAND_BINS + i] + (total >> 7)  # or a weak bin's could round to 0
        s[RESIDUALS + band * _BAND_BINS + i] = int(log_of(residual)) + scale + 11 * _OCTAVE
    s[BAND_RESIDUALS + band] = int(log_of(total)) + scale + 11 * _OCTAVE
    pack_band(s, exponent, ECHO_SPECTRUM + band * _TILE)


@micropython.viper
def _coarsen(s: ptr32, w: int, bits: int) -> object:  # out of line
    s[w + _TILE_EXPONENT] += bits
    down = int(smaller(bits - 1, 20))
    for i in range(_BAND_BINS):  # unroll 1
        pair = s[w + _TILE_BINS + i]
        real = ((int(signed16(pair)) >> down) + 1) >> 1
        s[w + _TILE_BINS + i] = int(paired(real, ((pair >> 16 >> down) + 1) >> 1))


@micropython.viper
def _move_tile(s: ptr32, w: int, x: int, factor: int) -> int:  # out of line
    """W += X* times what is in BAND, times factor / 2^28. Returns whether a part passed 2^13."""
    spans = 0
    for i in range(_BAND_BINS):  # unroll 8
        x_real = int(signed16(s[x + _TILE_BINS + i]))
        x_imaginary = s[x + _TILE_BINS + i] >> 16
        e_real = s[_BAND + i]
        real = x_real * e_real
        imaginary = x_imaginary * e_real
        e_imaginary = s[_BAND + _BAND_BINS + i]
        real = (real + x_imaginary * e_imaginary) >> 11
        imaginary = (x_real * e_imaginary - imaginary) >> 11
        real = ((real * factor >> 16) + 1) >> 1
        imaginary = ((imaginary * factor >> 16) + 1) >> 1
        pair = s[w + _TILE_BINS + i] + real + (imaginary << 16)  # a borrow is paid back in time
        s[w + _TILE_BINS + i] = pair
        spans |= pair + 0x20002000
    return (spans >> 14) & 0x30003


@micropython.viper
def learn_band(s: ptr32, band: int, drift: int) -> int:  # out of line
    """`drift` is the logarithm of the share of the path's power that is new in a hop.

    Returns the logarithm of the share of the error that the residual explains.
    """
    error = ERROR_SPECTRUM + band * _TILE
    noise = s[BAND_NOISES + band] + SEVEN_EIGHTHS
    noise = int(log_sum(noise, s[error + _TILE_POWER] - 3 * _OCTAVE))
    s[BAND_NOISES + band] = noise
    residual = s[BAND_RESIDUALS + band]
    base = int(log_sum(residual - 5 * _OCTAVE, int(log_sum(noise + _SIX, LEAST_POWER))))
    expected = int(log_sum(residual, base))
    for i in range(_BAND_BINS):
        divisor = int(log_sum(s[RESIDUALS + band * _BAND_BINS + i], base))
        factor = int(power_of(base - divisor + 14 * _OCTAVE))
        s[_BAND + i] = (int(signed16(s[error + _TILE_BINS + i])) * factor + 2048) >> 12
        s[_BAND + _BAND_BINS + i] = ((s[error + _TILE_BINS + i] >> 16) * factor + 2048) >> 12
    error_gain = ((s[error + _TILE_EXPONENT] + 26) << 16) - base

    first_w = s[WEIGHTS_AT] + band * WEIGHT_TILE
    end = first_w + s[PARTITIONS] * PARTITION
    least_size = s[GAIN_BOUND] + _LEAST_SIZE
    for w in range(first_w, end, PARTITION):
        least_size = int(larger(least_size, s[w + _TILE_POWER] - 5 * _OCTAVE))
    forgotten = (int(power_of(drift + 16 * _OCTAVE)) * _LOG2_E_Q8 + 128) >> 8
    x = int(newest(s)) + band * _TILE
    for w in range(first_w, end, PARTITION):
        uncertainty = s[w + TILE_UNCERTAINTY]
        lacking = (uncertainty >> 17) - 11 - s[w + _TILE_EXPONENT]
        if lacking > 0:  # rarely
            _coarsen(s, w, lacking)
        exponents = s[x + _TILE_EXPONENT] - s[w + _TILE_EXPONENT]
        factor = int(power_of(uncertainty + error_gain + (exponents << 16)))
        if int(_move_tile(s, w, x, factor)):  # rarely
            _coarsen(s, w, 1)
        # P *= exp(-its share / 2 - drift), and then P += drift |W|^2
        half_share = int(power_of(uncertainty + s[x + _TILE_POWER] - expected + 15 * _OCTAVE))
        uncertainty -= forgotten + ((half_share * _LOG2_E_Q8 + 128) >> 8)
        new = drift + int(larger(s[w + _TILE_POWER], least_size))
        uncertainty = int(smaller(uncertainty, s[GAIN_BOUND]))
        s[w + TILE_UNCERTAINTY] = int(log_sum(uncertainty, int(smaller(new, _MOST_DRIFTED))))
        x = int(older(s, x))
    return residual - expected


@micropython.viper
def _taps_in(s: ptr32, partition: int) -> int:
    return int(clamp(s[PATH_TAPS] - partition * _HOP, 0, _HOP))


@micropython.viper
def _subtract(s: ptr32, w: int, other: int) -> object:  # out of line
    exponent = int(larger(s[w + _TILE_EXPONENT], s[other + _TILE_EXPONENT]))
    down = int(smaller(exponent - s[w + _TILE_EXPONENT], 31))
    other_down = int(smaller(exponent - s[other + _TILE_EXPONENT], 31))
    for i in range(_BAND_BINS):  # unroll 1
        pair = s[w + _TILE_BINS + i]
        less = s[other + _TILE_BINS + i]
        real = (int(signed16(pair)) << 14 >> down) - (int(signed16(less)) << 14 >> other_down)
        s[_BAND + i] = real
        s[_BAND + _BAND_BINS + i] = (pair >> 16 << 14 >> down) - (less >> 16 << 14 >> other_down)
    pack_band(s, exponent - 14, w)


@micropython.viper
def tidy(s: ptr32, activity: int) -> object:  # out of line
    """One partition sheds the taps that are not its own, and fades if they are mostly noise.

    `activity` is the logarithm of how much of its usual loudness x has. The error's spectrum
    is overwritten.
    """
    first_w = s[WEIGHTS_AT] + s[TURN] * PARTITION
    unsure = _NOTHING
    found = _NOTHING
    for band in range(_BANDS):
        w = first_w + band * WEIGHT_TILE
        x_power = s[int(newest(s)) + band * _TILE + _TILE_POWER]
        unsure = int(log_sum(unsure, s[w + TILE_UNCERTAINTY] + x_power))
        s[w + _TILE_POWER] = int(tile_power(s, w))
        found = int(log_sum(found, s[w + _TILE_POWER] + x_power))
    share = unsure - int(log_sum(unsure, found))
    fading = int(power_of(activity + 3 * share + 12 * _OCTAVE))  # Q16: 1/16 of the share cubed
    for band in range(_BANDS):
        s[first_w + band * WEIGHT_TILE + TILE_UNCERTAINTY] -= fading * _LOG2_E_Q8 >> 8

    exponent = int(to_frame(s, first_w, WEIGHT_TILE, 0))
    taps = int(_taps_in(s, s[TURN]))
    # Only what goes is transformed, or the FFT's own error would pile up where x never corrects it.
    for i in range(taps):  # unroll 1
        s[_WORK + 2 * i] = ((s[_WORK + 2 * i] * (fading >> 1) >> 14) + 1) >> 1
    to_spectrum(s, exponent + int(fit_frame(s)), ERROR_SPECTRUM, _TILE)
    for band in range(_BANDS):
        _subtract(s, first_w + band * WEIGHT_TILE, ERROR_SPECTRUM + band * _TILE)
    s[TURN] = s[TURN] + 1 if s[TURN] + 1 < s[PARTITIONS] else 0


@micropython.viper
def read_taps(state: object, path: object) -> object:
    """In Q13, into an array('i')."""
    s, taps = ptr32(state), ptr32(path)
    for partition in range(s[PARTITIONS]):
        exponent = int(to_frame(s, s[WEIGHTS_AT] + partition * PARTITION, WEIGHT_TILE, 1))
        for i in range(int(_taps_in(s, partition))):
            taps[partition * _HOP + i] = int(shifted(s[_WORK + 2 * i], -13 - exponent))


@micropython.viper
def write_taps(state: object, path: object) -> object:
    s, taps = ptr32(state), ptr32(path)
    for partition in range(s[PARTITIONS]):
        count = int(_taps_in(s, partition))
        for i in range(_HOP):
            s[_WORK + 2 * i] = taps[partition * _HOP + i] if i < count else 0
            s[_WORK + 2 * i + 1] = 0
        first_w = s[WEIGHTS_AT] + partition * PARTITION
        to_spectrum(s, int(fit_frame(s)) - 13, first_w, WEIGHT_TILE)
