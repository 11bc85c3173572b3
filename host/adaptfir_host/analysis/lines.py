"""Finds and measures the lines of mains hum.

It does without scipy.signal, which takes longer to import than a run takes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..models.hum import HIGHEST_HARMONIC, LOCK_RANGE_HZ, MOST_HARMONICS, alias_hz
from ..vectors import ROUNDING_POWER, Floats, Samples, decibels, taper

_SEGMENT_S = 2  # short enough to merge a heartbeat's own lines into the floor
_MOST_SEGMENTS = 24
_STEPS_A_HERTZ = 16
_FLOOR_HZ = 5  # either side
_LOW_HARMONICS = 5  # that may show where the mains is; a higher line could be any tone
_NEGLIGIBLE = 1e-5  # of the strongest line
_SLOWEST_ALIAS_HZ = 4
_SAME_LINE_HZ = 1
_STILL_A_LINE = 4  # times the peaks beside it
_ABOVE_CHANCE = 8  # times the floor, for a single spectrum
_WIDEST_GAP, _WIDEST_ALIASED_GAP = 4, 2  # between the numbers of hum's harmonics


def _detrended(values: Samples) -> Floats:
    times = np.linspace(-1, 1, len(values))
    rest: Floats = values - values.mean() - times * (times @ values) / (times @ times)
    return rest


def _mean_power(pieces: list[Floats], window: Floats, size: int) -> Floats:
    """Of their spectra, padded to `size`."""
    power = np.zeros(size // 2 + 1)
    for piece in pieces:
        power += np.abs(np.fft.rfft(piece * window, size)) ** 2
    return power / len(pieces)


class _Spectrum:
    def __init__(self, values: Samples, rate: float) -> None:
        self.rate = rate
        length = max(min(len(values), round(_SEGMENT_S * rate)), 2)
        count = min(2 * len(values) // length - 1, _MOST_SEGMENTS)
        starts = np.linspace(0, len(values) - length, max(count, 1)).astype(int)
        size = max(round(rate * _STEPS_A_HERTZ), length)
        window = np.blackman(length + 1)[:-1]
        pieces = [_detrended(values[start : start + length]) for start in starts]
        self.power = _mean_power(pieces, window, size) * 2 / (rate * (window @ window))  # a hertz
        self.hertz = np.fft.rfftfreq(size, 1 / rate)
        stride = _STEPS_A_HERTZ // 2
        coarse = ndimage.median_filter(self.power[::stride], 4 * _FLOOR_HZ + 1, mode="mirror")
        self.floor = np.interp(self.hertz, self.hertz[::stride], coarse) + ROUNDING_POWER * 2 / rate
        self.clear = 2.5 + 12 / len(starts)  # times the floor, which noise alone does not reach

    def _at(self, values: Floats, hertz: Floats | float) -> Floats:
        folded = np.minimum(hertz % self.rate, -hertz % self.rate)
        found: Floats = np.interp(folded, self.hertz, values)
        return found

    def prominence(self, hertz: Floats | float) -> Floats:
        return self._at(self.power, hertz) / self._at(self.floor, hertz)

    def excess(self, hertz: Floats | float) -> Floats:
        above: Floats = self._at(self.power, hertz) - self._at(self.floor, hertz)
        return above.clip(0)

    def has_line(self, hertz: float) -> bool:
        beside = self.excess(hertz + np.array([-0.75, 0.75])).max()
        return bool(self.prominence(hertz) > self.clear and self.excess(hertz) > beside)

    def likeliest_mains(self, candidates: Floats, harmonics: list[int]) -> float:
        evidence = sum(np.log(np.maximum(self.prominence(k * candidates), 1)) for k in harmonics)
        return float(candidates[np.argmax(evidence)])


@dataclass(frozen=True)
class HumLines:
    mains_hz: float  # as found, or as the user said if there are no lines
    harmonics: list[int]  # the strongest first
    elsewhere_hz: float | None = None  # with no lines: a steady tone that might be the hum

    @classmethod
    def of(cls, values: Samples, said_hz: float, rate: float, factor: int = 1) -> "HumLines":
        """`factor` is that of a decimator before, which has left nothing above half the rate."""
        spectrum = _Spectrum(values, rate)
        unaliased = [k for k in range(1, _LOW_HARMONICS + 1) if k == 1 or 2 * k * said_hz < rate]
        reach = np.linspace(-LOCK_RANGE_HZ, LOCK_RANGE_HZ, 601)
        mains = spectrum.likeliest_mains(said_hz + reach, unaliased)
        found: list[int] = []
        for k in range(1, HIGHEST_HARMONIC + 1):
            aliased = k > 1 and 2 * k * mains > rate
            if k - max(found, default=1) > (_WIDEST_ALIASED_GAP if aliased else _WIDEST_GAP):
                break
            at = alias_hz(k * mains, rate)
            known = any(abs(at - alias_hz(n * mains, rate)) < _SAME_LINE_HZ for n in found)
            if alias_hz(k * mains, rate * factor) > rate / 2:
                continue
            if aliased and (known or at < _SLOWEST_ALIAS_HZ or not found):
                continue
            strongest = max((spectrum.excess(n * mains) for n in found), default=0)
            if spectrum.has_line(k * mains) and spectrum.excess(at) > _NEGLIGIBLE * strongest:
                found.append(k)
                nearby = np.clip(mains + reach / (10 * k), said_hz + reach[0], said_hz + reach[-1])
                mains = spectrum.likeliest_mains(nearby, found)
        if found:
            return cls(mains, sorted(found, key=lambda k: -float(spectrum.excess(k * mains))))
        return cls(said_hz, [], _tone_near(spectrum, said_hz))

    def as_setting(self, rate: float, most: int = MOST_HARMONICS) -> int | list[int]:
        """The strongest harmonics, as a count where that says the same."""
        chosen = sorted(self.harmonics[: min(most, MOST_HARMONICS)])
        unaliased = 2 * len(chosen) * (self.mains_hz + 2 * LOCK_RANGE_HZ + 1) < rate
        return len(chosen) if chosen[-1] == len(chosen) and (unaliased or chosen == [1]) else chosen

    def lines_hz(self, rate: float) -> Floats:
        """As they are sampled; with no harmonics, where the first would be."""
        return np.array([alias_hz(k * self.mains_hz, rate) for k in self.harmonics or [1]])

    def drop_db(self, d: Samples, e: Samples, rate: float) -> float:
        """Of all the lines together. One that has sunk into the floor around it cannot be
        measured, and is taken to have fallen at most as far as the strongest."""
        lines = self.lines_hz(rate)
        before = _line_powers(d, lines, rate) + 1e-6
        around = lines[:, None] + 2 * LOCK_RANGE_HZ * np.array([0, -2, -1, 1, 2])
        after, *beside = _line_powers(e, around.clip(0, rate / 2), rate).T + 1e-6
        sunk = after < _STILL_A_LINE * np.median(beside, axis=0)
        after = np.where(sunk, np.minimum(after, before * after[0] / before[0]), after)
        return float(decibels(before.sum() / after.sum()))

    def share_in(self, harmonics: list[int], d: Samples, rate: float) -> float:
        """How much of the hum's power those harmonics have."""
        powers = _line_powers(d, self.lines_hz(rate), rate)
        return float(powers[np.isin(self.harmonics, harmonics)].sum() / powers.sum())


class HumTruth:
    """The hum as hindsight shows it: in each line, what stands above the floor around it."""

    def __init__(self, d: Samples, lines: HumLines, rate: float) -> None:
        window = taper(len(d), len(d) / 10)
        self._judged = slice(len(d) // 2, len(d) * 9 // 10)  # settled, and clear of the taper
        self._d = d
        spectrum = np.fft.rfft((d - d.mean()) * window)
        hertz = np.fft.rfftfreq(len(d), 1 / rate)
        power = ndimage.uniform_filter1d(np.abs(spectrum) ** 2, 3) + 1e-9
        shares = np.zeros(len(power))
        for line_hz in lines.lines_hz(rate):
            apart = np.abs(hertz - line_hz)
            floor = np.median(power[apart <= max(_FLOOR_HZ, 4 * hertz[1])])
            near = (apart <= max(LOCK_RANGE_HZ, hertz[1])) & (power > _ABOVE_CHANCE * floor)
            shares[near] = 1 - floor / power[near]
        self._hum = np.fft.irfft(spectrum * shares, len(d))[self._judged]

    def score(self, e: Floats) -> float:
        """The hum over what is left of it and the harm to the rest, in dB."""
        wrong = (self._d - e)[self._judged] - self._hum
        return float(decibels((self._hum.var() + ROUNDING_POWER) / (wrong.var() + ROUNDING_POWER)))


def _tone_near(spectrum: _Spectrum, said_hz: float) -> float | None:
    """Of a line's aliases, the one nearest to what the user said."""
    candidates = np.arange(said_hz / 2, 2 * said_hz, 0.01)
    candidates = candidates[np.argsort(np.abs(candidates - said_hz), kind="stable")]
    prominence = spectrum.prominence(candidates)
    best = float(candidates[np.argmax(prominence >= prominence.max() * (1 - 1e-4))])
    nearby = best + np.linspace(-0.5, 0.5, 101)  # a sloping floor moves the most prominent point
    best = float(nearby[np.argmax(spectrum.excess(nearby))])
    return best if prominence.max() > 4 * spectrum.clear and spectrum.has_line(best) else None


def _line_powers(values: Samples, lines_hz: Floats, rate: float) -> Floats:
    """In the second half: the strongest peak within the lock's range of each."""
    half = values[len(values) // 2 :]
    length = min(len(half), round(8 * rate))
    starts = range(0, len(half) - length + 1, length)
    pieces = [
        half[start : start + length] for start in starts[:: len(starts) // _MOST_SEGMENTS + 1]
    ]
    window, size = np.hanning(length), 8 * length
    power = _mean_power([piece - piece.mean() for piece in pieces], window, size)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    reach = max(LOCK_RANGE_HZ, rate / size)
    peaks = [power[np.abs(hertz - line) <= reach].max() for line in lines_hz.flat]
    powers: Floats = np.reshape(peaks, lines_hz.shape) * 2 / max(window.sum(), 1) ** 2
    return powers
