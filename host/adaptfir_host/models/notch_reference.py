"""Notch in floats. docs/cancellers.md gives the reasons."""

import math
from dataclasses import dataclass

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .floats import compiled
from .hum import AMPLITUDE_LIMIT

TURN_MEMORY, LEVEL_MEMORY = 32, 16  # frames
STEADY, UNSTEADY = 0.5625, 0.25  # a bin's coherence, at which a tone is taken up or let go
EMPTY_BIN = 8  # a power, in a frame that is scaled to 16 bits
LOWEST_BIN = 2
APART = 2  # bins between two tones
STRONGER = 2  # log2 of the power by which a tone must beat the one that it replaces

# A tone's row; one whose frequency is 0 is not in use
FREQUENCY, PHASE, COSINE, SINE, EARLIER_COSINE, EARLIER_SINE, SIZE, PACE = range(8)
# What the loop keeps besides: the error's baseline, and its mean size lately and in this tick
BASELINE, LOUDNESS, TICK_LOUDNESS = range(3)


@compiled
def _cancel(ds: Floats, tones: Floats, kept: Floats, age: int, frame: int) -> Floats:
    """The sum of the tones. Each is quadrature LMS with a frequency lock, as in HumCanceller."""
    step, tick = 4 / frame, frame // 8
    taken, waves = np.zeros(len(ds)), np.zeros((len(tones), 2))
    for k in range(len(ds)):
        for at, tone in enumerate(tones):
            if tone[FREQUENCY]:
                tone[PHASE] = (tone[PHASE] + tone[FREQUENCY]) % 1
                angle = 2 * math.pi * tone[PHASE]
                waves[at, 0], waves[at, 1] = math.cos(angle), math.sin(angle)
                taken[k] += tone[COSINE] * waves[at, 0] + tone[SINE] * waves[at, 1]
        e = min(max(ds[k] - taken[k], -FULL_SCALE), FULL_SCALE - 1)
        kept[BASELINE] += (e - kept[BASELINE]) / frame
        passed = min(max(e - kept[BASELINE], -FULL_SCALE), FULL_SCALE - 1)
        kept[TICK_LOUDNESS] += abs(passed) / tick
        limit = 4 * kept[LOUDNESS] + 2
        drive = min(max(passed, -limit), limit)
        for at, tone in enumerate(tones):
            tone[COSINE] += step * tone[PACE] * drive * waves[at, 0]
            tone[SINE] += step * tone[PACE] * drive * waves[at, 1]
        if (age + k + 1) % tick == 0:
            kept[LOUDNESS] = max(kept[TICK_LOUDNESS], 3 / 4 * kept[LOUDNESS])
            kept[TICK_LOUDNESS] = 0
            for tone in tones:
                if tone[FREQUENCY]:
                    _lock(tone, step * tone[PACE], frame)
                    tone[PACE] = min(tone[SIZE] / (8 * (kept[LOUDNESS] + 1)), 1)
    return taken


@compiled
def _lock(tone: Floats, step: float, frame: int) -> None:
    c = min(max(tone[COSINE], -AMPLITUDE_LIMIT), AMPLITUDE_LIMIT)
    s = min(max(tone[SINE], -AMPLITUDE_LIMIT), AMPLITUDE_LIMIT)
    turn = (tone[EARLIER_SINE] * c - tone[EARLIER_COSINE] * s) / (c * c + s * s + 1e-9)
    tone[COSINE] = tone[EARLIER_COSINE] = c
    tone[SINE] = tone[EARLIER_SINE] = s
    frequency = tone[FREQUENCY] + min(max(turn, -1), 1) * step / 4 / (2 * math.pi)
    tone[FREQUENCY] = min(max(frequency, 1 / frame), 0.5 - 1 / frame)


@dataclass
class NotchReference:
    count: int
    frame: int
    enhance: bool
    age: int = 0  # samples into the frame
    started: bool = False

    def __post_init__(self) -> None:
        self.tones = np.zeros((self.count, 8))
        self.kept = np.zeros(3)
        self.samples = np.zeros(self.frame)
        self.phases = np.zeros(self.frame // 2)  # of each bin in the last frame, in turns
        self.turns = np.zeros(self.frame // 2, complex)  # the mean of its turn between frames
        self.levels = np.zeros(self.frame // 2)  # and of log2 of its amplitude squared

    @property
    def weights(self) -> Floats:
        return self.tones[:, COSINE : SINE + 1]

    def process(self, d: Floats) -> Floats:
        e = np.empty(len(d))
        start = 0
        while start < len(d):
            span = slice(start, start + self.frame - self.age)
            e[span] = self.cancel(d[span].astype(np.float64))
            if not self.age:
                self.observe(*self.spectrum())
                self.choose()
            start = span.stop
        return e

    def cancel(self, d: Floats) -> Floats:
        """Up to the end of a frame."""
        if not self.started:
            self.started, self.kept[BASELINE] = True, d[0]
        self.samples[self.age : self.age + len(d)] = d
        taken = _cancel(d, self.tones, self.kept, self.age, self.frame)
        self.age = (self.age + len(d)) % self.frame
        e: Floats = (taken if self.enhance else d - taken).clip(-FULL_SCALE, FULL_SCALE - 1)
        return e

    def spectrum(self) -> tuple[Floats, int]:
        """Of the frame, moved and scaled by a power of two to fill 16 bits; and that exponent."""
        low, high = self.samples.min(), self.samples.max()
        up = 16 - int(high - low).bit_length()
        scaled = (self.samples - (low + high + 1) // 2) * 2.0**up
        window = np.sin(np.pi * np.arange(self.frame) / self.frame) ** 2
        return np.fft.rfft(scaled * window)[:-1] / self.frame, up

    def observe(self, bins: Floats, up: int) -> None:
        """A steady tone turns by the same angle from each frame to the next."""
        powers, phases = np.abs(bins) ** 2, np.angle(bins) / (2 * np.pi)
        turned = np.exp(2j * np.pi * (phases - self.phases)) * (powers >= EMPTY_BIN)
        self.turns += (turned - self.turns) / TURN_MEMORY
        levels = np.maximum(np.log2(powers + 1) + 4 - 2 * up, 0)  # a bin holds 1/4 of an amplitude
        self.levels += (levels - self.levels) / LEVEL_MEMORY
        self.phases = phases

    def bins_in_use(self) -> Floats:
        bins: Floats = np.floor(self.tones[:, FREQUENCY] * self.frame + 0.5).astype(int)
        return bins

    def choose(self) -> None:
        """Lets go of tones that have stopped, and takes up the strongest new one."""
        coherence, levels = np.abs(self.turns), self.levels
        for tone, at in zip(self.tones, self.bins_in_use(), strict=True):
            if at and coherence[at - 1 : at + 2].max() < UNSTEADY:
                tone[:] = 0
        used = self.bins_in_use()
        found = [
            at
            for at in np.flatnonzero(coherence[:-1] > STEADY).tolist()
            if at >= LOWEST_BIN and levels[at] >= levels[at - 1 : at + 2].max()
            if not np.any((used > 0) & (np.abs(used - at) <= APART))
        ]
        if found:
            at = max(found, key=levels.__getitem__)
            to_beat = np.where(used, levels[used] + STRONGER, -1)
            if levels[at] > to_beat.min():
                tone = self.tones[np.argmin(to_beat)]
                tone[:] = 0
                tone[FREQUENCY] = self.frequency_at(at)
        used = self.bins_in_use()
        self.tones[:, SIZE] = np.where(used, 2 ** (levels[used] / 2), 0)

    def frequency_at(self, at: int) -> float:
        """The turn gives it but for a whole bin, and the stronger neighbour settles that."""
        offset = float(np.angle(self.turns[at])) / (2 * math.pi)
        side = 1 if self.levels[at + 1] > self.levels[at - 1] else -1
        return (at + offset + side * (offset * side < -0.25)) / self.frame
