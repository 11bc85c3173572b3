"""Lock step for Canceller, and through it for its filter."""

import math
from collections.abc import Callable, Generator, Iterator

import numpy as np

from ..reference import CancellerReference
from ..reference.canceller import DRIFT, GUARD_MARGIN, HELD, SILENCE, TICK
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
    if device.age % TICK == 0:
        reference.sums += np.array([x, d, output], dtype=np.float64) ** 2
        if not (yield from _decision(reference, device)):
            return
    yield from filter_faults(before, after, x, d, output, restraint)


def _decision(
    reference: CancellerReference, device: CancellerReference
) -> Generator[str, None, bool]:
    """Returns whether the filter is sure not to have been reset."""
    worse_ticks = reference.worse_ticks
    reference.decide()
    slow_x, slow_d, slow_e = reference.slow_powers + SILENCE
    if worse_ticks + 1 >= reference.patience:
        return False
    yield from agree("slow power", device.slow_powers, reference.slow_powers, 2)
    yield from agree(
        "power", (device.x_power, device.e_power), (reference.x_power, reference.e_power), 3
    )
    if abs(reference.x_power - SILENCE) <= 3:
        return True
    precision = 0.01 + 4 / max(reference.x_power, 1) + 4 / (reference.e_power + SILENCE)
    path_power = abs(slow_d - slow_e) / slow_x
    drift = TICK * DRIFT * (12 / slow_x + path_power * (0.01 + 8 / slow_x)) + 2**-26
    precision += drift / reference.uncertainty
    yield from agree(
        "the uncertainty",
        device.uncertainty,
        reference.uncertainty,
        precision * reference.uncertainty,
    )
    found, expected = device.restraint, reference.restraint
    yield from agree(
        "the pace",
        found.pace,
        expected.pace,
        precision * expected.pace + 0.04 * expected.pace**0.5 + 2**-9,
    )
    if expected != HELD:
        yield from agree("the error limit", found.limit, expected.limit, 0.12 * expected.limit + 6)
        bound = 2 * precision * expected.damping + reference.filter.taps * 2**-20
        yield from agree("the damping", found.damping, expected.damping, bound)
    return True
