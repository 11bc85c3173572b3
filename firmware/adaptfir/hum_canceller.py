"""Removes mains hum with no reference input."""

from .kernels.fixed import BUSY, FAMILY
from .kernels.hum import (
    COSINE_WEIGHT,
    FREQUENCY,
    HARMONIC,
    HIGHEST,
    HUM,
    LIMIT,
    LOWEST,
    PHASE,
    RECORD,
    process,
    step,
)
from .shared.block import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .shared.block import Fields


class HumCanceller(Block):
    """`harmonics` is a count, which stops at half the rate, or a list, which may go beyond."""

    process, step = process, step

    def __init__(
        self,
        mains_hz: int,
        rate_hz: int,
        *,
        harmonics: "int | Sequence[int]" = 3,
        settle_ms: int = 250,
    ) -> None:
        from .hum_state import configured

        self._afir_state = configured(mains_hz, rate_hz, harmonics, settle_ms)
        self._afir_rate_hz = rate_hz
        self._afir_folded_hz = mains_hz - mains_hz % rate_hz
        self.reset()

    def reset(self) -> None:
        s = self._afir_state
        if s[FAMILY] & ~BUSY != HUM:
            raise TypeError("self is no such filter")
        s[FAMILY] |= BUSY
        for slot in range(PHASE, HARMONIC):
            s[slot] = 0
        s[FREQUENCY] = s[LOWEST] + ((s[HIGHEST] - s[LOWEST]) >> 1)
        s[LIMIT] = 32767
        for record in range(HARMONIC, len(s), RECORD):
            for slot in range(record + 1, record + RECORD):
                s[slot] = 0
        s[FAMILY] &= ~BUSY

    @property
    def harmonics(self) -> "tuple[int, ...]":
        s = self._afir_state
        return tuple(s[at] for at in range(HARMONIC, len(s), RECORD))

    @property
    def weights(self) -> "list[int]":
        """The cosine and sine amplitudes of each harmonic, in LSB."""
        records = range(COSINE_WEIGHT, len(self._afir_state), RECORD)
        return [self._afir_state[at + part] >> 13 for at in records for part in (0, 1)]

    @property
    def mains_millihertz(self) -> int:
        """The frequency that it has locked to."""
        turns, rate = self._afir_state[FREQUENCY], self._afir_rate_hz
        hertz_q18 = (turns >> 12) * rate + ((turns & 4095) * rate >> 12)
        return ((hertz_q18 >> 8) * 1000 >> 10) + 1000 * self._afir_folded_hz

    def _afir_fields(self) -> "Fields":
        from .hum_state import fields

        return fields(self._afir_state)
