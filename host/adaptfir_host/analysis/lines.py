"""Measures steady tones, such as mains hum."""

import numpy as np

from ..vectors import Floats


def line_power(values: Floats, hertz: float, rate: float) -> float:
    """The power of the strongest line within 1.5 Hz of a frequency, in the second half."""
    from scipy import signal

    half = values[len(values) // 2 :]
    length = min(len(half), round(8 * rate))
    pieces = (half[at : at + length] for at in range(0, len(half) - length + 1, length))
    window = signal.windows.hann(length)
    zoom = signal.ZoomFFT(length, [hertz - 1.5, hertz + 1.5], 301, fs=rate, endpoint=True)
    spectra = [np.abs(zoom((piece - piece.mean()) * window)) ** 2 for piece in pieces]
    return float(np.mean(spectra, axis=0).max() * 2 / window.sum() ** 2)
