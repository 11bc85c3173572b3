"""Turns what a user asked of `run` into jobs, choosing from the recording what was left open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..analysis.front_end import FrontEnd
from ..analysis.path import MOST_DELAY, PathEstimate
from ..analysis.search import Search, delay_for
from ..analysis.stage import Stage
from ..analysis.trial import Trials, ranked, run_in_floats
from ..errors import InputError
from ..models.choices import CHOSEN_FROM, DEFAULT_FILTER
from ..models.hum import alias_hz
from ..models.model import PathModel, filter_models, path_models
from ..models.own import OwnBlock
from ..models.spec import FilterSpec, filter_name
from ..recordings import Recording
from . import remarks
from .job import Job, Link

_MOST_SEARCH_SAMPLES = 2**17


def _lag(delay: str) -> int | None:
    """None asks for it to be found."""
    try:
        return None if delay == "auto" else int(delay)
    except ValueError:
        raise InputError(
            f"--delay takes a whole number of samples or auto, not {delay!r}"
        ) from None


@dataclass(frozen=True)
class Request:
    """What --filter, --taps, --delay, --set and --bare ask for."""

    spec: FilterSpec | None = None  # None leaves it to be chosen
    delay: int | None = None  # None leaves it to be found
    bare: bool = False

    @classmethod
    def of(
        cls,
        name: str | None,
        taps: int | None,
        delay: str | None,
        settings: Mapping[str, Any],
        bare: bool,
    ) -> "Request":
        if not (name or taps is not None or settings):
            return cls(None, _lag(delay or "auto"), bare)
        name = filter_name(name or DEFAULT_FILTER)
        family = path_models().get(name, PathModel)
        length = family.usual_taps if taps is None else taps
        can_be_wrapped = name in filter_models()
        spec = FilterSpec(name, length, settings, canceller=can_be_wrapped and not bare)
        if spec.model.stride > 1:
            raise InputError("to lower the rate, give --decimate N")
        if name not in path_models():
            if delay or taps is not None or bare:
                raise InputError(
                    f"{name} learns no path from x to d, so it takes no --delay, --taps or --bare"
                )
            return cls(spec, 0)
        if bare and not can_be_wrapped:
            raise InputError(f"--bare leaves out Canceller, which {name} never has")
        if "delay" not in settings:
            return cls(spec, _lag(delay) if delay else family.usual_delay, bare)
        if delay:
            raise InputError("the delay is given twice")
        # Chains and advice change the delay, so it cannot stay among the settings.
        others = {key: value for key, value in settings.items() if key != "delay"}
        return cls(replace(spec, settings=others), int(settings["delay"]))


def _chosen(search: Search) -> tuple[Stage, list[str]]:
    """And the notes that tell of it."""
    best = ranked([trial for name in CHOSEN_FROM if (trial := search.best_of(name))])[0]
    notes = [remarks.choice(best.stage)]
    return best.stage, notes if search.explains(best) else [*notes, remarks.UNRELATED]


def _as_asked(spec: FilterSpec, delay: int | None, path: PathEstimate) -> tuple[Stage, list[str]]:
    if delay is not None:
        return Stage.of(spec, delay), []
    delay = delay_for(spec, path)
    return Stage.of(spec, delay), [remarks.found_delay(path, delay)]


def plan_cancelling(job: Job, request: Request, tried: Callable[[], object]) -> Job:
    """Each reference's filter works on what the one before it left."""
    xs, left = job.recording.xs, job.steady_d()
    if request.spec and request.spec.name not in path_models():
        return replace(job, links=[Link(Stage(request.spec), next(iter(xs), None))])
    if not xs:
        return job  # the front end alone
    if request.delay and abs(request.delay) > min(MOST_DELAY, len(left) - 1):
        raise InputError(
            f"--delay must be within {MOST_DELAY} samples either way, and shorter than"
            " the recording"
        )
    notes: list[str] = []
    if job.d_is_a_reference and not request.delay:  # with a delay, it is a predictor
        if not request.spec:
            raise InputError(remarks.SAME_SIGNAL)
        notes.append(remarks.SAME_SIGNAL)
    links: list[Link] = []
    for x in xs:
        samples = job.front.filtered(x.samples)
        trials = Trials(samples, left, job.rate, _MOST_SEARCH_SAMPLES, tried)
        if request.spec:
            stage, found = _as_asked(request.spec, request.delay, trials.path)
        else:
            stage, found = _chosen(Search(trials, request.delay, request.bare))
        if not np.ptp(job.d.samples):
            found = ["d never changes, so there is nothing to cancel."]
        elif not np.ptp(x.samples):
            found = ["x never changes, so there is nothing to cancel with."]
        found += remarks.drift(samples, left, trials.path)
        notes += [f"{x.name}: {note}" if xs[1:] else note for note in found]
        links.append(Link(stage, x, trials if request.spec and not xs[1:] else None))
        if x is not xs[-1]:
            left = stage.output(run_in_floats, samples, left)
    lag = trials.path.peak if trials.path.found and not xs[1:] else None
    return replace(job, links=links, notes=notes, lag=lag)


def plan_own(job: Job, block: OwnBlock) -> Job:
    if job.recording.xs[1:]:
        raise InputError("a block of your own takes one --x")
    return replace(job, own=block)


def hum_spec(mains_hz: float, rate: float, **settings: Any) -> FilterSpec:
    """The firmware takes whole numbers, and its lock makes up the difference."""
    if {"mains_hz", "rate_hz"} & set(settings):
        raise InputError("--hum and --rate give mains_hz and rate_hz")
    if not 10 <= mains_hz <= 1000:
        raise InputError(f"--hum takes the mains frequency, from 10 to 1000 Hz, not {mains_hz:g}")
    return FilterSpec.hum(round(mains_hz * round(rate) / rate), round(rate), **settings)


def hum_rate(job: Job, mains_hz: float) -> float:
    if job.rate is None:
        raise InputError(
            f"--hum needs the sample rate, which {job.recording.name} does not state; give --rate"
        )
    if alias_hz(mains_hz, job.rate * job.front.factor) > job.rate / 2:
        raise InputError(
            f"--decimate {job.front.factor} already removes what is above {job.rate / 2:g} Hz, and"
            f" so hum at {mains_hz:g} Hz; leave out --hum"
        )
    return job.rate


def plan_hum(job: Job, mains_hz: float, settings: Mapping[str, Any]) -> Job:
    from ..analysis.lines import HumLines

    rate = hum_rate(job, mains_hz)
    spec = hum_spec(mains_hz, rate, **settings)
    lines = HumLines.of(job.steady_d(), mains_hz, rate, job.front.factor)
    if settings or not lines.harmonics:
        return replace(job, links=[Link(Stage(spec))], hum=lines)
    harmonics = lines.as_setting(rate)
    spec = hum_spec(mains_hz, rate, harmonics=harmonics)
    return replace(job, links=[Link(Stage(spec))], hum=lines, notes=[remarks.harmonics(harmonics)])


def plan_notch(job: Job, enhance: bool, settings: Mapping[str, Any]) -> Job:
    from ..analysis.whistles import best_frame

    chosen, notes = dict(settings) | ({"enhance": True} if enhance else {}), []
    if not settings and (frame := best_frame(job.steady_d())):
        chosen["frame"] = frame
        notes.append(f"From the recording it chose --set frame={frame}.")
    return replace(job, links=[Link(Stage(FilterSpec("notch", 1, chosen)))], notes=notes)


def blank_jobs(recording: Recording, band: str | None, factor: int | None) -> list[Job]:
    """One for each signal to clean, with its front end and nothing else yet."""
    front = FrontEnd.of(band, factor, recording.rate)
    if (count := len(recording.ds[0].samples)) < 2 * front.factor:
        raise InputError(f"--decimate {factor} leaves fewer than two of the {count} samples")
    return [Job(recording, d, front) for d in recording.ds]
