"""w += mu e sgn(x) / (beta + sum of |x|)"""

from .gradient import GradientFilter
from .kernels.gradient import NORMALISED, SIGN_DATA, process, reset, run, settle, step


class SignDataNLMS(GradientFilter):
    _kind = NORMALISED | SIGN_DATA
    process, step, reset, _run, _settle = process, step, reset, run, settle

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        return 1 << 20, 3300 * taps, -2
