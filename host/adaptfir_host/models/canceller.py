"""Canceller: what real signals need around a filter. docs/cancellers.md gives the reasons."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .floats import Restraint, agree, compiled, saturated
from .model import Case, FilterModel, Inputs, Model, Recipe, State
from .settings import Keywords, Setting
from .signals import Stretch, stretches, tour
from .spec import FilterSpec

TICK = 32  # samples between decisions
REVIEW = 128  # and between looks at the slow powers
DC_WINDOW = 512
SILENCE = 32.0  # LSB^2; also the least error power that the step control believes in
DRIFT = 2**-19  # of the path, for each sample
GUARD_MARGIN = 17 / 16
COHERENT = 1 / 4
HELD = Restraint(0.0, 0.0)


@compiled
def _block_dc(samples: Floats, offset: float, age: int) -> tuple[Floats, float]:
    centred = np.empty(len(samples))
    for k in range(len(samples)):
        window = min(2.0 ** math.ceil(math.log2(age + k + 1)), DC_WINDOW)
        offset += (samples[k] - offset) / window
        centred[k] = min(max(samples[k] - offset, -FULL_SCALE), FULL_SCALE - 1)
    return centred, offset


@compiled
def _guard(e: Floats, d: Floats, credit: float) -> tuple[Floats, float]:
    output = np.empty(len(e))
    for k in range(len(e)):
        credit += GUARD_MARGIN * d[k] ** 2
        output[k] = e[k] if e[k] ** 2 <= credit else d[k]
        credit -= output[k] ** 2
    return output, credit


@dataclass
class CancellerReference:
    filter: Any  # a filter's reference
    nlms_step: float | None
    delay: int = 0
    age: int = 0
    x_offset: float = 0.0
    d_offset: float = 0.0
    hold: int = 0  # samples until a clipped x has left the filter
    restraint: Restraint = HELD
    uncertainty: float = 1.0  # the weight error's expected squared length
    credit: float = 0.0  # energy that the output may yet spend
    x_power: float = 0.0
    e_power: float = 0.0
    path_power: float = 0.0
    worse_reviews: int = 0

    def __post_init__(self) -> None:
        self.line = np.zeros(abs(self.delay))
        self.sums = np.zeros(4)  # of x^2, d^2, e^2 and d e in this tick
        self.slow_powers = np.zeros(4)

    def condition(self, x: Floats, d: Floats) -> tuple[Floats, Floats]:
        x, self.x_offset = _block_dc(x.astype(np.float64), self.x_offset, self.age)
        d, self.d_offset = _block_dc(d.astype(np.float64), self.d_offset, self.age)
        queue = np.concatenate([self.line, x if self.delay > 0 else d])
        self.line = queue[len(x) :]
        return (queue[: len(x)], d) if self.delay > 0 else (x, queue[: len(x)])

    def process(self, x: Floats, d: Floats) -> Floats:
        clipped = np.flatnonzero((x >= FULL_SCALE - 1) | (x <= -FULL_SCALE))
        position = self.age % TICK
        x, d = self.condition(x, d)
        output = np.empty(len(x))
        cuts = np.union1d(np.arange(-position % TICK, len(x), TICK), clipped)
        cuts = np.union1d(cuts, [0, len(x)])
        holds = np.isin(cuts, clipped).tolist()
        for start, end, is_clipped in zip(cuts.tolist(), cuts[1:].tolist(), holds, strict=False):
            if is_clipped:
                self.clipped()
            xs, ds = x[start:end], d[start:end]
            e = self.filter.process(xs, ds, self.restraint)
            output[start:end], self.credit = _guard(e, ds, self.credit)
            self.sums += xs @ xs, ds @ ds, e @ e, ds @ e
            self.age += end - start
            if self.age % TICK == 0:
                self.measure()
                self.decide()
        return output

    def clipped(self) -> None:
        self.hold = max(self.delay, 0) + self.filter.taps + TICK
        self.restraint = self.restraint._replace(pace=0.0)

    @property
    def patience(self) -> int:
        """Reviews for which the filter may do great harm before it is reset."""
        return int(2 + self.filter.taps // 64)

    def measure(self) -> None:
        """Closes a tick's books."""
        powers, self.sums = self.sums / TICK, np.zeros(4)
        taps = self.filter.taps
        self.credit *= 3 / 4
        self.x_power += (powers[0] - self.x_power) / 2 ** (taps // (2 * TICK)).bit_length()
        self.e_power = max(powers[2], self.e_power + (powers[2] - self.e_power) / 4)
        self.slow_powers += (powers - self.slow_powers) / 32
        self.hold = max(self.hold - TICK, 0)

    def decide(self) -> None:
        """Restrains the filter for the next tick."""
        taps, nlms_step = self.filter.taps, self.nlms_step
        if self.hold or self.x_power < SILENCE:
            self.restraint = self.restraint._replace(pace=0.0)
            return
        if self.age % REVIEW == 0:
            self._review()

        e_power = min(self.e_power + SILENCE, FULL_SCALE**2 / 2)
        noise = e_power / self.x_power
        share = self.uncertainty / (self.uncertainty + noise)  # of the error that x explains
        if nlms_step is not None:
            self.uncertainty *= 1 - share * min(TICK * nlms_step / (16 * taps), 0.5)
        else:  # how fast it learns depends on the signal, so only the error is evidence
            self.uncertainty = min(self.uncertainty * (1 + 1 / 128), 16 * noise)
        self.uncertainty = min(self.uncertainty + TICK * DRIFT * (self.path_power + 0.01), 1)

        limit = min(4 * math.sqrt(e_power), FULL_SCALE - 1)
        if nlms_step is not None:
            damping = taps * e_power / FULL_SCALE**2 / self.uncertainty
            self.restraint = Restraint(1, limit, min(damping, 256))
        else:
            self.restraint = Restraint(min(2 * share, 1), limit)

    @property
    def output_power(self) -> float:
        """Of the filter's output, d - e."""
        _, d, e, de = self.slow_powers.tolist()
        return float(max(d + e - 2 * de, 0) + SILENCE)

    @property
    def coherence(self) -> float:
        """The share of the error that follows the output: none of a wanted signal does."""
        _, _, e, de = self.slow_powers.tolist()
        return float(min((de - e) ** 2 / ((e + SILENCE) * self.output_power), 1))

    def _review(self) -> None:
        """Notices a changed path, or a filter that has diverged."""
        x, d, e, _ = (self.slow_powers + SILENCE).tolist()
        self.path_power = min(self.output_power / x, 16)
        if self.coherence > COHERENT:
            least = min(self.coherence * e / x, 1)
        else:  # just enough learning to give an output, should a path appear
            least = min(e / x / 256, 1 / 512)
        self.uncertainty = max(self.uncertainty, least)
        self.worse_reviews = self.worse_reviews + 1 if e > 3 * d else 0
        if self.worse_reviews >= self.patience:
            self.filter.reset()
            self.e_power = self.slow_powers[2:] = self.slow_powers[1]
            self.uncertainty, self.worse_reviews = 1.0, 0


def _inner(fields: State) -> State:
    return {name[7:]: values for name, values in fields.items() if name.startswith("filter.")}


def _restraint(state: State) -> Restraint:
    pace, limit, damping = state["restraint"]
    return Restraint(pace / 512, limit, damping / 2**20)


class CancellerModel(Model):
    """It has no name of its own: a FilterSpec asks for it with `canceller=True`."""

    class_name, kernel = "Canceller", "canceller"
    settings = (Setting("delay", -32768, 32768, 0),)
    hop = TICK

    def __init__(self, inner: FilterModel, delay: int) -> None:
        super().__init__({"delay": delay} if delay else {})
        self.inner = inner
        self.delay: int = self.chosen["delay"]
        self.latency, self.lead = max(-self.delay, 0), max(self.delay, 0) + TICK
        self.step_label = inner.step_label
        self.step_fields = ("restraint", *(f"filter.{name}" for name in inner.step_fields))

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> Model:
        return FilterSpec("nlms", 9, {}, True, keywords["delay"]).model

    @classmethod
    def recipe_for(cls, keywords: Keywords) -> Recipe:
        return cls.example().model.recipe() | {"settings": keywords}

    def recipe(self) -> Recipe:
        return {"call": self.class_name, "arguments": [self.inner.recipe()], "settings": self.given}

    def attribute_path(self, name: str) -> list[str]:
        return [name] if name in ("weights", "frozen") else ["filter", name]

    def reference(self) -> CancellerReference:
        return CancellerReference(self.inner.reference(), self.inner.nlms_step, self.delay)

    def resumed(self, state: State) -> CancellerReference:
        reference = self.reference()
        reference.filter = self.inner.resumed(_inner(state))
        reference.age, reference.hold, reference.worse_reviews = (
            int(state[name][0]) for name in ("age", "hold", "worse_reviews")
        )
        if reference.age:  # they are kept half an LSB high
            reference.x_offset, reference.d_offset = state["offsets"] / 2**14 - 0.5
        reference.restraint = _restraint(state)
        reference.uncertainty = state["uncertainty"][0] / 2**28
        reference.credit = state["credit"][0] * 2.0 ** state["credit"][1]
        reference.x_power, reference.e_power = state["x_power"][0], state["e_power"][0]
        reference.path_power = state["path_power"][0] / 2**14
        reference.line = state["line"].copy()
        reference.sums, reference.slow_powers = state["sums"] * TICK, state["slow_powers"].copy()
        return reference

    def setting_faults(self, found: State) -> Iterator[str]:
        taps, step = self.inner.taps, self.inner.nlms_step
        yield from agree("the delay", found["delay"][0], self.delay)
        yield from agree("x's smoothing", found["smoothing"][0], (taps // (2 * TICK)).bit_length())
        decay = 0 if step is None else np.clip(math.floor(2**17 * step / taps), 1, 32767)
        yield from agree("the uncertainty's decay", found["decay"][0], decay)
        yield from self.inner.setting_faults(_inner(found))

    def start_faults(self, state: State) -> Iterator[str]:
        yield from super().start_faults(state)
        yield from self.inner.start_faults(_inner(state))

    def lock_step(self, before: State, after: State, inputs: Inputs, e: int) -> Iterator[str]:
        reference, device = self.resumed(before), self.resumed(after)
        x, d = inputs
        oldest = int(reference.line[0]) if self.delay else 0
        reference.condition(np.array([x]), np.array([d]))
        offsets = device.x_offset, device.d_offset
        yield from agree("offset", offsets, (reference.x_offset, reference.d_offset), 2**-14)
        if x in (FULL_SCALE - 1, -FULL_SCALE):
            reference.clipped()
        x, d = (int(v) for v in saturated(np.array(inputs) - np.floor(np.add(offsets, 0.5))))
        if self.delay:
            reference.line[-1] = x if self.delay > 0 else d
            yield from agree("delayed sample", device.line, reference.line)
            x, d = (oldest, d) if self.delay > 0 else (x, oldest)

        error, doubt = self.inner.output(_inner(before), x, d)
        allowed = reference.credit + GUARD_MARGIN * d * d
        unit = 2.0 ** before["credit"][1] + 1
        yield from agree("the output's energy", e**2, 0, allowed + unit)
        spent = e**2
        if e == d and abs(error - d) > 0.5 + doubt:
            if (abs(error) + 0.5 + doubt) ** 2 < allowed - unit:
                yield "the guard gave d for an error that it could afford"
            if doubt or error % 1 == 0.5:
                return  # the filter's own error is not known to the last bit
            e = round(error)
        reference.credit = min(allowed - spent, 2**29 * (unit - 1))

        restraint = reference.restraint
        reference.age += 1
        reference.sums += x * x, d * d, e * e, d * e
        if reference.age % TICK:
            yield from agree("sum of products", device.sums, reference.sums, TICK)
            yield from agree("the pace", device.restraint.pace, restraint.pace)
        elif reference.age % REVIEW == 0 and reference.worse_reviews + 1 >= reference.patience:
            return  # the filter may have been reset
        else:
            yield from _decision_faults(reference, device)
        yield from agree("the guard's credit", device.credit, reference.credit, 6 * unit)
        yield from agree("the hold", device.hold, reference.hold)
        yield from self.inner.lock_step(_inner(before), _inner(after), (x, d), e, restraint)

    def format_noise(self, *inputs: Floats) -> float:
        return self.inner.format_noise(*inputs)

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        return self.inner.readings(_inner(state))

    def weights_of(self, reference: Any) -> Floats:
        return self.inner.weights_of(reference.filter)

    def step_size(self, state: State) -> float:
        return self.inner.step_size(_inner(state), _restraint(state))

    def limit_note(self, weights: Floats) -> str:
        return self.inner.limit_note(weights)

    def weights_to_set(self) -> tuple[list[int], list[int]] | None:
        return self.inner.weights_to_set()

    @classmethod
    def example(cls) -> FilterSpec:
        return FilterSpec("nlms", 9, canceller=True)

    @classmethod
    def cases(cls) -> list[Case]:
        def case(name: str, taps: int, delay: int, *parts: Stretch, **settings: Any) -> Case:
            spec = FilterSpec(name, taps, settings, True, delay)
            return Case(spec, stretches(min(taps, 9), *parts, lag=delay), methods=delay == 2)

        learning = Stretch(70, 4, offset=9000), Stretch(500, 4000, offset=9000)
        talk, turned = Stretch(130, 4000, noise=12000), Stretch(600, 4000, -0.5)
        clipped = Stretch(20, 32768, 1.5, square=3), Stretch(150, 2000)
        unplugged = Stretch(200, 100, 3, noise=1), Stretch(520, 9000, 0, noise=30)
        stored = FilterSpec("nlms", 4, {}, True, 2)
        return [
            case("nlms", 9, 2, *learning, talk, turned, *clipped),
            case("amfa", 4, -1, Stretch(200, 5000), talk, Stretch(60, 0, noise=3), *clipped),
            case("sign-sign", 4, 0, Stretch(400, 300, 0.1), Stretch(150, 300, 0.1, 900), *clipped),
            case("sign-data", 2, 0, *unplugged, step=16, adaptive=True, step_min=4),
            case("nlms", 70, 33, Stretch(330, 600, 3), Stretch(130, 5), *clipped, step=1),
            case("nlms", 1, 0, Stretch(70, 900), step=2),
            case("nlms", 3, 0, Stretch(70, 900), step=1e-5),
            Case(stored, tour(4), "saved by 1.0.0", stored="canceller-v1.state"),
        ]

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [(FilterSpec("nlms", 32, canceller=True), False)]


def _decision_faults(reference: CancellerReference, device: CancellerReference) -> Iterator[str]:
    reference.measure()
    powers = device.x_power, device.e_power
    yield from agree("slow power", device.slow_powers, reference.slow_powers, 2)
    yield from agree("power", powers, (reference.x_power, reference.e_power), 3)

    # It decides on the device's powers, so that their rounding counts once.
    reference.slow_powers, (reference.x_power, reference.e_power) = device.slow_powers, powers
    reference.decide()
    precision = 0.01 + 2 / max(reference.x_power, 1) + 2 / (reference.e_power + SILENCE)
    floor = 2**-26
    if reference.age % REVIEW == 0:  # quartered powers, each good to 4 LSB^2, and Q14 ratios
        slow_x, _, slow_e, slow_de = reference.slow_powers + SILENCE
        path_precision = 0.01 + 4 / slow_x + 16 / reference.output_power
        bound = path_precision * reference.path_power + 2**-14
        yield from agree("the path's power", device.path_power, reference.path_power, bound)
        cross = abs(slow_de - slow_e) + 1
        rough = (
            path_precision
            + 8 / slow_e
            + 16 / cross
            + 2**-14 * max(slow_e, reference.output_power) / cross
        )
        if reference.coherence * (1 + 2 * rough) > COHERENT:
            if reference.coherence * (1 - 2 * rough) < COHERENT or slow_e > 500 * slow_x:
                return
            precision += 2 * rough
        precision += path_precision + 4 / slow_e
        floor += 2**-20
    precision += floor / reference.uncertainty
    bound = precision * reference.uncertainty
    yield from agree("the uncertainty", device.uncertainty, reference.uncertainty, bound)
    found, expected = device.restraint, reference.restraint
    bound = precision * expected.pace + 4 / (reference.e_power + SILENCE) + 2**-9
    yield from agree("the pace", found.pace, expected.pace, bound)
    yield from agree("the error limit", found.limit, expected.limit, 0.12 * expected.limit + 6)
    bound = 2 * precision * expected.damping + reference.filter.taps * 2**-20
    yield from agree("the damping", found.damping, expected.damping, bound)
