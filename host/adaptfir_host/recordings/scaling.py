"""Maps a channel in any unit, on any offset, to 16 bits and back."""

import math
from dataclasses import dataclass

import numpy as np

from ..vectors import Floats, Samples, quantise

_PEAK = 16383  # 6 dB of headroom, for the error and for a louder day on the board
_UNCENTRED_PEAK = 29000
_PIECE = 2**18


@dataclass(frozen=True)
class Channel:
    """samples = round((raw - offset) * gain), where raw is the file's value times `counts`."""

    samples: Samples
    values: Floats  # the file's
    offset: float
    gain: float
    counts: float  # for PCM sound, the integer that full scale is stored as; otherwise 1
    whole: bool  # whether every raw value is an integer
    name: str = ""

    @classmethod
    def fit(cls, values: Floats, bits: int = 0, outliers: Floats | None = None) -> "Channel":
        """The values at `outliers` have no say, and saturate."""
        counts = 2.0 ** (bits - 1) if bits else 1.0
        usual = np.delete(values, outliers) if outliers is not None and len(outliers) else values
        pieces = np.array_split(values, len(values) // _PIECE + 1)
        whole = bool(bits) or all(np.array_equal(piece, np.rint(piece)) for piece in pieces)
        low, high = float(usual.min()) * counts, float(usual.max()) * counts
        offset = min(max(float(usual.mean(dtype=np.float64)) * counts, low), high)
        whole = whole and max(-low, high) < 2**53
        offset = float(round(offset)) if whole else offset
        peak = max(high - offset, offset - low)
        # Eight bits of gain, so that a board can apply it in small integers.
        mantissa, exponent = math.frexp(_PEAK / peak if peak > 1e-290 else 1.0)
        gain = math.ldexp(math.floor(mantissa * 256), exponent - 8)
        scaled = (
            quantise(np.floor((piece.astype(np.float64) * counts - offset) * gain + 0.5))
            for piece in pieces
        )
        return cls(np.concatenate(list(scaled)), values, offset, gain, counts, whole)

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
            gain = _UNCENTRED_PEAK / max(-low, high, 1e-290)
        return cls(quantise(values * (counts * gain)), values, 0.0, gain, counts, whole)

    def in_units(self, samples: Floats) -> Floats:
        """The file's own, with no offset."""
        values: Floats = samples / (self.gain * self.counts)
        return values

    def cleaned(self, e: Samples) -> Floats:
        """The file's values less what the device took away, so that 16 bits cost them nothing."""
        values: Floats = self.values - self.in_units(self.samples.astype(np.int32) - e)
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
