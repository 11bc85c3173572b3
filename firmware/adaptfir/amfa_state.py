"""Checks AMFA's settings, and lays out and names its state."""

from micropython import const

from . import FULL, POWERS_OF_TWO, REAL_TIME, TERNARY, UNIFORM, WEIGHT_ONE
from .kernels.amfa import (
    AGE,
    ANNEALING,
    CORRELATION,
    COST,
    CURSOR,
    EXPONENT,
    FAST_POWER,
    FIELD,
    FIRST_ROW,
    LAST_TAP,
    LEADER,
    LOADING,
    MEMORY,
    PAIR,
    PAIRS,
    PEAK,
    RECORD,
    RESETS,
    RESETS_ON,
    RESIDUAL,
    RING_END,
    RING_LENGTH,
    SHIFT,
    TAPS,
    UPDATES,
    WEIGHT,
    X,
)
from .kernels.boltzmann import COLD, GAP_BITS, LEVEL_COUNT, LEVEL_LIST, MEANS, TABLE, TABULATED
from .kernels.fixed import FAMILY
from .shared.fields import column, slots
from .shared.making import bits_in, checked, new_state, unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence

    from .shared.block import Fields

_FEWEST_TABULATED_BITS = const(6)  # whose table of means takes 1 kB


def _listed_levels(levels: "int | Sequence[int]", bits: int) -> "list[int]":
    """The levels in Q13, sorted; none for the uniform set, which needs no list."""
    if not isinstance(levels, int):
        listed = {checked("a level", level, -WEIGHT_ONE, WEIGHT_ONE) for level in levels}
        checked("the number of different levels", len(listed), 2, 512)
        return sorted(listed)
    if checked("levels", levels, UNIFORM, TERNARY) == POWERS_OF_TWO:
        terms = [0] + [one * (WEIGHT_ONE >> k) for one in (1, -1) for k in range(bits + 1)]
        return sorted({a + b for a in terms for b in terms if abs(a + b) <= WEIGHT_ONE})
    return [-WEIGHT_ONE, 0, WEIGHT_ONE] if levels == TERNARY else []


def configured(
    taps: int,
    *,
    bits: int = 7,
    levels: "int | Sequence[int]" = UNIFORM,
    schedule: int = REAL_TIME,
    updates: int = 3,
    memory: int = 7,
    auto_reset: bool = False,
    shift: int = 0,
) -> "array[int]":
    from .exp_table import EXP_Q14

    taps = checked("taps", taps, 1, 64)
    listed = _listed_levels(levels, checked("bits", bits, 1, 12))
    checked("updates", updates, 1, 64)
    pairs = X + RECORD * taps
    ring_length = taps * (taps + 1)
    ring_end = pairs + PAIR * taps + ring_length
    means = ring_end + taps
    gap = 1 << (14 - bits)  # between uniform levels, Q14
    tabulated = not listed and schedule == REAL_TIME and bits >= _FEWEST_TABULATED_BITS
    table = means + (gap if tabulated else 0)
    s = new_state(ANNEALING, table + len(EXP_Q14) + len(listed))
    s[TAPS] = taps
    s[SHIFT] = checked("shift", shift, 0, 8)
    s[MEMORY] = checked("memory", memory, max(4, bits_in(2 * taps - 1)), 12)
    s[UPDATES] = 0 if checked("schedule", schedule, REAL_TIME, FULL) == FULL else updates
    s[RESETS_ON] = checked("auto_reset", auto_reset, 0, 1)
    s[RING_LENGTH] = ring_length
    s[RING_END] = ring_end
    s[PAIRS] = pairs
    s[TABLE] = table
    if tabulated:
        s[MEANS] = means
        s[TABULATED] = 2 * WEIGHT_ONE - 2 * gap
        s[means] = 1  # the first reset makes the table
    s[LEVEL_COUNT] = len(listed) or (2 << bits) - 1
    s[GAP_BITS] = 14 - bits
    if listed:
        s[LEVEL_LIST] = table + len(EXP_Q14)
        s[GAP_BITS] = bits_in(min(listed[i] - listed[i - 1] for i in range(1, len(listed))))
    for i, factor in enumerate(EXP_Q14):
        s[table + i] = factor
    for i, level in enumerate(listed):
        s[s[LEVEL_LIST] + i] = 2 * level
    unload("amfa_state", "exp_table", "shared.fields", "shared.making")
    return s


def fields(s: "array[int]") -> "Fields":
    taps, length = s[TAPS], s[RING_LENGTH]
    settings = slots(s, ("family", FAMILY), ("taps", TAPS), ("shift", SHIFT), ("memory", MEMORY))
    settings += slots(s, ("updates", UPDATES), ("auto_reset", RESETS_ON))
    settings += slots(s, ("level_count", LEVEL_COUNT), ("gap_bits", GAP_BITS))
    settings.append(column("levels", s, s[LEVEL_LIST], s[LEVEL_COUNT] if s[LEVEL_LIST] else 0))
    settings.append(("table", s, [range(s[TABLE], s[LEVEL_LIST] or len(s))]))

    ring = s[RING_END] - length
    starts = [ring + (s[FIRST_ROW] + k * (taps + 1)) % length - k for k in range(taps)]
    learned = [
        ("matrix", s, [range(start, start + taps) for start in starts]),
        column("line", s, X, taps, RECORD),
        column("field", s, s[PAIRS] + FIELD, taps, PAIR),
        column("weights", s, s[PAIRS] + WEIGHT, taps, PAIR),
        column("first_row", s, CORRELATION, taps, RECORD),
        column("residual", s, RESIDUAL, taps, RECORD),
        column("powers", s, FAST_POWER, 2),
        column("cold", s, COLD, 2),
    ]
    learned += slots(s, ("exponent", EXPONENT), ("cost", COST), ("peak", PEAK))
    learned += slots(s, ("loading", LOADING), ("leader", LEADER), ("cursor", CURSOR))
    learned += slots(s, ("last_tap", LAST_TAP), ("age", AGE), ("resets", RESETS))
    return settings, learned, None
