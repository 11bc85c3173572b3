"""Keeps one band of frequencies."""

from .kernels.sections import process, step
from .sections import FixedFilter


class BandPass(FixedFilter):
    """A second-order Butterworth filter at each corner. A corner of 0 leaves that side open."""

    process, step = process, step

    def __init__(self, low_millihertz: int, high_millihertz: int, rate_hz: int) -> None:
        from .sections_state import band_pass

        self._afir_state = band_pass(low_millihertz, high_millihertz, rate_hz)
        self.reset()
