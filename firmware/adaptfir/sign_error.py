"""w += mu sgn(e) x"""

from .gradient import GradientFilter
from .kernels.gradient import SIGN_ERROR, process, reset, run, settle, step


class SignError(GradientFilter):
    _afir_kind = SIGN_ERROR  # fills KIND
    process, step, reset, _afir_kernel, _afir_settle = process, step, reset, run, settle
