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
SINE_ERROR = 5e-4  # of the device's polynomial, and an angle in Q16
MOST_HARMONICS, HIGHEST_HARMONIC = 50, 99
LEAST_ALIAS_HZ = 2

# What the compiled loop keeps between samples, besides the weights
PHASE, FREQUENCY, BASELINE, SLOPE, AGE, LIMIT, PEAK, SPAN_AGE = range(8)


def alias_hz(hertz: float, rate: float) -> float:
    return min(hertz % rate, -hertz % rate)


@compiled
def _drive(e: float, kept: Floats, window: float) -> float:
    """What the weights learn from: e with no offset, slow waves or spikes."""
    if not kept[AGE]:
        kept[BASELINE] = e
    for stage in (BASELINE, SLOPE):
        rest = e - kept[stage]
        kept[stage] += 2 * rest / window
        e = rest - rest / window
    passed = min(max(e, -FULL_SCALE), FULL_SCALE - 1)
    limit = kept[LIMIT]
    kept[PEAK] = max(kept[PEAK], abs(passed))
    kept[SPAN_AGE] += 1
    if kept[SPAN_AGE] >= 2 * window:  # hum peaks in every span, and a spike does not
        kept[LIMIT] = min(2 * kept[PEAK], 1.75 * limit) + 2
        kept[PEAK] = kept[SPAN_AGE] = 0
    return float(min(max(passed, -limit), limit))


@compiled
def _end_tick(
    harmonics: Floats,
    weights: Floats,
    earlier: Floats,
    leads: Floats,
    frequency: float,
    window: float,
) -> float:
    """Returns the weights' turn in radians. Weights that turn show that the frequency is off."""
    turn, power = 0.0, 1e-9
    for h in range(len(harmonics)):
        slope = math.tan(math.pi * harmonics[h] * frequency) * (window - 1)
        # A harmonic that aliases below the corner is left among the slow waves.
        leads[h], limit = (1 / slope, AMPLITUDE_LIMIT) if abs(slope) > 1 else (0.0, 0.0)
        c = min(max(weights[h, 0], -limit), limit)
        s = min(max(weights[h, 1], -limit), limit)
        turn += (earlier[h, 1] * c - earlier[h, 0] * s) / harmonics[h]
        power += c * c + s * s
        weights[h, 0] = earlier[h, 0] = c
        weights[h, 1] = earlier[h, 1] = s
    return min(max(turn / power, -1.0), 1.0)


@compiled
def _cancel(
    ds: Floats,
    harmonics: Floats,
    weights: Floats,
    earlier: Floats,
    leads: Floats,
    kept: Floats,
    settings: tuple[float, float, int, float, float],
) -> Floats:
    step, window, tick, lowest, highest = settings
    errors, waves = np.empty(len(ds)), np.empty_like(weights)
    for k in range(len(ds)):
        kept[PHASE] = (kept[PHASE] + kept[FREQUENCY]) % 1
        hum = 0.0
        for h in range(len(harmonics)):
            angle = 2 * math.pi * harmonics[h] * kept[PHASE]
            waves[h, 0], waves[h, 1] = math.cos(angle), math.sin(angle)
            hum += weights[h, 0] * waves[h, 0] + weights[h, 1] * waves[h, 1]
        errors[k] = min(max(ds[k] - hum, -FULL_SCALE), FULL_SCALE - 1)
        drive = _drive(errors[k], kept, window)
        for h in range(len(harmonics)):
            # Each stage of the high-pass has the gain 1 / (1 - j lead), which this undoes.
            change = step * drive * complex(waves[h, 0], waves[h, 1]) * complex(1, leads[h]) ** 2
            weights[h, 0] += change.real
            weights[h, 1] += change.imag

        kept[AGE] += 1
        if kept[AGE] % tick == 0:
            turn = _end_tick(harmonics, weights, earlier, leads, kept[FREQUENCY], window)
            frequency = kept[FREQUENCY] + turn * step / 4 / (2 * math.pi)
            kept[FREQUENCY] = min(max(frequency, lowest), highest)
    return errors


@dataclass
class HumReference:
    harmonics: Floats
    lowest: float  # cycles a sample
    highest: float
    step: float
    window: float  # twice the high-pass's time constant, in samples

    def __post_init__(self) -> None:
        self.weights = np.zeros((len(self.harmonics), 2))  # of cosine and sine, in LSB
        self.earlier = self.weights.copy()
        self.leads = np.zeros(len(self.harmonics))
        self.kept = np.zeros(8)
        self.kept[FREQUENCY] = math.floor((self.lowest + self.highest) * 2**29) / 2**30
        self.kept[LIMIT] = FULL_SCALE - 1

    def process(self, d: Floats) -> Floats:
        settings = self.step, self.window, round(1 / self.step / 4), self.lowest, self.highest
        arrays = self.harmonics, self.weights, self.earlier, self.leads, self.kept
        return _cancel(d.astype(np.float64), *arrays, settings)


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
        Setting("rate_hz", 10, 200000),
        Setting("harmonics", 1, MOST_HARMONICS, 3, item=Setting("a harmonic", 1, HIGHEST_HARMONIC)),
        Setting("settle_ms", 20, 5000, 250),
    )
    arguments = ("mains_hz", "rate_hz")
    revision = 2
    inputs = 1
    hop = 32  # a power of two, as its ticks are
    weight_unit = 1
    weight_labels = ("cosine and sine of each harmonic", "LSB")
    step_fields = ("age",)

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        mains, self.rate = self.chosen["mains_hz"], self.chosen["rate_hz"]
        if alias_hz(mains, self.rate) < LEAST_ALIAS_HZ:
            raise InputError(
                f"at {self.rate} samples a second, {mains} Hz cannot be told from an offset"
            )
        harmonics = self.chosen["harmonics"]
        if not is_list(harmonics):
            unaliased = max(int(self.rate / 2 / (mains + LOCK_RANGE_HZ)), 1)
            harmonics = range(1, min(harmonics, unaliased) + 1)
        self.harmonics = sorted(set(harmonics))
        self.size = len(self.harmonics)
        if not 1 <= len(self.harmonics) <= MOST_HARMONICS:
            raise InputError(f"there must be from 1 to {MOST_HARMONICS} different harmonics")

        # Each is the power of two just above its aim. A weight's time constant is 2 / step.
        settle_samples = self.chosen["settle_ms"] * self.rate // 1000
        quickest = 4 * 2 ** len(self.harmonics).bit_length()
        self.step = 1 / min(max(2 ** (3 * settle_samples // 8).bit_length(), quickest), 2**16)
        aliases = (alias_hz(h * mains, self.rate) for h in (1, *self.harmonics))
        slowest = min(hertz for hertz in aliases if hertz >= LEAST_ALIAS_HZ)
        self.window = 2.0 ** int(2 * self.rate // (3 * slowest)).bit_length()
        self.folded_hz = mains - mains % self.rate
        self.lowest, self.highest = (
            math.floor((mains % self.rate + side * LOCK_RANGE_HZ) * 2**30 / self.rate) / 2**30
            for side in (-1, 1)
        )

    def reference(self) -> HumReference:
        harmonics = np.array(self.harmonics, float)
        return HumReference(harmonics, self.lowest, self.highest, self.step, self.window)

    def resumed(self, state: State) -> HumReference:
        reference = self.reference()
        units = {"phase": 2**30, "frequency": 2**30, "baseline": 2**12, "slope": 2**12}
        scaled = [state[name] / unit for name, unit in units.items()]
        reference.kept = np.concatenate([*scaled, state["age"], state["limiter"]])
        reference.weights = state["weights"].reshape(-1, 2) / 2**13
        reference.leads = state["leads"] / 2**12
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
        error_bound = 0.5 + np.sum(np.abs(start.weights) * SINE_ERROR + 1)  # weights in whole LSB
        yield from agree("the error", e, error, error_bound)
        found, expected = device.kept, reference.kept
        tick = round(1 / self.step / 4)
        yield from agree("the place in its tick", found[AGE] % tick, expected[AGE] % tick)
        baseline_bound = error_bound * (2 / start.window if start.kept[AGE] else 1) + 2**-10
        bounds = {
            "the phase": (PHASE, 0),
            "the baseline": (BASELINE, baseline_bound),
            "the baseline's slope": (SLOPE, baseline_bound),
            "the place in its span": (SPAN_AGE, 0),
            "the peak": (PEAK, error_bound + 1),
            "the limit": (LIMIT, 0 if expected[SPAN_AGE] else 2 * error_bound + 3),
        }
        for what, (index, bound) in bounds.items():
            yield from agree(what, found[index], expected[index], bound)
        if expected[AGE] % tick == 0:
            slopes = abs(np.tan(np.pi * start.harmonics * start.kept[FREQUENCY]))
            slope_bounds = 2 * SINE_ERROR * (1 + slopes**2) * (self.window - 1)
            if np.any(abs(slopes * (self.window - 1) - 1) < slope_bounds * (slopes < 2)):
                return  # a harmonic is on the edge of being left out
            bounds_of_leads = 2 * slope_bounds * reference.leads**2 + 2**-11
            yield from agree("lead", device.leads, reference.leads, bounds_of_leads)
        else:
            yield from agree("lead", device.leads, start.leads)
        drive = min(start.kept[LIMIT], FULL_SCALE, expected[PEAK] or np.inf)
        drive_bound = 3 * (drive * SINE_ERROR + error_bound + 1)
        weight_bound = self.step * drive_bound + 2**-13
        yield from agree("weight", device.weights, reference.weights, weight_bound)
        yield from agree("earlier weight", device.earlier, reference.earlier, weight_bound)
        # The lock works on 12-bit weights, each rounded down.
        size = np.abs(reference.weights).max() + 1e-9
        reach = 1 + np.abs(start.earlier).max() / size
        turn_bound = reach**2 * start.weights.size * (2**-9 + 2 * weight_bound / size)
        bound = turn_bound * self.step / (8 * np.pi) + 2**-30
        yield from agree("the frequency", found[FREQUENCY], expected[FREQUENCY], bound)

    def format_noise(self, *inputs: Floats) -> float:
        return len(self.harmonics) / 4 + 1e-7 * variance(inputs[0])

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        hertz = state["frequency"][0] / 2**30 * self.rate + self.folded_hz
        return {
            "harmonics": (self.harmonics, 0),
            "weights": (state["weights"] / 2**13 - 0.5, 0.5),
            "mains_millihertz": (1000 * hertz - 1, 1),
        }

    def step_size(self, state: State) -> float:
        return self.step

    @classmethod
    def example(cls) -> FilterSpec:
        return FilterSpec.hum(50, 250)

    @classmethod
    def cases(cls) -> list[Case]:
        out_of_reach = (250, 63, 2500), (300, 57, 9000), (150, 60, 60000), (50, 60, 0)
        quick = FilterSpec.hum(60, 700, harmonics=[5, 1, 2], settle_ms=20)
        aliased = FilterSpec.hum(50, 40, harmonics=[1, 2, 4, 99])
        return [
            Case(
                cls.example(), lambda: _hummed(250, (80, 50.4, 40), (300, 50.4, 2000)), methods=True
            ),
            Case(quick, lambda: _hummed(700, *out_of_reach)),
            Case(aliased, lambda: _hummed(40, (60, 50.2, 30), (100, 50.2, 3000))),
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
            for rate, count in ((256, 1), (1000, 5), (6000, 50))
        ]

    @classmethod
    def edges(cls) -> list[Keywords]:
        wide = {"mains_hz": 10, "rate_hz": 200000}
        lists = [[], [0], [99], [100], [*range(1, 51)], [*range(1, 52)]]
        return [
            *super().edges(),
            *({"mains_hz": 50, "rate_hz": rate} for rate in (25, 48, 49, 51, 52, 205, 206, 44100)),
            *({"mains_hz": mains, "rate_hz": 48000} for mains in (1000, 1001)),
            *(wide | {"harmonics": harmonics} for harmonics in (50, *lists)),
            wide | {"settle_ms": 5000},
            {"mains_hz": 50, "rate_hz": 256, "harmonics": [5]},
        ]

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [(FilterSpec.hum(50, 1000), False), (FilterSpec.hum(50, 2000, harmonics=12), False)]
