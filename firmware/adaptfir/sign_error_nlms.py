"""w += mu sgn(e) x / (beta + sum of |x|)"""

from .gradient import GradientFilter
from .kernels.gradient import NORMALISED, SIGN_ERROR, process, reset, run, settle, step


class SignErrorNLMS(GradientFilter):
    _kind = NORMALISED | SIGN_ERROR
    process, step, reset, _run, _settle = process, step, reset, run, settle

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        return 1 << 19, 3300 * taps, 4
