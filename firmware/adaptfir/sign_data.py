"""w += mu e sgn(x)"""

from .gradient import GradientFilter, runs_on
from .kernels import gradient
from .kernels.gradient import SIGN_DATA


@runs_on(gradient)
class SignData(GradientFilter):
    _kind = SIGN_DATA

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        return (1 << 23) // taps, 0, 1
