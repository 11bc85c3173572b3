"""Douglas's gradient filters, with the paper's equation numbers."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from ..vectors import FULL_SCALE, Floats
from . import papers
from .floats import UNRESTRAINED, Restraint, Speed, agree, compiled, saturated
from .model import Case, FilterModel, Inputs, State
from .settings import Keywords, Setting, real
from .signals import Stretch, stretches, tour
from .spec import FilterSpec

WEIGHT_LIMIT = 32767 / 8192


@compiled
def _adapt(
    xs: Floats,
    ds: Floats,
    given_errors: Floats,
    w: Floats,
    line: Floats,
    kind: tuple[bool, bool, bool],
    settings: Floats,
    state: Floats,
) -> tuple[Floats, tuple[float, float, float, float]]:
    """In the paper's symbols: w += mu f(e) g(x), and a = beta + c is the normaliser."""
    sign_error, sign_data, normalised = kind
    rho, low, high, leak, gain, pace, limit, damping = settings
    mu, beta, last_f, last_a = state
    taps = len(w)
    history = np.concatenate((xs[::-1], line))  # newest first
    signs = np.sign(history)
    directions = signs if sign_data else history
    errors = np.empty(len(xs))
    for k in range(len(xs)):
        now = len(xs) - 1 - k
        x, g = history[now : now + taps], directions[now : now + taps]
        y = gain * np.dot(w, x)
        b = c = 0.0
        if rho:
            last_g = directions[now + 1 : now + 1 + taps]
            b = np.dot(last_g, g if sign_error and sign_data else x)  # (8), (10)
        if normalised:
            c = np.dot(signs[now : now + taps] if sign_error or sign_data else x, x)  # (12)
        errors[k] = min(max(ds[k] - y, -1.0), 1 - 1 / FULL_SCALE)
        e = given_errors[k] if len(given_errors) else errors[k]
        f = np.sign(e) if sign_error else min(max(e, -limit), limit) / gain
        if rho and pace:
            if not normalised:
                mu = min(max(mu + rho * f * last_f * b, low), high)  # (7), (8)
            elif last_f:
                beta = min(max(beta - rho * f * last_f * b / last_a**2, low), high)  # (11)
        last_f, last_a = f, beta + c + damping
        factor = pace * mu * f / (last_a if normalised else 1.0)  # (2), (1)
        most = 1.0 if sign_data else FULL_SCALE  # a weight of 1 for each unit of g(x)
        factor = min(max(factor, -most), most)
        keep = 1 - leak if pace else 1.0
        for i in range(taps):
            w[i] = min(max(keep * w[i] + factor * g[i], -WEIGHT_LIMIT), WEIGHT_LIMIT)
    line[:] = history[: len(line)]
    return errors, (mu, beta, last_f, last_a)


@dataclass
class GradientReference:
    taps: int
    step: float
    sign_error: bool = False
    sign_data: bool = False
    normalised: bool = False
    beta: float = 0.0
    rho: float = 0.0
    low: float = 0.0  # limits of the step or, if normalised, of beta
    high: float = np.inf
    leak: float = 0.0
    gain: float = 1.0  # of the output
    last_f: float = 0.0
    last_a: float = 1.0
    weights: Floats = field(init=False)
    line: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.first = self.step, self.beta
        self.reset()

    def reset(self) -> None:
        self.step, self.beta = self.first
        self.last_f = 0.0
        self.weights = np.zeros(self.taps)
        self.line = np.zeros(self.taps + 1)

    def process(
        self,
        x: Floats,
        d: Floats,
        restraint: Restraint = UNRESTRAINED,
        errors: Floats | None = None,
    ) -> Floats:
        """With `errors`, it learns from those in place of its own, so no sign can differ."""
        held = restraint.pace, restraint.limit / FULL_SCALE, restraint.damping
        e, (self.step, self.beta, self.last_f, self.last_a) = _adapt(
            x / FULL_SCALE,
            d / FULL_SCALE,
            np.empty(0) if errors is None else errors / FULL_SCALE,
            self.weights,
            self.line,
            (self.sign_error, self.sign_data, self.normalised),
            np.array([self.rho, self.low, self.high, self.leak, self.gain, *held]),
            np.array([self.step, self.beta, self.last_f, self.last_a], dtype=np.float64),
        )
        return e * FULL_SCALE


def _settings(adapting: str, highest_step: int) -> list[Setting]:
    """`adapting` is the parameter that may adapt, and so has limits of its own."""
    step = Setting("step", 0, highest_step, fraction_bits=24)
    beta = Setting("beta", 1, 2**29, fraction_bits=20)
    parameter = step if adapting == "step" else beta
    return [
        Setting("taps", 1, 1024),
        *dict.fromkeys([step, parameter]),
        replace(parameter, name=f"{adapting}_min"),
        replace(parameter, name=f"{adapting}_max"),
        Setting("adaptive", 0, 1),
        Setting("rho", 0, 2**30 - 1),
        Setting("rho_shift", -30, 60, 0),
        Setting("leak", 0, 24, 0),
        Setting("shift", 0, 8, 0),
    ]


class GradientModel(FilterModel):
    kernel = "gradient"
    settings = _settings("step", 2**29)
    step_fields = ("step", "beta", "energy", "magnitude")
    weight_limit = 3.95  # what rests against 4 still wanders a little

    sign_error: ClassVar[bool] = False
    sign_data: ClassVar[bool] = False
    normalised: ClassVar[bool] = False
    rho_share: ClassVar[float]  # the default rho, over the default beta or the highest step
    beta_per_tap: ClassVar[float] = 0.0
    figures: ClassVar[tuple[int, ...]] = ()  # of the paper's, those that show it

    @abstractmethod
    def default_step(self) -> float: ...

    def __init__(self, given: Mapping[str, Any]) -> None:
        given = dict(given)
        if real("rho", given.get("rho", 0)) % 1:
            if "rho_shift" in given:
                raise InputError("rho_shift is given twice, in two forms")
            mantissa, exponent = math.frexp(given["rho"])
            given |= {"rho": round(mantissa * 2**15), "rho_shift": 15 - exponent}
        super().__init__(given)
        self.counts = self.sign_error and self.sign_data  # its step is an up-down counter
        default_step = math.floor(self.default_step() * 2**24)
        if self.normalised:
            self.step = self.given.get("step_q24", default_step) / 2**24
            self.beta, self.low, self.high = self._adapting(
                "beta", math.floor(self.beta_per_tap * self.taps * 2**20)
            )
        else:
            self.beta = 0.0
            self.step, self.low, self.high = self._adapting("step", default_step)
        self.rho = self._rho()
        self.speed = self._speed()

    def _adapting(self, name: str, default: int) -> tuple[float, float, float]:
        """A parameter's first value and limits. Left alone, it can only make the filter slower."""
        setting, least, most = (self.setting(name + end) for end in ("", "_min", "_max"))
        lowest: int = self.given.get(least.keyword, setting.low)
        highest = most.within(self.given.get(most.keyword, setting.high), low=lowest)
        first = self.given.get(setting.keyword, min(max(default, lowest), highest))
        setting.within(first, lowest, highest)
        low, high = (
            (first, min(first * 1024, setting.high)) if self.normalised else (first // 64, first)
        )
        chosen = first, self.given.get(least.keyword, low), self.given.get(most.keyword, high)
        first_value, low_value, high_value = (v / 2**setting.fraction_bits for v in chosen)
        return first_value, low_value, high_value

    def _speed(self) -> Speed:
        """x and the error each scale an update, unless their sign is taken or it is normalised."""
        step = self.step if self.normalised else self.step * self.taps
        if self.sign_error:
            step *= 2**self.shift
        x_order = self.sign_error if self.normalised else 2 - self.sign_data
        is_nlms = self.normalised and not (self.sign_error or self.sign_data)
        return Speed(min(step, 32), x_order, self.sign_error, is_nlms)

    def _rho(self) -> float:
        adaptive = self.chosen["adaptive"]
        if "rho" in self.given:
            rho = self.given["rho"] / 2.0 ** self.chosen["rho_shift"]
            if adaptive is not None and bool(adaptive) != bool(rho):
                raise InputError("adaptive contradicts rho")
        elif not (self.counts if adaptive is None else adaptive):
            return 0.0
        elif self.counts:  # the count grows with the length
            rho = self.high and max(
                self.high * self.rho_share / 2 ** self.taps.bit_length(), 2**-24
            )
        else:
            rho = (self.beta if self.normalised else self.high) * self.rho_share
        if self.counts and rho and not 2**-24 <= rho < 2**-5:
            raise InputError(f"sign-sign's rho must be from 2^-24 to under 2^-5, not {rho:g}")
        unit = 2.0**-24 if self.counts else 2.0 ** (math.frexp(rho)[1] - 15)  # a 15-bit mantissa
        return float(rho // unit * unit)

    def reference(self) -> GradientReference:
        leak = 2.0 ** -self.chosen["leak"] if self.chosen["leak"] else 0.0
        kind = self.sign_error, self.sign_data, self.normalised
        adaptation = self.beta, self.rho, self.low, self.high
        return GradientReference(self.taps, self.step, *kind, *adaptation, leak, 2.0**self.shift)

    def resumed(self, state: State) -> GradientReference:
        reference = self.reference()
        reference.step, reference.beta = state["step"][0] / 2**24, state["beta"][0] / 2**20
        drive_unit = FULL_SCALE * reference.gain
        if self.sign_error:
            drive_unit = 1 if self.counts else 2**14
        reference.last_f = state["drive"][0] / drive_unit
        if state["inverse"][0]:
            reference.last_a = 2.0 ** (state["norm_bits"][0] - 5) / state["inverse"][0]
        line = state["line"][::-1]
        reference.line = line / FULL_SCALE
        gain, fine = state["waiting"]
        waiting = gain / 1024**fine * (np.sign(line) if self.sign_data else line)[:-1]
        weights = (state["weights"][::-1] - 2**15 + waiting) / 2**29
        reference.weights = weights.clip(-WEIGHT_LIMIT, WEIGHT_LIMIT)
        return reference

    def setting_faults(self, found: State) -> Iterator[str]:
        kind = 0x100 + self.sign_data + 2 * self.sign_error + 4 * self.normalised
        if found["family"][0] != kind:
            yield f"it runs another rule than {self.class_name}'s"
            return
        for name in ("taps", "shift", "leak"):
            yield from agree(name, found[name][0], self.chosen[name])
        yield from agree("the first step", found["first_step"][0] / 2**24, self.step)
        yield from agree("the first beta", found["first_beta"][0] / 2**20, self.beta)
        unit = 2**-20 if self.normalised else 2**-24
        yield from agree("the lower limit", found["low"][0] * unit, self.low)
        yield from agree("the upper limit", found["high"][0] * unit, self.high)
        yield from agree("rho", found["rho"][0] / 2.0 ** found["rho"][1], self.rho)

    def output(self, before: State, x: int, d: int) -> tuple[float, float]:
        """Weights are rounded to Q13, and one on a rounding edge may go either way."""
        reference = self.resumed(before)
        line = np.append(x, reference.line[:-2] * FULL_SCALE) * reference.gain / 2**13
        scaled = reference.weights * 2**13 + 0.5
        on_edge = np.abs(scaled - np.rint(scaled)) <= 2**-16
        return float(saturated(d - np.floor(scaled) @ line)), float(np.abs(line) @ on_edge)

    def learning_faults(
        self, before: State, after: State, inputs: Inputs, e: int, restraint: Restraint
    ) -> Iterator[str]:
        start, reference, device = self.resumed(before), self.resumed(before), self.resumed(after)
        sample = np.array(inputs[:1]), np.array(inputs[1:]), restraint, np.array([e])
        reference.process(*sample)
        yield from agree("delay line entry", device.line, reference.line)
        yield from self._sum_faults(after)
        if self.rho:
            yield from agree("the last f(e)", device.last_f, reference.last_f)
        for name, unit in (("step", 2**-24), ("beta", 2**-20)):
            change = abs(getattr(reference, name) - getattr(start, name))
            bound = 0 if self.counts or not self.rho else unit * 1.001 + change * 2**-8
            yield from agree(f"the {name}", getattr(device, name), getattr(reference, name), bound)

        # The weights are judged with the device's parameter, so that its rounding counts once.
        reference = self.resumed(before)
        reference.step, reference.beta, reference.rho = device.step, device.beta, 0.0
        reference.process(*sample)
        precision = 2**-12  # 15-bit mantissas
        if self.normalised:  # the reciprocal, and a norm in Q20
            precision += 0.006 + 2**-20 / (reference.last_a - 2**-20 + 1e-12)
        directions = np.abs(reference.line[:-1]) * FULL_SCALE
        if self.sign_data:
            directions = np.sign(directions)
        gain_rounding = (1.0 if self.counts else 0.5) / 1024 ** after["waiting"][1]
        rounding = (0.5 + bool(start.leak) + gain_rounding * directions) * 2**-29
        update = reference.weights - start.weights * (1 - start.leak * bool(restraint.pace))
        at_limit = np.maximum(abs(start.weights), abs(reference.weights)) > WEIGHT_LIMIT - 2**-12
        bound = rounding + precision * np.abs(update) + 2**-12 * at_limit
        yield from agree("weight", device.weights, reference.weights, bound)

    def _sum_faults(self, state: State) -> Iterator[str]:
        """The running sums of equations 10 and 12 are exact."""
        now = state["line"][1:]
        yield from agree("the sum of x^2", state["energy"] @ [1024, 1], now @ now)
        if self.normalised and (self.sign_error or self.sign_data):
            yield from agree("the sum of |x|", state["magnitude"][0], np.abs(now).sum())

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        return {
            "taps": (self.taps, 0),
            "step_q24": (state["step"][0], 0),
            "beta_q20": (state["beta"][0], 0),
            "weights": (self.resumed(state).weights / self.weight_unit, 0.501),
        }

    def step_size(self, state: State, restraint: Restraint = UNRESTRAINED) -> float:
        step = restraint.pace * state["step"][0] / 2**24
        if self.normalised:
            squares, sizes = state["energy"][0] / 2**20, state["magnitude"][0] / 2**15
            norm = sizes if self.sign_error or self.sign_data else squares
            step *= norm / (norm + state["beta"][0] / 2**20 + restraint.damping)
        return float(step)

    def weights_to_set(self) -> tuple[list[int], list[int]]:
        weights = np.resize([32767, -4096, 1, -32767, 77], self.taps).tolist()
        return weights, weights

    def variations(self) -> list[dict[str, Any]]:
        most = 1 if self.normalised else self.setting("step").high / 2**24
        steps = (self.step * factor for factor in (1 / 4, 2, 8))
        return [{"step_q24": max(round(step * 2**24), 1)} for step in steps if step <= most]

    @classmethod
    def cases(cls) -> list[Case]:
        usual = cls({"taps": 5})
        name, first = ("beta", 1e-3) if cls.normalised else ("step", usual.step / 4)
        rho = 2**-17 if usual.counts else first * cls.rho_share * (1 if cls.normalised else 64)
        limited = {name: first, f"{name}_min": first / 2, f"{name}_max": 2 * first, "rho": rho}
        fastest = {"step_q24": cls.setting("step").high, "adaptive": not usual.counts}
        beyond_reach = Stretch(150, 2500, 9, pole=0), Stretch(60, 30000, 1, square=2)
        return [
            Case(cls.example(), tour(9), methods=cls.sign_error == cls.sign_data),
            Case(FilterSpec(cls.name, 3, {"adaptive": True, "leak": 9, "shift": 1}), tour(3, 2)),
            Case(FilterSpec(cls.name, 5, limited), tour(5, 3)),
            Case(FilterSpec(cls.name, 2, fastest), stretches(2, *beyond_reach)),
        ]

    @classmethod
    def scenarios(cls) -> list[papers.Scenario]:
        sources = {
            1: papers.douglas(drift=0.01),
            2: papers.douglas(0.95, flip_at=120),
            3: papers.douglas(0.9, dropouts=0.01),
        }
        return [
            papers.Scenario(
                f"Douglas figure {number}",
                papers.douglas_figure(number, cls.name),
                sources[number],
                papers.DOUGLAS_UNIT,
                200,
            )
            for number in cls.figures
        ]

    @classmethod
    def edges(cls) -> list[Keywords]:
        name = "beta" if cls.normalised else "step"
        first, least, most = (cls.setting(name + end).keyword for end in ("", "_min", "_max"))
        combined: list[Keywords] = [
            *({"taps": taps, "adaptive": 1} for taps in (1, 31, 33, 1000)),
            *({least: 500, most: 900, first: value} for value in (499, 500, 900, 901)),
            *({least: 500, most: value} for value in (499, 500)),
            *({"rho": 3, "rho_shift": shift} for shift in (6, 7, 25, 26)),
            *({"rho": rho, "rho_shift": 20, "adaptive": on} for rho in (0, 9) for on in (0, 1)),
            {"step_max_q24" if cls.normalised else "beta_q20": 5},
        ]
        ends = [edge for edge in super().edges() if edge.get("adaptive", 0) in (0, 1)]
        return ends + [{"taps": 9} | edge for edge in combined]


class LmsModel(GradientModel):
    name, class_name = "lms", "LMS"
    rho_share = 4
    figures = (2, 3)

    def default_step(self) -> float:
        return 1 / self.taps


class SignErrorModel(GradientModel):
    name, class_name = "sign-error", "SignError"
    sign_error = True
    rho_share = 1 / 64
    figures = (1, 3)

    def default_step(self) -> float:
        return 1 / (8 * self.taps)


class SignDataModel(GradientModel):
    name, class_name = "sign-data", "SignData"
    sign_data = True
    rho_share = 1 / 2

    def default_step(self) -> float:
        return 1 / (2 * self.taps)


class SignSignModel(GradientModel):
    name, class_name = "sign-sign", "SignSign"
    settings = _settings("step", 2**21)
    sign_error = sign_data = True
    rho_share = 1 / 32

    def default_step(self) -> float:
        return 1 / (32 * max(self.taps, 32))

    @classmethod
    def cases(cls) -> list[Case]:
        stored = Case(
            FilterSpec(cls.name, 3), tour(3), "saved by 1.0.0", stored="sign-sign-v1.state"
        )
        still = Case(FilterSpec(cls.name, 1, {"step": 0}), stretches(1, Stretch(24, 900)))
        return [*super().cases(), stored, still]

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [*super().timed(), (FilterSpec(cls.name, 16), True)]


class _NormalisedModel(GradientModel):
    settings = _settings("beta", 2**25)
    normalised = True
    beta_per_tap = 3300 / 2**20


class NlmsModel(_NormalisedModel):
    name, class_name = "nlms", "NLMS"
    beta_per_tap = 10.5 / 2**20
    rho_share = 16
    figures = (2,)

    def default_step(self) -> float:
        return 1 / 2

    @classmethod
    def cases(cls) -> list[Case]:
        loud = Stretch(100, 9000), Stretch(300, 31000, 0.2, pole=0)
        return [*super().cases(), Case(FilterSpec(cls.name, 77), stretches(77, *loud))]


class SignErrorNlmsModel(_NormalisedModel):
    name, class_name = "sign-error-nlms", "SignErrorNLMS"
    sign_error = True
    rho_share = 1 / 16

    def default_step(self) -> float:
        return 1 / 32


class SignDataNlmsModel(_NormalisedModel):
    name, class_name = "sign-data-nlms", "SignDataNLMS"
    sign_data = True
    rho_share = 4

    def default_step(self) -> float:
        return 1 / 16
