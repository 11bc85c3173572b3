"""w += mu sgn(e) x / (beta + sum of |x|)"""

from .gradient import GradientFilter
from .kernels.gradient import NORMALISED, SIGN_ERROR, process, reset, run, settle, step


class SignErrorNLMS(GradientFilter):
    _afir_kind = NORMALISED | SIGN_ERROR  # fills KIND
    process, step, reset, _afir_kernel, _afir_settle = process, step, reset, run, settle
