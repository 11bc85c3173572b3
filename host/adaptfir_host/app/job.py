"""Takes one signal of a recording through a device, and says what came of it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.advice import advise
from ..analysis.far_end import FarEnd
from ..analysis.search import Search
from ..analysis.stage import Stage
from ..device.bench import time_block
from ..device.device import Block, Device, Progress
from ..judge.compare import compare
from ..judge.replay import RecordedRun
from ..judge.verdict import Verdict
from ..models.own import OwnBlock
from ..recordings import Recording
from ..recordings.scaling import Channel
from ..vectors import Floats, Samples, cancelled_db, quantise, sha256
from . import remarks

if TYPE_CHECKING:
    from ..analysis.lines import HumLines

_LONGEST_FILLED_GAP = 1000
_LOCKED_HZ = 0.25
_ENOUGH_OF_THE_HUM = 0.9


@dataclass(frozen=True)
class Link:
    """One filter of a chain."""

    stage: Stage
    x: Channel | None = None
    search: Search | None = None  # in which to try advice, if the user chose the filter


@dataclass(frozen=True)
class Pass:
    """One block's turn on the device."""

    block: Block
    x: Samples | None
    d: Samples
    verdict: Verdict


@dataclass(frozen=True)
class Job:
    recording: Recording
    d: Channel
    links: list[Link]
    notes: list[str]
    own: OwnBlock | None = None  # in place of links
    hum: "HumLines | None" = None
    lag: int | None = None  # of d behind x, if it is clear

    def _places(self) -> Floats | slice:
        """Where the rows stand in time. Only an oscillator needs the lost ones put back."""
        lost = self.recording.lost
        if lost is None or self.recording.xs or self.own:
            return slice(None)
        filled = np.where(lost <= _LONGEST_FILLED_GAP, lost, 0)
        return np.cumsum(np.append(0, 1 + filled)) if filled.sum() <= len(lost) else slice(None)

    def steady_d(self) -> Samples:
        if isinstance(places := self._places(), slice):
            return self.d.samples
        return quantise(np.interp(np.arange(places[-1] + 1), places, self.d.samples))

    @property
    def takes_from_d(self) -> bool:
        """Whether the output is d less something, rather than a signal of its own."""
        return not self.own and not self.links[0].stage.spec.settings.get("enhance")

    def run(
        self, device: Device, trace_points: int = 0, progress: Progress | None = None
    ) -> "Outcome":
        def judged(block: Block, x: Samples | None, d: Samples) -> Pass:
            verdict = compare(device, block, x, d, trace_points=trace_points, progress=progress)
            return Pass(block, x, d, verdict)

        e = self.steady_d()
        count, passes = len(e), []
        if self.own:
            passes.append(judged(self.own, next((x.samples for x in self.recording.xs), None), e))
        for link in self.links:
            x = link.x.samples if link.x else np.zeros_like(e)
            passes.append(judged(link.stage.spec, *link.stage.vectors(x, e)))
            e = passes[-1].verdict.e[-count:]
        last = passes[-1].verdict
        e, floats = (vector[-count:][self._places()] for vector in (last.e, last.reference_e))
        outcome = Outcome(self, passes, e, floats, device.identity(), list(self.notes), {})
        outcome.explain(device)
        return outcome


@dataclass(frozen=True)
class Outcome:
    job: Job
    passes: list[Pass]
    e: Samples  # aligned with the recording
    reference_e: Floats
    identity: dict[str, str]
    notes: list[str]
    figures: dict[str, Any]  # that only some runs have

    def explain(self, device: Device) -> None:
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
            self.figures["enhanced"] = not job.takes_from_d
            tones = [turns / 2**16 for turns in last.verdict.readings["frequencies_q16"] if turns]
            self.notes.append(remarks.tones(tones, job.recording.rate))
        verdict = last.verdict
        if verdict and verdict.reference_db - verdict.device_db > 1 and not verdict.notes:
            self.notes.append("The gap to the reference is within the noise of 16-bit arithmetic.")

    def _explain_hum(self, lines: "HumLines") -> None:
        rate, last = self.job.recording.rate or 1, self.passes[-1]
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
            if share < _ENOUGH_OF_THE_HUM and self.figures["hum_db"] < 20:
                self.notes.append(
                    f"These harmonics hold {share:.0%} of the hum. With no --set, it chooses them."
                )

    def _explain_cancelling(self) -> None:
        job, link, verdict = self.job, self.job.links[0], self.passes[0].verdict
        if job.lag is not None and link.x:
            far_end = FarEnd.of(link.x.samples, job.d.samples, job.lag, job.recording.rate)
            if far_end:
                self.figures["far_end_db"] = round(far_end.drop_db(job.d.samples, self.e), 2)
        if link.search and verdict.readings:
            at_limit = link.stage.spec.model.is_at_limit(verdict.weights)
            self.notes.extend(advise(link.search, link.stage, at_limit, verdict.device_db < -1))

    def recorded(self) -> list[RecordedRun]:
        return [RecordedRun(p.block, p.x, p.d, p.verdict.e, self.identity) for p in self.passes]

    def summary(self) -> dict[str, Any]:
        d, verdicts = self.job.d.samples, [turn.verdict for turn in self.passes]
        return {
            "passed": all(verdicts),
            "samples": len(d),
            "device_db": round(cancelled_db(d, self.e), 2),
            "reference_db": round(cancelled_db(d, self.reference_e), 2),
            **self.figures,
            "sha256": sha256(self.e),
            "filter": " then ".join(turn.block.code() for turn in self.passes),
            "delay": self.job.links[0].stage.delay if self.job.links else 0,
            "lock_steps": sum(verdict.lock_steps for verdict in verdicts),
            "faults": {
                check: [fault for verdict in verdicts for fault in verdict.faults[check]]
                for check in verdicts[0].faults
            },
            "notes": self.notes,
            "device": self.identity,
        }


def summarise(outcomes: list[Outcome]) -> dict[str, Any]:
    """Each of several signals has its entry in `signals`, and the other figures are the worst's."""
    recording = outcomes[0].job.recording
    each = [{"name": outcome.job.d.name, **outcome.summary()} for outcome in outcomes]
    if len(each) == 1:
        return outcomes[0].summary() | {"notes": recording.notes + outcomes[0].notes}
    worst = min(each, key=lambda summary: (summary["passed"], summary["device_db"]))
    digest = sha256(np.concatenate([outcome.e for outcome in outcomes]))
    notes = [f"{summary['name']}: {note}" for summary in each for note in summary["notes"]]
    return worst | {"sha256": digest, "notes": recording.notes + notes, "signals": each}
