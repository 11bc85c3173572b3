"""Lock step for HumCanceller."""

from collections.abc import Iterator

import numpy as np

from .bounds import agree
from .snapshot import Snapshot

_SINE_ERROR = 5e-4  # the polynomial, and an angle in Q16


def faults(before: Snapshot, after: Snapshot, d: int, e: int) -> Iterator[str]:
    start, reference, device = before.reference(), before.reference(), after.reference()
    error = reference.process(np.zeros(1), np.array([d]))[0]
    error_bound = 0.5 + np.sum(np.abs(start.weights) * _SINE_ERROR + 1)  # whole LSB of each weight
    yield from agree("the error", e, error, error_bound)
    yield from agree("the phase", device.phase, reference.phase, 0)
    yield from agree(
        "the baseline",
        device.baseline,
        reference.baseline,
        error_bound / (start.window if start.age else 1) + 2**-12,
    )
    weight_bound = (
        start.step * (abs(error - reference.baseline) * _SINE_ERROR + error_bound + 1) + 2**-13
    )
    yield from agree("weight", device.weights, reference.weights, weight_bound)
    # The lock works on 12-bit weights, each rounded down.
    size = np.abs(reference.weights).max() + 1e-9
    reach = 1 + np.abs(start.earlier).max() / size
    turn_bound = reach**2 * start.weights.size * (2**-9 + 2 * weight_bound / size)
    bound = turn_bound * start.step / (8 * np.pi) + 2**-30
    yield from agree("the frequency", device.frequency, reference.frequency, bound)
