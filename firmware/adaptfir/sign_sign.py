"""w += mu sgn(e) sgn(x), with mu on an up-down counter"""

from .gradient import GradientFilter
from .kernels.gradient import SIGN_DATA, SIGN_ERROR, process, reset, run, settle, step


class SignSign(GradientFilter):
    _afir_kind = SIGN_ERROR | SIGN_DATA  # fills KIND
    process, step, reset, _afir_kernel, _afir_settle = process, step, reset, run, settle
