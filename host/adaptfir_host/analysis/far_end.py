"""In a call, the drop while only the far end talks: a near voice hides it from any other figure.

The frames are chosen from x and d alone. Choosing them by the output would flatter the filter.
"""

from dataclasses import dataclass

import numpy as np

from ..vectors import ROUNDING_POWER, Floats, Samples, decibels
from .path import loudest_stretch
from .stage import moved

_LEAST_RATE = 6000
_FRAME_S = 0.02
_MOST_FRAMES = 15000
_BAND_EDGES_HZ = np.geomspace(200, 7000, 17)
_RINGING = 0.3  # of an echo's power, what the next frame may keep
_MARGIN = 8  # by which an echo may exceed its usual power in a band
_LEAST_FRAMES = 10
_FLOOR_SHARE = 0.02  # of the frames, the quietest
_ECHO_SHARE = 0.35  # of a band's strong frames, those with least of d, and so of a near voice
_MOST_UNEXPLAINED = 0.05  # of d's power in a frame of echo
_PAUSE_LEVEL = 0.01  # of x's power in its loud frames
_LEAST_PAUSES = 0.05  # of the frames of speech


def _frames(samples: Samples, length: int) -> Floats:
    return samples[: len(samples) // length * length].reshape(-1, length).astype(np.float64)


def _bands(frames: Floats, rate: float) -> Floats:
    length = frames.shape[1]
    spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(length))
    hertz, power = np.fft.rfftfreq(length, 1 / rate), np.abs(spectra) ** 2
    edges = np.unique(np.searchsorted(hertz, _BAND_EDGES_HZ[rate / 2 > _BAND_EDGES_HZ]))
    bands: Floats = np.add.reduceat(power, edges, axis=1) + 1e-9
    return bands


def _is_echo(played: Floats, heard: Floats, talking: Floats) -> Floats:
    """For each frame, whether x's power in each band accounts for d's."""
    played = played.copy()
    for frame in range(1, len(played)):
        played[frame] += _RINGING * (played[frame - 1] - played[frame])
    strong = played >= np.median(played[talking], axis=0)
    gains = np.nanquantile(np.where(strong, heard / played, np.nan), _ECHO_SHARE, axis=0)
    floor = np.quantile(heard, 0.1, axis=0)
    unexplained = np.maximum(heard - _MARGIN * (gains * played + floor), 0).sum(axis=1)
    explained: Floats = unexplained < _MOST_UNEXPLAINED * heard.sum(axis=1)
    return explained


@dataclass(frozen=True)
class FarEnd:
    span: slice
    length: int  # of a frame
    alone: Floats  # the numbers of the span's frames in which the far end is alone

    @classmethod
    def of(cls, x: Samples, d: Samples, lag: int, rate: float | None) -> "FarEnd | None":
        """None unless x comes and goes as speech does, and is alone for a while."""
        if not rate or rate < _LEAST_RATE or len(x) < 2 * rate:
            return None
        length = round(_FRAME_S * rate)
        span = loudest_stretch(x, _MOST_FRAMES * length)
        played, heard = (_bands(_frames(v, length), rate) for v in (moved(x[span], lag), d[span]))
        loudness = played.sum(axis=1)
        talking = loudness > _PAUSE_LEVEL * np.quantile(loudness, 0.95)
        if talking.mean() > 1 - _LEAST_PAUSES or talking.sum() < _LEAST_FRAMES:
            return None
        echo = _is_echo(played, heard, talking)
        alone = np.flatnonzero(talking & echo & np.roll(echo, 1) & np.roll(echo, -1))
        return cls(span, length, alone) if len(alone) >= _LEAST_FRAMES else None

    @property
    def end(self) -> int:
        """No later sample of e counts."""
        return int(self.span.start + (self.alone[-1] + 1) * self.length)

    def drop_db(self, d: Floats, e: Floats) -> float:
        before, after = (self._powers(values)[self.alone].mean() for values in (d, e))
        return float(decibels(before / after))

    def score_db(self, d: Floats, e: Floats) -> float:
        """d's steady floor is no echo, and may be wanted: what is eaten of it counts as error."""
        before, after = self._powers(d), self._powers(e)
        floor = np.quantile(before, _FLOOR_SHARE)
        errors = floor + np.abs(after - floor)
        return float(decibels(before[self.alone].mean() / errors[self.alone].mean()))

    def _powers(self, values: Floats) -> Floats:
        powers: Floats = _frames(values[self.span], self.length).var(axis=1) + ROUNDING_POWER
        return powers
