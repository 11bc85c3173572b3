"""Sets the pick of `tune --max-load 80` beside Canceller(NLMS(400)) on real calls.

python tools/calls.py FOLDER

The folder has the calls, and `labels.json` with each one's lag and its spans of 20 ms frames in
which the far end is alone, or the near end leads.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adaptfir_host import Device, FilterSpec, open_target
from adaptfir_host.analysis.stage import Stage
from adaptfir_host.app.job import Job
from adaptfir_host.app.tuning import Budget, Workbench, cancelling_candidates
from adaptfir_host.recordings import Recording, read_recording
from adaptfir_host.vectors import Floats, decibels

_FRAME = 320
_TAPS_BEFORE_THE_LAG = 64


@dataclass(frozen=True)
class Call:
    recording: Recording
    delay: int  # for a filter, by the labelled lag
    far: Floats  # the numbers of the frames in which the far end is alone
    near: Floats  # and of those in which the near end leads

    @classmethod
    def read(cls, folder: Path, name: str) -> "Call":
        labels = json.loads((folder / "labels.json").read_text())[name]
        far, near = (
            np.concatenate([np.arange(*span) for span in labels[who]]) for who in ("far", "near")
        )
        return cls(read_recording(folder / name), labels["lag"] - _TAPS_BEFORE_THE_LAG, far, near)


def call_names(folder: Path) -> list[str]:
    return list(json.loads((folder / "labels.json").read_text()))


def drop_db(d: Floats, e: Floats, frames: Floats) -> float:
    whole = len(d) // _FRAME * _FRAME
    before, after = (v[:whole].reshape(-1, _FRAME)[frames].var(axis=1).sum() for v in (d, e))
    return float(decibels(before / after))


def far_end_drops(device: Device, folder: Path, name: str) -> tuple[float, float]:
    """In dB: of the pick, and of the plain filter."""
    call = Call.read(folder, name)
    job = Job(call.recording, call.recording.ds[0])
    x, d = call.recording.xs[0].samples, job.d.samples
    pick = cancelling_candidates(job, Budget(100_000, 0.8, job.rate), Workbench())[0]
    stages = pick.job.links[0].stage, Stage.of(FilterSpec("nlms", 400, canceller=True), call.delay)
    picked, plain = (drop_db(d, stage.output(device.run, x, d), call.far) for stage in stages)
    return picked, plain


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    with open_target("unix") as device:
        for name in call_names(folder):
            print(name, *(f"{db:.1f}" for db in far_end_drops(device, folder, name)), flush=True)


if __name__ == "__main__":
    main()
