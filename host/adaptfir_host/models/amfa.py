"""AMFA, with the paper's equation numbers. It keeps all of R, and the residual r - R v."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..vectors import FULL_SCALE, Floats
from . import papers
from .floats import UNRESTRAINED, Restraint, Speed, agree, compiled, saturated
from .model import Case, FilterModel, Inputs, State
from .settings import Keywords, Setting, is_list
from .signals import Stretch, journey, stretches, tour
from .spec import FilterSpec

LOADING = 2.0**-10  # on R's diagonal, as a share of the larger of R[0][0] and J
FIELD_REACH = 1.5  # a parabola's minimum is held within this
HOTTEST = 0.25  # R_kk / c for the paper's first c of 1e4, at its signal level
COOLING = 0.7
MOST_SWEEPS = 52
JUMP = 6  # of the error's power, that sets off a reset,
LEAST_CHANGE = 2.0**-13  # if it also rises by this share of x's
_LEVEL_S = 1e-6  # what a Pico's viper takes for one level of a Boltzmann mean
_ANNEALED_AT_ONCE = 16  # samples; compiled code sees no Ctrl-C

# What the compiled loops keep between samples, besides arrays
COST, CURSOR, AGE, FAST_POWER, SLOW_POWER, RESETS = range(6)


class Settings(NamedTuple):
    levels: Floats
    forgetting: float
    warm: float  # the real-time schedule's coldness, which the full one must reach
    updates: int  # 0 is the full schedule
    auto_reset: bool
    gain: float
    loading_share: float
    reach: float


class Learned(NamedTuple):
    x: Floats  # the delay line
    v: Floats  # the mean field
    w: Floats  # its nearest levels
    matrix: Floats
    residual: Floats
    kept: Floats


@compiled
def boltzmann_mean(levels: Floats, minimum: float, coldness: float) -> float:
    """Equation 20, for a cost J / c of `coldness` (s - minimum)^2 plus a constant."""
    least = (nearest_level(levels, minimum) - minimum) ** 2
    reach = math.sqrt(least + 30 / coldness)  # factors beyond are under 1e-13
    total = moment = 0.0
    for i in range(_position(levels, minimum - reach), _position(levels, minimum + reach)):
        factor = math.exp(-coldness * ((levels[i] - minimum) ** 2 - least))
        total += factor
        moment += factor * levels[i]
    return moment / total


@compiled
def _position(levels: Floats, value: float) -> int:
    low, high = 0, len(levels)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if levels[middle] < value else (low, middle)
    return low


@compiled
def nearest_level(levels: Floats, value: float) -> float:
    above = min(max(_position(levels, value), 1), len(levels) - 1)
    return float(levels[above - (2 * value < levels[above - 1] + levels[above])])


@compiled
def observe(
    x: Floats, error: float, matrix: Floats, residual: Floats, kept: Floats, forgetting: float
) -> None:
    """Takes in one sample, given the mean field's error."""
    for i in range(len(x)):
        residual[i] = forgetting * residual[i] + error * x[i]  # (18)
        for j in range(len(x)):
            matrix[i, j] = forgetting * matrix[i, j] + x[i] * x[j]  # (17)
    kept[COST] = forgetting * kept[COST] + error**2  # (23)


@compiled
def move(
    k: int, to: float, v: Floats, matrix: Floats, residual: Floats, kept: Floats, loading: float
) -> None:
    change = to - v[k]
    v[k] = to
    kept[COST] += change * (change * (matrix[k, k] + loading) - 2 * residual[k])  # (25)
    residual[k] -= change * loading
    for i in range(len(v)):
        residual[i] -= change * matrix[k, i]


@compiled
def _changed_abruptly(error: float, kept: Floats, taps: int, floor: float) -> bool:
    """Section 4.2."""
    kept[AGE] += 1
    kept[FAST_POWER] += (error**2 - kept[FAST_POWER]) / 4
    if kept[AGE] > 2 * taps and kept[FAST_POWER] > JUMP * kept[SLOW_POWER] + floor:
        return True
    window = min(max(2 ** math.floor(math.log2(kept[AGE])) / 2, 1), 128)
    kept[SLOW_POWER] += (error**2 - kept[SLOW_POWER]) / window
    return False


@compiled
def _start_again(
    x: Floats, matrix: Floats, residual: Floats, kept: Floats, forgetting: float
) -> None:
    matrix[:] = 0
    residual[:] = 0
    for age in range(len(x) - 1, -1, -1):  # as if the signal began with the delay line
        earlier = np.zeros(len(x))
        for i in range(len(x) - age):
            earlier[i] = x[age + i]
        observe(earlier, 0.0, matrix, residual, kept, forgetting)
    kept[COST] = kept[AGE] = 0
    kept[RESETS] += 1


@compiled
def _update(k: int, coldness: float, loading: float, settings: Settings, learned: Learned) -> bool:
    """Gives one tap its Boltzmann mean. Returns whether its level changed."""
    _, v, w, matrix, residual, kept = learned
    minimum = v[k] + residual[k] / (matrix[k, k] + loading)
    minimum = min(max(minimum, -settings.reach), settings.reach)
    move(k, boltzmann_mean(settings.levels, minimum, coldness), v, matrix, residual, kept, loading)
    earlier, w[k] = w[k], nearest_level(settings.levels, v[k])
    return bool(w[k] != earlier)


@compiled
def _anneal(loading: float, settings: Settings, learned: Learned) -> None:
    """The paper's schedule: sweeps from hot, until the weights are stable."""
    coldness = HOTTEST
    for _ in range(MOST_SWEEPS):
        moved = False
        for k in range(len(learned.w)):
            moved |= _update(k, coldness, loading, settings, learned)
        if not moved and coldness >= settings.warm:
            return
        coldness /= COOLING


@compiled
def _track(loading: float, settings: Settings, learned: Learned) -> None:
    """The real-time schedule: the largest residual leads, but not twice running."""
    residual, kept = learned.residual, learned.kept
    served = -1
    for turn in range(settings.updates):
        k = turn % len(residual)
        for i in range(len(residual)):
            if abs(residual[i]) > abs(residual[k]):
                k = i
        if k == served:
            k = int(kept[CURSOR] + 1) % len(residual)
            kept[CURSOR] = k
        else:
            served = k
        _update(k, settings.warm, loading, settings, learned)


@compiled
def _process(
    xs: Floats, ds: Floats, pace: float, limit: float, settings: Settings, learned: Learned
) -> Floats:
    x, v, w, matrix, residual, kept = learned
    forgetting, gain, taps = settings.forgetting, settings.gain, len(w)
    errors = np.empty(len(xs))
    for n in range(len(xs)):
        y = field_y = 0.0
        for i in range(taps - 1, -1, -1):
            x[i] = x[i - 1] if i else xs[n]
            y += w[i] * x[i]
            field_y += v[i] * x[i]
        errors[n] = min(max(ds[n] - gain * y, -FULL_SCALE), FULL_SCALE - 1)
        field_error = pace * min(max(ds[n] / gain - field_y, -limit), limit)
        observe(x, field_error, matrix, residual, kept, forgetting)
        loading = settings.loading_share * max(matrix[0, 0], kept[COST])
        if not pace or matrix[0, 0] <= loading / 32:
            continue
        floor = matrix[0, 0] * (1 - forgetting) * LEAST_CHANGE
        if settings.auto_reset and _changed_abruptly(errors[n] / gain, kept, taps, floor):
            _start_again(x, matrix, residual, kept, forgetting)
            v[:] = 0
            w[:] = nearest_level(settings.levels, 0.0)
        elif settings.updates:
            _track(loading, settings, learned)
        else:
            _anneal(loading, settings, learned)
    return errors


def uniform_levels(bits: int) -> Floats:
    return np.linspace(-1, 1, 2 ** (bits + 1) + 1)[1:-1].copy()


@dataclass
class AmfaReference:
    taps: int
    levels: Floats
    updates: int  # 0 is the full schedule
    forgetting: float
    auto_reset: bool = False
    gain: float = 1.0
    loading_share: float = LOADING
    reach: float = FIELD_REACH

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.line = np.zeros(self.taps)
        self.weights = np.full(self.taps, nearest_level(self.levels, 0.0))
        self.field = self.weights.copy()
        self.matrix = np.zeros((self.taps, self.taps))
        self.residual = np.zeros(self.taps)
        self.kept = np.zeros(6)

    @cached_property
    def warm(self) -> float:
        """The coldness at which a level one gap from the minimum has the factor exp(-4)."""
        return 4 / 4.0 ** math.floor(math.log2(np.diff(self.levels).min()))

    def process(self, x: Floats, d: Floats, restraint: Restraint = UNRESTRAINED) -> Floats:
        schedule = self.warm, self.updates, self.auto_reset
        settings = Settings(
            self.levels, self.forgetting, *schedule, self.gain, self.loading_share, self.reach
        )
        arrays = self.line, self.field, self.weights, self.matrix, self.residual, self.kept
        held = float(restraint.pace), float(restraint.limit)
        x, d = x.astype(np.float64), d.astype(np.float64)
        if self.updates:
            return _process(x, d, *held, settings, Learned(*arrays))
        e = np.empty(len(x))
        for at in range(0, len(x), _ANNEALED_AT_ONCE):
            part = slice(at, at + _ANNEALED_AT_ONCE)
            e[part] = _process(x[part], d[part], *held, settings, Learned(*arrays))
        return e


class AmfaModel(FilterModel):
    name, class_name, kernel = "amfa", "AMFA", "amfa"
    settings = (
        Setting("taps", 1, 64),
        Setting("bits", 1, 12, 7),
        Setting(
            "levels",
            0,
            2,
            0,
            choices=("uniform", "powers-of-two", "ternary"),
            item=Setting("a level", -8192, 8192, fraction_bits=13),
        ),
        Setting("schedule", 0, 1, 0, choices=("real-time", "full")),
        Setting("updates", 1, 64, 3),
        Setting("memory", 4, 12, 7),
        Setting("auto_reset", 0, 1, 0),
        Setting("shift", 0, 8, 0),
    )
    step_label = "share of each error used"
    step_fields = ("age",)

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        shortest_memory = max(math.ceil(math.log2(2 * self.taps)), 4)
        self.memory = self.setting("memory").within(self.chosen["memory"], low=shortest_memory)
        self.updates = 0 if self.chosen["schedule"] else self.chosen["updates"]
        self.levels = self._levels(self.chosen["levels"], self.chosen["bits"])
        self.weight_limit = float(np.abs(self.levels).max())
        self.speed = Speed(self.taps / 2**self.memory, sticky=True)
        if not self.updates:
            self.slowest_sample_s = MOST_SWEEPS * self.taps * len(self.levels) * _LEVEL_S

    @staticmethod
    def _levels(levels: Any, bits: int) -> Floats:
        if is_list(levels):
            if not 2 <= len(set(levels)) <= 512:
                raise InputError("there must be from 2 to 512 different levels")
            return np.unique(np.divide(levels, 8192))
        powers = 0.5 ** np.arange(bits + 1)
        terms = np.concatenate([-powers, [0], powers])
        sums = np.unique(terms[:, None] + terms)
        sets = uniform_levels(bits), sums[np.abs(sums) <= 1], np.array([-1.0, 0, 1])
        chosen: Floats = sets[int(levels)]
        return chosen

    def reference(self) -> AmfaReference:
        forgetting, auto_reset = 1 - 2.0**-self.memory, bool(self.chosen["auto_reset"])
        return AmfaReference(
            self.taps, self.levels, int(self.updates), forgetting, auto_reset, 2.0**self.shift
        )

    def resumed(self, state: State) -> AmfaReference:
        reference, unit = self.reference(), 2.0 ** state["exponent"][0]
        reference.line = state["line"].copy()
        reference.field, reference.weights = state["field"] / 2**14, state["weights"] / 2**14
        reference.residual = state["residual"] * unit
        reference.matrix = state["matrix"].reshape(self.taps, self.taps) * 2**14 * unit
        cost, cursor, age, resets = (state[name][0] for name in ("cost", "cursor", "age", "resets"))
        reference.kept[:] = cost * unit, cursor, age, *(4 * unit * state["powers"]), resets
        return reference

    def setting_faults(self, found: State) -> Iterator[str]:
        for name in ("taps", "shift", "memory", "auto_reset"):
            yield from agree(name, found[name][0], self.chosen[name])
        yield from agree("updates (0 is the full schedule)", found["updates"][0], self.updates)
        gap, count = 2.0 ** (found["gap_bits"][0] - 14), found["level_count"][0]
        levels = (
            found["levels"] / 2**14
            if len(found["levels"])
            else (np.arange(count) - count // 2) * gap
        )
        yield from agree("level", levels, self.levels)
        yield from agree("the warm schedule's coldness", 4 / gap**2, self.reference().warm)
        yield from agree("table entry", found["table"], 2**14 * np.exp(np.arange(128) / -16), 0.5)

    def output(self, before: State, x: int, d: int) -> tuple[float, float]:
        """Products keep 8 bits below an LSB."""
        y = 2.0**self.shift * before["weights"] / 2**14 @ np.append(x, before["line"][:-1])
        return float(saturated(d - y)), 2.0**self.shift * self.taps / 256

    def learning_faults(
        self, before: State, after: State, inputs: Inputs, e: int, restraint: Restraint
    ) -> Iterator[str]:
        """A near-tie may change which taps are updated, and how. So the reference makes the
        device's moves, which must leave the same residual and cost, and the last move is held to
        equation 20."""
        x, d = inputs
        reference, device = self.resumed(before), self.resumed(after)
        line = np.append(x, reference.line[:-1])
        yield from agree("delay line entry", device.line, line)
        nearest = np.array([nearest_level(self.levels, value) for value in device.field])
        distances = abs(device.weights - device.field), abs(nearest - device.field)
        yield from agree("the distance to its level of tap", *distances)

        least_unit, unit = sorted(2.0 ** state["exponent"][0] for state in (before, after))
        row = reference.forgetting * before["first_row"] * 2.0 ** before["exponent"][0] + x * line
        adapting = bool(restraint.pace and device.matrix[0, 0])
        if adapting or device.kept[RESETS] != reference.kept[RESETS]:
            yield from self._reset_faults(reference, device, e, row[0], unit, least_unit)
        if device.kept[RESETS] != reference.kept[RESETS]:
            return
        first_row = after["first_row"] * 2.0 ** after["exponent"][0]
        yield from agree("R[0] entry", first_row, row, 4 * unit)
        shifted = np.block([[row], [row[1:, None], reference.matrix[:-1, :-1]]])
        yield from agree("R entry", device.matrix, shifted, 1.01 * 2**14 * unit)

        field_error = d / reference.gain - reference.field @ line
        learned = restraint.pace * np.clip(field_error, -restraint.limit, restraint.limit)
        yield from self._move_faults(reference, after, line, learned, row[0], unit, adapting)

    def _reset_faults(
        self,
        start: AmfaReference,
        device: AmfaReference,
        e: int,
        energy: float,
        unit: float,
        least_unit: float,
    ) -> Iterator[str]:
        """Section 4.2. The powers are good to a few units, and e / gain to half an LSB."""
        was_reset = device.kept[RESETS] != start.kept[RESETS]
        if was_reset:
            cleared = nearest_level(self.levels, 0.0)
            yield from agree("after a reset, residual", device.residual, 0)
            yield from agree("after a reset, weight", device.weights, cleared)
        kept, error = start.kept.copy(), e / start.gain
        floor = energy * (1 - start.forgetting) * LEAST_CHANGE
        due = start.auto_reset and _changed_abruptly(error, kept, self.taps, floor)
        doubt = 32 * unit + (abs(error) + 1) * (1 + bool(self.shift))
        # The exponent may fall and then rise.
        saturates = (abs(error) + 1) ** 2 >= 2**28 * least_unit
        near_tie = abs(kept[FAST_POWER] - JUMP * start.kept[SLOW_POWER] - floor) <= doubt
        armed = start.auto_reset and kept[AGE] > 2 * self.taps
        if was_reset != due and not (armed and (near_tie or saturates)):
            yield f"it {'started' if was_reset else 'did not start'} again, unlike the reference"
        elif not (was_reset or due or (saturates and start.auto_reset)):
            powers = slice(FAST_POWER, SLOW_POWER + 1)
            if start.kept[powers].max() >= 2**30 * least_unit:
                return  # they have been left behind by a fading signal, and may have saturated
            yield from agree("smoothed e^2", device.kept[powers], kept[powers], doubt)

    def _move_faults(
        self,
        reference: AmfaReference,
        after: State,
        line: Floats,
        learned: float,
        energy: float,
        unit: float,
        adapting: bool,
    ) -> Iterator[str]:
        device, taps = self.resumed(after), self.taps
        arrays = reference.residual, reference.kept
        observe(line, learned, reference.matrix, *arrays, reference.forgetting)
        rounding = 1 + taps / 256
        cost_bound = rounding * (2 * abs(learned) + rounding) + 4 * unit
        matrix_unit = 2.0 ** (14 + after["exponent"][0])
        loading = after["loading"][0] * matrix_unit
        wanted = max(LOADING * max(energy, reference.kept[COST]), 2 * matrix_unit)
        yield from agree("the loading", loading, wanted, 2**15 * unit + LOADING * cost_bound)

        changes = device.field - reference.field
        if self.updates or not adapting:
            moved = np.count_nonzero(changes)
            yield from agree("the number of taps moved", moved, 0, self.updates * adapting)
        for tap in np.flatnonzero(changes).tolist():
            move(tap, device.field[tap], reference.field, device.matrix, *arrays, loading)
        # If the exponent moved between updates, the earlier ones used R before its last rounding.
        travelled = 2 * min(self.updates or taps, taps)
        rerounded = travelled * 2**15 * unit if after["peak"][0] >= 2**27 else 0
        bounds = rounding * np.abs(line) + 8 * unit + rerounded
        if adapting or not rerounded:
            yield from agree("residual", device.residual, reference.residual, bounds)
        if adapting:
            yield from self._equation_20_faults(after, device, loading, bool(rerounded))
        cost = reference.kept[COST]
        cost_bound += 2 * np.abs(changes) @ bounds + 32 * unit * self.updates
        clamped_below = np.trace(device.matrix) * 4 / device.warm + cost_bound
        if self.updates and not rerounded and cost > clamped_below:
            yield from agree("the cost", device.kept[COST], cost, cost_bound)

    def _equation_20_faults(
        self, state: State, device: AmfaReference, loading: float, rerounded: bool
    ) -> Iterator[str]:
        """An update leaves its own parabola's minimum where it was."""
        tap, levels = int(state["last_tap"][0]), self.levels
        curvature = device.matrix[tap, tap] + loading
        minimum = device.field[tap] + device.residual[tap] / curvature
        doubt = 2**-14
        if rerounded:
            doubt += (3 + abs(minimum)) * 2.0 ** (16 + state["exponent"][0]) / curvature
        coldness = state["cold"][0] * 2.0 ** (state["cold"][1] - 14)
        if self.updates:
            yield from agree("the coldness", coldness, device.warm)
        else:  # it has cooled a whole number of times, and far enough
            sweeps = np.log(coldness / HOTTEST) / -np.log(COOLING)
            least = min(np.log(device.warm / HOTTEST) / -np.log(COOLING), MOST_SWEEPS - 1)
            allowed = np.clip(np.rint(sweeps), np.ceil(least - 0.01), MOST_SWEEPS - 1)
            yield from agree("the number of coolings", sweeps, allowed, 0.02)
        ends = np.clip([minimum - doubt, minimum + doubt], -FIELD_REACH, FIELD_REACH)
        low, high = (boltzmann_mean(levels, end, coldness) for end in ends)
        # A factor is within 3.2%, which moves a mean by under 1% of the span that it is taken over.
        above = np.searchsorted(levels, minimum).clip(1, len(levels) - 1)
        span = levels[above] - levels[above - 1] + 1 / np.sqrt(coldness)
        bound = (high - low) / 2 + 0.01 * span + 2**-14
        yield from agree(f"the mean field of tap {tap}", device.field[tap], (low + high) / 2, bound)

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        scale = 2.0 ** (state["exponent"][0] + 2 * self.shift - self.memory)
        return {
            "taps": (self.taps, 0),
            "weights": (state["weights"] / 2, 0),
            "cost": (min(state["cost"][0] * scale, 2**30), max(scale, 1)),
            "resets": (state["resets"][0], 0),
        }

    def weights_to_set(self) -> tuple[list[int], list[int]]:
        weights = np.resize([8192, -4000, 1, -8192, 777], self.taps).tolist()
        return weights, [round(8192 * nearest_level(self.levels, w / 8192)) for w in weights]

    def variations(self) -> list[dict[str, Any]]:
        return [{"memory": 11}, {"memory": 9}, {"bits": 11}]

    @classmethod
    def cases(cls) -> list[Case]:
        def case(taps: int, *parts: Stretch, **settings: Any) -> Case:
            vectors = stretches(taps, *parts) if parts else tour(taps)
            return Case(FilterSpec(cls.name, taps, settings), vectors, methods=not settings)

        changes = [Stretch(count, 5000, gain) for count, gain in ((300, 0.5), (9, -0.5), (70, 0.9))]
        fading = Stretch(40, 20000, 3), Stretch(330, 3, noise=1), Stretch(30, 2, noise=15000)
        short = Stretch(30, 130), Stretch(26, 6500), Stretch(8, 32768, -3, square=1)
        return [
            case(5),
            case(5, *changes, Stretch(60, 300, 0.2), levels="powers-of-two", auto_reset=True),
            case(3, *changes[1:], Stretch(60, 5000, -0.9), auto_reset=True, shift=1, memory=9),
            case(2, Stretch(300, 900), auto_reset=True),
            case(3, levels="ternary"),
            case(3, levels=[-0.5, -0.1, 0, 0.2, 0.6], updates=1),
            case(2, *fading, bits=12, updates=5, memory=4, shift=2),
            case(3, *short, schedule="full", bits=3),
            case(1, Stretch(6, 6500, 0.9), Stretch(3, 9000, -2), schedule="full", bits=9),
            Case(FilterSpec(cls.name, 3), tour(3), "saved by 1.0.0", stored="amfa-v1.state"),
        ]

    @classmethod
    def longer_cases(cls) -> list[Case]:
        specs = [FilterSpec(cls.name, taps, {"auto_reset": True}) for taps in (13, 33)]
        return super().longer_cases() + [Case(spec, journey(9, 3000, spec.taps)) for spec in specs]

    @classmethod
    def scenarios(cls) -> list[papers.Scenario]:
        figures = {3: (None, {}, 100), 4: (100, {}, 160), 5: (100, {"auto_reset": True}, 160)}
        return [
            papers.Scenario(
                f"AMFA figure {number}",
                FilterSpec(cls.name, 8, settings),
                papers.persson(8, change_at),
                papers.AMFA_UNIT,
                count,
            )
            for number, (change_at, settings, count) in figures.items()
        ]

    @classmethod
    def edges(cls) -> list[Keywords]:
        lists = [[5, 5], [-8192, 8192], [0, 8193], [-8193, 0], [*range(512)], [*range(513)]]
        return [
            *super().edges(),
            *({"taps": taps, "memory": 5} for taps in (8, 16, 17)),
            *({"taps": 2, "levels": levels} for levels in lists),
            *({"taps": 2, "levels": 1, "bits": bits} for bits in (1, 12)),
        ]

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> "AmfaModel":
        levels = keywords.get("levels", 0)
        return cls(keywords | ({"levels": np.divide(levels, 8192)} if is_list(levels) else {}))
