"""How far Canceller's number formats may take one tick's decisions from the reference's.

Each stage starts from the device's own results of the last, so that rounding counts once. Where a
decision is a near-tie, either way is right, and what follows from it is not judged.
"""

import math
from collections.abc import Iterator
from dataclasses import astuple, replace

from .canceller_reference import (
    COHERENT,
    LONGEST_CATCH_UP_TICKS,
    SILENCE,
    TICK,
    CancellerReference,
    Centring,
    Control,
    Tick,
)
from .floats import agree

_RATIO = 0.01  # quotients have 9 bits, and products 15
_QUARTERED = 12  # LSB^2: what a sum of three quartered powers may lose


def _near(first: float, second: float, slack: float) -> bool:
    return abs(first - second) <= slack + _RATIO * max(first, second)


def decision_faults(
    reference: CancellerReference, device: CancellerReference, tick: Tick
) -> Iterator[str]:
    reviewing = not reference.age
    yield from _centring_faults(reference.centring, device, tick, reviewing)
    ours, theirs = reference.control, device.control
    ours.count_down(tick)
    yield from agree("x's power", theirs.x_power, ours.x_power, 3)
    yield from agree("the hold", theirs.hold, ours.hold)
    yield from agree("the ticks since d was flat", theirs.flat_ticks, ours.flat_ticks)
    ours.x_power = theirs.x_power

    slack = 2 * abs(tick.d) + _QUARTERED  # a tick's mean is good to 2 LSB
    variance = tick.d_variance + SILENCE
    if _near(variance, 8 * ours.mute, 2 * slack + 32):
        return
    y_slack = 4 * abs(tick.d - tick.e) / (1 if ours.repeats == TICK else 512)
    if _near(variance, ours.mute_threshold(tick), 2 * slack + y_slack):
        return
    ours.notice_mute(tick)
    yield from agree("being muted", bool(theirs.mute), bool(ours.mute))
    yield from agree("the muted variance", theirs.mute, ours.mute, 2 * slack)
    yield from agree("the ticks left of a mute", theirs.mute_ticks, ours.mute_ticks)
    if ours.mute:
        yield from agree("the pace", theirs.restraint.pace, 0)
        yield from agree("slow power", theirs.slow, ours.slow)
        lost = min(ours.ticks_lost + 1, LONGEST_CATCH_UP_TICKS)
        yield from agree("the ticks lost", theirs.ticks_lost, lost)
        return

    ours.measure(tick)
    yield from agree("slow power", theirs.slow, ours.slow, 2)
    yield from agree("the error's power", theirs.e_power, ours.e_power, 3)
    ours.slow, ours.e_power = theirs.slow, theirs.e_power
    yield from _evidence_faults(ours, theirs, tick)
    yield from _restraint_faults(ours, theirs, reviewing)


def _centring_faults(
    ours: Centring, device: CancellerReference, tick: Tick, reviewing: bool
) -> Iterator[str]:
    theirs, (slow_x, slow_d, slow_e, _) = device.centring, device.control.slow
    ours.recentre(tick, slow_x, bool(device.control.mute))
    yield from agree("offset or baseline", astuple(theirs)[1:7], astuple(ours)[1:7], 2**-13)
    yield from agree("the muted level", theirs.muted_level, ours.muted_level)
    windows = {ours.window}
    if reviewing:
        ours.measure_wander()
        for name, baseline in (("d_wander", ours.d_baseline), ("e_wander", ours.e_baseline)):
            bound = abs(baseline) / 8 + 3
            yield from agree(name, getattr(theirs, name), getattr(ours, name), bound)
        ours = replace(theirs, window=ours.window)
        windows = {ours.reviewed_window(slow_d + 32 * s, slow_e + 16 * s) for s in (-1, 1)}
    if theirs.window not in windows:
        yield f"the offsets' window is {theirs.window}; the reference has {min(windows)}"


def _evidence_faults(ours: Control, theirs: Control, tick: Tick) -> Iterator[str]:
    ours.weigh_output(tick)
    scale = ours.evidence_scale(tick)
    for name, term in (("y_evidence", tick.yy), ("ey_evidence", abs(tick.de - tick.ee))):
        bound = (_QUARTERED + term * (_RATIO + 8 / scale)) / scale + 2**-13
        yield from agree(name, getattr(theirs, name), getattr(ours, name), bound)
    yield from agree("the discount", theirs.discount, theirs.due_discount(), 2**-6)


def _restraint_faults(ours: Control, theirs: Control, reviewing: bool) -> Iterator[str]:
    ours.control_step(reviewing)
    yield from agree("the allowance for clipping", theirs.allowance, ours.allowance)
    yield from agree("the ticks lost", theirs.ticks_lost, ours.ticks_lost)
    x_power, e_power = max(ours.x_power, 1), ours.e_power + SILENCE
    precision = _RATIO + 2 / x_power + 2 / e_power
    floor = 2**-26
    if reviewing:  # quartered powers, and Q14 ratios
        slow_x, _, slow_e, slow_de = (power + SILENCE for power in ours.slow)
        path_precision = _RATIO + 4 / slow_x + 16 / ours.output_power
        bound = path_precision * ours.path_power + 2**-14
        yield from agree("the path's power", theirs.path_power, ours.path_power, bound)
        cross = abs(slow_de - slow_e) + 1
        rough = path_precision + 8 / slow_e + (16 + max(slow_e, ours.output_power) / 2**14) / cross
        if ours.coherence * (1 + 2 * rough) > COHERENT:
            if ours.coherence * (1 - 2 * rough) < COHERENT or slow_e > 500 * slow_x:
                return
            precision += 2 * rough
        precision += path_precision + 4 / slow_e
        floor += 2**-20
    precision += floor / ours.uncertainty
    bound = 1.5 * precision * ours.uncertainty
    yield from agree("the uncertainty", theirs.uncertainty, ours.uncertainty, bound)

    found, expected = theirs.restraint, ours.restraint
    x_rms, e_rms = math.sqrt(x_power), math.sqrt(e_power)
    speed = ours.speed_at(x_rms, e_rms)
    coarse = 2**-23 * (1 + 2**15 / e_rms * ours.speed.e_order) / speed  # the speed is Q24
    rooted = ours.speed.x_order / x_rms + ours.speed.e_order / e_rms  # roots are whole numbers
    bound = (2 * precision + coarse + rooted) * expected.pace + 2**-9
    bound += (0.25 / e_power + 2**-23) / speed  # the share of the error, and the step, are rounded
    yield from agree("the pace", found.pace, expected.pace, 0 if ours.speed.damped else bound)
    yield from agree("the error limit", found.limit, expected.limit, 0.12 * expected.limit + 6)
    bound = 2 * precision * expected.damping + ours.taps * 2**-20
    yield from agree("the damping", found.damping, expected.damping, bound)
