"""w += mu sgn(e) sgn(x), with mu on an up-down counter"""

from .block import bits_in
from .gradient import GradientFilter, runs_on
from .kernels import gradient
from .kernels.gradient import SIGN_DATA, SIGN_ERROR


@runs_on(gradient)
class SignSign(GradientFilter):
    _kind = SIGN_ERROR | SIGN_DATA

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        # A wanted signal drives the counter to its ceiling, so the ceiling must be safe.
        return (1 << 19) // max(taps, 32), 0, 5 + bits_in(taps)
