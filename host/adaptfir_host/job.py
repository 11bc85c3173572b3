"""Runs a user's recording through a device, and says what came of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .delay import MOST_DELAY, PathEstimate
from .device import Device, Progress
from .errors import InputError
from .judge.compare import Verdict, compare
from .recordings import Recording
from .spec import FilterSpec
from .vectors import Floats, Samples, cancelled_db, decibels, line_power, sha256


def device_vectors(recording: Recording, spec: FilterSpec, delay: int) -> tuple[Samples, Samples]:
    """x and d as the device gets them. Canceller's negative delay makes its output late, so
    zeros follow to flush it. A bare filter has no delay, so x is moved for it."""
    d = recording.d.samples
    x = recording.x.samples if recording.x else np.zeros_like(d)
    if spec.canceller:
        return (np.pad(x, (0, -delay)), np.pad(d, (0, -delay))) if delay < 0 else (x, d)
    return np.pad(x, (max(delay, 0), max(-delay, 0)))[max(-delay, 0) :][: len(d)], d


def board_lines(recording: Recording, spec: FilterSpec, delay: int = 0) -> str:
    """MicroPython that does on a board what was done to the recording."""
    roles = {"d": recording.d} if recording.x is None else {"x": recording.x, "d": recording.d}
    bits = round(np.log2(recording.d.counts)) + 1
    units = f"{bits}-bit samples, as stored" if bits > 1 else "values in the recording's units"
    scaled = "".join(
        f"    {role} = max(-32768, min(32767, {channel.code('raw_' + role)}))\n"
        for role, channel in roles.items()
    )
    line = ""
    if delay and not spec.canceller:  # which has a delay line of its own
        late = "x" if delay > 0 else "d"
        line = f"line = [0] * {abs(delay)}\n"
        scaled += f"    line.append({late})\n    {late} = line.pop(0)\n"
    return (
        f"{spec.imports()}\n\nf = {spec.code()}\n{line}\n"
        f"def clean({', '.join('raw_' + role for role in roles)}):  # {units}\n"
        f"{scaled}    return f.step({', '.join(roles)})  # d's unit times {recording.d.gain:.6g}\n"
    )


@dataclass(frozen=True)
class Job:
    recording: Recording
    spec: FilterSpec
    delay: int
    notes: list[str]

    @classmethod
    def plan(cls, recording: Recording, spec: FilterSpec, delay: int | None) -> "Job":
        """A delay of None is found from the recording."""
        notes = list(recording.notes)
        if recording.x is None:
            return cls(recording, spec, 0, notes)
        if delay and abs(delay) > min(MOST_DELAY, len(recording.d.samples) - 1):
            raise InputError(
                f"--delay must be within {MOST_DELAY} samples either way, and shorter than"
                " the recording"
            )
        path = PathEstimate.of(recording.x.samples, recording.d.samples)
        if delay is None:
            delay = path.best_delay(spec.taps)
            notes.append(_delay_note(path, delay))
        if not recording.x.samples.any():
            notes.append("x never changes, so there is nothing to cancel with.")
        elif path.found and (share := path.share(delay, spec.taps)) < 0.8:
            taps = max(path.taps_needed(), spec.taps)
            options = []
            if spec.name == "amfa" and taps > 32:
                options.append("--filter nlms")
            if taps > spec.taps:
                options.append(f"--taps {taps}")
            if path.best_delay(taps) != delay:
                options.append("--delay auto")
            if options:
                what = "a longer filter" if taps > spec.taps else "a delay"
                notes.append(
                    f"The recording calls for {what}: these taps cover about {share:.0%} of"
                    " the path."
                    f" Try {' '.join(options)}, or `adaptfir tune`."
                )
        return cls(recording, replace(spec, delay=delay) if spec.canceller else spec, delay, notes)

    def run(
        self, device: Device, trace_points: int = 0, progress: Progress | None = None
    ) -> "Outcome":
        x, d = device_vectors(self.recording, self.spec, self.delay)
        verdict = compare(device, self.spec, x, d, trace_points=trace_points, progress=progress)
        late = len(d) - len(self.recording.d.samples)
        hum_db = None
        if self.spec.name == "hum":
            hum_db = _hum_db(self, verdict.e)
            found = [_lock_note(self.spec, device.get("mains_millihertz") / 1000, hum_db)]
        elif verdict.device_db < -1:
            found = ["The output is louder than d, so the filter is unstable here; lower its step."]
        else:
            found = _limit_notes(self.spec, verdict.weights)
        if verdict and verdict.reference_db - verdict.device_db > 1:
            found.append("The gap to the reference is within the noise of 16-bit arithmetic.")
        aligned = verdict.e[late:], verdict.reference_e[late:]
        return Outcome(self, verdict, *aligned, device.identity(), self.notes + found, hum_db)


def _delay_note(path: PathEstimate, delay: int) -> str:
    if not path.found:
        return "--delay auto found no clear path from x to d, and used no delay."
    seen = f"lags x by {path.peak}" if path.peak >= 0 else f"leads x by {-path.peak}"
    done = (
        f"delayed x by {delay}"
        if delay > 0
        else f"delayed d by {-delay}"
        if delay
        else "used no delay"
    )
    return f"--delay auto found that d {seen} samples, and {done}."


def _hum_db(job: Job, e: Samples) -> float:
    line = job.spec.settings["mains_hz"], job.recording.rate or 1
    before, after = (line_power(v, *line) + 1e-6 for v in (job.recording.d.samples, e))
    return float(decibels(before / after))


def _lock_note(spec: FilterSpec, hertz: float, drop_db: float) -> str:
    mains = spec.settings["mains_hz"]
    if drop_db > 6 and abs(hertz - mains) < 1.45:
        return f"It locked to mains at {hertz:.2f} Hz."
    return f"It found no steady hum within 1.5 Hz of {mains} Hz; check --hum and the sample rate."


def _limit_notes(spec: FilterSpec, weights: Floats) -> list[str]:
    limit = 3.95
    if spec.name == "amfa":
        levels = spec.settings.get("levels", 0)
        if not isinstance(levels, str | int):
            limit = max(map(abs, levels))
        else:
            limit = (
                1
                if spec.constructor()[2].get("levels")
                else 1 - 2.0 ** -spec.settings.get("bits", 7)
            )
    if np.abs(weights).max() < limit - 2**-14:
        return []
    shift = spec.settings.get("shift", 0)
    return [
        f"A weight stopped at its limit of {limit * 2**shift:.2g}: the path's gain is more than the"
        f" weights can hold. Try --set shift={shift + 1}, which doubles their range."
    ]


@dataclass(frozen=True)
class Outcome:
    job: Job
    verdict: Verdict
    e: Samples  # aligned with the recording
    reference_e: Floats
    identity: dict[str, str]
    notes: list[str]
    hum_db: float | None  # the drop at the mains line

    def summary(self) -> dict[str, Any]:
        recording, spec = self.job.recording, self.job.spec
        d = recording.d.samples
        figures = {
            "device_db": cancelled_db(d, self.e),
            "reference_db": cancelled_db(d, self.reference_e),
        }
        if self.hum_db is not None:
            figures["hum_db"] = self.hum_db
        return {
            "passed": self.verdict.passed,
            "samples": len(d),
            **{name: round(value, 2) for name, value in figures.items()},
            "sha256": sha256(self.e),
            "filter": spec.code(),
            "delay": self.job.delay,
            "lock_steps": self.verdict.lock_steps,
            "faults": self.verdict.faults,
            "notes": self.notes,
            "device": self.identity,
        }
