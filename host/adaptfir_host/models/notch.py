"""Notch: finds steady tones by how their phase turns, and cancels each."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..vectors import Floats, Samples, quantise, variance
from .floats import agree
from .hum import SINE_ERROR
from .model import Case, Inputs, Model, State
from .notch_reference import (
    BASELINE,
    COSINE,
    EARLIER_COSINE,
    EMPTY_BIN,
    FREQUENCY,
    LEVEL_MEMORY,
    LOUDNESS,
    PACE,
    PHASE,
    SIZE,
    TURN_MEMORY,
    NotchReference,
)
from .settings import Keywords, Setting
from .spec import FilterSpec

_TONE_UNITS = 2.0 ** np.array([30, 30, 13, 13, 13, 13, 4, 10])
_ANGLE_ERROR = 1e-3  # turns


def _whistled(*parts: tuple[int, float, float, float]) -> tuple[Samples, Samples]:
    """Tones in noise. Each part is its samples, the sizes of two tones, and the noise's."""
    counts = [part[0] for part in parts]
    first, second, noise = np.repeat([part[1:] for part in parts], counts, axis=0).T
    at = np.arange(len(noise))
    tones = first * np.sin(0.87 * at + 1e-6 * at**2) + second * np.sin(2.2 * at)
    d = quantise(700 + tones + noise * np.random.RandomState(1).normal(size=len(at)))
    return d, d


class NotchModel(Model):
    name, class_name, kernel = "notch", "Notch", "notch"
    settings = (
        Setting("tones", 1, 16, 4),
        Setting("frame", 32, 2048, 256),
        Setting("enhance", 0, 1, 0),
    )
    inputs = 1
    weight_unit = 1
    weight_labels = ("cosine and sine of each tone", "LSB")
    step_fields = ("tones",)

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self.size, self.frame = self.chosen["tones"], self.chosen["frame"]
        self.takes_from_d = not self.chosen["enhance"]
        if self.frame & (self.frame - 1):
            raise InputError(f"frame must be a power of two, not {self.frame}")
        self.hop = self.frame
        self.enhance = bool(self.chosen["enhance"])

    def reference(self) -> NotchReference:
        return NotchReference(self.size, self.frame, self.enhance)

    def resumed(self, state: State) -> NotchReference:
        reference = self.reference()
        reference.age, reference.started = int(state["age"][0]), bool(state["started"][0])
        reference.tones = state["tones"].reshape(self.size, -1) / _TONE_UNITS
        loudness, tick_total = state["loudness"]
        reference.kept[:] = state["baseline"][0] / 2**12, loudness / 16, 8 * tick_total / self.frame
        reference.samples = state["samples"].copy()
        phases, x, y, levels = state["bins"].reshape(-1, 4).T
        reference.phases, reference.levels = phases / 2**16, levels / 2**12
        reference.turns = (x + 1j * y) / 2**14
        return reference

    def setting_faults(self, found: State) -> Iterator[str]:
        yield from agree("the frame", 2 ** found["frame_bits"][0], self.frame)
        yield from agree("the number of tones", found["count"][0], self.size)
        yield from agree("enhance", found["enhance"][0], self.enhance)

    def lock_step(self, before: State, after: State, inputs: Inputs, e: int) -> Iterator[str]:
        start, reference, device = self.resumed(before), self.resumed(before), self.resumed(after)
        error_bound = 0.5 + np.sum(np.abs(start.weights) * SINE_ERROR + 1)  # weights in whole LSB
        yield from agree("the output", e, reference.cancel(np.array(inputs, float))[0], error_bound)
        yield from agree("the age", device.age, reference.age)
        yield from agree("sample", device.samples[: device.age], reference.samples[: device.age])
        loudness_bound = self._loudness_bound(error_bound)
        bounds = error_bound / self.frame + 2**-11, loudness_bound, loudness_bound
        yield from agree("baseline or loudness", device.kept, reference.kept, bounds)
        tone_bounds = self._tone_bounds(start, reference, error_bound, abs(inputs[0]))
        if not reference.age:
            yield from self._spectrum_faults(reference, device)
            frequencies = reference.tones[:, FREQUENCY].copy()
            from_edge = np.abs(frequencies * self.frame % 1 - 0.5)
            if np.any(from_edge < tone_bounds[:, FREQUENCY] * self.frame):
                return  # a tone is on the edge between two bins
            reference.turns, reference.levels = device.turns, device.levels
            reference.choose()
            new = reference.tones[:, FREQUENCY] != frequencies
            offsets = np.abs(reference.tones[new, FREQUENCY] * self.frame % 1 - 0.5)
            if np.any(np.minimum(offsets, np.abs(offsets - 0.25)) < _ANGLE_ERROR):
                return  # a new tone could be put in either of two bins
            tone_bounds[new, FREQUENCY] = _ANGLE_ERROR / self.frame
            tone_bounds[:, SIZE] = 0.07 * reference.tones[:, SIZE] + 1 / 16
        yield from agree("number of a tone", device.tones, reference.tones, tone_bounds)

    def _loudness_bound(self, error_bound: float) -> float:
        return float(8 * (error_bound + 1) / self.frame + 1 / 8)

    def _tone_bounds(
        self, start: NotchReference, reference: NotchReference, error_bound: float, size: float
    ) -> Floats:
        bounds, tones = np.zeros_like(start.tones), reference.tones
        steps = 4 / self.frame * start.tones[:, PACE]
        drive = size + np.abs(start.weights).sum() + abs(start.kept[BASELINE])
        weight_bounds = steps * (drive * SINE_ERROR + error_bound + 2) + 2**-12
        bounds[:, COSINE:SIZE] = weight_bounds[:, None]
        bounds[:, PHASE] = 2**-40
        if reference.age % (self.frame // 8) == 0:  # the lock works on 12-bit weights
            sizes = np.abs(reference.weights).max(axis=1) + 1e-9
            reach = 1 + np.abs(start.tones[:, EARLIER_COSINE:SIZE]).max(axis=1) / sizes
            turn_bounds = 2 * reach**2 * (2**-9 + 2 * weight_bounds / sizes + 2**-17 / sizes**2)
            bounds[:, FREQUENCY] = turn_bounds * steps / (8 * np.pi) + 2**-27
            loudness_bound = self._loudness_bound(error_bound) / (reference.kept[LOUDNESS] + 1)
            bounds[:, PACE] = tones[:, PACE] * 2 * loudness_bound + 2**-10
        return bounds

    def _spectrum_faults(self, reference: NotchReference, device: NotchReference) -> Iterator[str]:
        """Weak bins are lost in the FFT's rounding. Turns are judged from the device's phases."""
        bins, up = reference.spectrum()
        sizes, noise = np.abs(bins), 4 + 2 * SINE_ERROR * np.abs(bins).max()
        clear = sizes > 2 * noise + np.sqrt(EMPTY_BIN)
        doubts = np.where(clear, noise / np.maximum(sizes, 1), np.inf)
        apart = (device.phases - np.angle(bins) / (2 * np.pi) + 0.5) % 1 - 0.5
        yield from agree("the phase error of bin", apart, 0, doubts / 5 + _ANGLE_ERROR)
        reference.observe(np.maximum(sizes, 1e-9) * np.exp(2j * np.pi * device.phases), up)
        bounds = np.where(clear, 2 * SINE_ERROR, 1.01) / TURN_MEMORY + 2**-14
        yield from agree("the turn of bin", device.turns, reference.turns, bounds)
        bounds = np.minimum(6 * doubts + 0.1, 2 * np.log2(4 * noise)) / LEVEL_MEMORY + 2**-12
        yield from agree("the level of bin", device.levels, reference.levels, bounds)

    def format_noise(self, *inputs: Floats) -> float:
        return self.size / 4 + 1e-7 * variance(inputs[0])

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        tones = self.resumed(state)
        return {
            "weights": (tones.weights.ravel() - 0.5, 0.5),
            "frequencies_q16": (tones.tones[:, FREQUENCY] * 2**16 - 0.5, 0.5),
        }

    def step_size(self, state: State) -> float:
        return float(4 / self.frame * state["tones"].reshape(self.size, -1)[:, PACE].max() / 2**10)

    @classmethod
    def example(cls) -> FilterSpec:
        return FilterSpec(cls.name, settings={"tones": 2, "frame": 32})

    @classmethod
    def cases(cls) -> list[Case]:
        enhancing = FilterSpec(cls.name, settings={"tones": 1, "frame": 32, "enhance": True})
        return [
            Case(cls.example(), partial(_whistled, (1200, 5000, 900, 300)), methods=True),
            Case(enhancing, partial(_whistled, (1000, 0, 40000, 3))),
            Case(FilterSpec(cls.name), partial(_whistled, (256, 50, 0, 9))),
        ]

    @classmethod
    def longer_cases(cls) -> list[Case]:
        parts = (3000, 300, 0, 90), (2500, 300, 9000, 30), (2500, 0, 0, 2000), (700, 0, 0, 0)
        specs = [FilterSpec(cls.name, settings={"tones": n, "frame": 32 * n}) for n in (1, 2)]
        return [Case(spec, partial(_whistled, *parts)) for spec in specs]

    @classmethod
    def edges(cls) -> list[Keywords]:
        return [*super().edges(), {"frame": 96}]

    def workload(self, period: int) -> tuple[Samples, int]:
        cycles = np.linspace(0, period // 2, self.size + 2).round()[1:-1]
        tones = np.sin(2 * np.pi * np.outer(np.arange(period), cycles) / period + cycles)
        return quantise(1500 * tones.sum(axis=1)), (30 + 2 * self.size) * self.frame

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [(FilterSpec(cls.name), False)]
