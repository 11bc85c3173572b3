"""Runs a job on a device under the judge, and says what came of it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.advice import advise
from ..analysis.far_end import FarEnd
from ..device.bench import time_block
from ..device.device import Block, Device
from ..judge.compare import compare
from ..judge.replay import RecordedRun
from ..judge.verdict import Verdict
from ..progress import Progress
from ..vectors import Floats, Samples, cancelled_db, sha256
from . import remarks
from .job import Job

if TYPE_CHECKING:
    from ..analysis.lines import HumLines

_LOCKED_HZ = 0.25
_ENOUGH_OF_THE_HUM, _ENOUGH_HUM_DB = 0.9, 20
_NOTICEABLE_DB = 1


@dataclass(frozen=True)
class Pass:
    """One block's turn on the device."""

    block: Block
    x: Samples | None
    d: Samples
    verdict: Verdict


@dataclass(frozen=True)
class Outcome:
    job: Job
    passes: list[Pass]
    d: Samples  # behind the front end; like the next two, aligned with the recording
    e: Samples
    reference_e: Floats
    identity: dict[str, str]
    notes: list[str]
    figures: dict[str, Any] = field(default_factory=dict)  # that only some runs have

    @classmethod
    def of(
        cls, job: Job, device: Device, trace_points: int = 0, progress: Progress | None = None
    ) -> "Outcome":
        passes = []

        def judged(block: Block, x: Samples | None, d: Samples) -> Samples:
            traced = 0 if block in job.front.specs else trace_points
            verdict = compare(device, block, x, d, trace_points=traced, progress=progress)
            passes.append(Pass(block, x, d, verdict))
            return verdict.e

        d, e = job.feed(judged)
        d, e, floats = map(job.at_rows, (d, e, passes[-1].verdict.reference_e[-len(e) :]))
        before = d if job.links or job.own else job.d.samples
        outcome = cls(job, passes, before, e, floats, device.identity(), list(job.notes))
        outcome._explain(device)
        return outcome

    def _explain(self, device: Device) -> None:
        """Adds the figures and notes that the kind of job calls for."""
        job, last = self.job, self.passes[-1]
        self.notes.extend(note for turn in self.passes for note in turn.verdict.notes)
        if job.own:
            self.figures["own"] = str(job.own.file)
            if device.call("clock"):
                timing = time_block(device, job.own, last.x, last.d)
                self.figures.update({name: timing[name] for name in ("microseconds", "cycles")})
        elif job.hum:
            self._explain_hum(job.hum)
        elif job.recording.xs:
            self._explain_cancelling()
        elif "frequencies_q16" in last.verdict.readings:
            tones = [turns / 2**16 for turns in last.verdict.readings["frequencies_q16"] if turns]
            self.notes.append(remarks.tones(tones, job.rate))
        verdict = last.verdict
        gap_db = verdict.reference_db - verdict.device_db
        if verdict and gap_db > _NOTICEABLE_DB and not verdict.notes:
            self.notes.append("The gap to the reference is within the noise of 16-bit arithmetic.")

    def _explain_hum(self, lines: "HumLines") -> None:
        rate, last = self.job.rate or 1, self.passes[-1]
        self.figures["hum_db"] = round(lines.drop_db(last.d, last.verdict.e, rate), 2)
        self.figures["hum_lines"] = len(lines.harmonics)
        if not lines.harmonics:
            self.notes.append(remarks.no_hum(lines, rate))
        elif readings := last.verdict.readings:
            hertz = readings["mains_millihertz"] / 1000 * rate / round(rate)
            self.notes.append(
                f"It locked to mains at {hertz:.2f} Hz."
                if abs(hertz - lines.mains_hz) < _LOCKED_HZ
                else f"The hum is at {lines.mains_hz:.2f} Hz, but it ended at {hertz:.2f} Hz."
            )
            share = lines.share_in(readings["harmonics"], last.d, rate)
            if share < _ENOUGH_OF_THE_HUM and self.figures["hum_db"] < _ENOUGH_HUM_DB:
                self.notes.append(
                    f"These harmonics hold {share:.0%} of the hum. With no --set, it chooses them."
                )

    def _explain_cancelling(self) -> None:
        """Only a single reference has a lag, or gets advice."""
        job, link, verdict = self.job, self.job.links[0], self.passes[-1].verdict
        if job.lag is not None and link.x:
            far_end = FarEnd.of(job.front.filtered(link.x.samples), self.d, job.lag, job.rate)
            if far_end:
                self.figures["far_end_db"] = round(far_end.drop_db(self.d, self.e), 2)
        if link.trials and verdict.readings:
            at_limit = link.stage.spec.model.is_at_limit(verdict.weights)
            louder = verdict.device_db < -_NOTICEABLE_DB
            self.notes.extend(advise(link.trials, link.stage, at_limit, louder))

    def values(self) -> Floats:
        """e in the file's own units."""
        job = self.job
        if job.cancels and not job.front.specs:
            return job.d.cleaned(self.e)
        has_offset = job.front.keeps_offset and (job.cancels or not job.links)
        return job.d.in_units(self.e) + job.d.at_rest() * has_offset

    def recorded(self) -> list[RecordedRun]:
        return [RecordedRun(p.block, p.x, p.d, p.verdict.e, self.identity) for p in self.passes]

    def summary(self) -> dict[str, Any]:
        verdicts = [turn.verdict for turn in self.passes]
        checks = dict.fromkeys(check for verdict in verdicts for check in verdict.faults)
        return {
            "passed": all(verdicts),
            "samples": len(self.e),
            "device_db": round(cancelled_db(self.d, self.e), 2),
            "reference_db": round(cancelled_db(self.d, self.reference_e), 2),
            "cancels": self.job.cancels,
            **self.figures,
            "sha256": sha256(self.e),
            "filter": self.job.code(),
            "delay": self.job.links[0].stage.delay if self.job.links else 0,
            "lock_steps": sum(verdict.lock_steps for verdict in verdicts),
            "faults": {
                check: [fault for verdict in verdicts for fault in verdict.faults.get(check, [])]
                for check in checks
            },
            "notes": self.notes,
            "device": self.identity,
        }


def summarise(outcomes: list[Outcome]) -> dict[str, Any]:
    """Each of several signals has its entry in `signals`, and the other figures are the worst's."""
    recording = outcomes[0].job.recording
    if len(outcomes) == 1:
        return outcomes[0].summary() | {"notes": recording.notes + outcomes[0].notes}
    each = [{"name": outcome.job.d.name, **outcome.summary()} for outcome in outcomes]
    worst = min(each, key=lambda summary: (summary["passed"], summary["device_db"]))
    digest = sha256(np.concatenate([outcome.e for outcome in outcomes]))
    notes = [f"{summary['name']}: {note}" for summary in each for note in summary["notes"]]
    return worst | {"sha256": digest, "notes": recording.notes + notes, "signals": each}
