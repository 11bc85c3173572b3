"""How far one hop may take an EchoCanceller from its reference.

Its FFTs are good to 2^-9 of a frame's rms, and its logarithms to 1%. What the first does to each
result depends on the signal, so the reference takes the hop again with that much noise added.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..vectors import Floats
from .echo_reference import (
    LEAST_SHARE,
    LOWERING,
    EchoReference,
    Lifter,
    Watch,
    power,
    to_frame,
)
from .floats import agree

FFT_ERROR = 2**-9
_LOG_ERROR = 0.02  # of a power, after a few logarithms and sums
_GAIN_ERROR = 0.06  # of a step or a gain, which several powers go into
_SAMPLE_ERROR = 2**-4  # LSB
_NEIGHBOURS, _SPREADS = 3, 4

Advance = Callable[[EchoReference], object]  # gives a reference the hop's last sample


def _rms(values: Any) -> float:
    return float(np.sqrt(power(np.asarray(values)).mean()))


def _log_passed(reference: Any) -> Any:
    """Bins that are lost in the frame's rounding count alike."""
    passed = reference.suppressor.passed
    return np.log(passed + FFT_ERROR * passed.mean() + 2**-9)


@dataclass
class _NoisyLifter(Lifter):
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    least: float = 0.0

    def lift(self, hop: Floats, hops: int) -> Floats:
        lifted = super().lift(hop, hops)
        size = _SAMPLE_ERROR + FFT_ERROR * (_rms(lifted) + self.least)
        return lifted + self.rng.normal(0, size, len(hop))


def _neighbour(start: EchoReference, seed: int) -> EchoReference:
    rng, reference = np.random.default_rng(seed), copy.deepcopy(start)
    kalman = reference.kalman
    estimate = _rms(to_frame(np.abs(kalman.weights * kalman.history).sum(axis=0)))
    pending = _rms(reference.suppressor.earlier_error) if reference.suppressor else 0
    x, d = reference.lifters
    reference.lifters = (
        _NoisyLifter(x.offset, x.last, rng, _rms(reference.earlier_x)),
        _NoisyLifter(d.offset, d.last, rng, estimate + pending),
    )
    return reference


class _ToldWatch(Watch):
    """Its thresholds are sharp, so it is told what the device's own watch has come to."""

    def follow(self, *_: object) -> None:
        pass

    def probe(self, *_: object) -> None:
        pass


def _told(start: EchoReference, device: EchoReference, lean: int) -> EchoReference:
    reference, theirs = copy.deepcopy(start), device.watch
    reference.watch = watch = _ToldWatch(**vars(reference.watch))
    watch.cross = np.maximum(np.abs(theirs.cross) * (1 + lean * _LOG_ERROR) + lean * 2**-11, 0)
    watch.estimated, watch.probes = theirs.estimated, theirs.probes * (1 + lean * _LOG_ERROR)
    watch.loudest_far *= 1 - lean * _LOG_ERROR
    return reference


class HopJudge:
    def __init__(self, start: EchoReference, device: EchoReference, advance: Advance) -> None:
        self._start, self._device = start, device
        self._reference = copy.deepcopy(start)
        self._neighbours = [_neighbour(start, seed) for seed in range(_NEIGHBOURS)]
        self._leaning = [_told(start, device, lean) for lean in (-1, 1)]
        for reference in (self._reference, *self._neighbours, *self._leaning):
            advance(reference)

    def _near(self, what: str, read: Callable[[Any], Any], slack: float) -> Iterator[str]:
        """In rms, since a single bin may be nothing but rounding."""
        expected = read(self._reference)
        spread = max(_rms(read(other) - expected) for other in self._neighbours)
        apart = _rms(read(self._device) - expected)
        yield from agree(f"the rms error of {what}", apart, 0, _SPREADS * spread + slack)

    def _near_power(self, what: str, read: Callable[[Any], Any]) -> Iterator[str]:
        yield from self._near(what, read, _GAIN_ERROR * _rms(read(self._reference)) + 2**-9)

    def faults(self, weight_units: Floats) -> Iterator[str]:
        ours, theirs = self._reference, self._device
        yield from agree("the number of hops", theirs.hops, ours.hops)
        for found, expected in zip(theirs.lifters, ours.lifters, strict=True):
            yield from agree("an offset", found.offset, expected.offset, 2**-13)
        yield from self._near("x's spectrum", lambda r: r.kalman.history[0], 0)
        yield from agree("older spectrum", theirs.kalman.history[1:], ours.kalman.history[1:])
        yield from self._output_faults()
        if not self._mute_is_clear():
            return
        yield from agree("the hold", theirs.mute.hold, ours.mute.hold)
        yield from agree("the muted hops", theirs.mute.hops, ours.mute.hops)
        yield from self._watch_faults()
        shares = [r.share for r in (ours, *self._neighbours)]
        if not min(shares) / 2 < LEAST_SHARE < 2 * max(shares):
            yield from agree("the turn", theirs.kalman.turn, ours.kalman.turn)
            yield from self._filter_faults(weight_units)

    def _output_faults(self) -> Iterator[str]:
        errors = [self._reference.error]
        if suppressor := self._start.suppressor:
            errors.append(suppressor.earlier_error)
            yield from self._near_power("the leftovers", lambda r: r.suppressor.leftovers)
            yield from self._near("the log of what passed", _log_passed, 6 * _GAIN_ERROR)
            yield from self._near("the near end's weight", lambda r: r.suppressor.near, _GAIN_ERROR)
        left = sum(_rms(error) + _rms(LOWERING[:, 1:] @ error) for error in errors)
        yield from self._near("the output", lambda r: r.outputs, 0.75 + _GAIN_ERROR * left)

    def _mute_is_clear(self) -> bool:
        """Whether no ratio that it goes by is within rounding of its threshold."""
        logs = np.array([r.mute.margins for r in (self._reference, *self._neighbours)])
        doubts = _SPREADS * np.abs(logs[1:] - logs[0]).max(axis=0) + 2 * _GAIN_ERROR
        return bool(np.all(np.abs(logs[0]) > doubts))

    def _watch_faults(self) -> Iterator[str]:
        for name in ("cross", "estimated"):
            yield from self._near(name, lambda r: getattr(r.watch, name), 2**-9)  # noqa: B023
        for name in ("slow_error", "slow_far", "slow_heard", "loudest_far", "loudest_heard"):
            yield from self._near_power(name, lambda r: getattr(r.watch, name))  # noqa: B023
        yield from self._near_power("the noise", lambda r: r.kalman.noise)
        # A sign may go either way, so each part of a probe need only have taken one of its steps.
        steps = 32 * self._device.watch.probes - 31 * self._start.watch.probes
        if not self._reference.mute.hold:
            parts = np.array([steps.real, steps.imag])
            yield from agree("a probe's step", parts, np.clip(parts.round(), -1, 1), 2**-7)

    def _filter_faults(self, weight_units: Floats) -> Iterator[str]:
        start, ours = self._start.kalman, self._reference.kalman
        moved = _rms(ours.weights - start.weights)
        slack = _GAIN_ERROR * moved + 2 * FFT_ERROR * _rms(ours.weights)
        slack += _rms(np.maximum(weight_units, np.sqrt(start.uncertainty) / 2**11))
        yield from self._near("the weights", lambda r: r.kalman.weights, slack)

        def logs(reference: EchoReference) -> Any:
            return np.log(reference.kalman.uncertainty)

        low, high = np.sort([logs(r) for r in self._leaning], axis=0)
        spread = np.max([np.abs(logs(r) - logs(self._reference)) for r in self._neighbours], axis=0)
        bounds = (high - low) / 2 + _SPREADS * spread + 2 * _GAIN_ERROR
        yield from agree("the log of uncertainty", logs(self._device), (low + high) / 2, bounds)
