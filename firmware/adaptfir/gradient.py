"""What Douglas's seven gradient filters share."""

from .block import Block, unload
from .kernels.gradient import BETA, SETTINGS_END, STEP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Sequence
    from typing import Any


class GradientFilter(Block):
    """A subclass gives its `_kind`, and `_defaults(taps)`: the step in Q24, beta in Q20, and
    the k for which rho is the adapting parameter / 2^k. It also imports the kernel itself,
    because the native build compiles one for each kind.
    """

    _settings_end = SETTINGS_END
    reset: "Callable[[], None]"

    def __init__(self, taps: int, **settings: "Any") -> None:
        from .gradient_settings import configure

        configure(self, taps, **settings)
        unload("gradient_settings")
        unload("making")
        self.reset()

    @property
    def step_q24(self) -> int:
        return self._state[STEP]

    @property
    def beta_q20(self) -> int:
        return self._state[BETA]

    @property
    def weights(self) -> "array[int]":
        """A copy of the weights in Q13, newest tap first."""
        from .weights import read_weights

        return read_weights(self)

    @weights.setter
    def weights(self, weights: "Sequence[int]") -> None:
        from .weights import write_weights

        write_weights(self, weights)
