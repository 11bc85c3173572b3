"""EchoCanceller: a long filter on spectra, and a suppressor for the echo that it leaves."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from ..vectors import Floats, variance
from .echo_bounds import FFT_ERROR, HopJudge
from .echo_fields import resume, weight_units
from .echo_reference import HOP, LIFT, EchoReference
from .floats import agree
from .model import Case, Inputs, PathModel, State
from .settings import Setting
from .signals import Stretch, journey, stretches
from .spec import FilterSpec

_ONSET_TAPS = 512  # its uncertainty starts highest in the first partitions
_UNTOUCHED_WITHIN_A_HOP = ("tiles", "history", "pending", "earlier_x", "earlier_d", "leftovers")


class EchoModel(PathModel):
    name, class_name, kernel = "echo", "EchoCanceller", "echo"
    settings = (
        Setting("taps", 1, 4096),
        Setting("delay", -32768, 32768, 0),
        Setting("suppress", 0, 1, 1),
    )
    usual_taps = 2048
    usual_delay = None  # an echo comes late
    lengths = (256, 512, 1024, 2048, 4096)
    linear_settings: ClassVar[Mapping[str, Any]] = {"suppress": False}
    hop = batch = HOP
    step_title, step_label = "Whether someone is near", "from no to yes"
    step_fields = ("near",)

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self.delay, self.suppress = self.chosen["delay"], bool(self.chosen["suppress"])
        self.latency = HOP * (1 + self.suppress) + max(-self.delay, 0)
        self.lead = max(self.delay, 0) + self.latency + HOP
        self.onset_taps = min(self.taps, _ONSET_TAPS)

    def reference(self) -> EchoReference:
        return EchoReference(self.taps, self.delay, self.suppress)

    def resumed(self, state: State) -> EchoReference:
        return resume(self.reference(), state)

    def setting_faults(self, found: State) -> Iterator[str]:
        for name in ("taps", "delay", "suppress"):
            yield from agree(name, found[name][0], self.chosen[name])

    def start_faults(self, state: State) -> Iterator[str]:
        found, new = self.resumed(state), self.reference()
        for part in ("kalman", "watch", "mute", "suppressor"):
            for name, value in vars(getattr(new, part) or new.mute).items():
                there = getattr(getattr(found, part) or found.mute, name)
                yield from agree(f"at the start, {name}", there, value, 1e-20)
        yield from agree("at the start, output", found.outputs, new.outputs)

    def lock_step(self, before: State, after: State, inputs: Inputs, e: int) -> Iterator[str]:
        def advance(reference: EchoReference) -> float:
            return float(reference.process(*np.array(inputs, float)[:, None])[0])

        reference, device = self.resumed(before), self.resumed(after)
        yield from agree("the output", e, advance(reference))
        yield from agree("the place in the hop", device.filled, reference.filled)
        if reference.line is not None:
            yield from agree("delayed sample", np.array(device.line), reference.line)
        if filled := reference.filled:
            yield from agree("gathered x", device.new_x[:filled], reference.new_x[:filled])
            yield from agree("gathered d", device.new_d[:filled], reference.new_d[:filled])
            for name in _UNTOUCHED_WITHIN_A_HOP:
                yield from agree(f"within a hop, {name}", after[name], before[name])
        else:
            yield from HopJudge(self.resumed(before), device, advance).faults(weight_units(after))

    def format_noise(self, *inputs: Floats) -> float:
        return 1 / 4 + FFT_ERROR**2 * variance(inputs[1]) / (1 - LIFT**2)  # undoing the lift

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        kalman = self.resumed(state).kalman
        bound = 0.51 + 2**13 * FFT_ERROR * np.abs(kalman.weights).mean(axis=1).max()
        return {
            "weights": (kalman.path() * 2**13, bound),
            "taps": (self.taps, 0),
            "latency": (self.latency, 0),
        }

    def used_weights(self, reference: Any) -> Floats:
        return self.weights_of(reference)

    def step_size(self, state: State) -> float:
        return float(state["near"][0] / 2**14)

    def weights_to_set(self) -> tuple[list[int], list[int]]:
        """They pass two FFTs, which small ones survive to the last bit."""
        weights = [tap * 7 % 41 - 20 for tap in range(self.taps)]
        return weights, weights

    @classmethod
    def example(cls) -> FilterSpec:
        return FilterSpec(cls.name, 100)

    @classmethod
    def cases(cls) -> list[Case]:
        learning = Stretch(260, 3, offset=9000), Stretch(700, 3000, offset=9000)
        talk, turned = Stretch(260, 3000, noise=9000), Stretch(520, 3000, -0.5)
        loud = Stretch(900, 9000, noise=9)
        muted = Stretch(260, 9000, 0, 9), Stretch(260, 9000, 0, 0), Stretch(260, 9000, noise=9)
        clipped = Stretch(400, 32768, -3, square=3)
        return [
            Case(
                FilterSpec(cls.name, 200, delay=3),
                stretches(9, *learning, talk, turned, lag=140),
                methods=True,
            ),
            Case(
                FilterSpec(cls.name, 9, {"suppress": False}, delay=-2),
                stretches(4, loud, *muted, clipped),
            ),
        ]

    @classmethod
    def longer_cases(cls) -> list[Case]:
        specs = [
            FilterSpec(cls.name, 300, delay=1),
            FilterSpec(cls.name, 128, {"suppress": False}),
            FilterSpec(cls.name, 2048),
        ]
        return [Case(spec, journey(9, 20000, seed)) for seed, spec in enumerate(specs)]

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [(FilterSpec(cls.name, taps), False) for taps in (256, cls.usual_taps)]
