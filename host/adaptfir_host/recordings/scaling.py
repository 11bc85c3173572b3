"""Maps a channel in any unit, on any offset, to 16 bits and back."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..vectors import Floats, Samples, quantise

_PEAK = 16383  # 6 dB of headroom, for the error and for a louder day on the board
_UNCENTRED_PEAK = 29000
_PIECE = 2**18
_MOST_RAW = 2**30 - 1  # a board's small integers
_FINE_PEAK = 2**21  # raw values keep at most this much, which is 128 times what the samples do


def _pieces(values: Floats) -> Iterator[Floats]:
    return (piece.astype(np.float64) for piece in np.array_split(values, len(values) // _PIECE + 1))


def _counts_in_a_unit(values: Floats, peak: float) -> float:
    """The least of the usual factors that makes whole numbers of them, or else one fine enough."""
    finest = float(10.0 ** math.floor(math.log10(_FINE_PEAK / peak))) if peak > 1e-290 else 1.0
    for counts in (1.0, 1e1, 1e2, 1e3, 1e4, 2.0**15, 1e5, 1e6):
        scaled = (piece * counts for piece in _pieces(values))
        if peak * counts <= _MOST_RAW and all(np.abs(v - np.rint(v)).max() < 1e-6 for v in scaled):
            return counts if peak * counts >= 1 / 2 else finest
    return finest


@dataclass(frozen=True)
class Channel:
    """A board gets raw = round((value - origin) * counts), and in integers makes of it the sample
    round(((raw >> dropped_bits) - offset) * gain * 2^dropped_bits)."""

    samples: Samples
    values: Floats  # the file's
    offset: int
    gain: float
    counts: float  # for PCM sound, the integer that full scale is stored as
    bits: int = 0  # of PCM sound
    origin: float = 0.0  # not 0 only if the raw values would be too large for a board
    dropped_bits: int = 0
    name: str = ""

    @classmethod
    def fit(cls, values: Floats, bits: int = 0, outliers: Floats | None = None) -> "Channel":
        """The values at `outliers` have no say, and saturate."""
        usual = np.delete(values, outliers) if outliers is not None and len(outliers) else values
        low, high = float(usual.min()), float(usual.max())
        mean = min(max(float(usual.mean(dtype=np.float64)), low), high)
        reach = max(high - mean, mean - low)
        counts = 2.0 ** (min(bits, 32) - 1) if bits else _counts_in_a_unit(usual, reach)
        too_large = not bits and max(-low, high) * counts > _MOST_RAW
        origin = round(mean * counts) / counts if too_large else 0.0
        low, high, mean = ((value - origin) * counts for value in (low, high, mean))
        dropped = max(int(reach * counts / _FINE_PEAK).bit_length(), int(abs(mean) > _MOST_RAW) * 2)
        offset = round(mean) >> dropped
        peak = max((round(high) >> dropped) - offset, offset - (round(low) >> dropped))
        # Eight bits of gain, so that a board can apply it in small integers.
        mantissa, exponent = math.frexp(_PEAK / peak if peak else 1.0)
        gain = math.ldexp(math.floor(mantissa * 256), exponent - 8)
        channel = cls(
            np.zeros(0, np.int16), values, offset, gain / 2**dropped, counts, bits, origin, dropped
        )
        kept = (np.floor(channel.raw(piece) / 2**dropped) for piece in _pieces(values))
        scaled = [quantise(np.floor((raw - offset) * gain + 0.5)) for raw in kept]
        return replace(channel, samples=np.concatenate(scaled))

    def raw(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            raw: Floats = np.rint((values.astype(np.float64) - self.origin) * self.counts)
        return raw.clip(-(2**31), 2**31 - 1)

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
        return cls(quantise(values * (counts * gain)), values, 0, gain, counts, bits)

    def in_units(self, samples: Floats) -> Floats:
        """The file's own, with no offset."""
        values: Floats = samples / (self.gain * self.counts)
        return values

    def cleaned(self, e: Samples) -> Floats:
        """The file's values less what the device took away, so that 16 bits cost them nothing."""
        values: Floats = self.values - self.in_units(self.samples.astype(np.int32) - e)
        return values

    def type_code(self) -> str:
        """Of the narrowest array that holds the raw values."""
        if self.bits:
            return "h" if self.bits <= 16 else "i"
        low, high = self.raw(np.array([self.values.min(), self.values.max()], np.float64))
        if low >= 0 and high <= 65535 and self.counts == 1:
            return "H"
        return "h" if low >= -32768 and high <= 32767 else "i"

    def at_rest(self) -> float:
        """The value that a sample of 0 stands for."""
        return self.origin + self.offset * 2**self.dropped_bits / self.counts
