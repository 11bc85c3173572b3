"""Canceller: DC blocking, a bulk delay, step control and the loudness guard, around a filter.

Samples reach the filter in runs that end at each tick of 32 samples, where `_decide` restrains
the filter for the next tick. Ticks count samples, so the caller's blocks change no result.

Offsets are Q14, powers LSB^2 (at most 2^30) and the uncertainty Q28. Products and ratios of
those go through 15-bit mantissas and saturate at 2^29, so nothing overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import state_of
from .arguments import block_length, check_family, pass_through, sample
from .fixed import bit_length, clamp, larger, magnitude, root_bound, saturate, shifted, signed16

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat fixed.py.
_FAMILY = const(0)
_FROZEN = const(1)
_BUSY = const(1 << 16)
_FULL_PACE = const(512)

CANCELLER = const(0x400)  # the family's number

# Settings
TAPS = const(2)
DELAY = const(3)  # of x; a negative one delays d
DECAY = const(4)  # the uncertainty that NLMS removes in a tick at full step, Q16; else 0
SMOOTHING = const(5)  # log2 of the ticks that the filter spans
SETTINGS_END = const(6)

# State
AGE = const(6)  # samples so far; from _DC_WINDOW on, only its place in the review is kept
X_OFFSET = const(7)
D_OFFSET = const(8)
LINE_AT = const(9)
HOLD = const(10)  # samples until a clipped x has left the filter
PACE = const(11)  # how the filter is restrained in this tick: a factor on its step,
LIMIT = const(12)  # the largest error that it learns from,
DAMPING = const(13)  # and what NLMS adds to beta
UNCERTAINTY = const(14)  # the weight error's expected squared length
CREDIT = const(15)  # energy that the output may yet spend, in units of 2^CREDIT_BITS
CREDIT_BITS = const(16)
X_POWER = const(17)  # over the filter's length
E_POWER = const(18)  # rises at once, falls over four ticks
PATH_POWER = const(19)  # the square of the path's gain, Q14
WORSE_REVIEWS = const(20)
X_SUM = const(21)  # this tick's means of x^2, d^2, e^2 and d e, so far
D_SUM = const(22)
E_SUM = const(23)
DE_SUM = const(24)
SLOW_X = const(25)  # the same over 32 ticks
SLOW_D = const(26)
SLOW_E = const(27)
SLOW_DE = const(28)
SLOTS = const(29)

TICK = const(32)
_REVIEW = const(128)  # samples between looks at the slow powers
UNCERTAIN = const(1 << 28)
_DC_WINDOW_BITS = const(9)
_DC_WINDOW = const(1 << _DC_WINDOW_BITS)
_SILENCE = const(32)
_DRIFT_FLOOR_Q14 = const(164)  # 0.01: even a path of no gain may change
_COHERENT_Q14 = const(4096)  # 0.25
_MOST_CREDIT = const(1 << 29)


@micropython.viper
def _block_dc(s: ptr32, source: ptr16, start: int, to: ptr16, count: int, slot: int) -> object:
    """The window grows from one sample, so that a large offset is gone at once."""
    window_bits = _DC_WINDOW_BITS
    if s[AGE] < _DC_WINDOW:
        window_bits = int(bit_length(s[AGE]))
    offset = s[slot]  # half an LSB high, so that its top bits are rounded
    for i in range(count):  # unroll 4
        sample = int(signed16(source[start + i]))
        offset += ((sample << 14) + 8192 - offset) >> window_bits
        to[i] = int(saturate(sample - (offset >> 14)))
    s[slot] = offset


@micropython.viper
def _delay(s: ptr32, line: ptr16, length: int, samples: ptr16, count: int) -> object:  # out of line
    at = s[LINE_AT]
    for i in range(count):  # unroll 1
        older = line[at]
        line[at] = samples[i]
        samples[i] = older
        at += 1
        if at == length:
            at = 0
    s[LINE_AT] = at


@micropython.viper
def _run_length(s: ptr32, x: ptr16, start: int, left: int) -> int:  # out of line
    """Samples up to the next tick, change of DC window or clipped x, which holds the filter."""
    age = s[AGE]
    most = TICK - (age & (TICK - 1))
    if age < TICK:
        most = int(larger((1 << int(bit_length(age))) - age, 1))
    most = int(clamp(left, 0, most))
    count = 0
    while count < most:
        if (x[start + count] + 32769) & 65534 == 0:  # 32767 or -32768
            if count and s[PACE]:
                return count
            s[HOLD] = int(larger(s[DELAY], 0)) + s[TAPS] + TICK
            s[PACE] = 0
        count += 1
    return count


@micropython.viper
def _add_products(s: ptr32, first: ptr16, second: ptr16, count: int, slot: int) -> object:
    total = 0
    for i in range(count):  # unroll 4
        total += int(signed16(first[i])) * int(signed16(second[i])) >> 5
    s[slot] += total


@micropython.viper
def _add_power(s: ptr32, samples: ptr16, count: int, slot: int) -> object:  # out of line
    _add_products(s, samples, samples, count, slot)


@micropython.viper
def _guard(
    s: ptr32, errors: ptr16, d: ptr16, e: ptr16, start: int, count: int
) -> object:  # out of line
    """The output may spend 17/16 of d's energy. An error that would overspend gives way to d."""
    for i in range(count):  # unroll 2
        error = int(signed16(errors[i]))
        wanted = int(signed16(d[i]))
        e[start + i] = error
        earned = wanted * wanted
        left = ((earned + (earned >> 4) - error * error) >> s[CREDIT_BITS]) + s[CREDIT]
        if left >> 29:
            if left < 0:
                e[start + i] = wanted
                left = (earned >> 4 >> s[CREDIT_BITS]) + s[CREDIT]
            if left > _MOST_CREDIT:
                left = _MOST_CREDIT
        s[CREDIT] = left


@micropython.viper
def _product(first: int, second: int, down: int) -> int:  # out of line
    """first * second / 2^down, for numbers that are not negative."""
    first_excess = int(larger(int(bit_length(first)) - 15, 0))
    second_excess = int(larger(int(bit_length(second)) - 15, 0))
    product = (first >> first_excess) * (second >> second_excess)
    return int(shifted(product, down - first_excess - second_excess))


@micropython.viper
def _ratio(numerator: int, denominator: int, up: int) -> int:  # out of line
    """numerator * 2^up / denominator to 9 bits, for a positive denominator."""
    numerator_room = 31 - int(bit_length(numerator))
    denominator_room = 31 - int(bit_length(denominator))
    quotient = (numerator << numerator_room) // (denominator << denominator_room >> 10)
    return int(shifted(quotient, 10 + numerator_room - denominator_room - up))


@micropython.viper
def _measure(s: ptr32) -> object:
    """Closes a tick's books."""
    credit = s[CREDIT] - (s[CREDIT] >> 2)
    if credit >> 27:
        credit >>= 2
        s[CREDIT_BITS] += 2
    elif s[CREDIT_BITS] and credit >> 24 == 0:
        credit <<= 1
        s[CREDIT_BITS] -= 1
    s[CREDIT] = credit
    s[X_POWER] += (s[X_SUM] - s[X_POWER]) >> s[SMOOTHING]
    s[E_POWER] = int(larger(s[E_SUM] - 1, s[E_POWER] + ((s[E_SUM] - s[E_POWER]) >> 2)))
    for i in range(4):  # unroll 1
        s[SLOW_X + i] += (s[X_SUM + i] - s[SLOW_X + i] + 16) >> 5
        s[X_SUM + i] = 0
    s[HOLD] = int(larger(s[HOLD] - TICK, 0))


@micropython.viper
def _review(s: ptr32) -> int:  # out of line
    """Notices a changed path. Returns 1 if the filter has diverged. Powers here are quartered."""
    x = (s[SLOW_X] + _SILENCE) >> 2
    d = (s[SLOW_D] + _SILENCE) >> 2
    e = (s[SLOW_E] + _SILENCE) >> 2
    both = (s[SLOW_DE] + _SILENCE) >> 2
    output = int(clamp(d + e - 2 * both, 0, 1 << 29)) + (_SILENCE >> 2)
    s[PATH_POWER] = int(clamp(int(_ratio(output, x, 14)), 0, 16 << 14))

    # None of a wanted signal follows the output, but what is left of an echo does.
    cross = int(magnitude(both - e))
    coherence = int(_product(int(_ratio(cross, e, 14)), int(_ratio(cross, output, 14)), 14))
    noise = int(_ratio(e, x, 20))
    least = int(clamp(noise, 0, UNCERTAIN >> 9))  # enough to give an output, should a path appear
    if coherence > _COHERENT_Q14:
        least = int(clamp(int(_product(int(clamp(coherence, 0, 16384)), noise, 6)), 0, UNCERTAIN))
    s[UNCERTAINTY] = int(larger(s[UNCERTAINTY], least))

    s[WORSE_REVIEWS] += 1
    if e <= 3 * d:
        s[WORSE_REVIEWS] = 0
    if s[WORSE_REVIEWS] < 2 + (s[TAPS] >> 6):
        return 0
    s[E_POWER] = s[SLOW_D]
    s[SLOW_E] = s[SLOW_D]
    s[SLOW_DE] = s[SLOW_D]
    s[UNCERTAINTY] = UNCERTAIN
    s[WORSE_REVIEWS] = 0
    return 1


@micropython.viper
def _decide(s: ptr32, frozen: int) -> int:  # out of line
    """Restrains the filter by the share of the error that x explains. 1 asks for its reset."""
    _measure(s)
    if s[HOLD] or s[X_POWER] < _SILENCE or frozen:
        s[PACE] = 0
        return 0

    diverged = 0
    if s[AGE] & (_REVIEW - 1) == 0:
        diverged = int(_review(s))

    uncertainty = s[UNCERTAINTY]
    e_power = int(clamp(s[E_POWER] + _SILENCE, 0, 1 << 29))
    explained = int(_product(uncertainty, s[X_POWER] >> 1, 27))
    share = int(_ratio(explained, (explained + e_power) - (explained >> 29), 15))
    if s[DECAY]:
        uncertainty -= int(_product(uncertainty, int(clamp(share, 0, 32767)) * s[DECAY], 31))
    else:  # how fast it learns depends on the signal, so only the error is evidence
        evident = int(_ratio(e_power, s[X_POWER] >> 1, 31))
        uncertainty = int(clamp(uncertainty + (uncertainty >> 7), 0, evident))
    drift = s[PATH_POWER] + _DRIFT_FLOOR_Q14
    uncertainty = int(clamp(uncertainty + drift, 0, UNCERTAIN))
    s[UNCERTAINTY] = uncertainty

    s[LIMIT] = int(clamp(int(root_bound(e_power)) << 2, 0, 32767))
    s[PACE] = _FULL_PACE
    if s[DECAY]:
        damping = int(_product(int(_ratio(e_power, uncertainty, 18)), s[TAPS], 0))
        s[DAMPING] = int(clamp(damping, 0, 1 << 28))
    else:
        s[PACE] = int(clamp((share + 16) >> 5, 0, _FULL_PACE))
    return diverged


@micropython.viper
def _cancel(
    s: ptr32, owner: object, x: ptr16, d: ptr16, e: ptr16, total: int
) -> object:  # out of line
    if s[_FAMILY] & _BUSY:
        pass_through(d, e, total)
        return
    delay = s[DELAY]
    state = owner._afir_filter_state
    x_buffer = owner._afir_x
    d_buffer = owner._afir_d
    xs = ptr16(owner._afir_x)
    ds = ptr16(owner._afir_d)
    done = 0
    while done < total:
        count = int(_run_length(s, x, done, total - done))
        _block_dc(s, x, done, xs, count, X_OFFSET)
        _block_dc(s, d, done, ds, count, D_OFFSET)
        if delay > 0:
            _delay(s, ptr16(owner._afir_line), delay, xs, count)
        elif delay:
            _delay(s, ptr16(owner._afir_line), 0 - delay, ds, count)
        _add_power(s, xs, count, X_SUM)
        _add_power(s, ds, count, D_SUM)
        owner._afir_run(state, x_buffer, d_buffer, count, s[PACE], s[LIMIT], s[DAMPING])
        _add_power(s, xs, count, E_SUM)
        _add_products(s, ds, xs, count, DE_SUM)
        _guard(s, xs, ds, e, done, count)
        done += count
        age = s[AGE] + count
        s[AGE] = age
        if age & (TICK - 1) == 0:
            if age == _DC_WINDOW + _REVIEW:
                s[AGE] = _DC_WINDOW
            filter_state = ptr32(owner._afir_filter_state)
            if int(_decide(s, filter_state[_FROZEN])):
                owner._afir_reset()


@micropython.viper
def process(self: object, x: object, d: object, e: object) -> object:
    s = ptr32(state_of(self))
    check_family(s, CANCELLER)
    count = int(block_length(x, d, e))
    _cancel(s, self, ptr16(x), ptr16(d), ptr16(e), count)


@micropython.viper
def step(self: object, x: object, d: object) -> int:
    s = ptr32(state_of(self))
    check_family(s, CANCELLER)
    xs = ptr16(self._afir_x)
    ds = ptr16(self._afir_d)
    xs[0] = int(sample(x))
    ds[0] = int(sample(d))
    _cancel(s, self, xs, ds, ds, 1)
    return int(signed16(ds[0]))
