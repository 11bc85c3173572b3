"""The settings, level sets and weights of the mean field annealing filter."""

from . import FULL, POWERS_OF_TWO, REAL_TIME, TERNARY, UNIFORM, WEIGHT_ONE
from .block import Block, unload
from .kernels.amfa import (
    COST,
    EXPONENT,
    LEVELS_HASH,
    MEMORY,
    RECORD,
    RESETS,
    RESETS_ON,
    ROWS,
    ROWS_END,
    SETTINGS_END,
    SHIFT,
    TAPS,
    UPDATES,
    WEIGHT,
    WIDTH,
    X,
    place,
    process,
    reset,
    run,
    step,
)
from .kernels.boltzmann import GAP_BITS, LEVEL_COUNT, LEVEL_LIST, TABLE
from .making import bits_in, checked, new_state, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence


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


class AMFA(Block):
    """docs/filters.md describes the settings."""

    _settings_end = SETTINGS_END
    process = process
    step = step
    reset = reset
    _run = run
    _place = place

    def __init__(
        self,
        taps: int,
        *,
        bits: int = 7,
        levels: "int | Sequence[int]" = UNIFORM,
        schedule: int = REAL_TIME,
        updates: int = 3,
        memory: int = 7,
        auto_reset: bool = False,
        shift: int = 0,
    ) -> None:
        from .exp_table import EXP_Q14

        unload("exp_table")
        self.taps = checked("taps", taps, 1, 64)
        listed = _listed_levels(levels, checked("bits", bits, 1, 12))
        checked("updates", updates, 1, 64)
        rows = X + RECORD * taps
        table = rows + taps * (2 * taps - 1)
        s = self._state = new_state(table + len(EXP_Q14) + len(listed))
        s[TAPS] = taps
        s[SHIFT] = checked("shift", shift, 0, 8)
        s[MEMORY] = checked("memory", memory, max(4, bits_in(2 * taps - 1)), 12)
        s[UPDATES] = 0 if checked("schedule", schedule, REAL_TIME, FULL) == FULL else updates
        s[RESETS_ON] = checked("auto_reset", auto_reset, 0, 1)
        s[ROWS] = rows
        s[ROWS_END] = s[TABLE] = table
        s[WIDTH] = 2 * taps - 1
        s[LEVEL_COUNT] = len(listed) or (2 << bits) - 1
        s[GAP_BITS] = 14 - bits
        if listed:
            s[LEVEL_LIST] = table + len(EXP_Q14)
            s[GAP_BITS] = bits_in(min(listed[i] - listed[i - 1] for i in range(1, len(listed))))
        for i, factor in enumerate(EXP_Q14):
            s[table + i] = factor
        for i, level in enumerate(listed):
            s[s[LEVEL_LIST] + i] = 2 * level
            s[LEVELS_HASH] = (31 * s[LEVELS_HASH] + level) & 0xFFFFFF
        self.reset()

    @property
    def weights(self) -> "array[int]":
        """A copy of the weights in Q13, newest tap first. Set weights go to the nearest levels."""
        weights = zeros("h", self.taps)
        for i in range(self.taps):
            weights[i] = self._state[WEIGHT + RECORD * i] >> 1
        return weights

    @weights.setter
    def weights(self, weights: "Sequence[int]") -> None:
        from .weights import check_weights

        check_weights(weights, self.taps, WEIGHT_ONE)
        for i, weight in enumerate(weights):
            self._place(i, 2 * weight)

    @property
    def cost(self) -> int:
        """The running cost J (equation 23) times 1 - lambda: a mean squared error in LSB^2."""
        s = self._state
        up = s[EXPONENT] + 2 * s[SHIFT] - s[MEMORY]
        return s[COST] >> min(-up, 30) if up < 0 else min(s[COST], 0x3FFFFFFF >> up) << up

    @property
    def resets(self) -> int:
        """How many abrupt changes `auto_reset` has acted on."""
        return self._state[RESETS]
