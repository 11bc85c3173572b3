"""Removes mains hum with no reference input."""

from .block import Block
from .kernels.hum import (
    BASELINE_BITS,
    CHOSEN,
    COSINE_WEIGHT,
    COUNT,
    FREQUENCY,
    HARMONIC,
    HIGHEST,
    LOWEST,
    RECORD,
    SETTINGS_END,
    STEP_BITS,
    process,
    step,
)
from .making import bits_in, checked, new_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def _turns_q30(half_hertz: int, rate_hz: int) -> int:
    whole, rest = divmod(half_hertz << 17, rate_hz)  # in two steps, to stay a small integer
    return (whole << 12) + (rest << 12) // rate_hz


class HumCanceller(Block):
    """`harmonics` is a count, of which those below half the rate are used, or a list of them."""

    _settings_end = SETTINGS_END
    process = process
    step = step

    def __init__(
        self,
        mains_hz: int,
        rate_hz: int,
        *,
        harmonics: "int | Sequence[int]" = 3,
        settle_ms: int = 250,
    ) -> None:
        checked("mains_hz", mains_hz, 10, 1000)
        self._rate_hz = checked("rate_hz", rate_hz, 2 * mains_hz + 4, 200000)
        highest = min(rate_hz // (2 * mains_hz + 3), 29)
        if isinstance(harmonics, int):
            harmonics = range(1, min(checked("harmonics", harmonics, 1, 15), highest) + 1)
        self.harmonics = tuple(sorted({checked("a harmonic", h, 1, highest) for h in harmonics}))
        count = checked("the number of harmonics", len(self.harmonics), 1, 15)
        s = self._state = new_state(HARMONIC + RECORD * count)
        s[COUNT] = count
        settle_samples = checked("settle_ms", settle_ms, 20, 5000) * rate_hz // 1000
        s[STEP_BITS] = min(max(bits_in(settle_samples * 3 // 8), bits_in(count) + 2), 16)
        s[BASELINE_BITS] = bits_in(rate_hz * 2 // (3 * mains_hz))
        s[LOWEST] = _turns_q30(2 * mains_hz - 3, rate_hz)
        s[HIGHEST] = _turns_q30(2 * mains_hz + 3, rate_hz)
        s[CHOSEN] = sum(1 << h for h in self.harmonics)
        self.reset()

    def reset(self) -> None:
        s = self._state
        for i in range(SETTINGS_END, len(s)):
            s[i] = 0
        s[FREQUENCY] = (s[LOWEST] + s[HIGHEST]) >> 1
        for i, harmonic in enumerate(self.harmonics):
            s[HARMONIC + RECORD * i] = harmonic

    @property
    def weights(self) -> "list[int]":
        """The cosine and sine amplitudes of each harmonic, in LSB."""
        records = range(COSINE_WEIGHT, len(self._state), RECORD)
        return [self._state[at + part] >> 13 for at in records for part in (0, 1)]

    @property
    def mains_millihertz(self) -> int:
        """The frequency that it has locked to."""
        turns, rate = self._state[FREQUENCY], self._rate_hz
        hertz_q18 = (turns >> 12) * rate + ((turns & 4095) * rate >> 12)
        return (hertz_q18 >> 8) * 1000 >> 10
