"""AMFA, with the paper's equation numbers. It keeps all of R, and the residual r - R v."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .common import UNRESTRAINED, Restraint, compiled

LOADING = 2.0**-10  # on R's diagonal, as a share of the larger of R[0][0] and J
FIELD_REACH = 1.5
HOTTEST = 0.25  # R_kk / c for the paper's first c of 1e4, at its signal level
COOLING = 0.7
MOST_SWEEPS = 52

# What the compiled loops keep between samples, besides arrays
COST, CURSOR, AGE, FAST_POWER, SLOW_POWER, RESETS = range(6)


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
) -> float:
    """Takes in one sample, given the mean field's error. Returns the diagonal loading."""
    for i in range(len(x)):
        residual[i] = forgetting * residual[i] + error * x[i]  # (18)
        for j in range(len(x)):
            matrix[i, j] = forgetting * matrix[i, j] + x[i] * x[j]  # (17)
    kept[COST] = forgetting * kept[COST] + error**2  # (23)
    return float(LOADING * max(matrix[0, 0], kept[COST]))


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
    kept[AGE] += 1
    kept[FAST_POWER] += (error**2 - kept[FAST_POWER]) / 4
    if kept[AGE] > 2 * taps and kept[FAST_POWER] > 6 * kept[SLOW_POWER] + floor:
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
def _anneal(
    xs: Floats,
    ds: Floats,
    arrays: tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats],
    settings: tuple[float, float, float, float, float, int, bool],
) -> Floats:
    levels, x, v, w, matrix, residual, kept = arrays
    forgetting, warm, gain, pace, limit, updates, auto_reset = settings
    taps = len(w)
    errors = np.empty(len(xs))
    for n in range(len(xs)):
        y = field_y = 0.0
        for i in range(taps - 1, -1, -1):
            x[i] = x[i - 1] if i else xs[n]
            y += w[i] * x[i]
            field_y += v[i] * x[i]
        errors[n] = min(max(ds[n] - gain * y, -FULL_SCALE), FULL_SCALE - 1)
        learned = pace * min(max(ds[n] / gain - field_y, -limit), limit)
        loading = observe(x, learned, matrix, residual, kept, forgetting)
        if not pace or matrix[0, 0] <= loading / 32:
            continue
        floor = matrix[0, 0] * (1 - forgetting) * 2**-13
        if auto_reset and _changed_abruptly(errors[n] / gain, kept, taps, floor):
            _start_again(x, matrix, residual, kept, forgetting)
            v[:] = 0
            w[:] = nearest_level(levels, 0.0)
            continue

        coldness = warm if updates else HOTTEST
        served, stable = -1, True
        for turn in range(updates or MOST_SWEEPS * taps):
            k = turn % taps
            if updates:  # the largest residual leads, but not twice running
                for i in range(taps):
                    k = i if abs(residual[i]) > abs(residual[k]) else k
                if k == served:
                    k = int(kept[CURSOR] + 1) % taps
                    kept[CURSOR] = k
                else:
                    served = k
            minimum = v[k] + residual[k] / (matrix[k, k] + loading)
            mean = boltzmann_mean(levels, min(max(minimum, -FIELD_REACH), FIELD_REACH), coldness)
            move(k, mean, v, matrix, residual, kept, loading)
            stable = stable and w[k] == nearest_level(levels, mean)
            w[k] = nearest_level(levels, mean)
            if not updates and k == taps - 1:
                if stable and coldness >= warm:
                    break
                coldness, stable = coldness / COOLING, True
    return errors


def uniform_levels(bits: int) -> Floats:
    return np.linspace(-1, 1, 2 ** (bits + 1) + 1)[1:-1].copy()


@dataclass
class AmfaReference:
    taps: int
    levels: Floats = field(default_factory=lambda: uniform_levels(7))
    updates: int = 3  # 0 is the full schedule
    forgetting: float = 1 - 2**-7
    auto_reset: bool = False
    gain: float = 1.0
    frozen: bool = False
    nlms_step = None

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.line = np.zeros(self.taps)
        self.weights = np.full(self.taps, nearest_level(self.levels, 0.0))
        self.field = self.weights.copy()
        self.matrix = np.zeros((self.taps, self.taps))
        self.residual = np.zeros(self.taps)
        self.kept = np.zeros(6)

    @property
    def warm(self) -> float:
        """The coldness at which a level one gap from the minimum has the factor exp(-4)."""
        return 4 / 4.0 ** math.floor(math.log2(np.diff(self.levels).min()))

    def process(self, x: Floats, d: Floats, restraint: Restraint = UNRESTRAINED) -> Floats:
        arrays = self.line, self.field, self.weights, self.matrix, self.residual, self.kept
        held = float(restraint.pace * (not self.frozen)), float(restraint.limit)
        settings = (
            self.forgetting,
            self.warm,
            float(self.gain),
            *held,
            self.updates,
            self.auto_reset,
        )
        return _anneal(x.astype(np.float64), d.astype(np.float64), (self.levels, *arrays), settings)
