"""w += mu e x / (beta + sum of x^2)"""

from .gradient import GradientFilter
from .kernels.gradient import NORMALISED, process, reset, run, settle, step


class NLMS(GradientFilter):
    _kind = NORMALISED
    process, step, reset, _run, _settle = process, step, reset, run, settle

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        # beta is 1e-5 of full scale squared for each tap.
        return 1 << 23, 21 * taps // 2, -4
