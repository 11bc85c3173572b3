"""w += mu e x"""

from .gradient import GradientFilter
from .kernels.gradient import process, reset, run, settle, step


class LMS(GradientFilter):
    _afir_kind = 0  # fills KIND
    process, step, reset, _afir_kernel, _afir_settle = process, step, reset, run, settle
