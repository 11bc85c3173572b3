"""Removes a loudspeaker's echo from a microphone."""

from .kernels.echo import BULK_DELAY, ECHO, SUPPRESSES, process, start, step
from .kernels.echo_filter import PATH_TAPS, read_taps, write_taps
from .kernels.fixed import BUSY, FAMILY
from .kernels.spectra import HOP
from .shared.block import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence

    from .shared.block import Fields


class EchoCanceller(Block):
    """x is what was played, and d what was heard `delay` samples or more later.

    Without `suppress` it is a linear filter alone. A negative delay delays d, and so the output.
    """

    process, step = process, step

    def __init__(self, taps: int, *, delay: int = 0, suppress: bool = True) -> None:
        from .echo_state import configured

        s, self._afir_line = configured(taps, delay, suppress)
        self._afir_state = s
        self.reset()

    def _afir_own_state(self) -> "array[int]":
        if self._afir_state[FAMILY] & ~BUSY != ECHO:
            raise TypeError("self is no such filter")
        return self._afir_state

    def reset(self) -> None:
        s, line = self._afir_own_state(), self._afir_line
        s[FAMILY] |= BUSY
        start(s)
        for i in range(len(line)):
            line[i] = 0
        s[FAMILY] &= ~BUSY

    @property
    def taps(self) -> int:
        return self._afir_state[PATH_TAPS]

    @property
    def latency(self) -> int:
        """The samples by which e is later than d."""
        s = self._afir_state
        return HOP * (1 + s[SUPPRESSES]) + max(-s[BULK_DELAY], 0)

    @property
    def weights(self) -> "array[int]":
        """A copy of the path in Q13, newest tap first."""
        from .shared.making import zeros

        s = self._afir_own_state()
        weights = zeros("i", s[PATH_TAPS])
        read_taps(s, weights)
        return weights

    @weights.setter
    def weights(self, weights: "Sequence[int]") -> None:
        from .echo_state import checked_weights

        s = self._afir_own_state()
        taps = checked_weights(weights, s[PATH_TAPS])
        s[FAMILY] |= BUSY
        write_taps(s, taps)
        s[FAMILY] &= ~BUSY

    def _afir_fields(self) -> "Fields":
        from .echo_state import fields

        return fields(self._afir_state, self._afir_line)
