"""Finds steady tones and removes them, with no reference input."""

from .kernels.fixed import BUSY, FAMILY
from .kernels.notch import (
    COSINE_WEIGHT,
    COUNT,
    FREQUENCY,
    NOTCH,
    RECORD,
    SETTINGS_END,
    process,
    step,
)
from .shared.block import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .shared.block import Fields


class Notch(Block):
    """With `enhance`, the output is the tones alone."""

    process, step = process, step

    def __init__(self, *, tones: int = 4, frame: int = 256, enhance: bool = False) -> None:
        from .notch_state import configured

        self._afir_state = configured(tones, frame, enhance)
        self.reset()

    def reset(self) -> None:
        s = self._afir_state
        if s[FAMILY] & ~BUSY != NOTCH:
            raise TypeError("self is no such filter")
        s[FAMILY] |= BUSY
        for slot in range(SETTINGS_END, len(s)):
            s[slot] = 0
        s[FAMILY] &= ~BUSY

    @property
    def frequencies_q16(self) -> "list[int]":
        """Of each tone, in cycles a sample; 0 where there is none."""
        s = self._afir_state
        return [s[FREQUENCY + RECORD * tone] >> 14 for tone in range(s[COUNT])]

    @property
    def weights(self) -> "list[int]":
        """The cosine and sine amplitudes of each tone, in LSB."""
        s = self._afir_state
        records = range(COSINE_WEIGHT, COSINE_WEIGHT + RECORD * s[COUNT], RECORD)
        return [s[at + part] >> 13 for at in records for part in (0, 1)]

    def _afir_fields(self) -> "Fields":
        from .notch_state import fields

        return fields(self._afir_state)
