"""BandPass and Decimator: second-order sections, each of two trapezoidal integrators."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..vectors import Floats, variance
from .floats import agree, compiled, saturated
from .model import Case, Inputs, Model, State
from .settings import Keywords, Setting
from .signals import Stretch, stretches
from .spec import FilterSpec

MOST_FACTOR = 1024
LOWEST_CORNER = 2**-16  # of the rate
_EDGE = 0.4  # of Decimator's pass band, as a share of the new rate
_ORDER, _RIPPLE_DB = 8, 0.05
_HIGH_OUTPUT, _MIRRORED = 1, 2
_SIGNAL_UNIT = 2**-10
_COEFFICIENT_ERROR = 2**-14


class Section(NamedTuple):
    g: float  # tan(pi corner / rate)
    k: float  # 1 / Q
    high: bool = False  # which of its outputs is used
    mirrored: bool = False  # z becomes -z, so that g stays under 1


@compiled
def _filter(ds: Floats, sections: Floats, integrators: Floats) -> Floats:
    outputs = np.empty(len(ds))
    for at in range(len(ds)):
        value = ds[at]
        for n in range(len(sections)):
            g, k = sections[n, 0], sections[n, 1]
            high = (value - (g + k) * integrators[n, 0] - integrators[n, 1]) / (1 + g * (g + k))
            band = integrators[n, 0] + g * high
            low = integrators[n, 1] + g * band
            sign = -1 if sections[n, 3] else 1
            integrators[n, 0], integrators[n, 1] = sign * (band + g * high), sign * (low + g * band)
            value = high if sections[n, 2] else low
        outputs[at] = value
    return outputs


@dataclass
class SectionsReference:
    """It gives an output for every sample; a decimator's are the last of each `stride`."""

    sections: Floats
    keeps_offset: bool
    integrators: Floats
    origin: float | None = None  # the first sample, which counts as having always been there

    def process(self, *inputs: Floats) -> Floats:
        (d,) = inputs
        if self.origin is None and len(d):
            self.origin = float(d[0])
        origin = self.origin or 0.0
        e = _filter(d - origin, self.sections, self.integrators)
        outputs: Floats = saturated(e + origin * self.keeps_offset)
        return outputs


class _SectionsModel(Model):
    kernel = "sections"
    inputs = 1
    takes_from_d = False
    sections: list[Section]
    keeps_offset = True

    def reference(self) -> SectionsReference:
        sections = np.array(self.sections, float)
        return SectionsReference(sections, self.keeps_offset, np.zeros((len(sections), 2)))

    def resumed(self, state: State) -> SectionsReference:
        reference = self.reference()
        reference.integrators = state["integrators"].reshape(-1, 4)[:, ::2] * _SIGNAL_UNIT
        reference.origin = state["origin"][0] if state["started"][0] else None
        return reference

    def setting_faults(self, found: State) -> Iterator[str]:
        g, k, high, mirrored = np.array(self.sections, float).T
        yield from agree("the factor", found["factor"][0], self.stride)
        yield from agree("keeping the offset", found["keeps_offset"][0], self.keeps_offset)
        yield from agree("kind", found["kinds"], high * _HIGH_OUTPUT + mirrored * _MIRRORED)
        gains = found["gains"] / 2 ** (15 + found["gain_bits"])
        yield from agree("the corner of section", gains, g, g * _COEFFICIENT_ERROR)
        yield from agree("feedback", found["feedbacks"] / 2**14, g + k, _COEFFICIENT_ERROR)
        normalisers = 1 / (1 + g * (g + k))
        yield from agree("normaliser", found["normalisers"] / 2**15, normalisers, 2**-15)

    def lock_step(self, before: State, after: State, inputs: Inputs, e: int) -> Iterator[str]:
        reference = self.resumed(before)
        size = np.abs(reference.integrators).sum() + abs(inputs[0] - after["origin"][0])
        expected = reference.process(np.array(inputs, float))[0]
        bound = 4 * _COEFFICIENT_ERROR * size + 16 * _SIGNAL_UNIT
        age = (before["age"][0] + 1) % self.stride
        yield from agree("samples since an output", after["age"][0], age)
        if not age:
            yield from agree("the output", e, expected, 0.5 + bound)
        found = self.resumed(after)
        yield from agree("the origin", found.origin or 0, reference.origin or 0)
        bounds = 2 * reference.sections[:, :1] * bound + 4 * _SIGNAL_UNIT  # and the carries
        yield from agree("integrator", found.integrators, reference.integrators, bounds)

    def tolerance_lsb(self, d: Floats) -> float:
        """Rounding, and what coefficients of 15 bits do to a signal of that range."""
        sharpest = 1 / min(section.k for section in self.sections)
        error = _COEFFICIENT_ERROR * (1 + sharpest / 2)
        # The normaliser's rounding goes round the section's loop, which scales it twice.
        error += sum(2**-16 * (1 + g * (g + k)) ** 2 for g, k, *_ in self.sections)
        return 0.6 + (float(d.max()) - float(d.min())) * error

    def format_noise(self, *inputs: Floats) -> float:
        return 1 / 4 + _COEFFICIENT_ERROR**2 * variance(inputs[0])


_VECTORS = stretches(
    1, Stretch(150, 300, 1, offset=9000), Stretch(90, 32768, 1, 0, square=15), Stretch(60, 5)
)


def _butterworth(corner: float, high: bool) -> Section:
    """`corner` is a share of the rate."""
    mirrored = corner > 1 / 4
    g = math.tan(math.pi * (1 / 2 - corner if mirrored else corner))
    return Section(g, math.sqrt(2), high != mirrored, mirrored)


class BandPassModel(_SectionsModel):
    name, class_name = "band-pass", "BandPass"
    settings = (
        Setting("low_millihertz", 0, 500_000_000),
        Setting("high_millihertz", 0, 500_000_000),
        Setting("rate_hz", 1, 1_000_000),
    )
    arguments = ("low_millihertz", "high_millihertz", "rate_hz")

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        low, high, rate_hz = (self.chosen[name] for name in self.arguments)
        if (high and low >= high) or not (low or high):
            raise InputError("the band needs a corner, and its low one must be under its high one")
        rate = 1000 * rate_hz
        margin = int(rate * LOWEST_CORNER) + 1
        self.sections = [
            _butterworth(self.setting(name).within(corner, margin, rate // 2 - margin) / rate, side)
            for name, corner, side in (
                ("high_millihertz", high, False),
                ("low_millihertz", low, True),
            )
            if corner
        ]
        self.keeps_offset, self.size = not low, len(self.sections)

    @staticmethod
    def spec(low_millihertz: int, high_millihertz: int, rate_hz: int) -> FilterSpec:
        values = low_millihertz, high_millihertz, rate_hz
        return FilterSpec("band-pass", 1, dict(zip(BandPassModel.arguments, values, strict=True)))

    @classmethod
    def example(cls) -> FilterSpec:
        return cls.spec(500, 40_000, 1000)

    @classmethod
    def cases(cls) -> list[Case]:
        return [
            Case(cls.example(), _VECTORS, methods=True),
            Case(cls.spec(0, 450_000, 1000), _VECTORS),
            Case(cls.spec(300_000, 0, 1000), _VECTORS),
        ]

    @classmethod
    def edges(cls) -> list[Keywords]:
        corners = [(15, 0), (16, 0), (0, 499_984), (0, 499_985), (0, 0), (900, 900), (0, 250_000)]
        further = [dict(zip(cls.arguments, (*pair, 1000), strict=True)) for pair in corners]
        return [*super().edges(), *further]

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [(cls.spec(500, 0, 1000), False), (cls.example(), False)]


class DecimatorModel(_SectionsModel):
    name, class_name = "decimator", "Decimator"
    settings = (Setting("factor", 2, MOST_FACTOR),)
    arguments = ("factor",)

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self.hop = self.stride = self.chosen["factor"]
        spread = math.asinh(1 / math.sqrt(10 ** (_RIPPLE_DB / 10) - 1)) / _ORDER
        angles = np.pi * np.arange(1, _ORDER, 2) / (2 * _ORDER)
        poles = np.sinh(spread + 1j * angles)  # Chebyshev's, the gentlest first
        edge = math.tan(math.pi * _EDGE / self.stride)
        self.sections = [Section(edge * abs(pole), 2 * pole.real / abs(pole)) for pole in poles]

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        return {"factor": (self.stride, 0)}

    @staticmethod
    def spec(factor: int) -> FilterSpec:
        return FilterSpec("decimator", 1, {"factor": factor})

    @classmethod
    def example(cls) -> FilterSpec:
        return cls.spec(5)

    @classmethod
    def cases(cls) -> list[Case]:
        return [Case(cls.example(), _VECTORS, methods=True), Case(cls.spec(2), _VECTORS)]
