"""Estimates where in time the path from x to d lies."""

from dataclasses import dataclass

import numpy as np

from ..vectors import Floats, Samples, window_powers

MOST_DELAY = 32768
_MOST_SAMPLES = 2**19
_FADE = 256  # samples
_SIGNIFICANT = 6  # standard deviations above the correlation's own noise


def loudest_stretch(x: Samples, length: int) -> slice:
    if len(x) <= length:
        return slice(0, len(x))
    powers = np.convolve(window_powers(x, length // 16), np.ones(16), "valid")
    start = int(np.argmax(powers)) * (length // 16)
    return slice(start, start + length)


@dataclass(frozen=True)
class PathEstimate:
    lags: Floats  # those at which d follows x; negative where it leads
    energies: Floats

    @classmethod
    def of(cls, x: Samples, d: Samples) -> "PathEstimate":
        span = loudest_stretch(x, _MOST_SAMPLES)
        x, d = x[span], d[span]
        size = 2 << (len(x) - 1).bit_length()
        # The jump at each end of a smooth signal would pass for a path.
        fade = np.minimum(np.arange(1, len(x) + 1) / min(len(x) / 8, _FADE), 1)
        taper = np.sin(np.pi / 2 * np.minimum(fade, fade[::-1])) ** 2
        of_x, of_d = (np.fft.rfft((v - v.mean()) * taper, size) for v in (x, d))
        cross = of_d * of_x.conj()
        # Whitening sharpens the peak; the floor keeps empty bands from adding noise.
        correlation = np.fft.irfft(cross / (np.abs(cross) + 1e-3 * np.abs(cross).mean() + 1e-9))
        reach = min(len(x) // 3, MOST_DELAY)
        lags = np.arange(-reach, reach + 1)
        values = correlation[lags]
        noise = max(np.median(np.abs(values)) / 0.6745, np.abs(values).max() / 100)
        clear = np.abs(values) > _SIGNIFICANT * noise
        return cls(lags[clear], values[clear] ** 2)

    @property
    def found(self) -> bool:
        return len(self.lags) > 0

    @property
    def peak(self) -> int:
        return int(self.lags[np.argmax(self.energies)])

    def share(self, delay: int, taps: int) -> float:
        """Of the path's energy, how much a filter would cover."""
        return float(
            self.energies[(self.lags >= delay) & (self.lags < delay + taps)].sum()
            / self.energies.sum()
        )

    def best_delay(self, taps: int) -> int:
        """Covers most of the path, with a few taps before its peak; 0 if that does as well."""
        if not self.found:
            return 0
        latest = self.peak - taps // 8
        best = max(
            range(latest, self.peak - taps * 3 // 4 - 1, -1),
            key=lambda delay: round(self.share(delay, taps), 2),
        )
        if 0 <= self.peak <= taps // 4 and self.share(0, taps) >= self.share(best, taps) - 0.05:
            return 0
        return max(best, -MOST_DELAY)

    def taps_needed(self) -> int:
        """A power of two that covers nine tenths of the path."""
        lengths = (2**power for power in range(3, 11))
        return next(
            (taps for taps in lengths if self.share(self.best_delay(taps), taps) >= 0.9), 1024
        )
