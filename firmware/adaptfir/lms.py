"""w += mu e x"""

from .gradient import GradientFilter, runs_on
from .kernels import gradient


@runs_on(gradient)
class LMS(GradientFilter):
    _kind = 0

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        # 1 / L is stable at full scale.
        return (1 << 24) // taps, 0, -2
