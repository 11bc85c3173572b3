"""HumCanceller: quadrature LMS on its own oscillator, with a frequency lock."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..vectors import FULL_SCALE, Floats, Samples, quantise, variance
from .floats import agree, compiled
from .model import Case, Inputs, Model, State
from .settings import Keywords, Setting, is_list
from .signals import heartbeat
from .spec import FilterSpec

AMPLITUDE_LIMIT = 49152.0
LOCK_RANGE_HZ = 1.5
_SINE_ERROR = 5e-4  # of the device's polynomial, and an angle in Q16


@compiled
def _cancel(
    ds: Floats,
    harmonics: Floats,
    weights: Floats,
    earlier: Floats,
    settings: tuple[float, float, int, float, float],
    state: tuple[float, float, float, int],
) -> tuple[Floats, tuple[float, float, float, int]]:
    step, window, tick, lowest, highest = settings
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
    phase: float = 0.0
    baseline: float = 0.0
    age: int = 0

    def __post_init__(self) -> None:
        self.weights = np.zeros((len(self.harmonics), 2))  # of cosine and sine, in LSB
        self.earlier = self.weights.copy()

    def process(self, d: Floats) -> Floats:
        tick = round(1 / self.step / 4)
        e, (self.phase, self.frequency, self.baseline, self.age) = _cancel(
            d.astype(np.float64),
            self.harmonics,
            self.weights,
            self.earlier,
            (self.step, self.window, tick, self.lowest, self.highest),
            (self.phase, self.frequency, self.baseline, self.age),
        )
        return e


def _hummed(rate: int, *parts: tuple[int, float, float]) -> tuple[Samples, Samples]:
    """A heartbeat under hum with harmonics. Each part is its samples, its hertz and its size."""
    counts, hertz, sizes = zip(*parts, strict=True)
    phase = 2 * np.pi * np.cumsum(np.repeat(hertz, counts)) / rate
    hum = np.repeat(sizes, counts) * (np.sin(phase) + np.cos(2 * phase) / 3 + np.sin(5 * phase) / 5)
    d = quantise(900 + 3000 * heartbeat(len(hum), rate) + hum)
    return d, d


class HumModel(Model):
    name, class_name, kernel = "hum", "HumCanceller", "hum"
    settings = (
        Setting("mains_hz", 10, 1000),
        Setting("rate_hz", 24, 200000),
        Setting("harmonics", 1, 15, 3, item=Setting("a harmonic", 1, 29)),
        Setting("settle_ms", 20, 5000, 250),
    )
    arguments = ("mains_hz", "rate_hz")
    inputs = 1
    hop = 32  # a power of two, as its ticks are
    weight_unit = 1
    weight_labels = ("cosine and sine of each harmonic", "LSB")
    step_fields = ("age",)

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        mains = self.line_hz = self.chosen["mains_hz"]
        self.rate = self.setting("rate_hz").within(self.chosen["rate_hz"], low=2 * mains + 4)
        highest = min(int(self.rate / 2 / (mains + LOCK_RANGE_HZ)), 29)
        harmonics = self.chosen["harmonics"]
        if not is_list(harmonics):
            harmonics = range(1, min(harmonics, highest) + 1)
        self.harmonics = sorted({Setting("a harmonic", 1, highest).within(h) for h in harmonics})
        if not 1 <= len(self.harmonics) <= 15:
            raise InputError("there must be from 1 to 15 different harmonics")

        # Each is the power of two just above its aim. A weight's time constant is 2 / step.
        settle_samples = self.chosen["settle_ms"] * self.rate // 1000
        quickest = 4 * 2 ** len(self.harmonics).bit_length()
        self.step = 1 / min(max(2 ** (3 * settle_samples // 8).bit_length(), quickest), 2**16)
        self.window = 2.0 ** (2 * self.rate // (3 * mains)).bit_length()
        self.lowest, self.highest = (
            math.floor((mains + side * LOCK_RANGE_HZ) * 2**30 / self.rate) / 2**30
            for side in (-1, 1)
        )

    def reference(self) -> HumReference:
        middle = math.floor((self.lowest + self.highest) * 2**29) / 2**30
        harmonics = np.array(self.harmonics, float)
        return HumReference(harmonics, middle, self.lowest, self.highest, self.step, self.window)

    def resumed(self, state: State) -> HumReference:
        reference = self.reference()
        reference.phase = state["phase"][0] / 2**30
        reference.frequency = state["frequency"][0] / 2**30
        reference.baseline, reference.age = state["baseline"][0] / 2**12, int(state["age"][0])
        reference.weights = state["weights"].reshape(-1, 2) / 2**13
        reference.earlier = state["earlier"].reshape(-1, 2) / 2**13
        return reference

    def setting_faults(self, found: State) -> Iterator[str]:
        yield from agree("harmonic", found["harmonics"], self.harmonics)
        yield from agree("the step", 2.0 ** -found["step_bits"][0], self.step)
        yield from agree("the baseline's window", 2.0 ** found["baseline_bits"][0], self.window)
        for name, turns in (("lowest", self.lowest), ("highest", self.highest)):
            hertz = found[name][0] / 2**30 * self.rate
            yield from agree(f"the {name} frequency", hertz, turns * self.rate)

    def lock_step(self, before: State, after: State, inputs: Inputs, e: int) -> Iterator[str]:
        start, reference, device = self.resumed(before), self.resumed(before), self.resumed(after)
        error = reference.process(np.array(inputs))[0]
        error_bound = 0.5 + np.sum(np.abs(start.weights) * _SINE_ERROR + 1)  # weights in whole LSB
        yield from agree("the error", e, error, error_bound)
        yield from agree("the phase", device.phase, reference.phase)
        tick = round(1 / self.step / 4)
        yield from agree("the place in its tick", device.age % tick, reference.age % tick)
        baseline_bound = error_bound / (start.window if start.age else 1) + 2**-12
        yield from agree("the baseline", device.baseline, reference.baseline, baseline_bound)
        drive_bound = abs(error - reference.baseline) * _SINE_ERROR + error_bound + 1
        weight_bound = self.step * drive_bound + 2**-13
        yield from agree("weight", device.weights, reference.weights, weight_bound)
        yield from agree("earlier weight", device.earlier, reference.earlier, weight_bound)
        # The lock works on 12-bit weights, each rounded down.
        size = np.abs(reference.weights).max() + 1e-9
        reach = 1 + np.abs(start.earlier).max() / size
        turn_bound = reach**2 * start.weights.size * (2**-9 + 2 * weight_bound / size)
        bound = turn_bound * self.step / (8 * np.pi) + 2**-30
        yield from agree("the frequency", device.frequency, reference.frequency, bound)

    def format_noise(self, *inputs: Floats) -> float:
        return len(self.harmonics) / 4 + 1e-7 * variance(inputs[0])

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        return {
            "harmonics": (self.harmonics, 0),
            "weights": (state["weights"] / 2**13 - 0.5, 0.5),
            "mains_millihertz": (state["frequency"][0] / 2**30 * self.rate * 1000 - 1, 1),
        }

    def step_size(self, state: State) -> float:
        return self.step

    def locked_hz(self, readings: Mapping[str, Any]) -> float | None:
        hertz: float = readings["mains_millihertz"] / 1000
        return hertz if abs(hertz - self.chosen["mains_hz"]) < LOCK_RANGE_HZ - 0.05 else None

    @classmethod
    def example(cls) -> FilterSpec:
        return FilterSpec.hum(50, 250)

    @classmethod
    def cases(cls) -> list[Case]:
        out_of_reach = (250, 63, 2500), (300, 57, 9000), (150, 60, 60000), (50, 60, 0)
        quick = FilterSpec.hum(60, 700, harmonics=[5, 1, 2], settle_ms=20)
        return [
            Case(
                cls.example(), lambda: _hummed(250, (80, 50.4, 40), (300, 50.4, 2000)), methods=True
            ),
            Case(quick, lambda: _hummed(700, *out_of_reach)),
            Case(FilterSpec.hum(16, 4000, harmonics=6), lambda: _hummed(4000, (300, 16.7, 3))),
            Case(
                FilterSpec.hum(50, 1000),
                lambda: _hummed(1000, (200, 49, 700)),
                "saved by 1.0.0",
                stored="hum-v1.state",
            ),
        ]

    @classmethod
    def longer_cases(cls) -> list[Case]:
        parts = (1500, 49.2, 3000), (700, 52, 20), (900, 50.7, 25000), (400, 47, 0)
        return super().longer_cases() + [
            Case(FilterSpec.hum(50, rate, harmonics=count), partial(_hummed, rate, *parts))
            for rate, count in ((256, 1), (1000, 5), (3000, 15))
        ]

    @classmethod
    def edges(cls) -> list[Keywords]:
        wide = {"mains_hz": 10, "rate_hz": 200000}
        lists = [[], [0], [29], [30], [*range(1, 16)], [*range(1, 17)]]
        return [
            *super().edges(),
            *({"mains_hz": 50, "rate_hz": rate} for rate in (103, 104, 205, 206, 44100)),
            *({"mains_hz": mains, "rate_hz": 48000} for mains in (1000, 1001)),
            *(wide | {"harmonics": harmonics} for harmonics in (15, *lists)),
            wide | {"settle_ms": 5000},
            {"mains_hz": 50, "rate_hz": 250, "harmonics": [3]},
        ]

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [(FilterSpec.hum(50, 1000), False)]
