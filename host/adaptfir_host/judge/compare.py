"""Runs a block on a device and judges it against its float reference."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..device.device import Block, Device, block_inputs
from ..errors import DeviceError, InputError, LinkError
from ..models.floats import agree
from ..models.model import State
from ..models.own import OwnBlock
from ..models.spec import FilterSpec
from ..progress import Progress
from ..vectors import Samples
from . import curves
from .parting import Parting
from .streaming import Run
from .verdict import CURVE, LOCK_STEP, SAMPLES, SETTINGS, Verdict, guarded

_SLOW_LINK_PLAIN_SAMPLES = 16


class _OwnRun(Run):
    def __init__(self, device: Device, block: OwnBlock, inputs: tuple[Samples, ...]) -> None:
        self._block = block
        self._expected = block.expected(*inputs)
        super().__init__(device, inputs, self._expected, 0)

    def start_again(self) -> bool:
        self.device.create(self._block)
        return False

    def _check_indexes(self) -> None:
        """Only the plain build notices an index outside its buffer, so it goes first."""
        if not self.device.built(self._block).files:
            return
        count = self.opening if self.device.is_quick else _SLOW_LINK_PLAIN_SAMPLES
        try:
            self.device.create(self._block, "plain")
            self.device.process_at_once(*self.part(0, min(count, self.long_block)), expected_s=30)
        except (DeviceError, InputError) as error:
            if "IndexError" in str(error) or isinstance(error, LinkError):
                raise  # anything else may be this build's alone, such as its need of big integers

    def judge(self, progress: Progress | None) -> Verdict:
        tolerance = self._block.tolerance_lsb
        if tolerance is None and self.count < curves.LEAST_SAMPLES:
            raise InputError(
                f"a learning curve needs {curves.LEAST_SAMPLES} samples, and there are"
                f" {self.count}; give more, or a tolerance"
            )
        self._check_indexes()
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


class _FilterRun(Run):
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
        super().__init__(device, inputs, self._expected, model.lead, model.stride)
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

    def _repeat_opening(self, first_took_s: float) -> None:
        """A block that has found nothing to do yet shows in its state alone what it was given."""
        first = self.device.state()
        super()._repeat_opening(first_took_s)
        again = self.device.state()
        differing = [name for name in first if not np.array_equal(first[name], again.get(name, []))]
        if differing and not self.same_bits_faults:
            self.same_bits_faults.append(
                f"long blocks leave another {differing[0]} than short ones"
            )

    def _choose_probes(self, places: int | None) -> None:
        """Pairs of samples, early and late, that end where the filter decides."""
        if places is None:
            affordable = 50_000 if self.device.is_quick else 1000
            places = min(max(affordable // (50 + sum(map(len, self._state.values()))), 1), 32)
        count, hop = self.count, self._model.hop
        early = np.geomspace(min(32, count), count, places // 2 + 1)[:-1]
        even = np.linspace(0, count, places - len(early) + 1)[1:]
        ends = np.concatenate([early, even]).astype(int)
        ends = np.where(ends >= hop, ends // hop * hop, ends)
        self._probed = {int(end) - back for end in ends for back in (1, 2) if end >= back}

    def advance(self, start: int, end: int) -> None:
        if start in self._probed and start % 2:
            self.e[start:end] = self.spread(self.device.step(*self.part(start, end)), start, end)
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
        misses = curves.misses(
            self._new_reference, self._model, self.inputs, self.e, self._expected
        )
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
        if (tolerance := model.tolerance_lsb(self.inputs[-1])) is None:
            faults[CURVE] = self._curve_faults(notes)
        else:
            outputs = self.e[self.kept], self._expected[self.kept]
            faults[SAMPLES] = list(curves.sample_faults(*outputs, round(tolerance, 2)))
        return replace(
            self.verdict(self._expected, faults),
            lock_steps=len(self._probed),
            weights=np.array(readings.get("weights", [])) * model.weight_unit,
            reference_weights=model.weights_of(self._reference),
            readings=readings,
            state=self._state,
            steps=self._steps,
            notes=notes,
        )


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
    if len(inputs[0]) < block.model.stride:
        raise InputError(f"{block.code()} needs {block.model.stride} samples to give one")
    return _FilterRun(device, block, inputs, saved).judge(places, trace_points, progress)
