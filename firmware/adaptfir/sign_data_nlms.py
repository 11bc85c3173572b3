"""w += mu e sgn(x) / (beta + sum of |x|)"""

from .gradient import GradientFilter, runs_on
from .kernels import gradient
from .kernels.gradient import NORMALISED, SIGN_DATA


@runs_on(gradient)
class SignDataNLMS(GradientFilter):
    _kind = NORMALISED | SIGN_DATA

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        return 1 << 22, 3300 * taps, -2
