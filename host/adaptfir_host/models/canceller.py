"""Canceller: what real signals need around a filter."""

import copy
import math
from collections.abc import Iterator
from dataclasses import astuple
from typing import Any

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .canceller_bounds import decision_faults
from .canceller_reference import (
    GUARD_MARGIN,
    TICK,
    CancellerReference,
    Centring,
    Control,
    Powers,
    guard,
)
from .floats import Restraint, agree, saturated
from .model import Case, FilterModel, Inputs, Model, Recipe, State
from .settings import Keywords, Setting
from .signals import Stretch, stretches, tour
from .spec import FilterSpec

_INNER = "filter."  # starts the names of the filter's fields
_MOST_ERRORS_TRIED = 4


def _inner(fields: State) -> State:
    return {name.removeprefix(_INNER): fields[name] for name in fields if name.startswith(_INNER)}


def _restraint(state: State) -> Restraint:
    pace, limit, damping = state["restraint"]
    return Restraint(pace / 512, limit, damping / 2**20)


class CancellerModel(Model):
    """It has no name of its own: a FilterSpec asks for it with `canceller=True`."""

    class_name, kernel = "Canceller", "canceller"
    settings = (Setting("delay", -32768, 32768, 0),)
    revision = 2
    hop = TICK

    def __init__(self, inner: FilterModel, delay: int) -> None:
        super().__init__({"delay": delay} if delay else {})
        self.inner, self.size = inner, inner.size
        self.shift, self.slowest_sample_s = inner.shift, inner.slowest_sample_s
        self.delay: int = self.chosen["delay"]
        self.latency, self.lead = max(-self.delay, 0), max(self.delay, 0) + TICK
        self.step_label = inner.step_label
        self.step_fields = ("restraint", *(_INNER + name for name in inner.step_fields))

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
        control = Control(self.inner.taps, self.inner.speed, self.lead + self.inner.taps)
        return CancellerReference(self.inner.reference(), control, self.delay)

    def resumed(self, state: State) -> CancellerReference:
        reference = self.reference()
        reference.filter = self.inner.resumed(_inner(state))
        reference.age = int(state["age"][0])
        reference.credit = state["credit"][0] * 2.0 ** state["credit"][1]
        reference.line = (state["line"] + state["origin"][0] + 32768) % 65536 - 32768
        reference.sums = np.concatenate([state["totals"], state["sums"] * TICK])
        window = int(state["window"][0])
        reference.centring = Centring(
            window,
            *(state["means"] / 2**14 - 0.5 * bool(window)),  # they are kept half an LSB high
            *(state["offsets"] / 2**14 - 0.5 * bool(window or reference.age)),
            *(state["baselines"] / 2**14),
            *(state["wander"] * 4),
        )
        reference.centring.muted_level = int(state["muted_level"][0])
        control = reference.control
        control.restraint, control.discount = _restraint(state), state["discount"][0] / 256
        control.y_evidence, control.ey_evidence = state["evidence"] / 2**14
        control.uncertainty = state["uncertainty"][0] / 2**28
        control.x_power, control.e_power = state["x_power"][0], state["e_power"][0]
        control.path_power = state["path_power"][0] / 2**14
        control.slow = Powers(*state["slow_powers"])
        control.mute, control.mute_ticks = 4 * state["mute"][0], int(state["mute"][1])
        control.last_d, control.repeats, control.flat_ticks = map(int, state["flatness"])
        control.hold, control.allowance, control.worse_reviews, control.ticks_lost = (
            int(state[name][0]) for name in ("hold", "allowance", "worse_reviews", "ticks_lost")
        )
        return reference

    def setting_faults(self, found: State) -> Iterator[str]:
        smoothing = (self.inner.taps // (2 * TICK)).bit_length()
        yield from agree("the delay", found["delay"][0], self.delay)
        yield from agree("x's smoothing", found["smoothing"][0], smoothing)
        yield from self.inner.setting_faults(_inner(found))

    def start_faults(self, state: State) -> Iterator[str]:
        yield from super().start_faults(state)
        found, new = self.resumed(state), self.reference()
        if (found.control, found.centring) != (new.control, new.centring):
            yield f"at the start it has {found.control} and {found.centring}"
        yield from self.inner.start_faults(_inner(state))

    def lock_step(self, before: State, after: State, inputs: Inputs, e: int) -> Iterator[str]:
        """The filter's own error is not always known to the last bit, so each is tried."""
        reference = self.resumed(before)
        if inputs[0] in (FULL_SCALE - 1, -FULL_SCALE):
            reference.control.clipped()
        if not reference.control.live_samples(np.array(inputs[1:], float)):
            reference.control.stop()
        x, d, raw = reference.condition(np.array(inputs[:1], float), np.array(inputs[1:], float))
        line = np.roll(reference.line, -reference.line_at)
        yield from agree("delayed sample", self.resumed(after).line, line)

        error, doubt = self.inner.output(_inner(before), int(x[0]), int(d[0]))
        errors = range(math.ceil(error - 0.5 - doubt), math.floor(error + 0.5 + doubt) + 1)
        unit = 2.0 ** before["credit"][1] + 1

        def outputs(error: int) -> Floats:
            """Rounding can tip the guard either way."""
            discount, slack = reference.control.discount, unit + abs(error) + abs(d[0])
            credits = reference.credit + np.array([-1, 1]) * (slack if discount else unit)
            taken = np.ravel([guard(np.array([error], float), d, discount, c)[0] for c in credits])
            found: Floats = saturated(raw - taken)
            return found

        fitting = [n for n in errors if np.abs(outputs(n) - e).min() <= 0.5]
        if not fitting:
            yield f"the output is {e}; the reference has {outputs(round(error))[1]:.1f}"
        elif len(fitting) <= _MOST_ERRORS_TRIED and -FULL_SCALE < e < FULL_SCALE - 1:
            left = d[0] - (raw[0] - e)
            credit = reference.credit + GUARD_MARGIN * d[0] ** 2 - left**2
            reference.credit = min(credit, 2**29 * (unit - 1))
            samples = [(x, d, np.array([n], float)) for n in fitting]
            faults = (self._learning_faults(reference, before, after, s) for s in samples)
            yield from min(map(list, faults), key=len)

    def _learning_faults(
        self, start: CancellerReference, before: State, after: State, sample: tuple[Floats, ...]
    ) -> Iterator[str]:
        reference, device = copy.deepcopy(start), self.resumed(after)
        ours, theirs = reference.control, device.control
        restraint = ours.restraint
        if tick := reference.account(*sample):
            if not reference.age and ours.worse_reviews + 1 >= ours.patience:
                return  # the filter may have been reset
            yield from decision_faults(reference, device, tick)
            reference.control = theirs
            reference.carry_credit(tick)
        else:
            yield from agree("centre", astuple(device.centring), astuple(reference.centring))
            yield from agree("the pace", theirs.restraint.pace, restraint.pace)
            yield from agree("the hold", theirs.hold, ours.hold)
        yield from agree("sum", device.sums, reference.sums, [0] * 3 + [TICK] * 4)
        yield from agree(
            "d's repeats", (theirs.last_d, theirs.repeats), (ours.last_d, ours.repeats)
        )
        yield from agree("the age", device.age, reference.age)
        unit = 2.0 ** before["credit"][1] + 1
        yield from agree("the guard's credit", device.credit, reference.credit, 6 * unit)
        x, d, error = (int(vector[0]) for vector in sample)
        yield from self.inner.lock_step(_inner(before), _inner(after), (x, d), error, restraint)

    def format_noise(self, *inputs: Floats) -> float:
        return self.inner.format_noise(inputs[0] - inputs[0].mean()) + 1 / 4

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        return self.inner.readings(_inner(state))

    def weights_of(self, reference: Any) -> Floats:
        return self.inner.weights_of(reference.filter)

    def used_weights(self, reference: CancellerReference) -> Floats:
        return self.inner.used_weights(reference.filter) * (1 - reference.control.discount)

    def step_size(self, state: State) -> float:
        return self.inner.step_size(_inner(state), _restraint(state))

    def is_at_limit(self, weights: Floats) -> bool:
        return self.inner.is_at_limit(weights)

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
        muted = Stretch(400, 9000, noise=9), Stretch(130, 9000, 0, 9), Stretch(70, 9000, noise=9)
        silenced = Stretch(110, 9000, 0, 0), Stretch(70, 9000, noise=9)
        wandering = [Stretch(130, 300, 0.9, offset=n) for n in (0, 900, 3000, 8000, 9000)]
        full_scale = Stretch(500, 32768, 0.3, square=5)
        stored = FilterSpec("nlms", 4, {}, True, 2)
        return [
            case("nlms", 9, 2, *learning, talk, turned, *clipped),
            case("amfa", 4, -1, Stretch(200, 5000), talk, Stretch(60, 0, noise=3), *clipped),
            case("sign-sign", 4, 0, Stretch(400, 300, 0.1), Stretch(150, 300, 0.1, 900), *clipped),
            case("sign-data", 2, 0, *unplugged, step=16, adaptive=True, step_min=4),
            case("nlms", 70, 33, Stretch(330, 600, 3), Stretch(130, 5), *clipped, step=1),
            case("nlms", 2, 0, *muted, *silenced),
            case("sign-error-nlms", 2, 0, *wandering, shift=1),
            case("sign-error", 2, 0, Stretch(400, 2000, 0.05, 2000)),
            case("lms", 2, 0, full_scale),
            case("nlms", 1, 0, Stretch(70, 900), step=2),
            case("nlms", 3, 0, Stretch(70, 900), step=1e-5),
            Case(stored, tour(4), "saved by 1.0.0", stored="canceller-v1.state"),
        ]

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [(FilterSpec("nlms", 32, canceller=True), False)]
