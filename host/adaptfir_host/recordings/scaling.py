"""Maps a channel in any unit, on any offset, to 16 bits and back."""

import math
from dataclasses import dataclass

import numpy as np

from ..vectors import Floats, Samples, quantise

_PEAK = 29000  # of 32767: the error needs some room, and x at the rail would count as clipped
_PIECE = 2**18


@dataclass(frozen=True)
class Channel:
    """samples = round((raw - offset) * gain), where raw is the file's value times `counts`."""

    samples: Samples
    offset: float
    gain: float
    counts: float  # for PCM sound, the integer that full scale is stored as; otherwise 1
    whole: bool  # whether every raw value is an integer

    @classmethod
    def fit(cls, values: Floats, bits: int = 0) -> "Channel":
        counts = 2.0 ** (bits - 1) if bits else 1.0
        pieces = np.array_split(values, len(values) // _PIECE + 1)
        whole = bool(bits) or all(np.array_equal(piece, np.rint(piece)) for piece in pieces)
        low, high = float(values.min()) * counts, float(values.max()) * counts
        offset = min(max(float(values.mean(dtype=np.float64)) * counts, low), high)
        whole = whole and max(-low, high) < 2**53
        offset = float(round(offset)) if whole else offset
        peak = max(high - offset, offset - low)
        # Eight bits of gain, so that a board can apply it in small integers.
        mantissa, exponent = math.frexp(_PEAK / peak if peak > 1e-290 else 1.0)
        gain = math.ldexp(math.floor(mantissa * 256), exponent - 8)
        if whole and gain < 1 and peak < 32767:
            gain = 1.0
        scaled = (
            np.floor((piece.astype(np.float64) * counts - offset) * gain + 0.5) for piece in pieces
        )
        return cls(
            np.concatenate([piece.astype(np.int16) for piece in scaled]),
            offset,
            gain,
            counts,
            whole,
        )

    @classmethod
    def as_given(cls, values: Floats, bits: int = 0) -> "Channel":
        """For a user's own block, which may depend on the level and the offset."""
        counts = 2.0 ** (bits - 1) if bits else 1.0
        low, high = float(values.min()), float(values.max())
        whole = bool(bits) or np.array_equal(values, np.rint(values))
        if bits:
            gain = 2.0 ** (16 - bits)
        elif whole and low >= -32768 and high <= 32767:
            gain = 1.0
        else:
            gain = _PEAK / max(-low, high, 1e-290)
        return cls(quantise(values * (counts * gain)), 0.0, gain, counts, whole)

    def restore(self, samples: Floats, keep_offset: bool) -> Floats:
        """In the file's own units."""
        values: Floats = (samples / self.gain + self.offset * keep_offset) / self.counts
        return values

    def code(self, raw: str) -> str:
        """The MicroPython expression that scales one raw value."""
        if not self.whole:
            return f"round(({raw} - {self.offset!r}) * {self.gain!r})".replace("- -", "+ ")
        factor, divisor = self.gain.as_integer_ratio()
        scaled = f"({raw} - {int(self.offset)}) * {factor}".replace("- -", "+ ")
        return (
            f"({scaled} + {divisor // 2}) >> {divisor.bit_length() - 1}" if divisor > 1 else scaled
        )
