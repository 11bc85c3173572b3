"""EchoCanceller: gathers a hop of 128 samples, and takes the echo out of it.

The filter sees x and d less their offsets and with their highs lifted, u[n] - 7/8 u[n-1], in Q4 and
so within 2^20. Its estimate is held within 2^21. What is to be taken away has that lift undone, and
is then subtracted from d as it came.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import state_of
from .arguments import block_length, check_family, sample
from .echo_filter import estimate_band, learn_band, newest, remember, tidy
from .echo_suppressor import suppress
from .echo_watch import activity, doubt, drift_shown, note_energies, prior
from .fixed import bit_length, clamp, larger, magnitude, rounded_quotient, saturate, signed16
from .logs import log_of, log_sum, power_of
from .spectra import fit_frame, make_tables, mean_power, to_frame, to_spectrum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat those of the modules before it.
_FAMILY = const(0)
_FROZEN = const(1)
_BUSY = const(1 << 16)
_OCTAVE = const(1 << 16)
_NOTHING = const(-100 << 16)
_HOP = const(128)
_BANDS = const(16)
_TILE_EXPONENT = const(0)
_TILE_POWER = const(1)
_TILE = const(10)
_EMPTY_EXPONENT = const(-50)
_WORK = const(56)
_PARTITIONS = const(3)
_HISTORY_AT = const(4)
_WEIGHTS_AT = const(5)
_NEWEST = const(32)
_ECHO_SPECTRUM = const(632)
_ERROR_SPECTRUM = const(792)
_BAND_NOISES = const(1096)
_TILE_UNCERTAINTY = const(10)
_WEIGHT_TILE = const(12)
_PARTITION = const(192)
_LEFTOVERS = const(1160)
_SUPPRESSOR_END = const(1672)

ECHO = const(0x900)  # the family's number

# Settings
SUPPRESSES = const(6)
BULK_DELAY = const(7)  # of x or, if it is negative, of d

# State
FILLED = const(41)  # samples of this hop
HOPS = const(42)  # so far, up to _OFFSET_HOPS
MUTE_HOLD = const(43)  # hops for which it will not learn
MUTED_HOPS = const(44)
MUTED_ENERGY = const(45)  # d's, as a logarithm
LAST_TAKEN = const(46)  # Q4
X_LEVELS = const(47)
D_LEVELS = const(49)
LINE_STARTED = const(51)
LINE_ORIGIN = const(52)  # the line holds samples less its first, and so starts full of that one
LINE_OLDEST = const(53)

# In each pair of levels
_OFFSET = const(0)  # Q13
_LAST = const(1)  # sample

# Hops of samples
EARLIER_X = const(_SUPPRESSOR_END)  # lifted
NEW_X = const(EARLIER_X + _HOP)
NEW_D = const(NEW_X + _HOP)  # each takes the place of an output
EARLIER_D = const(NEW_D + _HOP)
TAKEN = const(EARLIER_D + _HOP)
FIXED_SLOTS = const(TAKEN + _HOP)
_HEARD = const(NEW_X)  # d, lifted, once x has been used

_OFFSET_HOPS = const(128)
_MOST_ESTIMATE = const(1 << 21)
_HOLD_HOPS = const(32)
_MOST_MUTED_HOPS = const(1024)
_LEAST_SHARE = const(-8 << 16)  # over all bands; below it, tidying would add more than it mends


@micropython.viper
def start(state: object) -> object:
    """Leaves all but the settings as new."""
    s = ptr32(state)
    end = s[_WEIGHTS_AT] + s[_PARTITIONS] * _PARTITION
    for slot in range(_NEWEST, end):
        s[slot] = 0
    make_tables(s)
    for band in range(_BANDS):
        s[_BAND_NOISES + band] = _NOTHING
        for partition in range(s[_PARTITIONS]):
            x = s[_HISTORY_AT] + (partition * _BANDS + band) * _TILE
            w = s[_WEIGHTS_AT] + partition * _PARTITION + band * _WEIGHT_TILE
            s[x + _TILE_EXPONENT] = _EMPTY_EXPONENT
            s[w + _TILE_EXPONENT] = _EMPTY_EXPONENT
            s[x + _TILE_POWER] = _NOTHING
            s[w + _TILE_POWER] = _NOTHING
            s[w + _TILE_UNCERTAINTY] = int(prior(partition))
    for i in range(2 * _HOP):  # and PASSED
        s[_LEFTOVERS + i] = _NOTHING


@micropython.viper
def _lift(s: ptr32, levels: int, source: int, target: int) -> int:  # out of line
    """The offset is the mean of all hops so far, up to 128. Returns whether a sample differed."""
    total = 0
    varies = 0
    last = s[source + 0]  # a bare `source` would break a rule of docs/builds.md
    for i in range(_HOP):  # unroll 4
        total += s[source + i]
        varies |= s[source + i] ^ last
    if s[HOPS] > 1:
        last = s[levels + _LAST]
    offset = s[levels + _OFFSET]
    offset += int(rounded_quotient((total << 6) - offset, s[HOPS]))
    s[levels + _OFFSET] = offset
    offset = (offset + 2048) >> 12
    for i in range(_HOP):  # unroll 4
        value = s[source + i]
        s[target + i] = 16 * value - 14 * last - offset
        last = value
    s[levels + _LAST] = last
    return varies


@micropython.viper
def _excess_bits(s: ptr32, first: int) -> int:  # out of line
    """Of a hop's largest value, over 11."""
    sizes = 0
    for i in range(_HOP):  # unroll 4
        sizes |= s[first + i] ^ (s[first + i] >> 31)
    return int(larger(int(bit_length(sizes)) - 11, 0))


@micropython.viper
def _overlap(s: ptr32, down: int, other: int, other_down: int) -> int:  # out of line
    """The logarithm of the size of the dot product of d and another hop, in LSB^2.

    Each is shifted down by its excess bits.
    """
    total = 0
    for i in range(_HOP):  # unroll 4
        total += (s[_HEARD + i] >> down) * (s[other + i] >> other_down)
    return int(log_of(int(magnitude(total)))) + ((down + other_down - 8) << 16)


@micropython.viper
def _is_muted(s: ptr32, varies: int, heard: int, error: int, excess: int) -> int:
    """A d that is flat, or far under the estimate and unlike it, would unlearn a good path."""
    faint = int(error > heard + 4 * _OCTAVE)
    unlike = 0
    if faint and varies:
        overlap = int(_overlap(s, excess, TAKEN, int(_excess_bits(s, TAKEN))))
        unlike = int(2 * overlap < heard + error - _OCTAVE)
    if not varies:
        s[MUTE_HOLD] = _HOLD_HOPS
        s[MUTED_ENERGY] = heard
    elif unlike:
        s[MUTED_HOPS] = int(clamp(s[MUTED_HOPS] + 1, 0, _MOST_MUTED_HOPS))
        s[MUTE_HOLD] = _HOLD_HOPS if s[MUTED_HOPS] < _MOST_MUTED_HOPS else 0
        s[MUTED_ENERGY] = heard
    elif faint or heard > s[MUTED_ENERGY] + 4 * _OCTAVE:
        s[MUTE_HOLD] = 0
    elif s[MUTE_HOLD]:
        s[MUTE_HOLD] -= 1
    if error < heard - _OCTAVE:
        s[MUTED_HOPS] = 0
    return s[MUTE_HOLD]


@micropython.viper
def _estimate(s: ptr32) -> object:  # out of line
    """Fills TAKEN, and the spectra of the echo and of the error."""
    for band in range(_BANDS):
        estimate_band(s, band)
    exponent = int(to_frame(s, _ECHO_SPECTRUM, _TILE, 0)) + 4
    up = int(clamp(exponent + 1, 0, 12))
    down = int(clamp(-1 - exponent, 0, 31))
    for i in range(_HOP):  # unroll 1
        echo = ((s[_WORK + 2 * i + 1] << up >> down) + 1) >> 1
        s[TAKEN + i] = int(clamp(echo, 0 - _MOST_ESTIMATE, _MOST_ESTIMATE))
        s[_WORK + 2 * i] = 0
        s[_WORK + 2 * i + 1] = s[_HEARD + i] - s[TAKEN + i]
    to_spectrum(s, int(fit_frame(s)) - 4, _ERROR_SPECTRUM, _TILE)


@micropython.viper
def _learn(s: ptr32, heard: int, error: int) -> object:
    far = int(log_sum(int(mean_power(s, int(newest(s)))) - _OCTAVE, 0))
    novelty = int(note_energies(s, far, heard, error))
    drift = int(drift_shown(s))
    share = _NOTHING
    for band in range(_BANDS):
        share = int(log_sum(share, int(learn_band(s, band, drift))))
    doubt(s, novelty)
    if share > _LEAST_SHARE:
        tidy(s, int(activity(s)))


@micropython.viper
def _end_hop(s: ptr32) -> object:  # out of line
    if s[HOPS] < _OFFSET_HOPS:
        s[HOPS] += 1
    _lift(s, X_LEVELS, NEW_X, NEW_X)
    for i in range(_HOP):  # unroll 1
        s[_WORK + 2 * i] = s[EARLIER_X + i]
        s[_WORK + 2 * i + 1] = s[NEW_X + i]
        s[EARLIER_X + i] = s[NEW_X + i]
    remember(s, int(fit_frame(s)) - 4)
    varies = int(_lift(s, D_LEVELS, NEW_D, _HEARD))
    _estimate(s)

    excess = int(_excess_bits(s, _HEARD))
    heard = int(log_sum(int(_overlap(s, excess, _HEARD, excess)), 0))
    error = int(log_sum(int(mean_power(s, _ERROR_SPECTRUM)), 0))
    if not s[_FROZEN] and not int(_is_muted(s, varies, heard, error, excess)):
        _learn(s, heard, error)

    # An estimate that more than doubles the hop's energy is wrong, and less of it is used.
    used = int(power_of(int(clamp(2 * (heard - error + _OCTAVE), _NOTHING, 0)) + 9 * _OCTAVE))
    for i in range(_HOP):  # unroll 1
        s[TAKEN + i] = (s[TAKEN + i] * used + 256) >> 9
        s[_HEARD + i] -= s[TAKEN + i]
    if s[SUPPRESSES]:
        suppress(s, _HEARD, TAKEN)
        for i in range(_HOP):  # unroll 1
            s[NEW_D + i], s[EARLIER_D + i] = s[EARLIER_D + i], s[NEW_D + i]
    taken = s[LAST_TAKEN]
    for i in range(_HOP):  # unroll 1
        taken += s[TAKEN + i] - ((taken + 4) >> 3)
        s[NEW_D + i] = int(saturate(s[NEW_D + i] - ((taken + 8) >> 4)))
    s[LAST_TAKEN] = taken


@micropython.viper
def _delayed(s: ptr32, line: ptr16, value: int) -> int:  # out of line
    if not s[LINE_STARTED]:
        s[LINE_STARTED] = 1
        s[LINE_ORIGIN] = value
    oldest = s[LINE_OLDEST]
    delayed = int(signed16(line[oldest] + s[LINE_ORIGIN]))
    line[oldest] = int(signed16(value - s[LINE_ORIGIN]))
    s[LINE_OLDEST] = oldest + 1 if oldest + 1 < int(magnitude(s[BULK_DELAY])) else 0
    return delayed


@micropython.viper
def _advance(s: ptr32, line: ptr16, x: int, d: int) -> int:
    if s[_FAMILY] & _BUSY:
        return d
    if s[BULK_DELAY] > 0:
        x = int(_delayed(s, line, x))
    elif s[BULK_DELAY]:
        d = int(_delayed(s, line, d))
    at = s[FILLED]
    output = s[NEW_D + at]
    s[NEW_X + at] = x
    s[NEW_D + at] = d
    s[FILLED] = (at + 1) & (_HOP - 1)
    if at == _HOP - 1:
        _end_hop(s)
    return output


@micropython.viper
def process(self: object, x: object, d: object, e: object) -> object:
    s = ptr32(state_of(self))
    check_family(s, ECHO)
    count = int(block_length(x, d, e))
    line = ptr16(self._afir_line)
    xs = ptr16(x)
    ds = ptr16(d)
    es = ptr16(e)
    for i in range(count):
        es[i] = int(_advance(s, line, int(signed16(xs[i])), int(signed16(ds[i]))))


@micropython.viper
def step(self: object, x: object, d: object) -> int:
    s = ptr32(state_of(self))
    check_family(s, ECHO)
    return int(_advance(s, ptr16(self._afir_line), int(sample(x)), int(sample(d))))
