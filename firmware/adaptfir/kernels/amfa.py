"""AMFA: least squares over a set of levels, by mean field annealing (Persson et al.).

The mean field v and the weights, its nearest levels, are Q14. The kernel keeps the residual
r - R v in place of r. R, the residual and the cost J share the exponent EXPONENT, which moves
so that the largest of them stays between 2^26 and 2^28 when a sample or an update begins.

R is shift-structured: R[i+1][j+1] now is R[i][j] a sample ago. Only its first row is computed.
Rounded to 15 bits, that row enters a ring of rows whose diagonal entries are M + 1 apart. Each
later sample adds an entry on its left, where the row before has just lost its last. So row k lies
in one piece, from k left of its diagonal entry. LOADING on the diagonal keeps the rounded matrix
positive definite. Places in the ring count from its end, so that their sign tells when to wrap.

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
    inner_level,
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
PAIRS = const(11)  # where they start
RING_LENGTH = const(12)
RING_END = const(13)  # the last row reaches up to TAPS slots further
SETTINGS_END = const(16)  # after boltzmann.py's

# State, after boltzmann.py's
EXPONENT = const(18)  # stored values are in units of 2^EXPONENT LSB^2
COST = const(19)  # J
PEAK = const(20)  # has the top bit of the largest residual or cost of the last sample
LOADING = const(21)  # in the rounded matrix's unit, 2^14 stored units
FIRST_ROW = const(22)  # the place of R[0][0] in the ring
LEADER = const(23)  # the tap with the largest residual
CURSOR = const(24)  # the tap whose turn it is when the leader has had its own
LAST_TAP = const(25)  # the one that was updated last
FAST_POWER = const(26)  # e^2 smoothed over 4 samples,
SLOW_POWER = const(27)  # and over 128
AGE = const(28)  # samples since a reset, up to _OLD
_FIELD_OUTPUT = const(29)  # the mean field's, from `_shift_in`
_INVERSE = const(30)  # at most 2^25 over the last curvature; no result depends on it
RESETS = const(31)

# One record for each tap, newest first. A Thumb pointer reaches eight of them.
X = const(32)
RESIDUAL = const(33)
CORRELATION = const(34)  # R[0][tap] at full precision
_TAP = const(35)  # its own number, which spares the loops a counter
RECORD = const(4)

# Then one pair for each tap
FIELD = const(0)
WEIGHT = const(1)
PAIR = const(2)

_LEAST_EXPONENT = const(-14)
_TOP_BITS = const(28)
_LEAST_LOADING = const(2)
_LEAST_INVERSE = const(255)
_FIELD_REACH = const(24576)  # 1.5
_MOST_SWEEPS = const(52)
_COOLING_Q15 = const(46811)  # 1 / 0.7
_OLD = const(256)
_MOST_POWER = const(341 << 20)  # the exponent may fall faster than these do; six of it fit a word


@micropython.viper
def _not_negative(value: int) -> int:
    return value & ((value >> 31) ^ -1)


@micropython.viper
def _move_exponent(s: ptr32, up: int) -> object:  # out of line
    """Adds `up`, which is at least -1, to the exponent."""
    s[EXPONENT] += up
    left = int(up < 0)
    right = up + left
    half = 1 << right >> 1
    for i in range(s[TAPS]):  # unroll 1
        s[RESIDUAL + RECORD * i] = ((s[RESIDUAL + RECORD * i] << left) + half) >> right
        s[CORRELATION + RECORD * i] = ((s[CORRELATION + RECORD * i] << left) + half) >> right
    _divide(s, s[RING_END] - s[RING_LENGTH], s[RING_END] + s[TAPS], up)
    _divide(s, COST, LOADING + 1, up)
    _divide(s, FAST_POWER, SLOW_POWER + 1, up)
    s[LOADING] = int(larger(s[LOADING], _LEAST_LOADING))
    s[FAST_POWER] = int(clamp(s[FAST_POWER], 0, _MOST_POWER))
    s[SLOW_POWER] = int(clamp(s[SLOW_POWER], 0, _MOST_POWER))


@micropython.viper
def _divide(s: ptr32, first: int, end: int, bits: int) -> object:  # out of line
    """By 2^bits, rounded, where `bits` is at least -1."""
    if bits < 0:
        for i in range(end - first):  # unroll 4
            s[first + i] <<= 1
    else:
        half = 1 << bits >> 1
        for i in range(end - first):  # unroll 4
            s[first + i] = (s[first + i] + half) >> bits


@micropython.viper
def _make_room(s: ptr32, squares: int) -> object:
    """`squares` has the top bit of the largest product that the sample will add."""
    exponent = s[EXPONENT]
    top = s[CORRELATION] | s[COST] | s[PEAK]
    half_square = squares >> 1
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
    pairs = s[PAIRS]
    by_field = 0
    by_weights = 0
    for i in range(s[TAPS]):  # unroll 4
        by_field += s[pairs + PAIR * i + FIELD] * x >> 6
        by_weights += s[pairs + PAIR * i + WEIGHT] * x >> 6
        older = s[X + RECORD * i]
        s[X + RECORD * i] = x
        x = older
    s[_FIELD_OUTPUT] = by_field
    return by_weights


@micropython.viper
def _correlate(s: ptr32, x: int) -> object:  # out of line
    """Equation 17."""
    first = s[FIRST_ROW] - s[TAPS] - 1
    if first + s[RING_LENGTH] < 0:  # rarely
        first += s[RING_LENGTH]
    s[FIRST_ROW] = first
    first += s[RING_END]
    down = int(_not_negative(s[EXPONENT]))
    x <<= down - s[EXPONENT]
    memory = s[MEMORY]
    for i in range(s[TAPS]):  # unroll 4
        value = s[CORRELATION + RECORD * i]
        value = value + (s[X + RECORD * i] * x >> down) - (value >> memory)
        s[CORRELATION + RECORD * i] = value
        s[first + i] = (value + 8192) >> 14
    _mirror(s)


@micropython.viper
def _mirror(s: ptr32) -> object:
    """Copies the first row to the first column."""
    first = s[FIRST_ROW]
    end = s[RING_END]
    length = s[RING_LENGTH]
    stride = s[TAPS]
    mirror = first
    for i in range(stride):  # unroll 4
        s[end + mirror] = s[end + first + i]
        mirror += stride
        if mirror >= 0:  # rarely
            mirror -= length


@micropython.viper
def _observe(s: ptr32, error: int) -> object:
    """Equations 18 and 23, given the mean field's error. Finds the leader."""
    down = int(_not_negative(s[EXPONENT]))
    scaled = error << (down - s[EXPONENT])
    memory = s[MEMORY]
    cost = s[COST] + (scaled * error >> down) - (s[COST] >> memory)
    s[COST] = cost
    loading = (int(larger(cost, s[CORRELATION])) + (1 << 23)) >> 24
    s[LOADING] = int(larger(loading, _LEAST_LOADING))
    largest = 0
    for i in range(s[TAPS]):  # unroll 4
        value = s[RESIDUAL + RECORD * i]
        value = value + (s[X + RECORD * i] * scaled >> down) - (value >> memory)
        s[RESIDUAL + RECORD * i] = value
        value ^= value >> 31
        if value > largest:  # rarely
            largest = value
            s[LEADER] = s[_TAP + RECORD * i]
    s[PEAK] = largest


@micropython.viper
def _subtract_row(s: ptr32, row: int, factor: int) -> int:
    """Takes a multiple of a row of R from the residual. Finds the leader, and returns its size."""
    largest = 0
    for i in range(s[TAPS]):  # unroll 8
        value = s[RESIDUAL + RECORD * i] - s[row + i] * factor
        s[RESIDUAL + RECORD * i] = value
        value ^= value >> 31
        if value > largest:  # rarely
            largest = value
            s[LEADER] = s[_TAP + RECORD * i]
    return largest


@micropython.viper
def _over_curvature(s: ptr32, pull: int, curvature: int) -> int:
    """pull // curvature, mostly without dividing, which a Cortex-M0+ does bit by bit.

    Curvatures are much alike, so one step of Newton's method finds this one's inverse from the
    last. That step never overshoots, and the remainder makes up what it lacks.
    """
    inverse = s[_INVERSE]
    inverse = 2 * inverse + (((0 - inverse * curvature) >> 13) * inverse >> 12)
    if (inverse - _LEAST_INVERSE) >> 14:  # rarely
        inverse = _LEAST_INVERSE
    s[_INVERSE] = inverse
    way = (pull >> 12) * inverse >> 13
    rest = pull - way * curvature
    if rest >= curvature:
        way += 1
        rest -= curvature
        if rest >= curvature:  # rarely
            way += rest // curvature
    return way


@micropython.viper
def _lower_cost(s: ptr32, before: int, after: int, change: int) -> object:
    """Equation 25: J falls by the change times the sum of the residuals before and after."""
    both = (before >> 2) + (after >> 2)
    high = (both >> 15) * change
    if ((high >> 27) + 1) >> 1:  # rarely
        high = int(clamp(high, -(1 << 27), 1 << 27))
    fall = (high << 3) + ((((both & 32767) * change >> 11) + 1) >> 1)
    s[COST] = int(_not_negative(s[COST] - fall))


@micropython.viper
def _update(s: ptr32, tap: int) -> object:  # out of line
    """Sets one tap's mean field by equation 20."""
    s[LAST_TAP] = tap
    row = s[FIRST_ROW] + s[TAPS] * tap
    if row + tap >= 0:
        row -= s[RING_LENGTH]
    row += s[RING_END]
    curvature = s[row + tap] + s[LOADING]
    record = RECORD * tap
    before = s[RESIDUAL + record]
    pull = int(magnitude(before))
    if pull >> 14 >= curvature:  # rarely
        curvature = int(larger(curvature, 1))  # even if a callback has reset them
        # A longer way would be cut short anyway.
        pull = int(clamp(pull, 0, int(clamp(curvature, 0, 8191)) << 17))
    way = int(_over_curvature(s, pull + (curvature >> 1), curvature))
    pair = s[PAIRS] + PAIR * s[LAST_TAP]  # `tap` would hold a register until here
    field = s[pair + FIELD]
    minimum = field - way if before < 0 else field + way
    if not int(is_tabulated(s, minimum)):  # rarely
        mean = int(boltzmann_mean(s, int(clamp(minimum, 0 - _FIELD_REACH, _FIELD_REACH))))
        s[pair + WEIGHT] = int(nearest_level(s, mean))
    else:
        mean = int(warm_mean(s, minimum))
        s[pair + WEIGHT] = int(inner_level(s, mean))
    change = mean - field
    if change == 0:
        return
    s[pair + FIELD] = mean
    s[RESIDUAL + record] = before - change * s[LOADING]
    _lower_cost(s, before, before - change * curvature, change)
    peak = int(_subtract_row(s, row, change))
    peak |= s[PEAK] | s[COST]
    s[PEAK] = peak
    if peak >> _TOP_BITS:  # rarely
        _move_exponent(s, int(bit_length(peak >> _TOP_BITS)))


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
            weight = s[PAIRS] + PAIR * tap + WEIGHT
            level = s[weight]
            _update(s, tap)
            moved |= s[weight] - level
        sweeps -= 1
        if moved == 0 and bits >= int(warm_bits(s)):
            sweeps = 0
        cold = cold * _COOLING_Q15 >> 15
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
    s[s[PAIRS] + PAIR * tap + FIELD] = level
    s[s[PAIRS] + PAIR * tap + WEIGHT] = level
    s[RESIDUAL + RECORD * tap] = 0


@micropython.viper
def _start_again(s: ptr32) -> object:  # out of line
    """Section 4.2's reset. R is rebuilt as if the signal began with the delay line's contents."""
    taps = s[TAPS]
    end = s[RING_END] + taps
    for slot in range(s[RING_END] - s[RING_LENGTH], end):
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
    learned = ((d << (8 - shift)) - s[_FIELD_OUTPUT] + 128) >> 8
    learned = (int(clamp(learned, 0 - limit, limit)) * pace + (_FULL_PACE >> 1)) >> _PACE_BITS
    _make_room(s, x * x | learned * learned)
    _correlate(s, x)
    _observe(s, learned)
    if pace and s[s[RING_END] + s[FIRST_ROW]]:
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
    end = s[RING_END] + s[TAPS]
    for slot in range(SETTINGS_END, end):
        s[slot] = 0
    s[EXPONENT] = _LEAST_EXPONENT
    s[FIRST_ROW] = s[TAPS] - 1 - s[RING_LENGTH]
    for tap in range(s[TAPS]):
        s[_TAP + RECORD * tap] = tap
        _place(s, tap, 0)
    s[_FAMILY] &= _BUSY - 1
