"""w += mu e sgn(x)"""

from .gradient import GradientFilter
from .kernels.gradient import SIGN_DATA, process, reset, run, settle, step


class SignData(GradientFilter):
    _kind = SIGN_DATA
    process, step, reset, _run, _settle = process, step, reset, run, settle

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        return (1 << 23) // taps, 0, 1
