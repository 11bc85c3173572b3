"""Lowers the sample rate."""

from .kernels.sections import FACTOR, NO_OUTPUT, decimate, decimate_one
from .sections import FixedFilter


class Decimator(FixedFilter):
    """Gives the last of every `factor` samples, behind a low-pass at 0.4 of the new rate.

    `process` returns how many it has put at the start of e. `step` returns one, or None.
    """

    process = decimate

    def __init__(self, factor: int) -> None:
        from .sections_state import decimator

        self._afir_state = decimator(factor)
        self.reset()

    @property
    def factor(self) -> int:
        return self._afir_state[FACTOR]

    def step(self, d: int) -> "int | None":
        output: int = decimate_one(self, d)
        return None if output == NO_OUTPUT else output
