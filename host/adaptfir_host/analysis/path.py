"""Estimates where in time the path from x to d lies."""

from dataclasses import dataclass

import numpy as np

from ..vectors import Floats, Samples, taper, window_powers

MOST_DELAY = 32768
_MOST_SAMPLES = 2**19
_FADE = 256  # samples
_BANDS = 64
_NEAR = 2  # samples
_SIGNIFICANT = 6  # standard deviations above the correlation's own noise
_MEDIAN_SIZE = 0.6745  # of Gaussian noise, in standard deviations
_NEGLIGIBLE_SHARE = 0.05  # of the path's energy


def loudest_stretch(x: Samples, length: int) -> slice:
    if len(x) <= length:
        return slice(0, len(x))
    powers = np.convolve(window_powers(x, length // 16), np.ones(16), "valid")
    start = int(np.argmax(powers)) * (length // 16)
    return slice(start, start + length)


def _floor(sizes: Floats) -> float:
    return float(1e-3 * sizes.mean() + 1e-9)


def _clear_lags(spectrum: Floats, reach: int) -> tuple[Floats, Floats]:
    """Those at which its response stands out, and its energy there."""
    lags = np.arange(-reach, reach + 1)
    values = np.fft.irfft(spectrum)[lags]
    noise = max(np.median(np.abs(values)) / _MEDIAN_SIZE, np.abs(values).max() / 100)
    clear = np.abs(values) > _SIGNIFICANT * noise
    return lags[clear], values[clear] ** 2


@dataclass(frozen=True)
class PathEstimate:
    lags: Floats  # those at which d follows x, in order; negative where it leads
    energies: Floats
    peak: int = 0

    @classmethod
    def of(cls, x: Samples, d: Samples) -> "PathEstimate":
        span = loudest_stretch(x, _MOST_SAMPLES)
        x, d = x[span], d[span]
        size = 2 << (len(x) - 1).bit_length()
        # The jump at each end of a smooth signal would pass for a path.
        window = taper(len(x), min(len(x) / 8, _FADE))
        of_x, of_d = (np.fft.rfft((v - v.mean()) * window, size) for v in (x, d))
        cross = of_d * of_x.conj()
        reach = min(len(x) // 3, MOST_DELAY)
        # Whitening sharpens the peak; the floor keeps empty bands from adding noise.
        lags, energies = _clear_lags(cross / (np.abs(cross) + _floor(np.abs(cross))), reach)
        if not len(lags):
            return cls(lags, energies)
        peak = int(lags[np.argmax(energies)])
        # But it smears the rest both ways. The path itself is noisier, and may not show.
        power = np.abs(of_x) ** 2
        bands = np.array_split(power, min(_BANDS, len(power)))
        usual = np.repeat([np.median(band) for band in bands], list(map(len, bands)))
        path = _clear_lags(cross / (power + usual + _floor(power)), reach)
        shows = np.any(np.abs(path[0] - peak) <= _NEAR)
        return cls(*(path if shows else (lags, energies)), peak)

    @property
    def found(self) -> bool:
        return len(self.lags) > 0

    def _shares(self, delays: Floats, taps: int) -> Floats:
        before = np.append(0, np.cumsum(self.energies))
        starts, ends = np.searchsorted(self.lags, [delays, delays + taps])
        shares: Floats = (before[ends] - before[starts]) / before[-1]
        return shares

    def share(self, delay: int, taps: int) -> float:
        """Of the path's energy, how much a filter would cover."""
        return float(self._shares(np.array(delay), taps))

    def best_delay(self, taps: int) -> int:
        """Covers most of the path, with a few taps before its peak; 0 if that does as well."""
        if not self.found:
            return 0
        delays = self.peak - np.arange(taps // 8, taps * 3 // 4 + 1)  # the latest wins a tie
        best = int(delays[np.argmax(self._shares(delays, taps).round(2))])
        loss = self.share(best, taps) - self.share(0, taps)
        if 0 <= self.peak <= taps // 4 and loss <= _NEGLIGIBLE_SHARE:
            return 0
        return max(best, -MOST_DELAY)

    def taps_needed(self) -> int:
        """A power of two that covers nine tenths of the path."""
        lengths = (2**power for power in range(3, 11))
        return next(
            (taps for taps in lengths if self.share(self.best_delay(taps), taps) >= 0.9), 1024
        )
