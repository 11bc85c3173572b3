"""What real signals need around a filter."""

from .kernels.canceller import (
    CANCELLER,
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
from .shared.block import Block
from .shared.fields import set_busy
from .shared.making import bits_in, checked, new_state, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .shared.block import Fields


class Canceller(Block):
    """Blocks DC, delays x, protects the wanted signal and is never much louder than d.

    A negative delay, for a d that leads x, delays d and so the output.
    """

    process, step = process, step

    def __init__(self, filter: "Any", *, delay: int = 0) -> None:
        if not hasattr(filter, "_afir_kernel") or not hasattr(filter, "_afir_state"):
            raise TypeError("Canceller takes a filter, such as NLMS(32)")
        s = new_state(CANCELLER, SLOTS)
        s[TAPS] = taps = checked("taps", filter.taps, 1, 1024)
        s[SMOOTHING] = bits_in(taps // (2 * TICK))
        s[DELAY] = checked("delay", delay, -32768, 32768)
        if getattr(filter, "_afir_kind", None) == NORMALISED:
            s[DECAY] = max(1, min((filter.step_q24 >> 7) // taps, 32767))
        s[UNCERTAINTY] = UNCERTAIN
        self._afir_filter = filter
        self._afir_line = zeros("h", abs(delay))
        self._afir_x = zeros("h", TICK)
        self._afir_d = zeros("h", TICK)
        self._afir_run = type(filter)._afir_kernel
        self._afir_reset = filter.reset  # bound here, because binding allocates
        self._afir_filter_state = filter._afir_state
        self._afir_state = s
        set_busy(s, False)

    def reset(self) -> None:
        s, line = self._afir_state, self._afir_line
        set_busy(s, True)
        self._afir_filter.reset()
        for i in range(SETTINGS_END, SLOTS):
            s[i] = 0
        for i in range(len(line)):
            line[i] = 0
        s[UNCERTAINTY] = UNCERTAIN
        set_busy(s, False)

    @property
    def filter(self) -> "Any":
        return self._afir_filter

    @property
    def frozen(self) -> bool:
        return bool(self._afir_filter.frozen)

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._afir_filter.frozen = frozen

    @property
    def weights(self) -> "Sequence[int]":
        weights: Sequence[int] = self._afir_filter.weights
        return weights

    @weights.setter
    def weights(self, weights: "Sequence[int]") -> None:
        self._afir_filter.weights = weights

    def _afir_fields(self) -> "Fields":
        from .canceller_state import fields

        return fields(self._afir_state, self._afir_line, self._afir_filter._afir_fields())
