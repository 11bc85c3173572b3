"""Lock step for AMFA.

A near-tie may change which taps are updated and how. So the reference makes the device's moves,
which must leave the same residual and cost, and the last move is held to equation 20.
"""

from collections.abc import Iterator

import numpy as np

from ..reference import amfa
from ..reference.common import Restraint
from ..vectors import FULL_SCALE
from .bounds import agree
from .snapshot import Snapshot


def output(before: Snapshot, x: int, d: int) -> tuple[float, float]:
    """The error, and the doubt from products that keep 8 bits below an LSB."""
    reference = before.filter_reference()
    y = reference.gain * reference.weights @ np.append(x, reference.line[:-1])
    return float(np.clip(d - y, -FULL_SCALE, FULL_SCALE - 1)), reference.gain * reference.taps / 256


def faults(
    before: Snapshot, after: Snapshot, x: int, d: int, e: int, restraint: Restraint
) -> Iterator[str]:
    error, doubt = output(before, x, d)
    yield from agree("the error", e, error, 0.5 + doubt)
    reference, device, s = before.filter_reference(), after.filter_reference(), after.filter
    taps, line = reference.taps, np.append(x, reference.line[:-1])
    yield from agree("delay line entry", device.line, line, 0)
    yield from agree(
        "table entry", s.run(s["TABLE"], 128), 2**14 * np.exp(np.arange(128) / -16), 0.5
    )
    nearest = np.array([amfa.nearest_level(device.levels, value) for value in device.field])
    yield from agree(
        "the distance to its level of tap",
        abs(device.weights - device.field),
        abs(nearest - device.field),
        0,
    )
    if s["RESETS"] != before.filter["RESETS"]:
        yield from agree("after a reset, residual", device.residual, 0, 0)
        return

    unit = 2.0 ** max(s["EXPONENT"], before.filter["EXPONENT"])
    row = before.filter.column("CORRELATION", taps) * 2.0 ** before.filter["EXPONENT"]
    row = reference.forgetting * row + x * line
    yield from agree(
        "R[0] entry", s.column("CORRELATION", taps) * 2.0 ** s["EXPONENT"], row, 4 * unit
    )
    shifted = np.block([[row], [row[1:, None], reference.matrix[:-1, :-1]]])
    yield from agree("R entry", device.matrix, shifted, 1.01 * 2**14 * unit)

    pace = restraint.pace * (not reference.frozen)
    learned = pace * np.clip(
        d / reference.gain - reference.field @ line, -restraint.limit, restraint.limit
    )
    rounding = 1 + taps / 256
    amfa.observe(
        line, learned, reference.matrix, reference.residual, reference.kept, reference.forgetting
    )
    cost_bound = rounding * (2 * abs(learned) + rounding) + 4 * unit
    loading = s["LOADING"] * 2.0 ** (14 + s["EXPONENT"])
    wanted = max(
        amfa.LOADING * max(row[0], reference.kept[amfa.COST]), 2**15 * 2.0 ** s["EXPONENT"]
    )
    yield from agree("the loading", loading, wanted, 2**15 * unit + amfa.LOADING * cost_bound)

    changes = device.field - reference.field
    adapting = bool(pace and device.matrix[0, 0])
    if reference.updates or not adapting:
        moves = reference.updates * adapting
        yield from agree("the number of taps moved", np.count_nonzero(changes), 0, moves)
    for tap in np.flatnonzero(changes).tolist():
        amfa.move(
            tap,
            device.field[tap],
            reference.field,
            device.matrix,
            reference.residual,
            reference.kept,
            loading,
        )
    # If the exponent moved between updates, the earlier ones used R before its last rounding.
    travelled = 2 * min(reference.updates or taps, taps)
    rerounded = travelled * 2**15 * unit if s["PEAK"] >= 2**27 else 0
    bounds = rounding * np.abs(line) + 8 * unit + rerounded
    if adapting or not rerounded:
        yield from agree("residual", device.residual, reference.residual, bounds)
    if adapting:
        yield from _equation_20(after, device, loading, bool(rerounded))
    cost = reference.kept[amfa.COST]
    cost_bound += 2 * np.abs(changes) @ bounds + 32 * unit * reference.updates
    if (
        reference.updates
        and not rerounded
        and cost > np.trace(device.matrix) * 4 / device.warm + cost_bound
    ):
        yield from agree(
            "the cost", device.kept[amfa.COST], cost, cost_bound
        )  # nearer 0 it is clamped


def _equation_20(
    after: Snapshot, device: amfa.AmfaReference, loading: float, rerounded: bool
) -> Iterator[str]:
    """An update leaves its own parabola's minimum where it was."""
    s = after.filter
    tap = s["LAST_TAP"]
    curvature = device.matrix[tap, tap] + loading
    minimum = device.field[tap] + device.residual[tap] / curvature
    doubt = 2**-14 + rerounded * (3 + abs(minimum)) * 2.0 ** (16 + s["EXPONENT"]) / curvature
    coldness = device.warm if device.updates else s["COLD"] * 2.0 ** (s["COLD_BITS"] - 14)
    ends = np.clip([minimum - doubt, minimum + doubt], -amfa.FIELD_REACH, amfa.FIELD_REACH)
    low, high = (amfa.boltzmann_mean(device.levels, end, coldness) for end in ends)
    # A factor is within 3.2%, which moves a mean by under 1% of the span that it is taken over.
    above = np.searchsorted(device.levels, minimum).clip(1, len(device.levels) - 1)
    span = device.levels[above] - device.levels[above - 1] + 1 / np.sqrt(coldness)
    bound = (high - low) / 2 + 0.01 * span + 2**-14
    yield from agree(f"the mean field of tap {tap}", device.field[tap], (low + high) / 2, bound)
