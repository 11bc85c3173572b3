"""What real signals need around a filter."""

from .kernels.canceller import LINE, SLOTS, process, step
from .kernels.control import (
    ALLOWANCE,
    DISCOUNT,
    EY_EVIDENCE,
    FLAT,
    HOLD,
    MUTE,
    PACE,
    REPEATS,
    SETTINGS_END,
    SILENCE,
    UNCERTAIN,
    UNCERTAINTY,
    X_POWER,
    Y_EVIDENCE,
)
from .kernels.fixed import BUSY, FAMILY
from .shared.block import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .shared.block import Fields


class Canceller(Block):
    """Takes from d what x explains and nothing else, and is never much louder than d.

    A negative delay, for a d that leads x, delays d and so the output.
    """

    process, step = process, step

    def __init__(self, filter: "Any", *, delay: int = 0) -> None:
        from .canceller_state import configured

        s, self._afir_parts = configured(filter, delay)
        self._afir_filter = filter
        self._afir_state = s
        s[FAMILY] &= ~BUSY

    def reset(self) -> None:
        s, line = self._afir_state, self._afir_parts[LINE]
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
    def status(self) -> str:
        """It is "learning", or says why it is not."""
        s = self._afir_state
        if self.frozen:
            return "frozen"
        if s[PACE]:
            return "learning"
        if s[X_POWER] < SILENCE:
            return "x is silent"
        if s[HOLD] and s[ALLOWANCE]:
            return "x is clipped"
        return "d is muted" if s[MUTE] or s[REPEATS] >= FLAT else "d is too loud"

    @property
    def learning(self) -> bool:
        return self.status == "learning"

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
        s = self._afir_state
        s[DISCOUNT] = s[Y_EVIDENCE] = s[EY_EVIDENCE] = 0  # what was known of the old ones

    def _afir_fields(self) -> "Fields":
        from .canceller_state import fields

        return fields(self._afir_state, self._afir_parts[LINE], self._afir_filter._afir_fields())
