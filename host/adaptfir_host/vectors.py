"""Sample vectors, and the measures taken of them."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

FULL_SCALE = 32768.0
ROUNDING_POWER = 1 / 12  # LSB^2, of rounding to whole numbers; nothing counts as quieter
MOST_SAMPLES = 200_000_000  # over an hour at 48 kHz

Floats = NDArray[Any]  # real numbers of any dtype
Samples = NDArray[np.int16]


def as_samples(values: ArrayLike, name: str = "samples") -> Samples:
    """Refuses what a cast to int16 would change."""
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a one-dimensional array of numbers")
    if array.dtype != np.int16 and not np.array_equal(array, np.rint(array).clip(-32768, 32767)):
        raise InputError(f"{name} must be whole numbers from -32768 to 32767; scale and round them")
    return np.ascontiguousarray(array, dtype=np.int16)


def quantise(values: Floats) -> Samples:
    samples: Samples = np.rint(values).clip(-32768, 32767).astype(np.int16)
    return samples


def sha256(samples: Samples) -> str:
    return hashlib.sha256(np.ascontiguousarray(samples, dtype="<i2").data).hexdigest()


def decibels(power: Floats | float) -> Any:
    return 10 * np.log10(np.maximum(power, 1e-30))


def variance(values: Floats) -> float:
    """A piece at a time, so that a long recording is never copied in floats."""
    mean = values.mean(dtype=np.float64)
    pieces = np.array_split(values, len(values) // 2**18 + 1)
    return sum(float(np.sum((piece - mean) ** 2)) for piece in pieces) / len(values)


def mean_square(values: Floats) -> float:
    return float(np.einsum("i,i", values, values, dtype=np.float64) / len(values))


def cancelled_db(d: Floats, e: Floats) -> float:
    """The power of d over that of e in the second half, means removed."""
    before, after = (max(variance(v[len(v) // 2 :]), ROUNDING_POWER) for v in (d, e))
    return float(decibels(before / after))


def window_powers(values: Floats, window: int) -> Floats:
    """The mean square of each whole window."""
    rows = values[: len(values) // window * window].reshape(-1, window)
    powers: Floats = np.einsum("ij,ij->i", rows, rows, dtype=np.float64) / window
    return powers


def taper(length: int, fade: float) -> Floats:
    """Tukey's window: ones, but for `fade` samples at each end."""
    rise = np.minimum(np.arange(1, length + 1) / fade, 1)
    window: Floats = np.sin(np.pi / 2 * np.minimum(rise, rise[::-1])) ** 2
    return window


def first_difference(expected: Samples, found: Samples) -> str | None:
    if len(expected) != len(found):
        return f"there are {len(found)} samples, not {len(expected)}"
    differing = np.flatnonzero(expected != found)
    if not len(differing):
        return None
    at = differing[0]
    return (
        f"sample {at} (from 0) is the first to differ: expected {expected[at]}, got {found[at]};"
        f" {len(differing)} of {len(expected)} differ"
    )
