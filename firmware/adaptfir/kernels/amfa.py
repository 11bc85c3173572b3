"""AMFA: least squares over a set of levels, by mean field annealing (Persson et al.).

The mean field v and the weights, its nearest levels, are Q14. The kernel keeps the residual
r - R v in place of r. R, the residual and the cost J share the exponent EXPONENT, which moves
so that the largest of them stays between 2^26 and 2^28 when a sample or an update begins.

R is shift-structured: R[i+1][j+1] now is R[i][j] a sample ago. Only its first row is computed.
Rounded to 15 bits, that row enters a ring of rows whose diagonal entries are M + 1 apart. Each
later sample adds an entry on its left, where the row before has just lost its last. So row k lies
in one piece, from k left of its diagonal entry. LOADING on the diagonal keeps the rounded matrix
positive definite.

Nothing overflows. A sample adds at most 2^27 to R[0][0] and J. No older diagonal entry exceeds
1.65 R[0][0], since the memory is at least 2M samples. So an update adds at most 1.3 * 2^30 to
a residual of at most 0.6 * 2^30, and the exponent moves before the next one.
"""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import state_of
from .arguments import block_length, check_family, sample
from .boltzmann import (
    boltzmann_mean,
    is_tabulated,
    nearest_level,
    tabulate,
    warm_bits,
    warm_mean,
    warm_up,
)
from .fixed import (
    bit_length,
    clamp,
    larger,
    magnitude,
    saturate,
    shifted,
    signed16,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat fixed.py and boltzmann.py.
_FAMILY = const(0)
_FROZEN = const(1)
_BUSY = const(1 << 16)
_PACE_BITS = const(9)
_FULL_PACE = const(512)
_COLD = const(16)
_COLD_BITS = const(17)

ANNEALING = const(0x200)  # the family's number

# Settings
TAPS = const(6)
SHIFT = const(7)  # the output is 2^SHIFT w.x
MEMORY = const(8)  # lambda is 1 - 2^-MEMORY
UPDATES = const(9)  # for each sample; 0 selects the full schedule
RESETS_ON = const(10)
ROWS = const(11)  # where the ring of rows starts,
ROWS_END = const(12)  # and ends; the last row reaches up to TAPS slots further
WIDTH = const(13)
SETTINGS_END = const(15)  # after boltzmann.py's MEANS

# State
AGE = const(15)  # samples since a reset, up to _OLD
EXPONENT = const(18)  # stored values are in units of 2^EXPONENT LSB^2
COST = const(19)  # J
PEAK = const(20)  # the largest residual or cost of the last sample
LOADING = const(21)  # in the rounded matrix's unit, 2^14 stored units
FIRST_ROW = const(22)  # the slot of R[0][0] in the ring
LEADER = const(23)  # the tap with the largest residual
CURSOR = const(24)  # the tap whose turn it is when the leader has had its own
LAST_TAP = const(25)  # the one that was updated last
FAST_POWER = const(26)  # e^2 smoothed over 4 samples,
SLOW_POWER = const(27)  # and over 128
RESETS = const(28)
FIELD_OUTPUT = const(29)  # the mean field's, from `_shift_in`

# One record for each tap, newest first
X = const(30)
FIELD = const(31)
WEIGHT = const(32)
CORRELATION = const(33)  # R[0][tap] at full precision
RESIDUAL = const(34)
RECORD = const(5)

_LEAST_EXPONENT = const(-14)
_TOP_BITS = const(28)
_FIELD_REACH = const(24576)  # 1.5
_MOST_SWEEPS = const(52)
_OLD = const(256)
_MOST_POWER = const(341 << 20)  # the exponent may fall faster than these do; six of it fit a word


@micropython.viper
def _move_exponent(s: ptr32, up: int) -> object:  # out of line
    """Adds `up`, which is at least -1, to the exponent."""
    s[EXPONENT] += up
    for i in range(s[TAPS]):
        _divide(s, CORRELATION + RECORD * i, RESIDUAL + RECORD * i + 1, up)
    _divide(s, s[ROWS], s[ROWS_END] + s[TAPS], up)
    _divide(s, COST, LOADING + 1, up)
    _divide(s, FAST_POWER, SLOW_POWER + 1, up)
    s[LOADING] = int(larger(s[LOADING], 2))
    s[FAST_POWER] = int(clamp(s[FAST_POWER], 0, _MOST_POWER))
    s[SLOW_POWER] = int(clamp(s[SLOW_POWER], 0, _MOST_POWER))


@micropython.viper
def _divide(s: ptr32, first: int, end: int, bits: int) -> object:  # out of line
    if bits < 0:
        for i in range(end - first):  # unroll 4
            s[first + i] <<= 1
    else:
        bits = int(clamp(bits, 1, 31)) - 1
        for i in range(end - first):  # unroll 4
            s[first + i] = ((s[first + i] >> bits) + 1) >> 1


@micropython.viper
def _make_room(s: ptr32, largest_sample: int) -> object:
    exponent = s[EXPONENT]
    top = int(larger(s[CORRELATION], s[COST] | s[PEAK]))
    half_square = largest_sample * largest_sample >> 1
    if 0 < top >> (_TOP_BITS - 2) < 4 and (
        exponent > 3 or not half_square >> (_TOP_BITS - 2 + exponent)
    ):
        return  # the usual case, told without counting bits
    square_bits = int(bit_length(half_square)) + 1 - exponent
    if top >> _TOP_BITS or square_bits >= _TOP_BITS:
        _move_exponent(s, int(larger(square_bits + 1 - _TOP_BITS, 1 + (top >> 29))))
    elif top >> (_TOP_BITS - 2) == 0 and square_bits < _TOP_BITS - 1 and exponent > _LEAST_EXPONENT:
        _move_exponent(s, -1)


@micropython.viper
def _shift_in(s: ptr32, x: int) -> int:  # out of line
    """Moves the delay line on, and returns the weights' output, in LSB with 8 more bits."""
    by_field = 0
    by_weights = 0
    for i in range(s[TAPS]):  # unroll 4
        by_field += s[FIELD + RECORD * i] * x >> 6
        by_weights += s[WEIGHT + RECORD * i] * x >> 6
        older = s[X + RECORD * i]
        s[X + RECORD * i] = x
        x = older
    s[FIELD_OUTPUT] = by_field
    return by_weights


@micropython.viper
def _correlate(s: ptr32, x: int) -> object:  # out of line
    """Equation 17."""
    exponent = s[EXPONENT]
    down = int(larger(exponent, 0))
    x <<= down - exponent
    memory = s[MEMORY]
    first = s[FIRST_ROW] - s[WIDTH]
    if first < s[ROWS]:
        first += s[ROWS_END] - s[ROWS]
    s[FIRST_ROW] = first
    for i in range(s[TAPS]):  # unroll 4
        value = s[CORRELATION + RECORD * i]
        value = value + (s[X + RECORD * i] * x >> down) - (value >> memory)
        s[CORRELATION + RECORD * i] = value
        s[first + i] = ((value >> 13) + 1) >> 1
    mirror = first
    stride = s[WIDTH] - 1
    end = s[ROWS_END]
    for i in range(s[TAPS]):  # unroll 4
        s[mirror] = s[first + i]
        mirror += stride
        if mirror >= end:  # rarely
            mirror -= end - s[ROWS]


@micropython.viper
def _observe(s: ptr32, error: int) -> object:  # out of line
    """Equations 18 and 23, given the mean field's error."""
    exponent = s[EXPONENT]
    down = int(larger(exponent, 0))
    scaled = error << (down - exponent)
    memory = s[MEMORY]
    cost = s[COST] - (s[COST] >> memory) + (scaled * error >> down)
    s[COST] = cost
    s[LOADING] = int(larger((int(larger(cost, s[CORRELATION])) + (1 << 23)) >> 24, 2))
    s[PEAK] = 0
    _add_to_residual(s, X, RECORD, scaled, down, memory)


@micropython.viper
def _add_to_residual(
    s: ptr32, first: int, stride: int, factor: int, down: int, memory: int
) -> object:
    """Adds a multiple of the delay line, after forgetting, or of a row of R. Finds the leader."""
    largest = 0
    for i in range(s[TAPS]):  # unroll 4
        value = s[RESIDUAL + RECORD * i] + (s[first + stride * i] * factor >> down)
        if stride == RECORD:
            value -= s[RESIDUAL + RECORD * i] >> memory
        s[RESIDUAL + RECORD * i] = value
        value ^= value >> 31
        if value > largest:  # rarely
            largest = value
            s[LEADER] = i
    s[PEAK] |= largest


@micropython.viper
def _add_row(s: ptr32, row: int, factor: int) -> object:  # out of line
    _add_to_residual(s, row, 1, factor, 0, 0)


@micropython.viper
def _update(s: ptr32, tap: int) -> int:  # out of line
    """Sets one tap's mean field by equation 20. Returns whether its level changed."""
    s[LAST_TAP] = tap
    record = RECORD * tap
    diagonal = s[FIRST_ROW] + s[WIDTH] * tap
    if diagonal >= s[ROWS_END]:
        diagonal -= s[ROWS_END] - s[ROWS]
    curvature = int(larger(s[diagonal] + s[LOADING], 1))  # even if a callback has reset them
    before = s[RESIDUAL + record]
    field = s[FIELD + record]
    pull = int(magnitude(before))
    if pull >> 17 >= curvature or pull >> 29:  # rarely; a longer way would be cut short anyway
        pull = int(clamp(pull, 0, int(clamp(curvature, 0, 8191)) << 17))
    way = (pull + (curvature >> 1)) // curvature
    minimum = field - way if before < 0 else field + way
    if int(is_tabulated(s, minimum)):
        mean = int(warm_mean(s, minimum))
    else:
        mean = int(boltzmann_mean(s, int(clamp(minimum, 0 - _FIELD_REACH, _FIELD_REACH))))
    change = mean - field
    if change == 0:
        return 0
    s[FIELD + record] = mean
    s[RESIDUAL + record] = before - change * s[LOADING]
    _add_row(s, diagonal - tap, 0 - change)

    # Equation 25: J falls by the change times the sum of the residuals before and after.
    both = (before >> 2) + (s[RESIDUAL + record] >> 2)
    fall = int(clamp((both >> 15) * change, -(1 << 27), 1 << 27)) << 3
    cost = s[COST] - fall - (((both & 32767) * change + 2048) >> 12)
    if cost < 0:
        cost = 0
    s[COST] = cost
    peak = s[PEAK] | cost
    s[PEAK] = peak
    if peak >> _TOP_BITS:  # rarely
        _move_exponent(s, int(bit_length(peak >> _TOP_BITS)))

    level = int(nearest_level(s, mean))
    moved = level - s[WEIGHT + record]
    s[WEIGHT + record] = level
    return moved


@micropython.viper
def _track(s: ptr32) -> object:
    """The real-time schedule: a few warm updates, led by the largest residual."""
    warm_up(s)
    served = -1
    for _ in range(s[UPDATES]):
        tap = s[LEADER]
        if tap == served:  # a tap held at its last level must not starve the others
            tap = s[CURSOR] + 1
            if tap == s[TAPS]:
                tap = 0
            s[CURSOR] = tap
        else:
            served = tap
        _update(s, tap)


@micropython.viper
def _anneal(s: ptr32) -> object:  # out of line
    """The paper's schedule: sweeps from hot, cooling by 0.7, until the weights are stable."""
    cold = 16384
    bits = -2
    sweeps = _MOST_SWEEPS
    while sweeps:
        s[_COLD] = cold
        s[_COLD_BITS] = bits
        moved = 0
        for tap in range(s[TAPS]):
            moved |= int(_update(s, tap))
        sweeps -= 1
        if moved == 0 and bits >= int(warm_bits(s)):
            sweeps = 0
        cold = cold * 46811 >> 15
        if cold >> 15:
            cold >>= 1
            bits += 1


@micropython.viper
def _changed_abruptly(s: ptr32, error: int) -> int:  # out of line
    exponent = s[EXPONENT]
    power = int(shifted(error * error >> 1, exponent - 1)) >> 2
    age = s[AGE] + 1
    if age <= _OLD:
        s[AGE] = age
    s[FAST_POWER] += (power - s[FAST_POWER]) >> 2
    slow = s[SLOW_POWER]
    # Errors 39 dB under x are never a change: there the powers run out of bits.
    if age > 2 * s[TAPS] and s[FAST_POWER] > 6 * slow + (s[CORRELATION] >> (s[MEMORY] + 15)):
        return 1
    s[SLOW_POWER] = slow + int(shifted(power - slow, int(clamp(int(bit_length(age)) - 2, 0, 7))))
    return 0


@micropython.viper
def _place(s: ptr32, tap: int, value: int) -> object:  # out of line
    level = int(nearest_level(s, value))
    s[FIELD + RECORD * tap] = level
    s[WEIGHT + RECORD * tap] = level
    s[RESIDUAL + RECORD * tap] = 0


@micropython.viper
def _start_again(s: ptr32) -> object:  # out of line
    """Section 4.2's reset. R is rebuilt as if the signal began with the delay line's contents."""
    taps = s[TAPS]
    end = s[ROWS_END] + taps
    for slot in range(s[ROWS], end):
        s[slot] = 0
    for i in range(taps):
        record = RECORD * i
        _place(s, i, 0)
        s[RESIDUAL + record] = s[X + record]  # parked here while the line refills
        s[X + record] = 0
        s[CORRELATION + record] = 0
    while taps:
        taps -= 1
        x = s[RESIDUAL + RECORD * taps]
        s[RESIDUAL + RECORD * taps] = 0
        _shift_in(s, x)
        _correlate(s, x)
    s[COST] = 0
    s[AGE] = 0
    s[RESETS] += 1


@micropython.viper
def _advance(s: ptr32, x: int, d: int, pace: int, limit: int) -> int:  # out of line
    if s[_FAMILY] & _BUSY:
        return d
    output = int(_shift_in(s, x))
    shift = s[SHIFT]
    error = int(saturate(d - ((output + (128 >> shift)) >> (8 - shift))))
    # Scaling the error by the pace is the same as moving d toward the output.
    learned = ((d << (8 - shift)) - s[FIELD_OUTPUT] + 128) >> 8
    learned = (int(clamp(learned, 0 - limit, limit)) * pace + (_FULL_PACE >> 1)) >> _PACE_BITS
    _make_room(s, int(larger(int(magnitude(x)), int(magnitude(learned)))))
    _correlate(s, x)
    _observe(s, learned)
    if pace and s[s[FIRST_ROW]]:
        if s[RESETS_ON] and int(_changed_abruptly(s, int(shifted(error, shift)))):
            _start_again(s)
        elif s[UPDATES]:
            _track(s)
        else:
            _anneal(s)
    return error


@micropython.viper
def _filter(s: ptr32, x: ptr16, d: ptr16, e: ptr16, count: int, pace: int, limit: int) -> object:
    pace *= 1 - s[_FROZEN]
    for i in range(count):
        e[i] = int(_advance(s, int(signed16(x[i])), int(signed16(d[i])), pace, limit))


@micropython.viper
def _own_state(owner: object) -> ptr32:  # one copy
    s = ptr32(state_of(owner))
    check_family(s, ANNEALING)
    return s


@micropython.viper
def run(state: object, x: object, d: object, count: int, pace: int, limit: int, _: int) -> object:
    """For Canceller, which checks its own buffers. The error replaces x."""
    xs = ptr16(x)
    _filter(ptr32(state), xs, ptr16(d), xs, count, pace, limit)


@micropython.viper
def process(self: object, x: object, d: object, e: object) -> object:
    s = ptr32(_own_state(self))
    count = int(block_length(x, d, e))
    _filter(s, ptr16(x), ptr16(d), ptr16(e), count, _FULL_PACE, 32767)


@micropython.viper
def step(self: object, x: object, d: object) -> int:
    s = ptr32(_own_state(self))
    pace = _FULL_PACE * (1 - s[_FROZEN])
    return int(_advance(s, int(sample(x)), int(sample(d)), pace, 32767))


@micropython.viper
def place(self: object, tap: int, value: int) -> object:
    """Puts a tap on the level nearest to a Q14 value."""
    _place(ptr32(_own_state(self)), tap, value)


@micropython.viper
def reset(self: object) -> object:
    """Forgets the weights, the delay line and the statistics."""
    s = ptr32(_own_state(self))
    s[_FAMILY] |= _BUSY
    tabulate(s)
    end = s[ROWS_END] + s[TAPS]
    for slot in range(SETTINGS_END, end):
        s[slot] = 0
    s[EXPONENT] = _LEAST_EXPONENT
    s[FIRST_ROW] = s[ROWS] + s[TAPS] - 1
    for tap in range(s[TAPS]):
        _place(s, tap, 0)
    s[_FAMILY] &= _BUSY - 1
