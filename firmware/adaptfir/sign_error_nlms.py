"""w += mu sgn(e) x / (beta + sum of |x|)"""

from .gradient import GradientFilter, runs_on
from .kernels import gradient
from .kernels.gradient import NORMALISED, SIGN_ERROR


@runs_on(gradient)
class SignErrorNLMS(GradientFilter):
    _kind = NORMALISED | SIGN_ERROR

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        return 1 << 19, 3300 * taps, 4
