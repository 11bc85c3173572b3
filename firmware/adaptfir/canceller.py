"""What real signals need around a filter."""

from .block import Block
from .kernels.canceller import (
    DECAY,
    DELAY,
    SETTINGS_END,
    SLOTS,
    SMOOTHING,
    TAPS,
    TICK,
    UNCERTAIN,
    UNCERTAINTY,
    process,
    step,
)
from .kernels.gradient import NORMALISED
from .making import bits_in, checked, new_state, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence
    from typing import Any


class Canceller(Block):
    """Blocks DC, delays x, protects the wanted signal and is never much louder than d.

    A negative delay, for a d that leads x, delays d and so the output.
    """

    _settings_end = SETTINGS_END
    process = process
    step = step

    def __init__(self, filter: "Any", *, delay: int = 0) -> None:
        if not hasattr(filter, "_run") or not hasattr(filter, "taps"):
            raise TypeError("Canceller takes a filter, such as NLMS(32)")
        s = self._state = new_state(SLOTS)
        s[TAPS] = filter.taps
        s[SMOOTHING] = bits_in(filter.taps // (2 * TICK))
        s[DELAY] = checked("delay", delay, -32768, 32768)
        if getattr(filter, "_kind", None) == NORMALISED:
            s[DECAY] = max(1, min((filter.step_q24 >> 7) // filter.taps, 32767))
        s[UNCERTAINTY] = UNCERTAIN
        self.filter = filter
        self._line = zeros("h", abs(delay))
        self._x = zeros("h", TICK)
        self._d = zeros("h", TICK)
        self._run_filter = type(filter)._run
        self._reset_filter = filter.reset  # bound here, because binding allocates
        self._filter_state = filter._state

    def reset(self) -> None:
        self.filter.reset()
        for i in range(SETTINGS_END, SLOTS):
            self._state[i] = 0
        for i in range(len(self._line)):
            self._line[i] = 0
        self._state[UNCERTAINTY] = UNCERTAIN

    @property
    def frozen(self) -> bool:
        return bool(self.filter.frozen)

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self.filter.frozen = frozen

    @property
    def weights(self) -> "Sequence[int]":
        weights: Sequence[int] = self.filter.weights
        return weights

    @weights.setter
    def weights(self, weights: "Sequence[int]") -> None:
        self.filter.weights = weights

    def _arrays(self) -> "list[tuple[array[int], int]]":
        return [(self._state, SETTINGS_END), (self._line, 0), self.filter._arrays()[0]]
