"""Sets the pick of `tune --max-load 80` beside Canceller(NLMS(400)) on real calls.

python tools/calls.py FOLDER

The folder has the calls, and `labels.json` with each one's lag and its spans of 20 ms frames in
which the far end is alone.
"""

import json
import sys
from pathlib import Path

import numpy as np

from adaptfir_host import Device, FilterSpec, open_target
from adaptfir_host.analysis.stage import Stage
from adaptfir_host.app.job import Job
from adaptfir_host.app.tuning import Budget, cancelling_candidates
from adaptfir_host.recordings import read_recording
from adaptfir_host.vectors import Samples, decibels

_FRAME = 320
_TAPS_BEFORE_THE_LAG = 64


def far_end_drops(device: Device, folder: Path, call: str) -> tuple[float, float]:
    """In dB: of the pick, and of the plain filter."""
    labels = json.loads((folder / "labels.json").read_text())[call]
    frames = np.concatenate([np.arange(*span) for span in labels["far"]])
    recording = read_recording(folder / call)
    x, d = recording.xs[0].samples, recording.ds[0].samples

    def power(v: Samples) -> float:
        return float(v[: len(v) // _FRAME * _FRAME].reshape(-1, _FRAME)[frames].var(axis=1).sum())

    def drop_db(stage: Stage) -> float:
        e = device.run(stage.spec, *stage.vectors(x, d))[-len(d) :]
        return float(decibels(power(d) / power(e)))

    budget = Budget(100_000, 0.8, recording.rate)
    pick = cancelling_candidates(Job(recording, recording.ds[0]), budget, lambda: None)[0]
    plain = Stage.of(FilterSpec("nlms", 400, canceller=True), labels["lag"] - _TAPS_BEFORE_THE_LAG)
    return drop_db(pick.job.links[0].stage), drop_db(plain)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    with open_target("unix") as device:
        for call in json.loads((folder / "labels.json").read_text()):
            print(call, *(f"{db:.1f}" for db in far_end_drops(device, folder, call)), flush=True)


if __name__ == "__main__":
    main()
