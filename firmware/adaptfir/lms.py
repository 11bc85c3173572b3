"""w += mu e x"""

from .gradient import GradientFilter
from .kernels.gradient import process, reset, run, settle, step


class LMS(GradientFilter):
    _kind = 0
    process, step, reset, _run, _settle = process, step, reset, run, settle

    def _defaults(self, taps: int) -> "tuple[int, int, int]":
        # 1 / L is stable at full scale.
        return (1 << 24) // taps, 0, -2
