"""Turns what a user asked of `run` into jobs, choosing from the recording what was left open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..analysis.path import MOST_DELAY, PathEstimate
from ..analysis.search import Limits, Search
from ..analysis.stage import Stage
from ..analysis.trial import float_output, ranked
from ..errors import InputError
from ..models.choices import CHOSEN_FROM
from ..models.model import filter_models
from ..models.own import OwnBlock
from ..models.spec import FilterSpec
from ..recordings import Recording
from ..recordings.scaling import Channel
from ..vectors import Samples
from . import remarks
from .job import Job, Link


@dataclass(frozen=True)
class Request:
    """For a filter with a reference."""

    spec: FilterSpec | None  # None leaves it to be chosen
    delay: int | None  # None leaves it to be found
    bare: bool = False
    tried: Callable[[], object] = field(default=lambda: None)  # told of each trial


def refuse_same_signal(recording: Recording, d: Channel) -> None:
    if np.ptp(d.values) and any(np.array_equal(x.values, d.values) for x in recording.xs):
        raise InputError(remarks.SAME_SIGNAL)


def _chosen(search: Search, notes: list[str]) -> Stage:
    best = ranked([trial for name in CHOSEN_FROM if (trial := search.best_of(name))])[0]
    notes.append(remarks.choice(best.stage))
    if not search.explains(best):
        notes.append(remarks.UNRELATED)
    return best.stage


def _as_asked(request: Request, path: PathEstimate, notes: list[str]) -> Stage:
    assert request.spec
    if request.delay is not None:
        return Stage.of(request.spec, request.delay)
    delay = path.best_delay(request.spec.taps)
    notes.append(remarks.found_delay(path, delay))
    return Stage.of(request.spec, delay)


def plan_cancelling(recording: Recording, d: Channel, request: Request) -> Job:
    """Each reference's filter works on what the one before it left."""
    if request.spec and request.spec.name not in filter_models():
        return Job(recording, d, [Link(Stage(request.spec), next(iter(recording.xs), None))], [])
    if request.delay and abs(request.delay) > min(MOST_DELAY, len(d.samples) - 1):
        raise InputError(
            f"--delay must be within {MOST_DELAY} samples either way, and shorter than"
            " the recording"
        )
    notes: list[str] = []
    try:
        refuse_same_signal(recording, d)
    except InputError as same:
        if not (request.spec or request.delay):
            raise
        notes += [] if request.delay else [str(same)]
    links: list[Link] = []
    left: Samples = d.samples
    for x in recording.xs:
        if links and links[-1].x:
            left = float_output(links[-1].stage, links[-1].x.samples, left)
        limits = Limits(request.delay, request.bare)
        search = Search(x.samples, left, recording.rate, limits, request.tried)
        found: list[str] = []
        stage = _as_asked(request, search.path, found) if request.spec else _chosen(search, found)
        if not np.ptp(x.samples):
            found = ["x never changes, so there is nothing to cancel with."]
        found += remarks.drift(x.samples, left, search.path)
        notes += [f"{x.name}: {note}" if recording.xs[1:] else note for note in found]
        links.append(Link(stage, x, search if request.spec and not recording.xs[1:] else None))
    lag = search.path.peak if search.path.found else None
    return Job(recording, d, links, notes, lag=lag if len(links) == 1 else None)


def plan_own(recording: Recording, d: Channel, block: OwnBlock) -> Job:
    if recording.xs[1:]:
        raise InputError("a block of your own takes one --x")
    return Job(recording, d, [], [], own=block)


def hum_spec(mains_hz: float, rate: float, **settings: Any) -> FilterSpec:
    """The firmware takes whole numbers, and its lock makes up the difference."""
    return FilterSpec.hum(round(mains_hz * round(rate) / rate), round(rate), **settings)


def check_hum(recording: Recording, mains_hz: float) -> float:
    """Returns the sample rate."""
    if not 10 <= mains_hz <= 1000:
        raise InputError(f"--hum takes the mains frequency, from 10 to 1000 Hz, not {mains_hz:g}")
    if recording.rate is None:
        raise InputError(
            f"--hum needs the sample rate, which {recording.name} does not state; give --rate"
        )
    hum_spec(mains_hz, recording.rate)
    return recording.rate


def plan_hum(recording: Recording, d: Channel, mains_hz: float, settings: Mapping[str, Any]) -> Job:
    from ..analysis.lines import HumLines

    rate = check_hum(recording, mains_hz)
    if {"mains_hz", "rate_hz"} & set(settings):
        raise InputError("--hum and --rate give mains_hz and rate_hz")
    job = Job(recording, d, [Link(Stage(hum_spec(mains_hz, rate, **settings)))], [])
    lines = HumLines.of(job.steady_d(), mains_hz, rate)
    if settings or not lines.harmonics:
        return replace(job, hum=lines)
    harmonics = lines.as_setting(rate)
    spec = hum_spec(mains_hz, rate, harmonics=harmonics)
    return replace(job, links=[Link(Stage(spec))], hum=lines, notes=[remarks.harmonics(harmonics)])


def plan_notch(recording: Recording, d: Channel, enhance: bool, settings: Mapping[str, Any]) -> Job:
    from ..analysis.whistles import best_frame

    job = Job(recording, d, [], [])
    chosen = dict(settings) | ({"enhance": True} if enhance else {})
    if not settings and (frame := best_frame(job.steady_d())):
        chosen["frame"] = frame
        job.notes.append(f"From the recording it chose --set frame={frame}.")
    return replace(job, links=[Link(Stage(FilterSpec("notch", 1, chosen)))])
