"""Measures how fast d's clock drifts from x's."""

import numpy as np

from ..vectors import Floats, Samples
from .path import loudest_stretch
from .stage import moved

_SEGMENT = 4096
_MOST_SEGMENTS = 128
_APART = 3  # segments between two that are compared
_FINE = 32  # steps in a sample
_REACH = 24  # samples that the path may move between them
_CLEAR = 6  # standard deviations
_LEAST_PPM = 5


def _spectra(samples: Samples, count: int) -> Floats:
    rows = samples[: count * _SEGMENT].reshape(count, _SEGMENT)
    return np.fft.rfft((rows - rows.mean(axis=1, keepdims=True)) * np.hanning(_SEGMENT))


def drift_ppm(x: Samples, d: Samples, lag: int) -> float | None:
    """By how much the lag grows, in millionths; None unless it does so clearly and steadily."""
    span = loudest_stretch(x, _SEGMENT * _MOST_SEGMENTS)
    count = len(x[span]) // _SEGMENT
    if count < 3 * _APART:
        return None
    paths = _spectra(d[span], count) * _spectra(moved(x[span], lag), count).conj()
    # Only the phases matter, but empty bins must not count.
    paths /= np.abs(paths) + 0.01 * np.abs(paths).mean(axis=1, keepdims=True) + 1e-9
    moves = []
    for earlier, later in zip(paths, paths[_APART:], strict=False):
        change = later * earlier.conj()
        likeness = np.fft.irfft(change, _SEGMENT * _FINE)
        near = np.roll(likeness, _REACH * _FINE)[: 2 * _REACH * _FINE + 1]
        if near.max() > _CLEAR * likeness.std() > 0:
            moves.append(np.argmax(near) / _FINE - _REACH)
    if len(moves) < _APART + 2:
        return None
    low, usual, high = np.quantile(moves, [0.2, 0.5, 0.8])
    steady = [move for move in moves if low <= move <= high]
    ppm = float(np.mean(steady) / (_APART * _SEGMENT) * 1e6)
    return ppm if abs(ppm) >= _LEAST_PPM and high - low < abs(usual) else None
