"""w += mu e sgn(x)"""

from .gradient import GradientFilter
from .kernels.gradient import SIGN_DATA, process, reset, run, settle, step


class SignData(GradientFilter):
    _afir_kind = SIGN_DATA  # fills KIND
    process, step, reset, _afir_kernel, _afir_settle = process, step, reset, run, settle
