"""Checks a Notch's settings, and lays out and names its state."""

from .kernels.fixed import FAMILY
from .kernels.notch import (
    AGE,
    BASELINE,
    COSINE,
    COUNT,
    ENHANCE,
    FREQUENCY,
    LOUDNESS,
    NOTCH,
    RECORD,
    STARTED,
)
from .kernels.steadiness import BIN, BINS, FRAME_BITS, SAMPLES
from .shared.fields import column, slots
from .shared.making import bits_in, checked, new_state, unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    from .shared.block import Fields


def configured(tones: int, frame: int, enhance: bool) -> "array[int]":
    samples = FREQUENCY + RECORD * checked("tones", tones, 1, 16)
    if checked("frame", frame, 32, 2048) & (frame - 1):
        raise ValueError("frame must be a power of two, not %d" % frame)
    s = new_state(NOTCH, samples + 2 * frame + BIN * frame // 2)
    s[FRAME_BITS] = bits_in(frame) - 1
    s[SAMPLES] = samples
    s[BINS] = samples + 2 * frame
    s[COUNT] = tones
    s[ENHANCE] = checked("enhance", enhance, 0, 1)
    unload("notch_state", "shared.fields", "shared.making")
    return s


def fields(s: "array[int]") -> "Fields":
    settings = slots(s, ("family", FAMILY), ("frame_bits", FRAME_BITS), ("count", COUNT))
    settings += slots(s, ("enhance", ENHANCE))
    records = range(FREQUENCY, s[SAMPLES], RECORD)
    learned = [
        ("tones", s, [range(at, at + COSINE - FREQUENCY) for at in records]),
        column("samples", s, s[SAMPLES], 1 << s[FRAME_BITS]),
        column("bins", s, s[BINS], len(s) - s[BINS]),
        column("loudness", s, LOUDNESS, 2),
    ]
    learned += slots(s, ("started", STARTED), ("age", AGE), ("baseline", BASELINE))
    return settings, learned, None
