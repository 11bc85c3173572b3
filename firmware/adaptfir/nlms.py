"""w += mu e x / (beta + sum of x^2)"""

from .gradient import GradientFilter, runs_on
from .kernels import gradient
from .kernels.gradient import NORMALISED


@runs_on(gradient)
class NLMS(GradientFilter):
    _kind = NORMALISED

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        # beta is 1e-5 of full scale squared for each tap.
        return 1 << 23, 21 * taps // 2, -4
