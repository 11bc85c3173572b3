"""w += mu e sgn(x) / (beta + sum of |x|)"""

from .gradient import GradientFilter
from .kernels.gradient import NORMALISED, SIGN_DATA, process, reset, run, settle, step


class SignDataNLMS(GradientFilter):
    _afir_kind = NORMALISED | SIGN_DATA  # fills KIND
    process, step, reset, _afir_kernel, _afir_settle = process, step, reset, run, settle
