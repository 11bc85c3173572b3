"""Learning curves: a free-running device and reference agree in dB."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..reference import GradientReference, Reference
from ..vectors import FULL_SCALE, Floats, Samples, decibels, variance
from .snapshot import Snapshot

WINDOW_DB = 3.0
SECOND_HALF_DB = 1.0
_LEAST_WINDOW = 256
_PIECE = 2**16
_NEIGHBOURS = 16


def free_run(
    reference: Reference, x: Samples, d: Samples, nudge: float = 0, seed: int = 0
) -> Floats:
    """`nudge` adds that much noise to d, in LSB either way."""
    rng = np.random.default_rng(seed)
    errors = np.empty(len(d), np.float32)
    for at in range(0, len(d), _PIECE):
        piece = d[at : at + _PIECE].astype(np.float64)
        if nudge:
            piece += rng.uniform(-nudge, nudge, len(piece))
        errors[at : at + _PIECE] = reference.process(x[at : at + _PIECE].astype(np.float64), piece)
    return errors


def _format_noise(start: Snapshot, x: Floats, d: Floats) -> float:
    """Four times the power that the device's number formats add to an error."""
    if start.spec.name == "hum":
        return 4 * (len(start.reference().harmonics) / 4 + 1e-7 * variance(d))
    power = variance(x) + x.mean() ** 2
    rounded_weights = start.spec.taps * power * 2**-26 / 12  # to Q13
    return float(4 * (1 / 4 + rounded_weights) * 4.0 ** start.filter["SHIFT"])


def _neighbour(start: Snapshot, seed: int) -> Reference:
    """Every other one learns from whole LSB, and has a reciprocal as low as the device's."""
    reference: Reference = start.reference()
    inner = getattr(reference, "filter", reference)
    if seed % 2 and isinstance(inner, GradientReference):
        inner.error_unit = 1 / FULL_SCALE
        inner.step *= 0.994 if inner.normalised else 1
    return reference


def faults(
    start: Snapshot, x: Samples, d: Samples, device: Samples, reference: Floats
) -> Iterator[str]:
    count = len(d)
    edges = np.linspace(0, count, min(count // _LEAST_WINDOW, 8) + 1).astype(int)
    spans = [(slice(a, b), WINDOW_DB) for a, b in pairwise(edges)]
    if start.spec.settings.get("auto_reset"):  # a near-tie moves a reset from one window to another
        spans = []
    if count >= _LEAST_WINDOW:
        spans.append((slice(count // 2, count), SECOND_HALF_DB))
    noise = np.array([_format_noise(start, x[span], d[span]) for span, _ in spans])
    factors = np.array([10 ** (limit / 10) for _, limit in spans])

    def powers(e: Floats) -> Floats:
        return np.array([variance(e[s]) + e[s].mean(dtype=np.float64) ** 2 for s, _ in spans])

    found = powers(device)
    low = high = expected = powers(reference)
    nudge = 0.5 + 0.05 * np.sqrt(expected.min(initial=1e10))  # 31 dB under the error
    for seed in range(_NEIGHBOURS + 1):
        outside = (found > (high + noise) * factors) | ((found + noise) * factors < low)
        if not outside.any():
            return
        if seed < _NEIGHBOURS:  # signs and levels are chaotic: correct runs spread, so see how far
            neighbour = powers(free_run(_neighbour(start, seed), x, d, nudge * (seed != 1), seed))
            low, high = np.minimum(low, neighbour), np.maximum(high, neighbour)
    for (span, limit), apart, bad in zip(
        spans, decibels(found) - decibels(expected), outside, strict=True
    ):
        if bad:
            yield (
                f"samples {span.start} to {span.stop}: the error is {apart:+.1f} dB from the"
                f" reference's, where {limit:g} dB is allowed"
            )
