"""Canceller in floats. docs/cancellers.md gives the reasons."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .floats import Restraint, Speed, compiled

TICK = 32  # samples between decisions
REVIEW = 128  # and between looks at the slow powers
SILENCE = 32.0  # LSB^2; also the least error power that the step control believes in
DRIFT = 2**-19  # of the path, for each sample
GUARD_MARGIN = 17 / 16
COHERENT = 1 / 4
BASELINE_WINDOW = 256
SHORTEST_WINDOW, LONGEST_WINDOW = 64, 2**18
LONGEST_CLIPPING = 2048
LONGEST_MUTE_TICKS = 8192
LONGEST_CATCH_UP_TICKS = 512
FLAT = 3  # repeats of one value in d that stop the filter until the next tick
FLAT_MEMORY_TICKS = 32
HELD = Restraint(0.0, 0.0)


def _output_power(dd: float, ee: float, de: float) -> float:
    return min(max(dd + ee - 2 * de, 0), 2 * FULL_SCALE**2)


class Powers(NamedTuple):
    """Means of x^2, d^2, e^2 and d e."""

    xx: float = 0.0
    dd: float = 0.0
    ee: float = 0.0
    de: float = 0.0


class Tick(NamedTuple):
    """Means of the centred signals, and of their products."""

    x: float
    d: float
    e: float
    xx: float
    dd: float
    ee: float
    de: float

    @property
    def yy(self) -> float:
        """y is the filter's output, d - e."""
        return _output_power(self.dd, self.ee, self.de)

    @property
    def d_variance(self) -> float:
        return max(self.dd - (abs(self.d) + 1) ** 2, 0)

    @property
    def y_variance(self) -> float:
        return max(self.yy - (abs(self.d - self.e) + 1) ** 2, 0)


@dataclass
class Centring:
    window: int = 0
    x_mean: float = 0.0
    d_mean: float = 0.0
    x_offset: float = 0.0
    d_offset: float = 0.0
    d_baseline: float = 0.0  # from the offset
    e_baseline: float = 0.0
    d_wander: float = 0.0  # the baselines' powers
    e_wander: float = 0.0
    muted_level: int = 0  # where a muted d rests, from its usual centre

    def centres(self) -> tuple[int, int]:
        d_centre = math.floor(self.d_offset + self.e_baseline + 0.5) + self.muted_level
        return math.floor(self.x_offset + 0.5), d_centre

    def recentre(self, tick: Tick, slow_x: float, muted: bool) -> None:
        x_centre, d_centre = self.centres()
        self.window = min(self.window + TICK, LONGEST_WINDOW)
        pull = TICK / 2 ** (self.window - 1).bit_length()
        self.x_mean += pull * (tick.x + x_centre - self.x_mean)
        fills_the_range = slow_x > FULL_SCALE**2 / 4 and abs(self.x_mean + 0.5) < 2048
        self.x_offset += min(8 * pull, 1) * (self.x_mean * (not fills_the_range) - self.x_offset)
        if muted and pull < 1:
            self.muted_level += math.floor(tick.d)
            return
        if pull < 1:
            share, slow_part = TICK / BASELINE_WINDOW, tick.d + d_centre - self.d_offset
            self.d_baseline += share * (_within_scale(slow_part) - self.d_baseline)
            self.e_baseline = _within_scale(self.e_baseline + share * (tick.e + self.muted_level))
        self.muted_level = 0
        self.d_mean += pull * (tick.d + d_centre - self.d_mean)
        self.d_offset += min(8 * pull, 1) * (self.d_mean - self.d_offset)

    def measure_wander(self) -> None:
        self.d_wander += (self.d_baseline**2 - self.d_wander) / 32
        self.e_wander += (self.e_baseline**2 - self.e_wander) / 32

    def reviewed_window(self, slow_d: float, slow_e: float) -> int:
        if self.e_wander > 2 * self.d_wander + (slow_e + SILENCE) / 4:  # x's slow part is not in d
            return max(self.window // 4, SHORTEST_WINDOW)
        if self.d_wander > max(2 * self.e_wander, slow_d / 8):  # it explains d's
            return min(2 * self.window, LONGEST_WINDOW)
        return self.window


def _within_scale(value: float) -> float:
    return min(max(value, -FULL_SCALE), FULL_SCALE)


@compiled
def _count_repeats(d: Floats, last: float, repeats: int) -> tuple[int, int]:
    """The first sample at which d goes flat, or its length; and the repeats at its end."""
    flat_at = len(d)
    for k in range(len(d)):
        repeats = min(repeats + 1, TICK) if d[k] == last else 0
        last = d[k]
        if repeats == FLAT:
            flat_at = min(flat_at, k)
    return flat_at, repeats


@dataclass
class Control:
    taps: int
    speed: Speed
    clipping_reach: int  # samples that a clipped x takes to leave the filter
    restraint: Restraint = HELD
    discount: float = 0.0  # the share of y that is not used
    y_evidence: float = 0.0
    ey_evidence: float = 0.0
    uncertainty: float = 1.0  # the weight error's expected squared length
    x_power: float = 0.0
    e_power: float = 0.0
    path_power: float = 0.0
    slow: Powers = field(default_factory=Powers)  # over 32 ticks
    worse_reviews: int = 0
    hold: int = 0  # samples until a clipped x has left the filter
    allowance: int = 0  # samples for which clipping may yet hold it
    mute: float = 0.0  # the variance to which d has dropped
    mute_ticks: int = 0
    ticks_lost: int = 0  # to a mute, and not yet made up for
    last_d: float = 0.0
    repeats: int = 0  # of it, counted up to a tick
    flat_ticks: int = 0  # until a flat d is news again

    def clipped(self) -> None:
        self.hold = self.clipping_reach
        if self.allowance:
            self.stop()

    def live_samples(self, d: Floats) -> int:
        """How many of these the filter may learn from. A d that is often flat is only coarse."""
        flat_at, self.repeats = _count_repeats(d, self.last_d, self.repeats)
        self.last_d = d[-1]
        if flat_at == len(d):
            return flat_at
        was_rare, self.flat_ticks = not self.flat_ticks, FLAT_MEMORY_TICKS
        return flat_at if was_rare else len(d)

    def stop(self) -> None:
        self.restraint = self.restraint._replace(pace=0.0)

    def decide(self, tick: Tick, reviewing: bool) -> bool:
        """Returns whether the filter has diverged."""
        self.count_down(tick)
        self.notice_mute(tick)
        if self.mute:
            self.ticks_lost = min(self.ticks_lost + 1, LONGEST_CATCH_UP_TICKS)
            self.stop()
            return False
        self.measure(tick)
        self.weigh_output(tick)
        self.discount = self.due_discount()
        return self.control_step(reviewing)

    def count_down(self, tick: Tick) -> None:
        self.x_power += (tick.xx - self.x_power) / 2 ** (self.taps // (2 * TICK)).bit_length()
        self.flat_ticks = max(self.flat_ticks - 1, 0)
        self.hold = max(self.hold - TICK, 0)
        if self.hold:
            self.allowance = max(self.allowance - TICK, 0)

    def mute_threshold(self, tick: Tick) -> float:
        """27 dB under a proven output, and 12 dB under what such an x has lately given."""
        if self.repeats == TICK:  # no live signal is that still, so a faint output will do
            return min(tick.y_variance, 2 * SILENCE)
        if self.discount >= 1 / 4 or self.y_evidence < 16:
            return 0.0
        usual = self.x_power * (self.slow.dd + SILENCE) / (self.slow.xx + SILENCE)
        return min(tick.y_variance / 512, usual / 16)

    def notice_mute(self, tick: Tick) -> None:
        variance = tick.d_variance + SILENCE
        if variance >= 8 * self.mute:
            self.mute = 0.0
        if self.mute > 4 * SILENCE:  # a d that is not silent may hold a quieter path
            self.mute_ticks -= 1
            if self.mute_ticks <= 0:
                self.mute, self.slow = 0.0, self.slow._replace(dd=0.0)
        elif not self.mute and variance < self.mute_threshold(tick):
            self.mute, self.mute_ticks = variance, LONGEST_MUTE_TICKS

    def measure(self, tick: Tick) -> None:
        self.e_power = max(tick.ee, self.e_power + (tick.ee - self.e_power) / 4)
        latest = tick.xx, tick.dd, tick.ee, tick.de
        self.slow = Powers(*(s + (now - s) / 32 for s, now in zip(self.slow, latest, strict=True)))

    def evidence_scale(self, tick: Tick) -> float:
        return max(self.e_power + SILENCE, tick.yy / 256)

    def weigh_output(self, tick: Tick) -> None:
        """Least squares of d on y, with most weight on quiet ticks."""
        scale = self.evidence_scale(tick)
        self.y_evidence += tick.yy / scale - self.y_evidence / 128
        self.ey_evidence += (tick.de - tick.ee) / scale - self.ey_evidence / 128

    def due_discount(self) -> float:
        trace = 2**-14  # so that no evidence means no doubt
        used = (max(self.y_evidence + self.ey_evidence, 0) + trace) / (self.y_evidence + trace)
        return max(1 - used * 33 / 32, 0)

    def control_step(self, reviewing: bool) -> bool:
        if self.x_power < SILENCE or (self.hold and self.allowance):
            self.stop()
            return False
        if not self.hold:
            self.allowance = min(self.allowance + TICK, LONGEST_CLIPPING + self.clipping_reach)
        diverged = reviewing and self._review()
        self._restrain()
        self.ticks_lost = max(self.ticks_lost - 1, 0)
        return diverged

    def speed_at(self, x_rms: float, e_rms: float) -> float:
        """The step at which NLMS would learn as fast as the filter does at full pace."""
        step, x_order, e_order, *_ = self.speed
        relative = min(step * (x_rms / e_rms) ** e_order, 32)
        return float(relative * (x_rms / FULL_SCALE) ** (x_order - e_order) + 2**-24)

    def _restrain(self) -> None:
        e_power = min(self.e_power + SILENCE, FULL_SCALE**2 / 2)
        noise = e_power / self.x_power
        explained = min(self.uncertainty * self.x_power, FULL_SCALE**2 / 2)
        share = explained / (explained + e_power)  # of the error that x explains
        if self.speed.damped:
            pace = 2.0 if self.ticks_lost and self.speed.step <= 1 / 2 else 1.0
            step = pace * share * self.speed.step
        else:
            speed = self.speed_at(math.sqrt(self.x_power), math.sqrt(e_power))
            step = min(share / 4, speed)
            pace = round(512 * step / speed) / 512
            self.uncertainty = min(self.uncertainty, 16 * noise)
        self.uncertainty *= 1 - min(TICK * step / (16 * self.taps), 0.5)
        self.uncertainty = min(self.uncertainty + TICK * DRIFT * (self.path_power + 0.01), 1)
        limit = min(4 * math.sqrt(e_power), FULL_SCALE - 1)
        damping = min(self.taps * e_power / FULL_SCALE**2 / self.uncertainty, 256)
        self.restraint = Restraint(pace, limit, damping * self.speed.damped)

    @property
    def patience(self) -> int:
        """Reviews for which the filter may do great harm before it is reset."""
        return 2 + self.taps // 64

    @property
    def output_power(self) -> float:
        return _output_power(self.slow.dd, self.slow.ee, self.slow.de) + SILENCE

    @property
    def coherence(self) -> float:
        """The share of the error that follows the output: none of a wanted signal does."""
        ee, de = self.slow.ee, self.slow.de
        return min((de - ee) ** 2 / ((ee + SILENCE) * self.output_power), 1)

    def _review(self) -> bool:
        """Notices a changed path, or a filter that has diverged."""
        x, d, e, _ = (power + SILENCE for power in self.slow)
        self.path_power = min(self.output_power / x, 16)
        if self.coherence > COHERENT:
            least = min(self.coherence * e / x, 1)
        else:  # just enough learning to give an output, should a path appear
            probe = max(self.speed.sticky * self.speed.step * max(self.taps, 16) / 512, 2**-10)
            least = probe * min(e / x, 1 / 2)
        self.uncertainty = max(self.uncertainty, least)
        self.worse_reviews = self.worse_reviews + 1 if e > 3 * d else 0
        if self.worse_reviews < self.patience:
            return False
        self.e_power = self.slow.dd
        self.slow = self.slow._replace(ee=self.slow.dd, de=self.slow.dd)
        self.uncertainty, self.worse_reviews = 1.0, 0
        self.y_evidence = self.ey_evidence = 0.0
        return True


@compiled
def _centred(samples: Floats, centre: int) -> tuple[Floats, float]:
    """And their sum, which takes no account of saturation."""
    centred = samples - centre
    return np.minimum(np.maximum(centred, -FULL_SCALE), FULL_SCALE - 1), centred.sum()


@compiled
def _add_products(sums: Floats, x: Floats, d: Floats, e: Floats) -> None:
    """To the sums that make a Tick, after x's and d's own."""
    for k in range(len(d)):
        for at, term in enumerate((e[k], x[k] * x[k], d[k] * d[k], e[k] * e[k], d[k] * e[k])):
            sums[2 + at] += term


@compiled
def guard(e: Floats, d: Floats, discount: float, credit: float) -> tuple[Floats, float]:
    """What to take from d, which is nothing where the output would overspend."""
    taken = (d - e) * (1 - discount)
    for k in range(len(d)):
        credit += GUARD_MARGIN * d[k] ** 2
        if (d[k] - taken[k]) ** 2 > credit:
            taken[k] = 0
        credit -= (d[k] - taken[k]) ** 2
    return taken, credit


@compiled
def _through_ring(line: Floats, at: int, samples: Floats) -> tuple[Floats, int]:
    older = np.empty(len(samples))
    for k in range(len(samples)):
        older[k], line[at] = line[at], samples[k]
        at = (at + 1) % len(line)
    return older, at


@dataclass
class CancellerReference:
    filter: Any  # a filter's reference
    control: Control
    delay: int = 0
    centring: Centring = field(default_factory=Centring)
    age: int = 0  # samples since the last review
    credit: float = 0.0  # energy that the output may yet spend

    def __post_init__(self) -> None:
        self.line = np.zeros(abs(self.delay))  # a ring
        self.line_at = 0
        self.sums = np.zeros(len(Tick._fields))

    def process(self, x: Floats, d: Floats) -> Floats:
        x, d = x.astype(np.float64), d.astype(np.float64)
        clipped = set(np.flatnonzero((x >= FULL_SCALE - 1) | (x <= -FULL_SCALE)).tolist())
        ticks = range(-self.age % TICK, len(x), TICK)
        output = np.empty(len(x))
        for start, end in pairwise(sorted({0, *ticks, *clipped, len(x)})):
            if start in clipped:
                self.control.clipped()
            xs, ds, raw = self.condition(x[start:end], d[start:end])
            live = self.control.live_samples(d[start:end])
            e = self.filter.process(xs[:live], ds[:live], self.control.restraint)
            if live < len(raw):
                self.control.stop()
                e = np.append(e, self.filter.process(xs[live:], ds[live:], self.control.restraint))
            taken, self.credit = guard(e, ds, self.control.discount, self.credit)
            output[start:end] = raw - taken
            if tick := self.account(xs, ds, e):
                self._end_tick(tick)
        return output.clip(-FULL_SCALE, FULL_SCALE - 1)

    def condition(self, x: Floats, d: Floats) -> tuple[Floats, Floats, Floats]:
        """x and d as the filter gets them, and d as it came but for its delay."""
        if not self.age and not self.centring.window:
            self.centring.x_offset, self.centring.d_offset = float(x[0]), float(d[0])
            self.line[:] = d[0] if self.delay < 0 else 0
        x_centre, d_centre = self.centring.centres()
        x, x_total = _centred(x, x_centre)
        if self.delay > 0:
            x = self._delayed(x)
        elif self.delay:
            d = self._delayed(d)
        centred, d_total = _centred(d, d_centre)
        self.sums[0] += x_total
        self.sums[1] += d_total
        return x, centred, d

    def _delayed(self, samples: Floats) -> Floats:
        older, self.line_at = _through_ring(self.line, self.line_at, samples)
        return older

    def account(self, x: Floats, d: Floats, e: Floats) -> Tick | None:
        """Returns the tick that these samples complete, if they do."""
        _add_products(self.sums, x, d, e)
        self.age = (self.age + len(d)) % REVIEW
        if self.age % TICK:
            return None
        tick = Tick(*(self.sums / TICK).tolist())
        self.sums[:] = 0
        return tick

    def carry_credit(self, tick: Tick) -> None:
        self.credit *= 3 / 4
        if self.control.discount >= 2**-9 or self.control.mute:
            self.credit = min(self.credit, 4 * (min(tick.ee, tick.dd, 2**26) + SILENCE))

    def _end_tick(self, tick: Tick) -> None:
        if self.control.decide(tick, reviewing=not self.age):
            self.filter.reset()
        self.carry_credit(tick)
        slow = self.control.slow
        self.centring.recentre(tick, slow.xx, bool(self.control.mute))
        if not self.age:
            self.centring.measure_wander()
            self.centring.window = self.centring.reviewed_window(slow.dd, slow.ee)
