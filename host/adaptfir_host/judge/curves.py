"""Holds a free run to its reference: in decibels, or for a block that is not chaotic, in LSB."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..models.floats import Reference
from ..models.model import Model
from ..models.own import OwnBlock
from ..vectors import ROUNDING_POWER, Floats, Samples, decibels, mean_square, variance

WINDOW_DB = 3.0
SECOND_HALF_DB = 1.0
LEAST_SAMPLES = 256  # in a window
_PIECE = 2**16
_NEIGHBOURS = 16
NOISE_MARGIN = 4  # on the power that the number formats add
_OWN_FORMAT_NOISE = 1 / 4  # LSB^2: what any block of 16-bit samples is allowed

Neighbour = Callable[[float, int], Floats]  # a float run, given the noise to add to d and a seed


class Miss(NamedTuple):
    """A span in which the device's power is outside the band."""

    span: slice
    limit_db: float
    apart_db: float

    def __str__(self) -> str:
        return (
            f"samples {self.span.start} to {self.span.stop}: the output is {self.apart_db:+.1f} dB"
            f" from the reference's, where {self.limit_db:g} dB is allowed"
        )


def _noise(rng: np.random.Generator, size: float, count: int) -> Floats:
    return rng.uniform(-size, size, count)


def free_run(
    reference: Reference, inputs: Sequence[Samples], nudge: float = 0, seed: int = 0
) -> Floats:
    """`nudge` adds that much noise to d, in LSB either way."""
    rng = np.random.default_rng(seed)
    errors = np.empty(len(inputs[0]), np.float32)
    for at in range(0, len(errors), _PIECE):
        pieces = [vector[at : at + _PIECE].astype(np.float64) for vector in inputs]
        if nudge:
            pieces[-1] += _noise(rng, nudge, len(pieces[-1]))
        errors[at : at + _PIECE] = reference.process(*pieces)
    return errors


def _spans(count: int) -> list[tuple[slice, float]]:
    """Each with the decibels that it allows."""
    edges = np.linspace(0, count, min(count // LEAST_SAMPLES, 8) + 1).astype(int)
    spans = [(slice(a, b), WINDOW_DB) for a, b in pairwise(edges)]
    return [*spans, (slice(count // 2, count), SECOND_HALF_DB)] if spans else []


def _nudge(powers: Floats) -> float:
    """Rounding, and a trace that is 31 dB under the error."""
    return float(0.5 + 0.05 * np.sqrt(powers.min()))


def _misses(device: Samples, reference: Floats, noise: Floats, neighbour: Neighbour) -> list[Miss]:
    spans = _spans(len(device))
    factors = np.array([10 ** (limit / 10) for _, limit in spans])

    offsets = [reference[span].mean() for span, _ in spans]  # which would hide any difference

    def powers(e: Floats) -> Floats:
        pairs = zip(spans, offsets, strict=True)
        return np.array([mean_square(e[span] - offset) for (span, _), offset in pairs])

    found = powers(device)
    low = high = expected = powers(reference)
    for seed in range(_NEIGHBOURS + 1):
        outside = (found > (high + noise) * factors) | ((found + noise) * factors < low)
        if not outside.any():
            break
        if seed < _NEIGHBOURS:  # signs and levels are chaotic: correct runs spread, so see how far
            nearby = powers(neighbour(_nudge(expected), seed))
            low, high = np.minimum(low, nearby), np.maximum(high, nearby)
    apart = decibels((found + ROUNDING_POWER) / (expected + ROUNDING_POWER))
    return [Miss(*spans[at], apart[at]) for at in np.flatnonzero(outside)]


def format_noise(model: Model, inputs: Sequence[Samples], span: slice) -> float:
    """With its margin, in a span of the output. That comes of earlier inputs too if it is late."""
    reach = slice(max(span.start - 2 * model.latency, 0), span.stop)
    return NOISE_MARGIN * model.format_noise(*(vector[reach] for vector in inputs))


def misses(
    new_reference: Callable[[], Reference],
    model: Model,
    inputs: Sequence[Samples],
    device: Samples,
    reference: Floats,
) -> list[Miss]:
    noise = [format_noise(model, inputs, span) for span, _ in _spans(len(device))]
    return _misses(
        device,
        reference,
        np.array(noise),
        lambda nudge, seed: free_run(new_reference(), inputs, nudge, seed),
    )


def own_faults(
    block: OwnBlock, inputs: Sequence[Samples], device: Samples, reference: Floats
) -> Iterator[str]:
    """With no lock step to back it, equal power is not enough: the output must also follow the
    reference's about as closely as other correct runs do."""

    def neighbour(nudge: float, seed: int) -> Floats:
        noise = _noise(np.random.default_rng(seed), nudge, len(device))
        return block.expected(*inputs[:-1], inputs[-1] + noise)

    rounding = NOISE_MARGIN * _OWN_FORMAT_NOISE
    spans = [span for span, _ in _spans(len(device))]
    found = list(map(str, _misses(device, reference, np.full(len(spans), rounding), neighbour)))
    if not found:
        powers = np.array([variance(reference[span]) for span in spans])
        apart = np.array([mean_square((device - reference)[span]) for span in spans])
        allowed = powers / 4 + rounding
        for seed in range(_NEIGHBOURS):
            if (apart > allowed).any():
                nearby = neighbour(_nudge(powers), seed) - reference
                allowed = np.maximum(
                    allowed, [2 * mean_square(nearby[s]) + rounding for s in spans]
                )
        found = [
            f"samples {spans[at].start} to {spans[at].stop}: the output has the reference's power,"
            " but not its shape"
            for at in np.flatnonzero(apart > allowed)
        ]
    first_bad = next(sample_faults(device, reference, 2), "")
    yield from (f"{fault}; {first_bad}" if first_bad else fault for fault in found[:1])
    yield from found[1:]


def sample_faults(device: Samples, reference: Floats, tolerance_lsb: float) -> Iterator[str]:
    apart = np.abs(device - reference)
    if (bad := np.flatnonzero(apart > tolerance_lsb + 1e-6)).size:
        at = bad[0]
        yield (
            f"sample {at} (from 0) is the first to be more than {tolerance_lsb:g} LSB off: the"
            f" device gave {device[at]}, and the reference {reference[at]:.2f}; {len(bad):,} of"
            f" {len(device):,} are, by up to {apart.max():.1f}"
        )
