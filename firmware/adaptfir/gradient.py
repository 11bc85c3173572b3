"""What Douglas's seven gradient filters share."""

import sys

from .block import Block, zeros
from .kernels.gradient import BETA, SETTINGS_END, STEP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Sequence
    from typing import Any


def runs_on(kernel: "Any") -> "Callable[[Any], Any]":
    """Gives a filter class its kernel. The native build has one for each kind."""

    def bind(cls: "Any") -> "Any":
        cls.process = kernel.process
        cls.step = kernel.step
        cls.reset = kernel.reset
        cls._run = kernel.run
        cls._settle = kernel.settle
        return cls

    return bind


class GradientFilter(Block):
    """A subclass gives its `_kind`, and `_defaults(taps)`: the step in Q24, beta in Q20, and
    the k for which rho is the adapting parameter / 2^k."""

    _settings_end = SETTINGS_END
    reset: "Callable[[], None]"

    def __init__(self, taps: int, **settings: "Any") -> None:
        from .gradient_settings import configure

        # Its job is done once, and it is a fifth of the heap that a small filter takes.
        del sys.modules[__name__ + "_settings"]
        del sys.modules[__name__.split(".")[0]].gradient_settings
        configure(self, taps, **settings)
        self._x = zeros("h", 1)  # for step()
        self._d = zeros("h", 1)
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
