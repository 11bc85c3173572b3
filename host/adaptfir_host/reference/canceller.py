"""Canceller: what real signals need around a filter. docs/cancellers.md gives the reasons."""

import math
from dataclasses import dataclass

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .amfa import AmfaReference
from .common import Restraint, compiled
from .gradient import GradientReference

TICK = 32  # samples between decisions
DC_WINDOW = 512
SILENCE = 32.0  # LSB^2; also the least error power that the step control believes in
DRIFT = 2**-19  # of the path, for each sample
GUARD_MARGIN = 9 / 8
HELD = Restraint(pace=0.0)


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
    filter: GradientReference | AmfaReference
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
    worse_ticks: int = 0

    def __post_init__(self) -> None:
        self.line = np.zeros(abs(self.delay))
        self.sums = np.zeros(3)  # of x^2, d^2 and e^2 in this tick
        self.slow_powers = np.zeros(3)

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
            self.sums += xs @ xs, ds @ ds, e @ e
            self.age += end - start
            if self.age % TICK == 0:
                self.decide()
        return output

    def clipped(self) -> None:
        self.hold = max(self.delay, 0) + self.filter.taps + TICK
        self.restraint = HELD

    @property
    def patience(self) -> int:
        """Ticks for which the filter may do harm before it is made to learn afresh."""
        return 8 + self.filter.taps // 16

    def decide(self) -> None:
        """Sets the pace for the next tick."""
        powers, self.sums = self.sums / TICK, np.zeros(3)
        taps = self.filter.taps
        self.credit *= 7 / 8
        self.x_power += (powers[0] - self.x_power) / 2 ** (taps // (2 * TICK)).bit_length()
        self.e_power = max(powers[2], self.e_power + (powers[2] - self.e_power) / 4)
        self.slow_powers += (powers - self.slow_powers) / 32
        self.hold = max(self.hold - TICK, 0)
        if self.hold or self.x_power < SILENCE or self.filter.frozen:
            self.restraint = HELD
            return

        slow_x, slow_d, slow_e = (self.slow_powers + SILENCE).tolist()
        self.worse_ticks = self.worse_ticks + 1 if slow_e > 1.25 * slow_d else 0
        if self.worse_ticks >= self.patience:  # the path has changed, or the filter has diverged
            if slow_e > 3 * slow_d:
                self.filter.reset()
                self.e_power = self.slow_powers[2] = self.slow_powers[1]
            self.uncertainty, self.worse_ticks = 1.0, 0

        e_power = min(self.e_power + SILENCE, FULL_SCALE**2 / 2)
        noise = e_power / self.x_power
        share = self.uncertainty / (self.uncertainty + noise)  # of the error that x explains
        if self.filter.nlms_step:
            self.uncertainty *= 1 - share * min(TICK * self.filter.nlms_step / (16 * taps), 0.5)
        else:  # how fast it learns depends on the signal, so only the error is evidence
            self.uncertainty = min(self.uncertainty * (1 + 1 / 128), 16 * noise)
        path_power = min(abs(slow_d - slow_e) / slow_x, 16)
        self.uncertainty = min(self.uncertainty + TICK * DRIFT * (path_power + 0.01), 1)

        limit = min(4 * math.sqrt(e_power), FULL_SCALE - 1)
        if self.filter.nlms_step:
            self.restraint = Restraint(
                1, limit, min(taps * e_power / FULL_SCALE**2 / self.uncertainty, 256)
            )
        else:
            self.restraint = Restraint(min(2 * share, 1), limit)
