"""What Douglas's seven gradient filters share."""

from .kernels.gradient import BETA, STEP, TAPS
from .shared.block import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Sequence
    from typing import Any

    from .shared.block import Fields


class GradientFilter(Block):
    """A subclass gives its `_afir_kind`. It also imports the kernel itself, because the native
    build compiles one for each kind.
    """

    reset: "Callable[[], None]"

    def __init__(self, taps: int, **settings: "Any") -> None:
        from .gradient_settings import configure

        configure(self, taps, **settings)
        self.reset()

    @property
    def taps(self) -> int:
        return self._afir_state[TAPS]

    @property
    def step_q24(self) -> int:
        return self._afir_state[STEP]

    @property
    def beta_q20(self) -> int:
        return self._afir_state[BETA]

    @property
    def weights(self) -> "array[int]":
        """A copy of the weights in Q13, newest tap first."""
        from .gradient_state import read

        return read(self)

    @weights.setter
    def weights(self, weights: "Sequence[int]") -> None:
        from .gradient_state import write

        write(self, weights)

    def _afir_fields(self) -> "Fields":
        from .gradient_state import fields

        return fields(self._afir_state)
