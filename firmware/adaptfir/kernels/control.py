"""Canceller's decisions: how fast its filter learns, and how much of its output is used.

Powers are LSB^2 (at most 2^30), steps Q24 and the uncertainty Q28. Products and ratios of those go
through 15-bit mantissas and saturate at 2^29, so nothing overflows.
"""

# kernels stay in range

import micropython
from micropython import const

from .fixed import clamp, larger, magnitude, product, ratio, root_bound, signed16

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so this repeats fixed.py.
_FULL_PACE = const(512)

# Settings
TAPS = const(2)
DELAY = const(3)  # of x; a negative one delays d
SMOOTHING = const(4)  # log2 of the ticks that the filter spans
SPEED = const(5)  # at full pace the filter acts as NLMS would with this step,
X_ORDER = const(6)  # times x's rms to this power,
E_ORDER = const(7)  # over the error's rms to this power
DAMPED = const(8)  # the filter is NLMS, and is slowed through its beta
PROBE = const(9)  # the least share of the error taken to be x's, so that a new path shows; Q20
SETTINGS_END = const(10)

# This tick's sums of the centred x, d and e, and its means of x^2, d^2, e^2 and d e, so far
X_TOTAL = const(10)
D_TOTAL = const(11)
E_TOTAL = const(12)
X_SUM = const(13)
D_SUM = const(14)
E_SUM = const(15)
DE_SUM = const(16)
SLOW_X = const(17)  # those means over 32 ticks
SLOW_D = const(18)
SLOW_E = const(19)
SLOW_DE = const(20)

PACE = const(21)  # how the filter is restrained in this tick: a factor on its step,
LIMIT = const(22)  # the largest error that it learns from,
DAMPING = const(23)  # and what NLMS adds to beta
DISCOUNT = const(24)  # the share of the filter's output, y, that is not used; Q8
Y_EVIDENCE = const(25)  # y^2 and e y, each over the error's power, summed over 128 ticks; Q14
EY_EVIDENCE = const(26)
UNCERTAINTY = const(27)  # the weight error's expected squared length
X_POWER = const(28)  # over the filter's length
E_POWER = const(29)  # rises at once, falls over four ticks
PATH_POWER = const(30)  # the square of the path's gain, Q14
WORSE_REVIEWS = const(31)
HOLD = const(32)  # samples until a clipped x has left the filter
ALLOWANCE = const(33)  # samples for which clipping may yet hold it; learning earns them
MUTE = const(34)  # the quartered variance to which d has dropped; 0 while it is live
MUTE_TICKS = const(35)  # left until such a d is taken for a quieter path
AGE = const(36)  # samples since the last review
TICKS_LOST = const(37)  # to a mute, and not yet made up for
LAST_D = const(38)
REPEATS = const(39)  # of it, counted up to a tick
FLAT_TICKS = const(40)  # until a flat d is news again

TICK = const(32)
REVIEW = const(128)  # samples between looks at the slow powers
UNCERTAIN = const(1 << 28)  # the uncertainty when nothing is known
SILENCE = const(32)  # a power
_DRIFT_FLOOR_Q14 = const(164)  # 0.01: even a path of no gain may change
_COHERENT_Q14 = const(4096)  # 0.25
_LONGEST_CLIPPING = const(2048)
_LONGEST_MUTE_TICKS = const(8192)
_LONGEST_CATCH_UP_TICKS = const(512)
_PROVEN_Q14 = const(16 << 14)  # the evidence that makes an output proven,
_DOUBTED_Q8 = const(64)  # unless it is discounted this much
_PACE_BITS = const(9)
_HALF_STEP = const(1 << 23)
FLAT = const(3)  # repeats of one value in d that stop the filter until the next tick
_FLAT_MEMORY_TICKS = const(32)


@micropython.viper
def _clipping_reach(s: ptr32) -> int:
    return int(larger(s[DELAY], 0)) + s[TAPS] + TICK


@micropython.viper
def run_length(s: ptr32, x: ptr16, d: ptr16, start: int, end: int) -> int:  # out of line
    """Samples up to the next tick, or to where a clipped x or a flat d stops the filter.

    A d that is often flat is only coarse, and stops nothing.
    """
    stop = start + int(clamp(end - start, 0, TICK - (s[AGE] & (TICK - 1))))
    last = s[LAST_D]
    repeats = s[REPEATS]
    at = start
    while at < stop:
        value = int(signed16(d[at]))
        clipped = (x[at] + 32769) & 65534 == 0  # 32767 or -32768
        if value == last or clipped:  # rarely
            again = int(clamp(repeats + 1, 0, TICK)) * int(value == last)
            if (clipped and s[ALLOWANCE]) or (again == FLAT and not s[FLAT_TICKS]):
                if at > start and s[PACE]:
                    break
                s[PACE] = 0
            if clipped:
                s[HOLD] = int(_clipping_reach(s))
            if again == FLAT:
                s[FLAT_TICKS] = _FLAT_MEMORY_TICKS
            repeats = again
        else:
            repeats = 0
        last = value
        at += 1
    s[LAST_D] = last
    s[REPEATS] = repeats
    return at - start


@micropython.viper
def _output_power(dd: int, ee: int, de: int) -> int:  # out of line
    """Of y = d - e, quartered."""
    return int(clamp((dd >> 2) + (ee >> 2) - (de >> 1), 0, 1 << 29))


@micropython.viper
def _variance(power: int, total: int) -> int:  # out of line
    """Of a tick, quartered. The mean is rounded up, so that a constant has none."""
    mean = int(clamp(int(magnitude(total)) >> 6, 0, 32766)) + 1
    return int(larger(power - mean * mean, 0))


@micropython.viper
def _has_dropped(s: ptr32, d: int) -> int:
    """To 27 dB under a proven output, and 12 dB under what such an x has lately given."""
    output = int(_output_power(s[D_SUM], s[E_SUM], s[DE_SUM]))
    output = int(_variance(output, s[D_TOTAL] - s[E_TOTAL]))
    if s[REPEATS] == TICK:  # no live signal is that still, so a faint output will do
        return int(d < int(clamp(output, 0, SILENCE >> 1)))
    if d >= output >> 9 or s[DISCOUNT] >= _DOUBTED_Q8 or s[Y_EVIDENCE] < _PROVEN_Q14:
        return 0
    path_power = int(ratio(s[SLOW_D] + SILENCE, s[SLOW_X] + SILENCE, 20))
    return int(d < int(product(path_power, s[X_POWER], 26)))


@micropython.viper
def _is_muted(s: ptr32) -> int:
    """Whether d has dropped, and has not risen since."""
    d = int(_variance(s[D_SUM] >> 2, s[D_TOTAL])) + (SILENCE >> 2)
    if d >> 3 >= s[MUTE]:
        s[MUTE] = 0
    if s[MUTE] > SILENCE:  # a d that is not silent may hold a quieter path
        s[MUTE_TICKS] -= 1
        if s[MUTE_TICKS] <= 0:
            s[MUTE] = 0
            s[SLOW_D] = 0
    elif not s[MUTE]:
        if int(_has_dropped(s, d)):
            s[MUTE] = d
            s[MUTE_TICKS] = _LONGEST_MUTE_TICKS
    return s[MUTE]


@micropython.viper
def _weigh_output(s: ptr32) -> object:
    """Least squares of d on y, with most weight on quiet ticks. Weight noise is in y, not in d."""
    power = int(_output_power(s[D_SUM], s[E_SUM], s[DE_SUM]))
    scale = int(larger((s[E_POWER] + SILENCE) >> 2, power >> 8))
    cross = (s[DE_SUM] >> 2) - (s[E_SUM] >> 2)
    share = int(ratio(int(magnitude(cross)), scale, 14))
    s[EY_EVIDENCE] += (share if cross > 0 else 0 - share) - (s[EY_EVIDENCE] >> 7)
    s[Y_EVIDENCE] += int(ratio(power, scale, 14)) - (s[Y_EVIDENCE] >> 7)
    used = int(ratio(int(larger(s[Y_EVIDENCE] + s[EY_EVIDENCE], 0)) + 1, s[Y_EVIDENCE] + 1, 8))
    s[DISCOUNT] = int(larger(256 - used - (used >> 5), 0))  # a good filter loses nothing to chance


@micropython.viper
def _review(s: ptr32) -> int:  # out of line
    """Notices a changed path. Returns 1 if the filter has diverged. Powers here are quartered."""
    x = (s[SLOW_X] + SILENCE) >> 2
    d = (s[SLOW_D] + SILENCE) >> 2
    e = (s[SLOW_E] + SILENCE) >> 2
    output = int(_output_power(s[SLOW_D], s[SLOW_E], s[SLOW_DE])) + (SILENCE >> 2)
    s[PATH_POWER] = int(clamp(int(ratio(output, x, 14)), 0, 16 << 14))

    # None of a wanted signal follows the output, but what is left of an echo does.
    cross = int(magnitude((s[SLOW_DE] >> 2) - (s[SLOW_E] >> 2)))
    coherence = int(product(int(ratio(cross, e, 14)), int(ratio(cross, output, 14)), 14))
    noise = int(ratio(e, x, 20))
    least = int(product(int(clamp(noise, 0, 1 << 19)), s[PROBE], 12))
    if coherence > _COHERENT_Q14:
        least = int(clamp(int(product(int(clamp(coherence, 0, 16384)), noise, 6)), 0, UNCERTAIN))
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
    s[Y_EVIDENCE] = 0
    s[EY_EVIDENCE] = 0
    return 1


@micropython.viper
def _root(power: int) -> int:  # out of line
    bound = int(root_bound(power))
    return (bound + power // bound + 1) >> 1


@micropython.viper
def _speed(s: ptr32, x_power: int, e_power: int) -> int:
    """The step at which NLMS would learn as fast as the filter does at full pace."""
    speed = s[SPEED]
    for _ in range(s[E_ORDER]):
        speed = int(ratio(int(product(speed, int(_root(x_power)), 15)), int(_root(e_power)), 15))
    for _ in range(s[X_ORDER] - s[E_ORDER]):
        speed = int(product(speed, int(_root(x_power)), 15))
    return speed + 1


@micropython.viper
def _restrain(s: ptr32) -> object:  # out of line
    """The step follows the share of the error that x explains, as a Kalman filter's gain does."""
    uncertainty = s[UNCERTAINTY]
    x_power = s[X_POWER]
    e_power = int(clamp(s[E_POWER] + SILENCE, 0, 1 << 29))
    explained = int(product(uncertainty, x_power >> 1, 27))
    total = explained + e_power - (explained >> 29)  # kept under 2^30
    share = int(ratio(explained, total, 24))
    s[PACE] = _FULL_PACE
    if s[DAMPED]:
        if s[TICKS_LOST] and s[SPEED] <= _HALF_STEP:
            s[PACE] = 2 * _FULL_PACE
        step = int(product(share, s[SPEED] * (s[PACE] >> _PACE_BITS), 24))
    else:
        speed = int(_speed(s, x_power, e_power))
        step = int(clamp(share >> 2, 0, speed))
        s[PACE] = int(clamp(int(ratio(step, speed, _PACE_BITS)), 0, _FULL_PACE))
        uncertainty = int(clamp(uncertainty, 0, int(ratio(e_power, x_power >> 1, 31))))

    # It is taken to learn 32 times more slowly than on white noise.
    fall = int(clamp(int(ratio(step, s[TAPS], 5)), 0, 1 << 27))
    uncertainty -= int(product(uncertainty, fall, 28))
    uncertainty = int(clamp(uncertainty + s[PATH_POWER] + _DRIFT_FLOOR_Q14, 0, UNCERTAIN))
    s[UNCERTAINTY] = uncertainty
    s[LIMIT] = int(clamp(int(root_bound(e_power)) << 2, 0, 32767))
    if s[DAMPED]:
        damping = int(product(int(ratio(e_power, uncertainty, 18)), s[TAPS], 0))
        s[DAMPING] = int(clamp(damping, 0, 1 << 28))


@micropython.viper
def decide(s: ptr32, frozen: int) -> int:  # out of line
    """At the end of a tick. 1 asks for the filter's reset."""
    s[X_POWER] += (s[X_SUM] - s[X_POWER]) >> s[SMOOTHING]
    s[FLAT_TICKS] = int(larger(s[FLAT_TICKS] - 1, 0))
    s[HOLD] = int(larger(s[HOLD] - TICK, 0))
    if s[HOLD]:
        s[ALLOWANCE] = int(larger(s[ALLOWANCE] - TICK, 0))
    if int(_is_muted(s)):
        s[TICKS_LOST] = int(clamp(s[TICKS_LOST] + 1, 0, _LONGEST_CATCH_UP_TICKS))
        s[PACE] = 0
        return 0
    s[E_POWER] = int(larger(s[E_SUM] - 1, s[E_POWER] + ((s[E_SUM] - s[E_POWER]) >> 2)))
    for i in range(4):  # unroll 1
        s[SLOW_X + i] += (s[X_SUM + i] - s[SLOW_X + i] + 16) >> 5
    if frozen:
        return 0
    _weigh_output(s)
    if s[X_POWER] < SILENCE or (s[HOLD] and s[ALLOWANCE]):
        s[PACE] = 0
        return 0
    if not s[HOLD]:
        most = _LONGEST_CLIPPING + int(_clipping_reach(s))
        s[ALLOWANCE] = int(clamp(s[ALLOWANCE] + TICK, 0, most))
    diverged = 0
    if not s[AGE]:
        diverged = int(_review(s))
    _restrain(s)
    s[TICKS_LOST] = int(larger(s[TICKS_LOST] - 1, 0))
    return diverged
