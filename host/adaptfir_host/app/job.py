"""Runs a user's recording through a device, and says what came of it."""

from dataclasses import dataclass, replace
from typing import Any

from ..analysis.lines import line_power
from ..analysis.path import MOST_DELAY, PathEstimate, device_vectors
from ..device.bench import time_block
from ..device.device import Block, Device, Progress
from ..errors import InputError
from ..judge.compare import compare
from ..judge.replay import RecordedRun
from ..judge.verdict import Verdict
from ..models.choices import QUICKEST_LEARNER
from ..models.model import filter_models
from ..models.own import OwnBlock
from ..models.spec import FilterSpec
from ..recordings import Recording
from ..vectors import Floats, Samples, cancelled_db, decibels, sha256


@dataclass(frozen=True)
class Job:
    recording: Recording
    block: Block
    delay: int
    notes: list[str]

    @classmethod
    def plan(cls, recording: Recording, spec: FilterSpec, delay: int | None) -> "Job":
        """A delay of None is found from the recording."""
        notes = list(recording.notes)
        if recording.x is None or spec.name not in filter_models():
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
        elif path.found:
            notes += _coverage_notes(path, spec, delay)
        return cls(recording, replace(spec, delay=delay) if spec.canceller else spec, delay, notes)

    @property
    def keeps_offset(self) -> bool:
        return not (isinstance(self.block, FilterSpec) and self.block.canceller)

    def vectors(self) -> tuple[Samples | None, Samples]:
        x, d = self.recording.x, self.recording.d.samples
        if isinstance(self.block, OwnBlock):
            return x.samples if x else None, d
        return device_vectors(self.recording, self.block, self.delay)

    def run(
        self, device: Device, trace_points: int = 0, progress: Progress | None = None
    ) -> "Outcome":
        block, (x, d) = self.block, self.vectors()
        verdict = compare(device, block, x, d, trace_points=trace_points, progress=progress)
        notes = self.notes + verdict.notes
        figures: dict[str, Any] = {}
        if isinstance(block, OwnBlock):
            figures["own"] = str(block.file)
            if device.call("clock"):
                timing = time_block(device, block, x, d)
                figures |= {name: timing[name] for name in ("microseconds", "cycles")}
        elif block.model.line_hz:
            figures["hum_db"] = round(self._line_drop_db(block.model.line_hz, verdict.e), 2)
            notes += [_lock_note(block, verdict, figures["hum_db"])] if verdict.readings else []
        elif verdict.device_db < -1:
            notes.append(
                "The output is louder than d, so the filter is unstable here; lower its step."
            )
        elif verdict.readings:
            notes += filter(None, [block.model.limit_note(verdict.weights)])
        if verdict and verdict.reference_db - verdict.device_db > 1 and not verdict.notes:
            notes.append("The gap to the reference is within the noise of 16-bit arithmetic.")
        late = len(d) - len(self.recording.d.samples)
        aligned = verdict.e[late:], verdict.reference_e[late:]
        return Outcome(self, verdict, *aligned, device.identity(), notes, figures)

    def _line_drop_db(self, hertz: float, e: Samples) -> float:
        line = hertz, self.recording.rate or 1
        before, after = (line_power(v, *line) + 1e-6 for v in (self.recording.d.samples, e))
        return float(decibels(before / after))


def _coverage_notes(path: PathEstimate, spec: FilterSpec, delay: int) -> list[str]:
    if (share := path.share(delay, spec.taps)) >= 0.8:
        return []
    taps = max(path.taps_needed(), spec.taps)
    options = []
    if spec.name != QUICKEST_LEARNER and 2 * taps > filter_models()[spec.name].setting("taps").high:
        options.append(f"--filter {QUICKEST_LEARNER}")
    if taps > spec.taps:
        options.append(f"--taps {taps}")
    if path.best_delay(taps) != delay:
        options.append("--delay auto")
    what = "a longer filter" if taps > spec.taps else "a delay"
    note = (
        f"The recording calls for {what}: these taps cover about {share:.0%} of the path."
        f" Try {' '.join(options)}, or `adaptfir tune`."
    )
    return [note] if options else []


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


def _lock_note(spec: FilterSpec, verdict: Verdict, drop_db: float) -> str:
    if drop_db > 6 and (hertz := spec.model.locked_hz(verdict.readings)):
        return f"It locked to mains at {hertz:.2f} Hz."
    mains = spec.model.line_hz
    return f"It found no steady hum within 1.5 Hz of {mains} Hz; check --hum and the sample rate."


@dataclass(frozen=True)
class Outcome:
    job: Job
    verdict: Verdict
    e: Samples  # aligned with the recording
    reference_e: Floats
    identity: dict[str, str]
    notes: list[str]
    figures: dict[str, Any]  # that only some runs have

    def recorded(self) -> RecordedRun:
        return RecordedRun(self.job.block, *self.job.vectors(), self.verdict.e, self.identity)

    def summary(self) -> dict[str, Any]:
        d = self.job.recording.d.samples
        return {
            "passed": self.verdict.passed,
            "samples": len(d),
            "device_db": round(cancelled_db(d, self.e), 2),
            "reference_db": round(cancelled_db(d, self.reference_e), 2),
            **self.figures,
            "sha256": sha256(self.e),
            "filter": self.job.block.code(),
            "delay": self.job.delay,
            "lock_steps": self.verdict.lock_steps,
            "faults": self.verdict.faults,
            "notes": self.notes,
            "device": self.identity,
        }
