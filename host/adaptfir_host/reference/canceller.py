"""Canceller: what real signals need around a filter. docs/cancellers.md gives the reasons."""

import math
from dataclasses import dataclass

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .amfa import AmfaReference
from .common import Restraint, compiled
from .gradient import GradientReference

TICK = 32  # samples between decisions
REVIEW = 128  # and between looks at the slow powers
DC_WINDOW = 512
SILENCE = 32.0  # LSB^2; also the least error power that the step control believes in
DRIFT = 2**-19  # of the path, for each sample
GUARD_MARGIN = 17 / 16
COHERENT = 1 / 4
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
        self.restraint = HELD

    @property
    def patience(self) -> int:
        """Reviews for which the filter may do great harm before it is reset."""
        return 2 + self.filter.taps // 64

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
        taps, nlms_step = self.filter.taps, self.filter.nlms_step
        if self.hold or self.x_power < SILENCE or self.filter.frozen:
            self.restraint = HELD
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
