"""Douglas's stochastic gradient family: w += gain * f(e) * g(x).

Samples are Q15. Weights are Q29, oldest tap first, and are stored plus half a Q13 step so that
their top 16 bits, which do the filtering, are rounded. A sample's update waits in GAIN and is
made in the next sample's pass over the taps.

Nothing overflows. The fast passes run only while two bounds hold: |w| < 4, which covers each
weight, and |w| |x| < 8, which covers the sum. `_plan` measures |w| and turns the room left into
a budget of gain. Where there is no room, `_clamping_pass` does the same work in two words.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import part, state_of
from .arguments import block_length, check_family, pass_through, sample
from .fixed import (
    bit_length,
    clamp,
    larger,
    magnitude,
    root_bound,
    saturate,
    shifted,
    sign,
    signed16,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat fixed.py.
_FAMILY = const(0)
_FROZEN = const(1)
_BUSY = const(1 << 16)
_PACE_BITS = const(9)
_FULL_PACE = const(512)

GRADIENT = const(0x100)  # the family's number, plus KIND

# Bits of KIND
SIGN_DATA = const(1)
SIGN_ERROR = const(2)
NORMALISED = const(4)
_SIGN_SIGN = const(SIGN_DATA | SIGN_ERROR)
_EITHER_SIGN = const(SIGN_DATA | SIGN_ERROR)
_KIND_BITS = const(7)

# What each sample reads is in the first 32 slots, which a Cortex-M0+ reaches soonest, and beside
# what is read with it, since a Cortex-M4 loads two words at once.

# Settings
KIND = const(2)  # read before the family is known, so within any state
TAPS = const(3)
SPAN = const(4)  # slots in one copy of the delay line
WRAP = const(5)  # where the second copy starts
LEAK = const(6)  # each sample takes 2^-LEAK of every weight; 0 is none
RHO = const(7)  # rho is RHO / 2^RHO_SHIFT in units of full scale; 0 fixes the parameter
RHO_SHIFT = const(8)
LOW = const(9)  # limits of the parameter that adapts
HIGH = const(10)
OUTPUT_SHIFT = const(11)  # turns w.x into halves of an LSB

# State
_STATE = const(12)
LIMIT = const(12)  # from Canceller: the largest error to learn from,
PACE = const(13)  # a factor on the step, of which 0 holds the filter,
DAMPING = const(14)  # and what NLMS adds to BETA
BETA = const(15)  # Q20
STEP = const(16)  # mu, Q24
SCALE = const(17)  # STEP * PACE as a 15-bit mantissa (for sign-sign, RHO unless it is held),
SCALE_SHIFT = const(18)  # and the shift that turns f(e) * SCALE into GAIN
HEAD = const(19)  # the delay line's oldest entry
GAIN = const(20)  # the waiting update: Q29 for each unit of g(x), or Q39 if FINE
FINE = const(21)
SLACK = const(22)  # how far the sum of x^2 may yet rise before `_book_energy`; LSB^2
BUDGET = const(23)
ENERGY_CAP = const(24)  # the budget holds while ENERGY is at most this
ENERGY = const(25)  # the sum of x^2 in Q20, and its ten lower bits
ENERGY_LOW = const(26)
MAGNITUDE = const(27)  # the sum of |x|, Q15
NORM_BITS = const(28)  # 1 / a is INVERSE / 2^(15 + NORM_BITS)
INVERSE = const(29)
LAST_DRIVE = const(30)  # the drive, f(e), of the sample before
CORRELATION = const(31)  # b in Q15 (a count for sign-sign), and its 15 lower bits
CORRELATION_LOW = const(32)
CARRY = const(33)  # 12 bits below the adapting parameter's unit
BOOKED_SLACK = const(34)  # SLACK when ENERGY was last up to date
_STATE_END = const(35)

# Settings that are seldom read
SHIFT = const(35)  # the output is 2^SHIFT w.x
FIRST_STEP = const(36)
FIRST_BETA = const(37)

WEIGHTS = const(38)  # then the delay line: two copies of TAPS + 2 entries, x or (x, sgn x)

_HALF_Q13 = const(32768)  # in Q29
_FINE_BITS = const(10)
_NO_LIMIT = const(32767)  # as LIMIT
_SIGN_DRIVE_BITS = const(14)  # sgn(e) is carried in Q14


@micropython.viper
def _pass(s: ptr32, head: int, gain: int, stride: int, fraction: int) -> int:
    """Equation 1 for the last sample, and w.x in Q28 for this one.

    x(k - L) is two entries after `head`, so the oldest tap's sample is three.
    """
    total = 0
    half = 1 << fraction >> 1
    for i in range(s[TAPS]):  # unroll 8 # apart
        s[WEIGHTS + i] += (s[head + stride * (i + 3) - 1] * gain + half) >> fraction
        total += (s[WEIGHTS + i] >> 16) * s[head + stride * (i + 3)]  # 16-bit factors
    return total


@micropython.viper
def _clamping_pass(s: ptr32, oldest: int) -> int:  # out of line
    """As `_pass`, for any weights, gain and samples."""
    stride = 1 + (s[KIND] & SIGN_DATA)
    gain = s[GAIN]
    at = oldest
    high = 0
    low = 0
    for slot in range(WEIGHTS, WEIGHTS + s[TAPS]):
        weight = s[slot]
        direction = s[at + stride - 1]
        change = gain * direction
        if not s[KIND] & SIGN_DATA and s[FINE]:
            change = (change + (1 << _FINE_BITS >> 1)) >> _FINE_BITS
            top = change >> 15
        else:
            top = (gain >> 15) * direction + (((gain & 32767) * direction) >> 15)
        top = (top + (weight >> 15)) >> 1
        weight += change
        if top > 32766 or top < -32767:
            weight = (int(clamp(top, -32767, 32767)) << 16) + _HALF_Q13
        s[slot] = weight
        at += stride
        product = (weight >> 16) * s[at]
        high += product >> 15
        low += product & 32767
    # Beyond twice full scale the error saturates whatever d is.
    return (int(clamp(high + (low >> 15), -16400, 16400)) << 15) + (low & 32767)


@micropython.viper
def _plan(s: ptr32) -> int:  # out of line
    """Renews the budget, and returns it less the waiting update."""
    leaving = s[s[HEAD] + 1 + (s[KIND] & SIGN_DATA)]  # the waiting update has it
    energy = int(larger(s[ENERGY], 0)) + (leaving * leaving >> 10)
    length = int(root_bound((energy >> 2) + 1)) << 1  # Q10
    length = int(larger(length + (length >> 3), int(clamp(length << 1, 0, 2048))))
    s[ENERGY_CAP] = length * length - 1
    s[SLACK] = s[BOOKED_SLACK] = 0  # it was given under another cap, which may have been higher
    squares = 0
    for i in range(s[TAPS]):  # unroll 1
        weight = s[WEIGHTS + i] >> 21
        squares += weight * weight
    root_taps = int(root_bound(s[TAPS]))
    room = 1024  # Q8
    while room * length > 1 << 21:  # within 5%, and shorter than a division
        room -= (room >> 5) + 1
    room -= (int(root_bound(squares >> 2)) << 1) + root_taps + 4
    length <<= 5
    if s[KIND] & SIGN_DATA:
        length = root_taps
    budget = -1
    if room > 0:
        waiting = int(magnitude(s[GAIN]))
        if not s[KIND] & SIGN_DATA and s[FINE]:
            waiting >>= _FINE_BITS
        budget = ((room << 20) >> (int(bit_length(length)) - 1)) - waiting - 1
    s[BUDGET] = budget
    return budget


@micropython.viper
def _add_energy(s: ptr32, change: int) -> object:
    low = change + s[ENERGY_LOW]
    s[ENERGY_LOW] = low & 1023
    s[ENERGY] += low >> 10


@micropython.viper
def _book_energy(s: ptr32) -> object:  # one copy
    """Only NLMS needs ENERGY at every sample. The others let its changes gather in SLACK."""
    _add_energy(s, s[BOOKED_SLACK] - s[SLACK])
    s[SLACK] = s[BOOKED_SLACK] = int(clamp(s[ENERGY_CAP] - s[ENERGY], 0, 1 << 19)) << 10


@micropython.viper
def _has_room(s: ptr32) -> int:
    """Whether the fast passes may run."""
    if s[KIND] != NORMALISED:
        if (s[BUDGET] | s[SLACK]) >> 30:  # rarely; SLACK must also have room to rise
            _book_energy(s)
        else:
            return 1
    if (s[BUDGET] | (s[ENERGY_CAP] - s[ENERGY])) < 0:  # rarely
        return int(int(_plan(s)) >= 0)
    return 1


@micropython.viper
def _output(s: ptr32, head: int) -> int:
    """`head` is where the newest sample went."""
    if not int(_has_room(s)):  # rarely
        return int(_clamping_pass(s, s[HEAD] + 1 + (s[KIND] & SIGN_DATA)))
    if s[KIND] & SIGN_DATA:
        return int(_pass(s, head, s[GAIN], 2, 0))
    if s[FINE]:
        return int(_pass(s, head, s[GAIN], 1, _FINE_BITS))
    return int(_pass(s, head, s[GAIN], 1, 0))


@micropython.viper
def _take(s: ptr32, x: int) -> int:
    """Puts x in the delay line and the running sums. Returns its slot in the line's first copy."""
    kind = s[KIND]
    stride = 1 + (kind & SIGN_DATA)
    head = s[HEAD]
    span = s[SPAN]
    wrap = s[WRAP]
    s[head] = x
    s[head + span] = x
    direction = x
    if kind & SIGN_DATA:
        direction = int(sign(x))
        s[head + 1] = direction
        s[head + span + 1] = direction
    following = head + stride
    if following == wrap:  # rarely
        following -= span
    s[HEAD] = following
    leaving = s[head + 2 * stride]

    # Equation 12
    if kind == NORMALISED:
        _add_energy(s, (x + leaving) * (x - leaving))
    else:
        s[SLACK] -= (x + leaving) * (x - leaving)
    if kind & NORMALISED and kind & _EITHER_SIGN:
        s[MAGNITUDE] += int(magnitude(x)) - int(magnitude(leaving))
    if kind == _SIGN_SIGN and s[RHO]:  # equation 10 in its form for equation 8
        s[CORRELATION] += direction * s[head + span - 1] - s[head + 5] * s[head + 3]
    return head


@micropython.viper
def _correlate(s: ptr32) -> object:
    """Equation 10."""
    of_signs = s[KIND] & SIGN_DATA
    stride = 1 + of_signs
    oldest = s[HEAD] + stride
    newest = s[HEAD] + s[SPAN] - stride
    change = s[newest] * s[newest - 1] - s[oldest] * s[oldest - 1]
    if not of_signs:
        change += s[CORRELATION_LOW]
        s[CORRELATION_LOW] = change & 32767
        change >>= 15
    s[CORRELATION] += change


@micropython.viper
def _rescale(s: ptr32) -> object:  # out of line
    """Derives SCALE from STEP and PACE."""
    kind = s[KIND]
    step_excess = int(bit_length(s[STEP])) - 15
    scale = int(shifted(s[STEP], step_excess)) * s[PACE]
    excess = int(larger(int(bit_length(scale)) - 15, 0))
    s[SCALE] = scale >> excess
    down = 15 + _PACE_BITS - step_excess - excess
    if kind & SIGN_ERROR:
        down -= 15 - _SIGN_DRIVE_BITS
    else:
        down += s[SHIFT]
    if kind & SIGN_DATA:
        down -= 15 - _FINE_BITS
    if kind & NORMALISED:
        down -= 20
    s[SCALE_SHIFT] = down


@micropython.viper
def _move(s: ptr32, change: int, down: int, slot: int) -> object:
    """Adds change / 2^down to a parameter. What is below its unit is carried, not lost."""
    whole = int(shifted(change, down - 12))
    if int(magnitude(whole)) >> 28:
        whole = int(shifted(change, down))
    else:
        whole += s[CARRY]
        s[CARRY] = whole & 4095
        whole >>= 12
    s[slot] = int(clamp(s[slot] + whole, s[LOW], s[HIGH]))


@micropython.viper
def _adapt(s: ptr32, drive: int) -> object:  # out of line
    """Equation 7 for the step, or 11 for beta, in 15-bit mantissas."""
    kind = s[KIND]
    _correlate(s)
    pair = drive * s[LAST_DRIVE]
    s[LAST_DRIVE] = drive
    if not s[PACE]:
        return
    down = s[RHO_SHIFT] + 2 * _SIGN_DRIVE_BITS
    if not kind & SIGN_ERROR:
        down += 2 + 2 * s[SHIFT]
    correlation = s[CORRELATION]
    if int(magnitude(correlation)) < 16384:
        correlation = (correlation << 15) + s[CORRELATION_LOW]
        down += 15
    excess = int(bit_length(int(magnitude(pair)))) - 15
    pair = int(shifted(pair, excess))
    down -= excess
    excess = int(bit_length(int(magnitude(correlation)))) - 15
    change = (pair * int(shifted(correlation, excess)) >> 15) * s[RHO] >> 1
    down -= excess + 1
    if kind & NORMALISED:
        change = 0 - (((change >> 14) * s[INVERSE] >> 15) * s[INVERSE] >> 1)
        _move(s, change, down + 2 * s[NORM_BITS] - 60, BETA)
    else:
        _move(s, change, down - 24, STEP)
        _rescale(s)


@micropython.viper
def _count(s: ptr32, drive: int) -> object:
    """Sign-sign's gain. Equation 8 makes its step an up-down counter."""
    step = s[STEP] + drive * s[LAST_DRIVE] * s[CORRELATION] * s[SCALE]
    s[LAST_DRIVE] = drive
    step = int(clamp(step, s[LOW], s[HIGH]))
    s[STEP] = step
    gain = step * s[PACE] >> (_PACE_BITS - 5)
    s[BUDGET] -= gain
    s[GAIN] = gain * drive


@micropython.viper
def _invert_norm(s: ptr32) -> int:
    """1 / (beta + c) of equation 2, at most 0.6% low: a straight line and one Newton step."""
    norm = s[BETA]
    if s[KIND] == NORMALISED:
        norm += s[ENERGY] + s[DAMPING]
    else:
        norm += s[MAGNITUDE] << 5
    bits = s[NORM_BITS]
    if norm >> bits != 1:  # rarely
        norm = int(larger(norm, 1))  # a callback in mid-sample can spoil the sums
        while norm >> bits:
            bits += 1
        while not norm >> bits:
            bits -= 1
    s[NORM_BITS] = bits
    mantissa = norm << (30 - bits) >> 16
    guess = 47976 - mantissa
    inverse = guess * (32768 - (mantissa * guess >> 15)) >> 14
    s[INVERSE] = inverse
    return inverse


@micropython.viper
def _set_gain(s: ptr32, drive: int) -> object:
    """The factor of g(x) in equation 1 or 2."""
    kind = s[KIND]
    if kind & NORMALISED:
        drive *= int(_invert_norm(s)) * s[SCALE] >> 15
        down = s[SCALE_SHIFT] + s[NORM_BITS]
    else:
        drive *= s[SCALE]
        down = s[SCALE_SHIFT]
    gain = int(shifted(drive, down))
    size = int(magnitude(gain))
    if not kind & SIGN_DATA:
        # A small gain keeps ten more bits, or a converged filter would stall.
        fine = 1
        if size >> 16:  # rarely
            fine = 0
            gain = int(shifted(drive, down + _FINE_BITS))
            size = int(magnitude(gain))
        else:
            size = (size >> _FINE_BITS) + 2
        s[FINE] = fine
    s[GAIN] = gain
    s[BUDGET] -= size


@micropython.viper
def _leak(s: ptr32) -> object:  # out of line
    leak = s[LEAK] - 1
    for i in range(s[TAPS] if s[PACE] else 0):  # unroll 1
        weight = s[WEIGHTS + i]
        s[WEIGHTS + i] = weight - ((((weight - _HALF_Q13) >> leak) + 1) >> 1)


@micropython.viper
def _subtract(s: ptr32, d: int, output: int, e: ptr16, at: int) -> int:
    """Gives the error, and returns the drive."""
    error = d - (((output >> s[OUTPUT_SHIFT]) + 1) >> 1)
    if s[KIND] & SIGN_ERROR:
        error = int(saturate(error))
        e[at] = error
        return int(sign(error)) << (0 if s[KIND] == _SIGN_SIGN else _SIGN_DRIVE_BITS)
    if error ^ (error >> 31) >= s[LIMIT]:  # rarely
        e[at] = int(saturate(error))
        return int(clamp(error, 0 - s[LIMIT], s[LIMIT]))
    e[at] = error  # LIMIT is within full scale
    return error


@micropython.viper
def _learn(s: ptr32, drive: int) -> object:
    if s[KIND] == _SIGN_SIGN:
        _count(s, drive)
        if s[LEAK]:  # rarely
            _leak(s)
    else:
        if s[LEAK] | s[RHO]:  # rarely
            if s[LEAK]:
                _leak(s)
            if s[RHO]:
                _adapt(s, drive)
        _set_gain(s, drive)


@micropython.viper
def _restrain(s: ptr32, pace: int, limit: int, damping: int) -> object:
    s[LIMIT] = limit
    s[DAMPING] = damping
    if s[_FROZEN]:
        pace = 0
    if pace != s[PACE]:
        s[PACE] = pace
        if s[KIND] == _SIGN_SIGN:
            s[SCALE] = s[RHO] if pace else 0
        else:
            _rescale(s)


@micropython.viper
def _run(
    s: ptr32, x: ptr16, d: ptr16, e: ptr16, count: int, pace: int, limit: int, damping: int
) -> object:  # out of line
    if s[_FAMILY] & _BUSY:  # rarely
        pass_through(d, e, count)
        return
    _restrain(s, pace, limit, damping)
    for i in range(count):  # unroll 1 # keeps slots
        output = int(_output(s, int(_take(s, int(signed16(x[i]))))))
        _learn(s, int(_subtract(s, int(signed16(d[i])), output, e, i)))
    if s[KIND] != NORMALISED:
        _book_energy(s)


@micropython.viper
def _own_state(owner: object) -> ptr32:  # one copy
    s = ptr32(state_of(owner))
    check_family(s, GRADIENT | s[KIND] & _KIND_BITS)
    return s


@micropython.viper
def run(
    state: object, x: object, d: object, count: int, pace: int, limit: int, damping: int
) -> object:
    """For Canceller, which checks its own buffers. The error replaces x."""
    xs = ptr16(x)
    _run(ptr32(state), xs, ptr16(d), xs, count, pace, limit, damping)


@micropython.viper
def process(self: object, x: object, d: object, e: object) -> object:
    s = ptr32(_own_state(self))
    count = int(block_length(x, d, e))
    _run(s, ptr16(x), ptr16(d), ptr16(e), count, _FULL_PACE, _NO_LIMIT, 0)


@micropython.viper
def step(self: object, x: object, d: object) -> int:
    s = ptr32(_own_state(self))
    pair = self._afir_pair
    xs = ptr16(part(pair, 0))
    ds = ptr16(part(pair, 1))
    xs[0] = int(sample(x))
    ds[0] = int(sample(d))
    _run(s, xs, ds, ds, 1, _FULL_PACE, _NO_LIMIT, 0)
    return int(signed16(ds[0]))


@micropython.viper
def settle(self: object) -> object:
    """Makes the waiting update, so that the weights can be read or set."""
    s = ptr32(_own_state(self))
    _clamping_pass(s, s[HEAD] + 2 + 2 * (s[KIND] & SIGN_DATA))
    s[GAIN] = 0
    s[BUDGET] = -1


@micropython.viper
def reset(self: object) -> object:
    """Forgets the weights, the delay line and the adapted parameter."""
    s = ptr32(_own_state(self))
    s[_FAMILY] |= _BUSY
    line = WEIGHTS + s[TAPS]
    for slot in range(_STATE, _STATE_END):
        s[slot] = 0
    for slot in range(WEIGHTS, s[WRAP] + s[SPAN]):
        s[slot] = _HALF_Q13 if slot < line else 0
    s[STEP] = s[FIRST_STEP]
    s[BETA] = s[FIRST_BETA]
    s[HEAD] = line
    s[_FAMILY] &= _BUSY - 1
