"""HumCanceller: quadrature LMS on its own oscillator, with a frequency lock."""

import math
from dataclasses import dataclass

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .common import compiled

AMPLITUDE_LIMIT = 49152.0


@compiled
def _cancel(
    ds: Floats,
    harmonics: Floats,
    weights: Floats,
    earlier: Floats,
    settings: tuple[float, float, int, float, float, bool],
    state: tuple[float, float, float, int],
) -> tuple[Floats, tuple[float, float, float, int]]:
    step, window, tick, lowest, highest, frozen = settings
    phase, frequency, baseline, age = state
    errors = np.empty(len(ds))
    for k in range(len(ds)):
        phase = (phase + frequency) % 1
        hum = 0.0
        for h in range(len(harmonics)):
            angle = 2 * math.pi * harmonics[h] * phase
            hum += weights[h, 0] * math.cos(angle) + weights[h, 1] * math.sin(angle)
        e = errors[k] = min(max(ds[k] - hum, -FULL_SCALE), FULL_SCALE - 1)

        # The weights learn only from what is above the wanted signal's offset and slow waves.
        baseline += (e - baseline) / (window if age else 1)
        age += 1
        if frozen:
            continue
        drive = min(max(e - baseline, -FULL_SCALE), FULL_SCALE - 1)
        for h in range(len(harmonics)):
            angle = 2 * math.pi * harmonics[h] * phase
            weights[h, 0] += step * drive * math.cos(angle)
            weights[h, 1] += step * drive * math.sin(angle)

        if age % tick == 0:  # weights that turn show that the frequency is off
            turn, power = 0.0, 1e-9
            for h in range(len(harmonics)):
                c = min(max(weights[h, 0], -AMPLITUDE_LIMIT), AMPLITUDE_LIMIT)
                s = min(max(weights[h, 1], -AMPLITUDE_LIMIT), AMPLITUDE_LIMIT)
                turn += (earlier[h, 1] * c - earlier[h, 0] * s) / harmonics[h]
                power += c * c + s * s
                weights[h, 0] = earlier[h, 0] = c
                weights[h, 1] = earlier[h, 1] = s
            frequency += min(max(turn / power, -1), 1) * step / 4 / (2 * math.pi)
            frequency = min(max(frequency, lowest), highest)
    return errors, (phase, frequency, baseline, age)


@dataclass
class HumReference:
    harmonics: Floats
    frequency: float  # cycles a sample
    lowest: float
    highest: float
    step: float
    window: float  # samples in the baseline
    frozen: bool = False
    phase: float = 0.0
    baseline: float = 0.0
    age: int = 0

    def __post_init__(self) -> None:
        self.weights = np.zeros((len(self.harmonics), 2))  # of cosine and sine, in LSB
        self.earlier = self.weights.copy()

    def process(self, x: Floats, d: Floats) -> Floats:
        """x is not used: the canceller makes its own."""
        tick = round(1 / self.step / 4)
        e, (self.phase, self.frequency, self.baseline, self.age) = _cancel(
            d.astype(np.float64),
            self.harmonics,
            self.weights,
            self.earlier,
            (self.step, self.window, tick, self.lowest, self.highest, self.frozen),
            (self.phase, self.frequency, self.baseline, self.age),
        )
        return e
