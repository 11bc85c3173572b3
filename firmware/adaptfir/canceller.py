"""What real signals need around a filter."""

from .kernels.canceller import SETTINGS_END, SLOTS, UNCERTAIN, UNCERTAINTY, process, step
from .kernels.fixed import BUSY, FAMILY
from .shared.block import Block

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
        from .canceller_state import configured

        s, self._afir_line, self._afir_x, self._afir_d = configured(filter, delay)
        self._afir_filter = filter
        self._afir_run = type(filter)._afir_kernel
        self._afir_reset = filter.reset  # bound here, because binding allocates
        self._afir_filter_state = filter._afir_state
        self._afir_state = s
        s[FAMILY] &= ~BUSY

    def reset(self) -> None:
        s, line = self._afir_state, self._afir_line
        s[FAMILY] |= BUSY
        self._afir_filter.reset()
        for i in range(SETTINGS_END, SLOTS):
            s[i] = 0
        for i in range(len(line)):
            line[i] = 0
        s[UNCERTAINTY] = UNCERTAIN
        s[FAMILY] &= ~BUSY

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
