"""Designs BandPass's and Decimator's sections in integers, and lays out and names their state."""

from .kernels.fixed import FAMILY
from .kernels.sections import (
    AGE,
    BAND,
    BAND_PASS,
    COUNT,
    DECIMATOR,
    FACTOR,
    FEEDBACK,
    GAIN,
    GAIN_BITS,
    HIGH_OUTPUT,
    KEEPS_OFFSET,
    KIND,
    MIRRORED,
    NORMALISER,
    ORIGIN,
    RECORD,
    STARTED,
)
from .shared.fields import column, slots
from .shared.making import bits_in, checked, new_state, unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    from .shared.block import Fields

_PI_Q28 = 843314857
_ROOT_TWO_Q20 = 1482910
# The poles of an eighth-order Chebyshev low-pass with 0.05 dB of ripple: radius and 1 / Q, in Q20
_CHEBYSHEV_Q20 = ((442190, 1823516), (702180, 973513), (955941, 477807), (1100613, 145729))


def _tangent_q32(part: int, whole: int) -> int:
    """tan(pi part / whole) up to pi / 4, by a Pade approximant that is within 3e-6."""
    angle = (_PI_Q28 * part << 3) // whole << 1
    square = (angle >> 4) ** 2 >> 36
    above = (105 << 20) - 10 * square
    below = (105 << 20) - 45 * square + (square * square >> 20)
    return angle * above // below


def _state(family: int, sections: "list[tuple[int, int, int]]") -> "array[int]":
    """Each section is its kind, g in Q32 and k in Q20."""
    s = new_state(family, KIND + RECORD * len(sections))
    s[COUNT] = len(sections)
    s[FACTOR] = s[KEEPS_OFFSET] = 1
    for number, (kind, gain, damping) in enumerate(sections):
        at = RECORD * number
        s[KIND + at] = kind
        s[GAIN_BITS + at] = bits = max(32 - bits_in(gain), 0)
        s[GAIN + at] = ((gain << bits >> 16) + 1) >> 1
        feedback = (gain >> 12) + damping
        s[FEEDBACK + at] = (feedback + 32) >> 6
        s[NORMALISER + at] = ((1 << 36) // ((1 << 20) + (gain * feedback >> 32)) + 1) >> 1
    unload("sections_state", "shared.fields", "shared.making")
    return s


def _butterworth(name: str, corner: int, rate: int, kind: int) -> "tuple[int, int, int]":
    checked(name, corner, (rate >> 16) + 1, (rate >> 1) - (rate >> 16) - 1)
    if 4 * corner > rate:
        corner, kind = (rate >> 1) - corner, kind ^ HIGH_OUTPUT | MIRRORED
    return kind, _tangent_q32(corner, rate), _ROOT_TWO_Q20


def band_pass(low_millihertz: int, high_millihertz: int, rate_hz: int) -> "array[int]":
    rate = 1000 * checked("rate_hz", rate_hz, 1, 1000000)
    low = checked("low_millihertz", low_millihertz, 0, rate >> 1)
    high = checked("high_millihertz", high_millihertz, 0, rate >> 1)
    if (high and low >= high) or not (low or high):
        raise ValueError("the band needs a corner, and its low one must be under its high one")
    sections = [_butterworth("high_millihertz", high, rate, 0)] if high else []
    sections += [_butterworth("low_millihertz", low, rate, HIGH_OUTPUT)] if low else []
    s = _state(BAND_PASS, sections)
    s[KEEPS_OFFSET] = int(not low)
    return s


def decimator(factor: int) -> "array[int]":
    edge = _tangent_q32(2, 5 * checked("factor", factor, 2, 1024))
    s = _state(DECIMATOR, [(0, edge * radius >> 20, k) for radius, k in _CHEBYSHEV_Q20])
    s[FACTOR] = factor
    return s


def fields(s: "array[int]") -> "Fields":
    settings = slots(s, ("family", FAMILY), ("factor", FACTOR), ("keeps_offset", KEEPS_OFFSET))
    for name, slot in (
        ("kinds", KIND),
        ("gains", GAIN),
        ("gain_bits", GAIN_BITS),
        ("feedbacks", FEEDBACK),
        ("normalisers", NORMALISER),
    ):
        settings.append(column(name, s, slot, s[COUNT], RECORD))
    learned = slots(s, ("started", STARTED), ("origin", ORIGIN), ("age", AGE))
    learned.append(("integrators", s, [range(at, at + 4) for at in range(BAND, len(s), RECORD)]))
    return settings, learned, None
