"""w += mu sgn(e) x"""

from .gradient import GradientFilter, runs_on
from .kernels import gradient
from .kernels.gradient import SIGN_ERROR


@runs_on(gradient)
class SignError(GradientFilter):
    _kind = SIGN_ERROR

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        return (1 << 21) // taps, 0, 6
