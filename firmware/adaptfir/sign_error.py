"""w += mu sgn(e) x"""

from .gradient import GradientFilter
from .kernels.gradient import SIGN_ERROR, process, reset, run, settle, step


class SignError(GradientFilter):
    _kind = SIGN_ERROR
    process, step, reset, _run, _settle = process, step, reset, run, settle

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        return (1 << 21) // taps, 0, 6
