"""EchoCanceller's FFT, and the form in which it keeps spectra.

A frame is 256 real samples, and its 128 bins lie at odd multiples of 1/512 of the rate. None is
real, so all are alike, and one complex FFT of 128 points gives them with no step before or after.

A *tile* holds a band of 8 bins: an exponent, the logarithm of their mean power, and a word for each
bin, whose low half is the real part. Packing leaves each part within 2^12.

Before each FFT the sizes of its inputs are scaled to a sum of 2^18 at most. No value in it can
exceed that sum, and twiddles are Q12, so nothing overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from .angles import cosine, sine
from .fixed import bit_length, clamp, signed16
from .logs import log_of, log_sum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr32

_NOTHING = const(-100 << 16)  # viper sees only its own module's constants, so this repeats logs.py

HOP = const(128)  # samples in half a frame, and bins
BANDS = const(16)
BAND_BINS = const(8)

# In a tile
TILE_EXPONENT = const(0)
TILE_POWER = const(1)
TILE_BINS = const(2)
TILE = const(10)
EMPTY_EXPONENT = const(-50)

# One band, unpacked: 8 real parts, 8 imaginary ones, and 8 spare; within Thumb's short reach
BAND = const(8)
WORK = const(56)  # a frame: sample n is at 2n, and sample 128 + n at 2n + 1
TWIDDLES = const(WORK + 2 * HOP)  # one for each group of butterflies
PLACES = const(TWIDDLES + HOP)  # where in WORK the FFT leaves each even bin
WINDOW_RISE = const(PLACES + HOP // 2)  # the first half of a sine window, Q12
SPECTRA_END = const(WINDOW_RISE + HOP)
_WORK_LAST = const(TWIDDLES - 2)  # the FFT leaves each odd bin as far before this


@micropython.viper
def paired(real: int, imaginary: int) -> int:
    return imaginary << 16 | real & 65535


@micropython.viper
def squared_size(pair: int) -> int:
    real = int(signed16(pair))
    return real * real + (pair >> 16) * (pair >> 16)


@micropython.viper
def make_tables(s: ptr32) -> object:  # out of line
    """The FFT is a tree. Each node splits t^2n - c into t^n - root(c) and t^n + root(c)."""
    s[WORK + 1] = 16384  # c's angle; at the top, t^128 = j
    for node in range(1, HOP):
        angle = s[WORK + node] >> 1
        s[WORK + 2 * node] = angle
        s[WORK + 2 * node + 1] = angle + 32768
        s[TWIDDLES + node] = int(paired((int(cosine(angle)) + 2) >> 2, (int(sine(angle)) + 2) >> 2))
    for i in range(HOP):
        s[WINDOW_RISE + i] = (int(sine(128 * i + 64)) + 2) >> 2
        if s[WORK + HOP + i] < 32768:
            s[PLACES + (s[WORK + HOP + i] >> 9)] = 2 * i


@micropython.viper
def _forward(s: ptr32) -> object:  # out of line
    node = 0
    for stage in range(7):
        half = 64 >> stage
        low = WORK
        while low < WORK + 2 * HOP:
            node += 1
            along = int(signed16(s[TWIDDLES + node]))
            across = s[TWIDDLES + node] >> 16
            for i in range(half):  # unroll 1
                real = s[low + 2 * half + 2 * i]
                imaginary = s[low + 2 * half + 2 * i + 1]
                turned = (((real * along - imaginary * across) >> 11) + 1) >> 1
                imaginary = (((real * across + imaginary * along) >> 11) + 1) >> 1
                kept = s[low + 2 * i]
                s[low + 2 * half + 2 * i] = kept - turned
                s[low + 2 * i] = kept + turned
                kept = s[low + 2 * i + 1]
                s[low + 2 * half + 2 * i + 1] = kept - imaginary
                s[low + 2 * i + 1] = kept + imaginary
            low += 4 * half


@micropython.viper
def _backward(s: ptr32) -> object:  # out of line
    """Undoes `_forward`, but for a factor of 128."""
    node = HOP
    for stage in range(7):
        half = 1 << stage
        low = WORK + 2 * HOP
        while low > WORK:
            low -= 4 * half
            node -= 1
            along = int(signed16(s[TWIDDLES + node]))
            across = s[TWIDDLES + node] >> 16
            for i in range(half):  # unroll 1
                real = s[low + 2 * i] - s[low + 2 * half + 2 * i]
                s[low + 2 * i] += s[low + 2 * half + 2 * i]
                imaginary = s[low + 2 * i + 1] - s[low + 2 * half + 2 * i + 1]
                s[low + 2 * i + 1] += s[low + 2 * half + 2 * i + 1]
                s[low + 2 * half + 2 * i] = (((real * along + imaginary * across) >> 11) + 1) >> 1
                turned = (((imaginary * along - real * across) >> 11) + 1) >> 1
                s[low + 2 * half + 2 * i + 1] = turned


@micropython.viper
def pack_band(s: ptr32, exponent: int, tile: int) -> object:  # out of line
    """From BAND, whose values are less than 2^29."""
    sizes = 0
    for i in range(2 * BAND_BINS):  # unroll 16
        sizes |= s[BAND + i] ^ (s[BAND + i] >> 31)
    up = 29 - int(bit_length(sizes))
    for i in range(BAND_BINS):  # unroll 8
        real = ((s[BAND + i] << up >> 16) + 1) >> 1
        imaginary = ((s[BAND + BAND_BINS + i] << up >> 16) + 1) >> 1
        s[tile + TILE_BINS + i] = int(paired(real, imaginary))
    s[tile + TILE_EXPONENT] = exponent + 17 - up if sizes else EMPTY_EXPONENT
    s[tile + TILE_POWER] = int(tile_power(s, tile))


@micropython.viper
def tile_power(s: ptr32, tile: int) -> int:  # out of line
    total = 0
    for i in range(BAND_BINS):  # unroll 8
        total += int(squared_size(s[tile + TILE_BINS + i]))
    if not total:
        return _NOTHING
    return int(log_of(total)) + ((2 * s[tile + TILE_EXPONENT] - 3) << 16)


@micropython.viper
def fit_frame(s: ptr32) -> int:  # out of line
    """Scales WORK, whose values are within 2^22, for the FFT. Returns the exponent."""
    total = 0
    for i in range(2 * HOP):  # unroll 4
        total += s[WORK + i] ^ (s[WORK + i] >> 31)
    bits = int(bit_length((total + 2 * HOP) >> 1)) + 1
    up = 31 - bits
    for i in range(2 * HOP):  # unroll 4
        s[WORK + i] = ((s[WORK + i] << up >> 12) + 1) >> 1
    return bits - 18


@micropython.viper
def to_spectrum(s: ptr32, exponent: int, first: int, stride: int) -> object:  # out of line
    """From the fitted frame in WORK, to 16 tiles."""
    _forward(s)
    for band in range(BANDS):
        for i in range(BAND_BINS // 2):  # unroll 1
            place = s[PLACES + 4 * band + i]
            s[BAND + 2 * i] = s[WORK + place]
            s[BAND + BAND_BINS + 2 * i] = 0 - s[WORK + 1 + place]
            s[BAND + 2 * i + 1] = s[_WORK_LAST - place]
            s[BAND + BAND_BINS + 2 * i + 1] = s[_WORK_LAST + 1 - place]
        pack_band(s, exponent, first + band * stride)


@micropython.viper
def mean_power(s: ptr32, first: int) -> int:  # out of line
    """The logarithm of the mean power of a spectrum that has just been packed."""
    total = _NOTHING
    for band in range(BANDS):
        total = int(log_sum(total, s[first + band * TILE + TILE_POWER]))
    return total - (4 << 16)


@micropython.viper
def to_frame(s: ptr32, first: int, stride: int, stale: int) -> int:  # out of line
    """From 16 tiles to WORK. Returns the exponent. `stale` tiles have outlived their powers."""
    sizes = _NOTHING
    for band in range(BANDS):
        tile = first + band * stride
        power = int(tile_power(s, tile)) if stale else s[tile + TILE_POWER]
        sizes = int(log_sum(sizes, power >> 1))
    exponent = (sizes >> 16) - 14
    for band in range(BANDS):
        tile = first + band * stride
        up = int(clamp(s[tile + TILE_EXPONENT] - exponent + 1, 0, 20))
        down = int(clamp(exponent - s[tile + TILE_EXPONENT] - 1, 0, 31))
        for i in range(BAND_BINS // 2):  # unroll 1
            place = s[PLACES + 4 * band + i]
            pair = s[tile + TILE_BINS + 2 * i]
            s[WORK + place] = ((int(signed16(pair)) << up >> down) + 1) >> 1
            s[WORK + 1 + place] = 0 - ((((pair >> 16) << up >> down) + 1) >> 1)
            pair = s[tile + TILE_BINS + 2 * i + 1]
            s[_WORK_LAST - place] = ((int(signed16(pair)) << up >> down) + 1) >> 1
            s[_WORK_LAST + 1 - place] = (((pair >> 16) << up >> down) + 1) >> 1
    _backward(s)
    return exponent - 7
