"""Lock step for Canceller, and through it for its filter."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..reference import CancellerReference
from ..reference.canceller import COHERENT, GUARD_MARGIN, HELD, REVIEW, SILENCE, TICK
from ..reference.common import Restraint
from ..vectors import FULL_SCALE
from .bounds import agree
from .snapshot import Snapshot


def faults(
    before: Snapshot,
    after: Snapshot,
    x: int,
    d: int,
    output: int,
    filter_output: Callable[[Snapshot, int, int], tuple[float, float]],
    filter_faults: Callable[[Snapshot, Snapshot, int, int, int, Restraint], Iterator[str]],
) -> Iterator[str]:
    reference, device = before.reference(), after.reference()
    oldest = int(reference.line[0]) if reference.delay else 0
    reference.condition(np.array([x]), np.array([d]))
    offsets = device.x_offset, device.d_offset
    yield from agree("offset", offsets, (reference.x_offset, reference.d_offset), 2**-14)
    if x in (FULL_SCALE - 1, -FULL_SCALE):
        reference.clipped()
    x, d = (
        int(np.clip(v - math.floor(o + 0.5), -FULL_SCALE, FULL_SCALE - 1))
        for v, o in zip((x, d), offsets, strict=True)
    )
    if reference.delay:
        yield from agree(
            "the newest delayed sample", device.line[-1], x if reference.delay > 0 else d, 0
        )
        x, d = (oldest, d) if reference.delay > 0 else (x, oldest)

    error, doubt = filter_output(before, x, d)
    allowed = reference.credit + GUARD_MARGIN * d * d
    unit = 2.0 ** before.canceller["CREDIT_BITS"] + 1
    yield from agree("the output's energy", output**2, 0, allowed + unit)
    if output == d and abs(error - d) > 0.5 + doubt:
        if (abs(error) + 0.5 + doubt) ** 2 < allowed - unit:
            yield "the guard gave d for an error that it could afford"
        if doubt or error % 1 == 0.5:
            return  # the filter's own error is not known to the last bit
        output = round(error)

    restraint = reference.restraint
    reference.age += 1
    if reference.age % TICK == 0:
        if reference.age % REVIEW == 0 and reference.worse_reviews + 1 >= reference.patience:
            return  # the filter may have been reset
        reference.sums += x * x, d * d, output * output, d * output
        yield from _decision(reference, device)
    yield from filter_faults(before, after, x, d, output, restraint)


def _decision(reference: CancellerReference, device: CancellerReference) -> Iterator[str]:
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
    if expected != HELD:
        yield from agree("the error limit", found.limit, expected.limit, 0.12 * expected.limit + 6)
        bound = 2 * precision * expected.damping + reference.filter.taps * 2**-20
        yield from agree("the damping", found.damping, expected.damping, bound)
