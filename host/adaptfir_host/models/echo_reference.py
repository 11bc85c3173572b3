"""EchoCanceller in floats. docs/echo.md gives the reasons.

Samples are in LSB. Powers are those of a bin, and a band's is the mean of its 8 bins'.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..vectors import Floats
from .floats import saturated

HOP, BANDS, BAND_BINS = 128, 16, 8
LIFT = 7 / 8
OFFSET_HOPS = 128
MOST_ESTIMATE = 2.0**17
LEAST_POWER = 32.0
MOST_GAIN = 256.0
NOTHING = 2.0**-100
PROBED_BINS = slice(4, None, BAND_BINS)
HOLD_HOPS, MOST_MUTED_HOPS = 32, 1024
LEAST_SHARE = 2.0**-8  # of the error that the residual explains, summed over the bands
USUAL_DRIFT, MOST_DRIFT = 2.0**-15, 1 / 4  # the share of the path's power that is new in a hop
QUIET_FAR = 2.0**13  # the energy of a hop of 8 LSB rms
RINGING = 2 ** (-5 / 32)  # of a leftover, from hop to hop
ESTIMATE_SHARE = 2**-5.5  # that is taken to be left over: 1/23, and 1/2 for the window
NEAR_FROM = 9 / 16  # the unexplained share of the error at which somebody starts to be near
LEAST_GAIN = 2.0**-6

Spectrum = Any  # complex

_TWIST = np.exp(-1j * np.pi * np.arange(2 * HOP) / (2 * HOP))
_WINDOW = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP))


def to_spectrum(first: Floats | float, second: Floats | float) -> Spectrum:
    """Of a frame's two halves. Bin k is at (k + 1/2) / 256 of the rate."""
    frame = np.empty(2 * HOP)
    frame[:HOP], frame[HOP:] = first, second
    return np.fft.fft(frame * _TWIST)[:HOP]


def to_frame(spectrum: Spectrum) -> Floats:
    frame: Floats = 2 * (np.fft.ifft(spectrum, 2 * HOP) * _TWIST.conj()).real
    return frame


def power(values: Spectrum) -> Floats:
    powers: Floats = values.real**2 + values.imag**2
    return powers


def in_bands(values: Any) -> Any:
    return values.reshape(*values.shape[:-1], BANDS, BAND_BINS) @ np.full(BAND_BINS, 1 / BAND_BINS)


def in_bins(values: Floats) -> Floats:
    return values.repeat(BAND_BINS, axis=-1)


@dataclass
class Lifter:
    offset: float = 0.0
    last: float = 0.0

    def lift(self, hop: Floats, hops: int) -> Floats:
        self.offset += (hop.mean() - self.offset) / hops
        earlier = np.append(self.last if hops > 1 else hop[0], hop[:-1])
        self.last = hop[-1]
        lifted: Floats = hop - LIFT * earlier - (1 - LIFT) * self.offset
        return lifted


class Kalman:
    """Row p of each array is partition p, and goes with x's spectrum of p hops ago."""

    def __init__(self, taps: int) -> None:
        count = -(-taps // HOP)
        self.taps = taps
        self.prior = 2 ** (-1 - 5 / 16 * np.arange(count))[:, None]
        self.history, self.weights = np.zeros((2, count, HOP), complex)
        self.uncertainty = self.prior * np.ones(BANDS)
        self.sizes = np.zeros((count, BANDS))  # the weights' power when they were last tidied
        self.noise = np.zeros(BANDS)
        self.turn = 0

    def estimate(self, far: Spectrum) -> tuple[Spectrum, Floats]:
        """The echo, and the power of the echo that it expects to leave."""
        self.history = np.vstack([far, self.history[:-1]])
        residual = (in_bins(self.uncertainty) * power(self.history)).sum(axis=0)
        residual += in_bins(in_bands(residual)) / 128
        return (self.weights * self.history).sum(axis=0), residual

    def learn(self, error: Spectrum, residual: Floats, drift: float, gain_bound: float) -> float:
        """Returns the share of the error that the residual explains, summed over the bands."""
        self.noise = self.noise + (in_bands(power(error)) - self.noise) / 8
        band_residual = in_bands(residual) * 128 / 129
        base = band_residual / 32 + 6 * self.noise + LEAST_POWER
        least_size = np.maximum(self.sizes.max(axis=0) / 32, gain_bound / 2**11)
        gain = in_bins(self.uncertainty) * self.history.conj()
        self.weights = self.weights + gain * (error / (residual + in_bins(base)))
        share = self.uncertainty * in_bands(power(self.history)) / (band_residual + base)
        new = drift * np.maximum(self.sizes, least_size)
        kept = np.minimum(self.uncertainty * np.exp(-share / 2 - drift), gain_bound)
        self.uncertainty = kept + np.minimum(new, 2**10)
        return float(share.sum())

    def tidy(self, activity: float) -> None:
        turn, far = self.turn, in_bands(power(self.history[0]))
        unsure = self.uncertainty[turn] @ far + NOTHING
        found = in_bands(power(self.weights[turn])) @ far + NOTHING
        fading = activity * (unsure / (unsure + found)) ** 3 / 16
        self.uncertainty[turn] *= np.exp(-fading)
        taps = to_frame(self.weights[turn])[:HOP] * (1 - fading)
        taps[self.taps - turn * HOP :] = 0
        self.weights[turn] = to_spectrum(taps, 0)
        self.sizes[turn] = in_bands(power(self.weights[turn]))
        self.turn = (turn + 1) % len(self.weights)

    def path(self) -> Floats:
        return to_frame(self.weights)[:, :HOP].ravel()[: self.taps]


@dataclass
class Watch:
    probes: Spectrum
    cross: Spectrum = field(default_factory=lambda: np.zeros(BANDS, complex))
    estimated: Floats = field(default_factory=lambda: np.zeros(BANDS))
    slow_error: float = 1.0
    slow_far: float = 1.0
    slow_heard: float = 1.0
    loudest_far: float = 1.0
    loudest_heard: float = 1.0
    gain_bound: float = 1.0

    def note_energies(self, far: float, heard: float, error: float) -> float:
        """Returns x's novelty."""
        novelty = max(1 - 32 * self.loudest_far / far, 0)
        self.slow_error += (error - self.slow_error) / 32
        self.slow_far += (far - self.slow_far) / 32
        self.slow_heard += (heard - self.slow_heard) / 32
        self.loudest_far = max(self.loudest_far, self.slow_far)
        self.loudest_heard = max(self.loudest_heard, self.slow_heard)
        shown = min(self.loudest_heard / self.loudest_far, MOST_GAIN)
        self.gain_bound = max(shown, self.gain_bound / 2**0.25, 2 * novelty)
        return novelty

    def follow(self, error: Spectrum, echo: Spectrum) -> None:
        echo_power = in_bands(power(echo))
        both = in_bands(power(error)) + echo_power + LEAST_POWER
        self.cross = self.cross + (in_bands(error * echo.conj()) / both - self.cross) / 8
        self.estimated = self.estimated + (echo_power / both - self.estimated) / 8

    def drift(self) -> float:
        followed = (power(self.cross) / (self.estimated + 2**-10)).sum()
        excess = max(followed - 3 / 64 * (BANDS - self.estimated.sum()), 0)
        usual = USUAL_DRIFT * max(self.activity(), 1 / 8)
        return float(min(usual + 4 * excess / (self.estimated.sum() + 2**-6), MOST_DRIFT))

    def probe(self, history: Spectrum, error: Spectrum) -> None:
        products = history[:, PROBED_BINS].conj() * error[PROBED_BINS]
        signs = np.sign(products.real) + 1j * np.sign(products.imag)
        self.probes = self.probes + (signs - self.probes) / 32

    def least_uncertainty(self) -> Floats:
        """Of each partition, as its probes show it."""
        excess = power(self.probes).mean(axis=1, keepdims=True) - 2.5 / 32
        least: Floats = 2 * excess * min(self.slow_error / self.slow_far, MOST_GAIN)
        return least

    def activity(self) -> float:
        return min(4 * self.slow_far / (self.loudest_far + QUIET_FAR), 1)


@dataclass
class Mute:
    hold: int = 0
    hops: int = 0
    energy: float = 1.0
    margins: tuple[float, ...] = ()  # the logs of the last hop's ratios to their thresholds

    def holds(self, is_flat: bool, heard: float, error: float, overlap: float) -> bool:
        """`overlap` is the dot product of d and the estimate."""
        faintness = error / heard / 16
        likeness = 2 * overlap**2 / heard / error
        revival = heard / self.energy / 16
        cancellation = heard / error / 2
        ratios = np.array([faintness, likeness, revival, cancellation])
        self.margins = tuple(np.log(ratios + NOTHING))
        faint, alike, revived, cancels = (margin > 0 for margin in self.margins)
        if is_flat:
            self.hold, self.energy = HOLD_HOPS, heard
        elif faint and not alike:
            self.hops = min(self.hops + 1, MOST_MUTED_HOPS)
            self.hold, self.energy = HOLD_HOPS * (self.hops < MOST_MUTED_HOPS), heard
        else:
            self.hold = 0 if faint or revived else max(self.hold - 1, 0)
        if cancels:
            self.hops = 0
        return self.hold > 0


@dataclass
class Suppressor:
    near: float = 0.0
    leftovers: Floats = field(default_factory=lambda: np.zeros(HOP))
    passed: Floats = field(default_factory=lambda: np.zeros(HOP))
    earlier_error: Floats = field(default_factory=lambda: np.zeros(HOP))
    pending: Floats = field(default_factory=lambda: np.zeros(HOP))

    def taken(self, error: Floats, estimate: Floats, echo: Spectrum, residual: Floats) -> Floats:
        """All that is to be taken from the hop before this one."""
        frame = to_spectrum(self.earlier_error * _WINDOW[:HOP], error * _WINDOW[HOP:])
        self.earlier_error, heard = error, power(frame)
        ringing = RINGING * self.leftovers + NOTHING
        self.leftovers = np.maximum(np.maximum(power(echo) * ESTIMATE_SHARE, residual / 2), ringing)
        unexplained = np.maximum(heard - 4 * self.leftovers, 0).sum() / (heard.sum() + NOTHING)
        self.near = min(max(4 * (unexplained - NEAR_FROM), 15 / 16 * self.near), 1)
        leftovers = self.leftovers * 32 ** (1 - self.near)
        ratio = 7 / 8 * self.passed / leftovers + np.maximum(heard / leftovers - 1, 0) / 8
        gain = np.maximum(ratio / (1 + ratio), LEAST_GAIN)
        self.passed = gain**2 * heard
        going = to_frame(frame * (1 - gain)) * _WINDOW
        taken: Floats = self.pending + going[:HOP]
        self.pending = estimate + going[HOP:]
        return taken


# Undoes the lift: row n weighs the last output before the hop, and then its inputs.
LOWERING = np.tril(LIFT ** np.abs(np.subtract.outer(np.arange(HOP + 1), np.arange(HOP + 1))))[1:]


class EchoReference:
    def __init__(self, taps: int, delay: int, suppress: bool) -> None:
        self.delay = delay
        self.line: Floats | None = None  # it starts full of the first sample
        self.lifters = Lifter(), Lifter()
        self.kalman = Kalman(taps)
        self.watch = Watch(np.zeros(self.kalman.uncertainty.shape, complex))
        self.mute = Mute()
        self.suppressor = Suppressor() if suppress else None
        self.filled = self.hops = 0
        self.last_taken = 0.0
        self.new_x, self.new_d, self.earlier_x, self.earlier_d = np.zeros((4, HOP))
        self.outputs = np.zeros(HOP)
        self.error, self.share = np.zeros(HOP), 0.0  # of the last hop, for the judge

    @property
    def weights(self) -> Floats:
        return self.kalman.path()

    def _delayed(self, values: Floats) -> Floats:
        line = np.full(abs(self.delay), values[0]) if self.line is None else self.line
        delayed, self.line = np.split(np.concatenate([line, values]), [len(values)])
        return delayed

    def process(self, x: Floats, d: Floats) -> Floats:
        if self.delay and len(d):
            x, d = (self._delayed(x), d) if self.delay > 0 else (x, self._delayed(d))
        e, at = np.empty(len(d)), 0
        while at < len(d):
            count = min(HOP - self.filled, len(d) - at)
            given, held = slice(at, at + count), slice(self.filled, self.filled + count)
            e[given], self.new_x[held], self.new_d[held] = self.outputs[held], x[given], d[given]
            at, self.filled = at + count, (self.filled + count) % HOP
            if not self.filled:
                self._end_hop()
        return e

    def _end_hop(self) -> None:
        self.hops = min(self.hops + 1, OFFSET_HOPS)
        x = self.lifters[0].lift(self.new_x, self.hops)
        d = self.lifters[1].lift(self.new_d, self.hops)
        echo, residual = self.kalman.estimate(to_spectrum(self.earlier_x, x))
        self.earlier_x = x
        estimate = np.clip(to_frame(echo)[HOP:], -MOST_ESTIMATE, MOST_ESTIMATE)
        self.error = error = d - estimate
        heard, left = d @ d + 1, error @ error + 1
        if not self.mute.holds(not np.ptp(self.new_d), heard, left, d @ estimate):
            self._learn(to_spectrum(0, error), echo, residual, heard, left)

        taken = estimate * min(2 * heard / left, 1) ** 2
        came = self.new_d.copy()
        if self.suppressor:
            taken = self.suppressor.taken(d - taken, taken, echo, residual)
            came, self.earlier_d = self.earlier_d, came
        taken = LOWERING @ np.append(self.last_taken, taken)
        self.outputs, self.last_taken = saturated(came - taken), taken[-1]

    def _learn(
        self, error: Spectrum, echo: Spectrum, residual: Floats, heard: float, left: float
    ) -> None:
        kalman, watch = self.kalman, self.watch
        novelty = watch.note_energies(power(kalman.history[0]).mean() / 2 + 1, heard, left)
        watch.follow(error, echo)
        self.share = kalman.learn(error, residual, watch.drift(), watch.gain_bound)
        watch.probe(kalman.history, error)
        least = np.maximum(watch.least_uncertainty(), novelty * kalman.prior)
        kalman.uncertainty = np.maximum(kalman.uncertainty, least)
        if self.share > LEAST_SHARE:
            kalman.tidy(watch.activity())
