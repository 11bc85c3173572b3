"""Removes steady tones with no reference input."""

from .canceller import Canceller
from .kernels.canceller import ENHANCE, process_alone, step_alone
from .nlms import NLMS


class Notch(Canceller):
    """Only a steady tone can be foretold from what d was `delay` samples ago, so that is its x.

    With `enhance`, the output is the tones alone.
    """

    process, step = process_alone, step_alone

    def __init__(self, taps: int = 128, *, delay: int = 256, enhance: bool = False) -> None:
        from .shared.making import checked

        checked("enhance", enhance, 0, 1)
        checked("delay", delay, 1, 32768)
        Canceller.__init__(self, NLMS(taps), delay=delay)
        self._afir_state[ENHANCE] = int(enhance)
