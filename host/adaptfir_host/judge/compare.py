"""Runs a block on a device and judges it against its float reference."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..device.device import Block, Device, Progress, block_inputs
from ..errors import AdaptfirError, InputError
from ..models.floats import agree
from ..models.model import State
from ..models.own import OwnBlock
from ..models.spec import FilterSpec
from ..vectors import Floats, Samples, cancelled_db, first_difference, sha256, window_powers
from . import curves
from .parting import Parting

SETTINGS, LOCK_STEP, SAMPLES, CURVE, SAME_BITS = (
    "settings",
    "lock step",
    "samples",
    "learning curve",
    "same bits",
)
_EVIDENT_POWER = 100  # LSB^2
_QUICK_LINK_BLOCK, SLOW_LINK_BLOCK = 2000, 300  # samples in a long block
_PROGRESS_SAMPLES = 2048


@dataclass
class Verdict:
    e: Samples
    reference_e: Floats
    device_db: float
    reference_db: float
    sha256: str
    faults: dict[str, list[str]]  # what each check found wrong
    lock_steps: int = 0  # samples checked in lock step
    # At the end: real numbers, or a hum canceller's amplitudes in LSB
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    reference_weights: Floats = field(default_factory=lambda: np.zeros(0))
    readings: dict[str, Any] = field(default_factory=dict)  # the filter's attributes, at the end
    state: State = field(default_factory=dict)  # and what it has learned
    steps: dict[int, float] = field(default_factory=dict)  # the step size, by sample
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not any(self.faults.values())

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        found = [f"{check}: {faults[0]}" for check, faults in self.faults.items() if faults]
        figures = f"device {self.device_db:.1f} dB, reference {self.reference_db:.1f} dB"
        return "; ".join([f"{'passed' if self.passed else 'FAILED'} ({figures})", *found])


def guarded(faults: Iterable[str]) -> list[str]:
    """A faulty device may report a state that no filter can be in, and no model can work on."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return list(faults)
    except AdaptfirError:
        raise
    except (ArithmeticError, LookupError, ValueError) as error:
        return [f"its state is impossible ({type(error).__name__}: {error})"]


def _first_active(values: Floats) -> int:
    powers = window_powers(values, 32)
    return (
        32 * int(np.argmax(powers >= min(powers.max() / 100, _EVIDENT_POWER))) if len(powers) else 0
    )


class _Run(ABC):
    """Takes a device through the vectors. The opening is run twice, cut in different ways.

    It lasts until the reference has been at work for a while, since on silence any cut would do.
    """

    def __init__(
        self, device: Device, inputs: tuple[Samples, ...], expected: Floats, lead: int
    ) -> None:
        self.device = device
        self.inputs = inputs
        self.count = len(expected)
        self.e = np.empty(self.count, np.int16)
        self.long_block = _QUICK_LINK_BLOCK if device.is_quick else SLOW_LINK_BLOCK
        changes = np.diff(inputs[0].astype(np.float32), prepend=inputs[0][:1])
        active = max(_first_active(inputs[-1] - expected), _first_active(changes) + lead)
        self.opening = min(active + self.long_block, self.count)
        self.stepped = range(0)  # the samples that first go through `step`
        self.stops = {*range(0, self.count, _PROGRESS_SAMPLES), self.opening, self.count}
        self.same_bits_faults: list[str] = []

    def part(self, start: int, end: int) -> tuple[Samples | None, Samples]:
        *x, d = (vector[start:end] for vector in self.inputs)
        return x[0] if x else None, d

    def run(self, progress: Progress | None) -> None:
        began = time.monotonic()
        for start, end in pairwise(sorted(self.stops)):
            self.advance(start, end)
            if progress:
                progress(end - start)
            if end == self.opening:
                self._repeat_opening(time.monotonic() - began)

    def advance(self, start: int, end: int) -> None:
        feed = self.device.step if start in self.stepped else self.device.process
        self.e[start:end] = feed(*self.part(start, end))

    @abstractmethod
    def start_again(self) -> bool:
        """Returns whether the block may be given one buffer for both d and e."""

    def _repeat_opening(self, first_took_s: float) -> None:
        in_place = self.start_again()
        ends = [0, *range(self.opening, 0, -self.long_block)[::-1]]
        again = np.concatenate(
            [
                self.device.process_at_once(*self.part(*span), in_place, first_took_s)
                for span in pairwise(ends)
            ]
        )
        if (differing := np.flatnonzero(again != self.e[: self.opening])).size:
            first = "step" if differing[0] in self.stepped else "short blocks"
            self.same_bits_faults.append(
                f"a block of {min(self.long_block, self.opening)} gives other bits than {first}:"
                f" {first_difference(self.e[: self.opening], again)}"
            )

    def verdict(self, expected: Floats, faults: dict[str, list[str]]) -> Verdict:
        d, e = self.inputs[-1], self.e
        figures = cancelled_db(d, e), cancelled_db(d, expected), sha256(e)
        return Verdict(e, expected, *figures, faults | {SAME_BITS: self.same_bits_faults})


class _OwnRun(_Run):
    def __init__(self, device: Device, block: OwnBlock, inputs: tuple[Samples, ...]) -> None:
        self._block = block
        self._expected = block.expected(*inputs)
        super().__init__(device, inputs, self._expected, 0)

    def start_again(self) -> bool:
        self.device.create(self._block)
        return False

    def judge(self, progress: Progress | None) -> Verdict:
        tolerance = self._block.tolerance_lsb
        if tolerance is None and self.count < curves.LEAST_SAMPLES:
            raise InputError(
                f"a learning curve needs {curves.LEAST_SAMPLES} samples, and there are"
                f" {self.count}; give more, or a tolerance"
            )
        self.start_again()
        self.run(progress)
        if tolerance is None:
            found = {
                CURVE: list(curves.own_faults(self._block, self.inputs, self.e, self._expected))
            }
        else:
            found = {SAMPLES: list(curves.sample_faults(self.e, self._expected, tolerance))}
        verdict = self.verdict(self._expected, found)
        assert self.device.own
        verdict.notes += filter(None, [self.device.own.note])
        return verdict


class _FilterRun(_Run):
    def __init__(
        self, device: Device, spec: FilterSpec, inputs: tuple[Samples, ...], saved: bytes | None
    ) -> None:
        self._model = model = spec.model
        self._saved = saved
        device.create(spec)
        self._setting_faults = guarded(model.setting_faults(device.settings()))
        self._state = device.state()
        self._setting_faults = self._setting_faults or guarded(model.start_faults(self._state))
        self._new_reference = model.reference
        if saved and not self._setting_faults:
            device.load(saved)
            self._state = device.state()
            self._new_reference = partial(model.resumed, self._state)
        self._reference = self._new_reference()
        self._expected = curves.free_run(self._reference, inputs)
        super().__init__(device, inputs, self._expected, model.lead)
        first_stepped = max(self.opening - self.long_block, 0) + min(self.count // 4, 60)
        self.stepped = range(first_stepped, min(first_stepped + 40, self.opening))
        self.stops |= {self.stepped.start, self.stepped.stop}
        self._probed: set[int] = set()
        self._traced: set[int] = set()
        self._steps: dict[int, float] = {}
        self._lock_step_faults: list[str] = []

    def start_again(self) -> bool:
        if self._saved:
            self.device.load(self._saved)
        else:
            self.device.call("method", "reset")
        return True

    def _choose_probes(self, places: int | None) -> None:
        """Pairs of samples, early and late, that end where the filter decides."""
        if places is None:
            affordable = 50_000 if self.device.is_quick else 1000
            places = min(max(affordable // (50 + sum(map(len, self._state.values()))), 1), 32)
        count, hop = self.count, self._model.hop
        early = np.geomspace(min(32, count), count, places // 2 + 1)[:-1]
        ends = np.concatenate([early, np.linspace(0, count, places - len(early) + 1)[1:]]).astype(
            int
        )
        ends = np.where(ends >= hop, ends // hop * hop, ends)
        self._probed = {int(end) - back for end in ends for back in (1, 2) if end >= back}

    def advance(self, start: int, end: int) -> None:
        if start in self._probed and start % 2:
            self.e[start:end] = self.device.step(*self.part(start, end))
        else:
            super().advance(start, end)
        if start in self._probed or end in self._probed or end == self.count:
            before, self._state = self._state, self.device.state()
            if start in self._probed:
                sample = tuple(int(vector[start]) for vector in self.inputs)
                found = guarded(self._lock_step(before, sample, int(self.e[start])))
                self._lock_step_faults += [f"sample {start}: {fault}" for fault in found]
        if end in self._traced:
            self._steps[end] = self._model.step_size(self.device.state(self._model.step_fields))

    def _lock_step(self, before: State, sample: tuple[int, ...], e: int) -> Iterator[str]:
        if any(len(self._state[name]) != len(before[name]) for name in before):
            raise ValueError("a field changed its length")
        yield from self._model.lock_step(before, self._state, sample, e)

    def _reading_faults(self, readings: dict[str, Any]) -> Iterator[str]:
        for name, (value, bound) in self._model.readings(self._state).items():
            readings[name] = self.device.get(name)
            yield from agree(f"at the end, {name}", readings[name], value, bound)

    def _curve_faults(self, notes: list[str]) -> list[str]:
        noise = self._model.format_noise
        misses = curves.misses(self._new_reference, noise, self.inputs, self.e, self._expected)
        found = list(map(str, misses))
        if not misses or self._setting_faults or self._lock_step_faults or self.same_bits_faults:
            return found
        parting = Parting(self.device, self._model, self.inputs, self.e, self.start_again)
        if causes := guarded(parting.faults(misses)):
            return [*causes, *found]
        notes.append(
            f"The free runs part by sample {parting.sample}, within the rounding of 16-bit samples;"
            " from the device's own states the reference keeps pace."
        )
        return []

    def judge(self, places: int | None, trace_points: int, progress: Progress | None) -> Verdict:
        model = self._model
        sound = not self._setting_faults  # or its state may not even have the model's shape
        if sound:
            self._choose_probes(places)
            self._traced = set(np.linspace(0, self.count, trace_points + 1).astype(int).tolist())
        self.stops |= self._traced | self._probed | {probe + 1 for probe in self._probed}
        self.run(progress)
        readings: dict[str, Any] = {}
        if sound:
            self._lock_step_faults += guarded(self._reading_faults(readings))
        notes: list[str] = []
        faults = {SETTINGS: self._setting_faults, LOCK_STEP: self._lock_step_faults}
        verdict = self.verdict(self._expected, faults | {CURVE: self._curve_faults(notes)})
        verdict.notes = notes
        verdict.lock_steps, verdict.readings, verdict.steps = (
            len(self._probed),
            readings,
            self._steps,
        )
        verdict.state = self._state
        verdict.weights = np.array(readings.get("weights", [])) * model.weight_unit
        verdict.reference_weights = model.weights_of(self._reference)
        return verdict


def compare(
    device: Device,
    block: Block,
    x: ArrayLike | None,
    d: ArrayLike,
    *,
    places: int | None = None,
    trace_points: int = 0,
    saved: bytes | None = None,
    progress: Progress | None = None,
) -> Verdict:
    """`places` is how many times to stop for lock step; by default, what the link can afford.

    With `saved`, a filter starts from that file's state.
    """
    inputs = block_inputs(block, x, d)
    if not len(inputs[0]):
        raise InputError("x and d must be of one length, and not empty")
    if isinstance(block, OwnBlock):
        return _OwnRun(device, block, inputs).judge(progress)
    return _FilterRun(device, block, inputs, saved).judge(places, trace_points, progress)
