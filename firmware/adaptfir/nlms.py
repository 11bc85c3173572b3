"""w += mu e x / (beta + sum of x^2)"""

from .gradient import GradientFilter
from .kernels.gradient import NORMALISED, process, reset, run, settle, step


class NLMS(GradientFilter):
    _afir_kind = NORMALISED  # fills KIND
    process, step, reset, _afir_kernel, _afir_settle = process, step, reset, run, settle
