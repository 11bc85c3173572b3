"""w += mu sgn(e) sgn(x), with mu on an up-down counter"""

from .gradient import GradientFilter
from .kernels.gradient import SIGN_DATA, SIGN_ERROR, process, reset, run, settle, step


class SignSign(GradientFilter):
    _kind = SIGN_ERROR | SIGN_DATA
    process, step, reset, _run, _settle = process, step, reset, run, settle

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        # A wanted signal drives the counter to its ceiling, so the ceiling must be safe.
        return (1 << 19) // max(taps, 32), 0, 5
