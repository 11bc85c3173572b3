"""Canceller: takes a filter's output from d as it came, behind a bulk delay and a loudness guard.

Samples reach the filter in runs that end at each tick of 32 samples, where control.py restrains
the filter for the next tick. Ticks count samples, so the caller's blocks change no result.

Squares are at most 2^30, and a tick sums 32nds of them. The guard's credit has an exponent that
keeps it under 2^29. So nothing overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import part, state_of
from .arguments import block_length, check_family, pass_through, sample
from .centring import centre_on, d_centre, is_centred, recentre, review_window, x_centre
from .control import decide, run_length
from .fixed import clamp, saturate, signed16

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat fixed.py and control.py.
_FAMILY = const(0)
_FROZEN = const(1)
_BUSY = const(1 << 16)
_TICK = const(32)
_REVIEW = const(128)
_SILENCE = const(32)
_DELAY = const(3)
_X_TOTAL = const(10)
_D_TOTAL = const(11)
_E_TOTAL = const(12)
_X_SUM = const(13)
_D_SUM = const(14)
_E_SUM = const(15)
_DE_SUM = const(16)
_PACE = const(21)
_LIMIT = const(22)
_DAMPING = const(23)
_DISCOUNT = const(24)
_MUTE = const(34)
_AGE = const(36)

CANCELLER = const(0x400)  # the family's number

# State, after centring.py's
LINE_AT = const(51)  # the oldest sample in the delay line
ORIGIN = const(52)  # a delayed d waits less this, so that an empty line holds its first sample
CREDIT = const(53)  # energy that the output may yet spend, in units of 2^CREDIT_BITS
CREDIT_BITS = const(54)
SLOTS = const(55)

# The tuple `_afir_parts`
_X_BUFFER = const(0)
_D_BUFFER = const(1)
LINE = const(2)
_FILTER_STATE = const(3)
_FILTER_KERNEL = const(4)
_FILTER_RESET = const(5)

_MOST_CREDIT = const(1 << 29)


@micropython.viper
def _centre(
    s: ptr32, source: ptr16, start: int, to: ptr16, count: int, centre: int, slot: int
) -> int:  # out of line
    """Adds to a total, which takes no account of saturation. Returns the sum of squares over 32."""
    total = 0
    power = 0
    for i in range(count):  # unroll 1
        centred = int(signed16(source[start + i])) - centre
        total += centred
        centred = int(saturate(centred))
        to[i] = centred
        power += centred * centred >> 5
    s[slot] += total
    return power


@micropython.viper
def _delay(
    s: ptr32, line: ptr16, length: int, source: ptr16, to: ptr16, start: int, count: int
) -> int:  # out of line
    """Returns the sum of the delayed samples' squares over 32."""
    at = s[LINE_AT]
    power = 0
    for i in range(count):  # unroll 1
        older = int(signed16(line[at] + s[ORIGIN]))
        line[at] = int(signed16(source[start + i] - s[ORIGIN]))
        to[start + i] = older
        power += older * older >> 5
        at += 1
        if at == length:  # rarely
            at = 0
    s[LINE_AT] = at
    return power


@micropython.viper
def _guarded(s: ptr32, d: int, error: int) -> int:
    """The output may spend 17/16 of d's energy, and where it would overspend is d."""
    earned = d * d
    left = ((earned + (earned >> 4) - error * error) >> s[CREDIT_BITS]) + s[CREDIT]
    if left >> 29:  # rarely
        if left < 0:
            error = d
            left = (earned >> 4 >> s[CREDIT_BITS]) + s[CREDIT]
        if left > _MOST_CREDIT:
            left = _MOST_CREDIT
    s[CREDIT] = left
    return error


@micropython.viper
def _take_away(
    s: ptr32, errors: ptr16, centred: ptr16, whole: ptr16, e: ptr16, start: int, count: int
) -> object:  # out of line
    """`whole` is d as it came."""
    for i in range(count):  # unroll 1
        error = int(signed16(errors[i]))
        d = int(signed16(centred[i]))
        s[_E_TOTAL] += error
        s[_E_SUM] += error * error >> 5
        s[_DE_SUM] += d * error >> 5
        error += ((d - error) * s[_DISCOUNT] + 128) >> 8
        error = int(_guarded(s, d, error)) - d
        e[start + i] = int(saturate(int(signed16(whole[start + i])) + error))


@micropython.viper
def _carry_credit(s: ptr32) -> object:
    """A filter that is in doubt may carry over only four samples' worth."""
    credit = s[CREDIT] - (s[CREDIT] >> 2)
    if s[_DISCOUNT] or s[_MUTE]:
        power = int(clamp(int(clamp(s[_E_SUM], 0, s[_D_SUM])), 0, 1 << 26))
        credit = int(clamp(credit, 0, (power + _SILENCE) << 2 >> s[CREDIT_BITS]))
    if credit >> 27:
        credit >>= 2
        s[CREDIT_BITS] += 2
    elif s[CREDIT_BITS] and credit >> 24 == 0:
        credit <<= 1
        s[CREDIT_BITS] -= 1
    s[CREDIT] = credit


@micropython.viper
def _end_tick(s: ptr32, parts: object) -> object:  # out of line
    filter_state = ptr32(part(parts, _FILTER_STATE))
    diverged = int(decide(s, filter_state[_FROZEN]))
    _carry_credit(s)
    recentre(s, s[_MUTE])
    if not s[_AGE]:
        review_window(s)
    for slot in range(_X_TOTAL, _DE_SUM + 1):
        s[slot] = 0
    if diverged:
        reset = part(parts, _FILTER_RESET)
        reset()


@micropython.viper
def _filter(s: ptr32, parts: object, count: int) -> object:
    state = part(parts, _FILTER_STATE)
    x = part(parts, _X_BUFFER)
    d = part(parts, _D_BUFFER)
    run = part(parts, _FILTER_KERNEL)
    run(state, x, d, count, s[_PACE], s[_LIMIT], s[_DAMPING])


@micropython.viper
def _cancel(
    s: ptr32, parts: object, x: ptr16, d: ptr16, e: ptr16, at: int, end: int
) -> object:  # out of line
    delay = s[_DELAY]
    xs = ptr16(part(parts, _X_BUFFER))
    ds = ptr16(part(parts, _D_BUFFER))
    while at < end:
        if not (s[_AGE] | int(is_centred(s))):  # rarely
            centre_on(s, int(signed16(x[at])), int(signed16(d[at])))
            if delay < 0:
                s[ORIGIN] = int(signed16(d[at]))
        count = int(run_length(s, x, d, at, end))
        x_power = int(_centre(s, x, at, xs, count, int(x_centre(s)), _X_TOTAL))
        whole = d
        if delay > 0:
            x_power = int(_delay(s, ptr16(part(parts, LINE)), delay, xs, xs, 0, count))
        elif delay:
            _delay(s, ptr16(part(parts, LINE)), 0 - delay, d, e, at, count)
            whole = e
        s[_X_SUM] += x_power
        s[_D_SUM] += int(_centre(s, whole, at, ds, count, int(d_centre(s)), _D_TOTAL))
        _filter(s, parts, count)
        _take_away(s, xs, ds, whole, e, at, count)
        at += count
        age = (s[_AGE] + count) & (_REVIEW - 1)
        s[_AGE] = age
        if age & (_TICK - 1) == 0:
            _end_tick(s, parts)


@micropython.viper
def process(self: object, x: object, d: object, e: object) -> object:
    s = ptr32(state_of(self))
    check_family(s, CANCELLER)
    count = int(block_length(x, d, e))
    if s[_FAMILY] & _BUSY:
        pass_through(ptr16(d), ptr16(e), count)
    else:
        _cancel(s, self._afir_parts, ptr16(x), ptr16(d), ptr16(e), 0, count)


@micropython.viper
def step(self: object, x: object, d: object) -> int:
    """The sample waits just beyond the tick's buffers."""
    s = ptr32(state_of(self))
    check_family(s, CANCELLER)
    parts = self._afir_parts
    xs = ptr16(part(parts, _X_BUFFER))
    ds = ptr16(part(parts, _D_BUFFER))
    xs[_TICK] = int(sample(x))
    ds[_TICK] = int(sample(d))
    if not s[_FAMILY] & _BUSY:
        _cancel(s, parts, xs, ds, ds, _TICK, _TICK + 1)
    return int(signed16(ds[_TICK]))
