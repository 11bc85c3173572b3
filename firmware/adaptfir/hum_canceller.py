"""Removes mains hum with no reference input."""

from .kernels.fixed import BUSY, FAMILY
from .kernels.hum import (
    AGE,
    BASELINE,
    BASELINE_BITS,
    COSINE_WEIGHT,
    COUNT,
    EARLIER_COSINE_WEIGHT,
    FREQUENCY,
    HARMONIC,
    HIGHEST,
    HUM,
    LOWEST,
    PHASE,
    RECORD,
    STEP_BITS,
    process,
    step,
)
from .shared.block import Block
from .shared.fields import column, set_busy, slots
from .shared.making import bits_in, checked, new_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .shared.block import Fields


def _turns_q30(half_hertz: int, rate_hz: int) -> int:
    whole, rest = divmod(half_hertz << 17, rate_hz)  # in two steps, to stay a small integer
    return (whole << 12) + (rest << 12) // rate_hz


class HumCanceller(Block):
    """`harmonics` is a count, of which those below half the rate are used, or a list of them."""

    process, step = process, step

    def __init__(
        self,
        mains_hz: int,
        rate_hz: int,
        *,
        harmonics: "int | Sequence[int]" = 3,
        settle_ms: int = 250,
    ) -> None:
        checked("mains_hz", mains_hz, 10, 1000)
        self._afir_rate_hz = checked("rate_hz", rate_hz, 2 * mains_hz + 4, 200000)
        highest = min(rate_hz // (2 * mains_hz + 3), 29)
        if isinstance(harmonics, int):
            harmonics = range(1, min(checked("harmonics", harmonics, 1, 15), highest) + 1)
        chosen = sorted({checked("a harmonic", h, 1, highest) for h in harmonics})
        count = checked("the number of harmonics", len(chosen), 1, 15)
        s = new_state(HUM, HARMONIC + RECORD * count)
        s[COUNT] = count
        settle_samples = checked("settle_ms", settle_ms, 20, 5000) * rate_hz // 1000
        s[STEP_BITS] = min(max(bits_in(settle_samples * 3 // 8), bits_in(count) + 2), 16)
        s[BASELINE_BITS] = bits_in(rate_hz * 2 // (3 * mains_hz))
        s[LOWEST] = _turns_q30(2 * mains_hz - 3, rate_hz)
        s[HIGHEST] = _turns_q30(2 * mains_hz + 3, rate_hz)
        for i, harmonic in enumerate(chosen):
            s[HARMONIC + RECORD * i] = harmonic
        self._afir_state = s
        self.reset()

    def reset(self) -> None:
        s = self._afir_state
        if s[FAMILY] & ~BUSY != HUM:
            raise TypeError("self is no such filter")
        set_busy(s, True)
        s[PHASE] = s[BASELINE] = s[AGE] = 0
        s[FREQUENCY] = (s[LOWEST] + s[HIGHEST]) >> 1
        for record in range(HARMONIC, len(s), RECORD):
            for slot in range(record + 1, record + RECORD):
                s[slot] = 0
        set_busy(s, False)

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
        return (hertz_q18 >> 8) * 1000 >> 10

    def _afir_fields(self) -> "Fields":
        s = self._afir_state
        settings = slots(s, ("family", FAMILY), ("step_bits", STEP_BITS))
        settings += slots(s, ("baseline_bits", BASELINE_BITS))
        settings += slots(s, ("lowest", LOWEST), ("highest", HIGHEST))
        settings.append(column("harmonics", s, HARMONIC, s[COUNT], RECORD))
        learned = slots(s, ("phase", PHASE), ("frequency", FREQUENCY))
        learned += slots(s, ("baseline", BASELINE), ("age", AGE))
        for name, first in (("weights", COSINE_WEIGHT), ("earlier", EARLIER_COSINE_WEIGHT)):
            learned.append((name, s, [range(at, at + 2) for at in range(first, len(s), RECORD)]))
        return settings, learned, None
