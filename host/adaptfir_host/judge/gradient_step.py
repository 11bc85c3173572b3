"""Lock step for the gradient filters."""

from collections.abc import Iterator

import numpy as np

from ..reference.common import Restraint
from ..reference.gradient import WEIGHT_LIMIT
from ..vectors import FULL_SCALE
from .bounds import agree
from .snapshot import Snapshot


def output(before: Snapshot, x: int, d: int) -> tuple[float, float]:
    """The error with weights rounded to Q13, and the doubt left by weights on a rounding edge."""
    reference = before.filter_reference()
    line = np.append(x, reference.line[:-2] * FULL_SCALE) * reference.gain / 2**13
    scaled = reference.weights * 2**13 + 0.5
    on_edge = np.abs(scaled - np.rint(scaled)) <= 2**-16
    error = np.clip(d - np.floor(scaled) @ line, -FULL_SCALE, FULL_SCALE - 1)
    return float(error), float(np.abs(line) @ on_edge)


def faults(
    before: Snapshot, after: Snapshot, x: int, d: int, e: int, restraint: Restraint
) -> Iterator[str]:
    error, doubt = output(before, x, d)
    yield from agree("the error", e, error, 0.5 + doubt)

    start, reference, device = (
        before.filter_reference(),
        before.filter_reference(),
        after.filter_reference(),
    )
    sample = np.array([x]), np.array([d]), restraint, np.array([e])
    reference.process(*sample)
    yield from agree("delay line entry", device.line, reference.line, 0)
    counts = reference.sign_error and reference.sign_data
    for name, unit in (("step", 2**-24), ("beta", 2**-20)):
        change = abs(getattr(reference, name) - getattr(start, name))
        bound = 0 if counts or not start.rho else unit * 1.001 + change * 2**-8
        yield from agree(f"the {name}", getattr(device, name), getattr(reference, name), bound)

    # The weights are judged with the device's parameter, so that its rounding counts once.
    reference = before.filter_reference()
    reference.step, reference.beta, reference.rho = device.step, device.beta, 0.0
    reference.process(*sample)
    precision = 2**-12  # 15-bit mantissas
    if reference.normalised:  # the reciprocal, and a norm in Q20
        precision += 0.006 + 2**-20 / (reference.last_a - 2**-20 + 1e-12)
    directions = np.abs(reference.line[:-1]) * FULL_SCALE
    if reference.sign_data:
        directions = np.sign(directions)
    gain_rounding = (1.0 if counts else 0.5) / 1024 ** after.filter["FINE"]
    bound = (
        (0.5 + bool(start.leak) + gain_rounding * directions) * 2**-29
        + precision
        * np.abs(reference.weights - start.weights * (1 - start.leak * bool(restraint.pace)))
        + 2**-12 * (np.maximum(abs(start.weights), abs(reference.weights)) > WEIGHT_LIMIT - 2**-12)
    )
    yield from agree("weight", device.weights, reference.weights, bound)
