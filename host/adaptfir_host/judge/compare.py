"""Runs a filter on a device and judges it against its float reference."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..device import Device, Progress
from ..errors import InputError
from ..reference.canceller import TICK
from ..replay import first_difference
from ..spec import FilterSpec
from ..vectors import Floats, Samples, as_samples, cancelled_db, sha256
from . import curves, lockstep
from .snapshot import Snapshot, effective_step

_RECUT_SAMPLES, _RECUT_BLOCK = 100, 3


@dataclass
class Verdict:
    e: Samples
    reference_e: Floats
    device_db: float
    reference_db: float
    sha256: str
    # What each of "lock step", "learning curve" and "same bits" found wrong
    faults: dict[str, list[str]]
    lock_steps: int  # samples checked in lock step
    weights: Floats  # at the end: real numbers, or a hum canceller's amplitudes in LSB
    reference_weights: Floats
    steps: dict[int, float] = field(default_factory=dict)  # the step size, by sample

    @property
    def passed(self) -> bool:
        return not any(self.faults.values())

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        found = [f"{check}: {faults[0]}" for check, faults in self.faults.items() if faults]
        figures = f"device {self.device_db:.1f} dB, reference {self.reference_db:.1f} dB"
        return "; ".join([f"{'passed' if self.passed else 'FAILED'} ({figures})", *found])


def _lock_step_samples(count: int, places: int) -> set[int]:
    """Pairs of samples, early and late, that end where Canceller and HumCanceller decide."""
    early = np.geomspace(min(TICK, count), count, places // 2 + 1)[:-1]
    ends = np.concatenate([early, np.linspace(0, count, places - len(early) + 1)[1:]]).astype(int)
    ends = np.where(ends >= TICK, ends // TICK * TICK, ends)
    return {int(end) - back for end in ends for back in (1, 2) if end >= back}


def compare(
    device: Device,
    spec: FilterSpec,
    x: ArrayLike | None,
    d: ArrayLike,
    *,
    places: int | None = None,
    trace_points: int = 0,
    progress: Progress | None = None,
) -> Verdict:
    """`places` is how many times to stop for lock step; by default, what the link can afford."""
    ds = as_samples(d, "d")
    xs = ds if x is None and spec.name == "hum" else as_samples([] if x is None else x, "x")
    if len(xs) != len(ds) or not len(ds):
        raise InputError(
            f"x and d must be of one length, and not empty; they have {len(xs)} and {len(ds)}"
            " samples"
        )
    device.create(spec)
    recut = device.process(xs[:_RECUT_SAMPLES], ds[:_RECUT_SAMPLES], _RECUT_BLOCK)
    device.call("method", "reset")
    start = Snapshot.take(device, spec)
    if places is None:
        affordable = 600_000 if device.name == "unix" else 12_000
        places = min(max(affordable // (12 * sum(map(len, start.arrays))), 1), 32)
    probed = _lock_step_samples(len(ds), places)
    traced = set(np.linspace(0, len(ds), trace_points + 1).astype(int)[1:].tolist())

    e = np.empty(len(ds), np.int16)
    in_lock_step, steps = [], {}
    at, snapshot = 0, start
    for stop in sorted((probed | {p + 1 for p in probed} | traced | {len(ds)}) - {0}):
        e[at:stop] = device.process(xs[at:stop], ds[at:stop], progress=progress)
        if at in probed or stop in probed:
            before, snapshot = snapshot, Snapshot.take(device, spec)
            if at in probed:
                found = lockstep.faults(before, snapshot, int(xs[at]), int(ds[at]), int(e[at]))
                in_lock_step += [f"sample {at}: {fault}" for fault in found]
        if stop in traced:
            steps[stop] = effective_step(device, spec)
        at = stop

    reference = start.reference()
    reference_e = curves.free_run(reference, xs, ds)
    difference = first_difference(recut, e[: len(recut)])
    faults = {
        "lock step": in_lock_step,
        "learning curve": list(curves.faults(start, xs, ds, e, reference_e)),
        "same bits": [f"in other blocks, {difference}"] if difference else [],
    }
    weights = device.weights * (8192 if spec.name == "hum" else 1)
    reference_weights = getattr(reference, "filter", reference).weights.ravel()
    figures = cancelled_db(ds, e), cancelled_db(ds, reference_e), sha256(e)
    return Verdict(e, reference_e, *figures, faults, len(probed), weights, reference_weights, steps)
