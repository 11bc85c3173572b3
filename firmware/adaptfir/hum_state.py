"""Checks a HumCanceller's settings, and lays out and names its state."""

from .kernels.fixed import FAMILY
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
    LEAD,
    LIMIT,
    LOWEST,
    PHASE,
    RECORD,
    SLOPE,
    STEP_BITS,
)
from .shared.fields import column, slots
from .shared.making import bits_in, checked, new_state, unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence

    from .shared.block import Fields


def _turns_q30(half_hertz: int, rate_hz: int) -> int:
    whole, rest = divmod(half_hertz << 17, rate_hz)  # in two steps, to stay a small integer
    return (whole << 12) + (rest << 12) // rate_hz


def _alias_hz(hertz: int, rate_hz: int) -> int:
    return min(hertz % rate_hz, -hertz % rate_hz)


def configured(
    mains_hz: int, rate_hz: int, harmonics: "int | Sequence[int]", settle_ms: int
) -> "array[int]":
    checked("mains_hz", mains_hz, 10, 1000)
    checked("rate_hz", rate_hz, 10, 200000)
    if _alias_hz(mains_hz, rate_hz) < 2:
        raise ValueError("at this rate_hz the mains cannot be told from an offset")
    if isinstance(harmonics, int):
        unaliased = max(rate_hz // (2 * mains_hz + 3), 1)
        harmonics = range(1, min(checked("harmonics", harmonics, 1, 50), unaliased) + 1)
    chosen = sorted({checked("a harmonic", h, 1, 99) for h in harmonics})
    count = checked("the number of harmonics", len(chosen), 1, 50)
    s = new_state(HUM, HARMONIC + RECORD * count)
    s[COUNT] = count
    settle_samples = checked("settle_ms", settle_ms, 20, 5000) * rate_hz // 1000
    s[STEP_BITS] = min(max(bits_in(settle_samples * 3 // 8), bits_in(count) + 2), 16)
    aliases = [_alias_hz(h * mains_hz, rate_hz) for h in [1] + chosen]
    s[BASELINE_BITS] = bits_in(rate_hz * 2 // (3 * min(hz for hz in aliases if hz >= 2)))
    s[LOWEST] = _turns_q30(2 * (mains_hz % rate_hz) - 3, rate_hz)
    s[HIGHEST] = _turns_q30(2 * (mains_hz % rate_hz) + 3, rate_hz)
    for i, harmonic in enumerate(chosen):
        s[HARMONIC + RECORD * i] = harmonic
    unload("hum_state", "shared.fields", "shared.making")
    return s


def fields(s: "array[int]") -> "Fields":
    settings = slots(s, ("family", FAMILY), ("step_bits", STEP_BITS))
    settings += slots(s, ("baseline_bits", BASELINE_BITS))
    settings += slots(s, ("lowest", LOWEST), ("highest", HIGHEST))
    settings.append(column("harmonics", s, HARMONIC, s[COUNT], RECORD))
    learned = slots(s, ("phase", PHASE), ("frequency", FREQUENCY))
    learned += slots(s, ("baseline", BASELINE), ("slope", SLOPE), ("age", AGE))
    learned.append(column("limiter", s, LIMIT, 3))
    learned.append(column("leads", s, LEAD, s[COUNT], RECORD))
    for name, first in (("weights", COSINE_WEIGHT), ("earlier", EARLIER_COSINE_WEIGHT)):
        learned.append((name, s, [range(at, at + 2) for at in range(first, len(s), RECORD)]))
    return settings, learned, None
