"""The mean field annealing filter."""

from . import WEIGHT_ONE
from .kernels.amfa import (
    COST,
    EXPONENT,
    MEMORY,
    PAIR,
    PAIRS,
    RESETS,
    SHIFT,
    TAPS,
    WEIGHT,
    place,
    process,
    reset,
    run,
    step,
)
from .shared.block import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence
    from typing import Any

    from .shared.block import Fields


class AMFA(Block):
    """docs/filters.md describes the settings."""

    process, step, reset, _afir_kernel, _afir_place = process, step, reset, run, place

    def __init__(self, taps: int, **settings: "Any") -> None:
        from .amfa_state import configured

        self._afir_state = s = configured(taps, **settings)
        self._afir_speed = taps << (24 - s[MEMORY])  # for Canceller: an NLMS step as quick, Q24
        self.reset()

    @property
    def taps(self) -> int:
        return self._afir_state[TAPS]

    @property
    def weights(self) -> "array[int]":
        """A copy of the weights in Q13, newest tap first. Set weights go to the nearest levels."""
        from .shared.making import zeros

        s = self._afir_state
        weights = zeros("h", s[TAPS])
        for i in range(s[TAPS]):
            weights[i] = s[s[PAIRS] + PAIR * i + WEIGHT] >> 1
        return weights

    @weights.setter
    def weights(self, weights: "Sequence[int]") -> None:
        from .shared.fields import check_weights

        taps = self._afir_state[TAPS]
        check_weights(weights, taps, WEIGHT_ONE)
        for i in range(taps):
            self._afir_place(i, 2 * weights[i])

    @property
    def cost(self) -> int:
        """The running cost J (equation 23) times 1 - lambda: a mean squared error in LSB^2."""
        s = self._afir_state
        up = s[EXPONENT] + 2 * s[SHIFT] - s[MEMORY]
        return s[COST] >> min(-up, 30) if up < 0 else min(s[COST], 0x3FFFFFFF >> up) << up

    @property
    def resets(self) -> int:
        """How many abrupt changes `auto_reset` has acted on."""
        return self._afir_state[RESETS]

    def _afir_fields(self) -> "Fields":
        from .amfa_state import fields

        return fields(self._afir_state)
