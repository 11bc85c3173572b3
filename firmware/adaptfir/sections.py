"""What BandPass and Decimator share."""

from .kernels.fixed import BUSY, FAMILY
from .kernels.sections import AGE, BAND, BAND_PASS, DECIMATOR, RECORD, STARTED
from .shared.block import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .shared.block import Fields


class FixedFilter(Block):
    """It learns nothing, so freezing it changes nothing."""

    def reset(self) -> None:
        s = self._afir_state
        if s[FAMILY] & ~BUSY not in (BAND_PASS, DECIMATOR):
            raise TypeError("self is no such filter")
        s[FAMILY] |= BUSY
        for slot in range(STARTED, AGE + 1):
            s[slot] = 0
        for first in range(BAND, len(s), RECORD):
            for slot in range(first, first + 4):
                s[slot] = 0
        s[FAMILY] &= ~BUSY

    def _afir_fields(self) -> "Fields":
        from .sections_state import fields

        return fields(self._afir_state)
