"""Scores a filter, in floats, by how much it removes of what its user wants removed.

A plain drop in power misleads twice. Double talk swamps it; so the score is the mean of each
frame's decibels, in which a loud voice counts for no more than a quiet echo. And a fast filter
lowers its error by chasing the wanted signal, which its earlier weights cannot do; so the score is
the worse of the filter's own and that of the weights it had a frame before.

A call's path moves, and following it is no chasing. Its score is the drop while only the far end
talks, when there is nothing to chase.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from ..judge.curves import free_run
from ..models.model import Model, filter_models
from ..models.spec import FilterSpec
from ..vectors import Floats, Samples, decibels, quantise
from .costs import Cost, pico_cost
from .far_end import FarEnd
from .path import PathEstimate, loudest_stretch
from .stage import Stage, moved

_FRAME = 256
_LEAST_FRAMES = 16
_SETTLING_SHARE = 1 / 4
_AS_GOOD_DB, _AS_GOOD_SHARE = 0.2, 0.02


@dataclass(frozen=True)
class Trial:
    stage: Stage
    score: float  # dB
    at_limit: bool  # whether a weight has stopped at the end of its range

    @property
    def cost(self) -> Cost:
        return pico_cost(self.stage.spec)

    @property
    def is_delayed(self) -> bool:
        return bool(self.stage.delay)


class _Scored(Protocol):
    @property
    def score(self) -> float: ...
    @property
    def cost(self) -> Cost: ...
    @property
    def is_delayed(self) -> bool: ...


_Ranked = TypeVar("_Ranked", bound=_Scored)


def run_in_floats(spec: FilterSpec, x: Samples, d: Samples) -> Samples:
    return quantise(free_run(spec.model.reference(), (x, d)))


def _score(d: Floats, e: Floats, frame: int) -> float:
    count = len(d) // frame
    before, after = (
        v[: count * frame].reshape(count, frame)[round(count * _SETTLING_SHARE) :].var(axis=1) + 1
        for v in (d, e)
    )
    return float(np.mean(decibels(before / after)))


def _held_score(model: Model, reference: Any, fed: list[Floats], seen: Floats, d: Samples) -> float:
    """`seen` is x as it reaches the taps."""
    frame = max(min(_FRAME, len(d) // _LEAST_FRAMES), 2)
    earlier = model.used_weights(reference)
    seen = np.pad(seen, (len(earlier) - 1, 0))
    e, held = np.empty(len(d)), d.astype(np.float64)
    for start in range(0, len(d), frame):
        span = slice(start, start + frame)
        held[span] -= np.convolve(seen[start : span.stop + len(earlier) - 1], earlier, "valid")
        earlier = model.used_weights(reference)
        e[span] = reference.process(*(vector[span] for vector in fed))
    return min(_score(d, e, frame), _score(d, held, frame))


def _try_stage(stage: Stage, x: Samples, d: Samples, far_end: FarEnd | None) -> Trial:
    model = stage.spec.model
    reference, late = model.reference(), stage.latency
    fed = [vector.astype(np.float64) for vector in stage.vectors(x, d)]
    reference.process(*(vector[:late] for vector in fed))
    fed = [vector[late:] for vector in fed]
    if far_end:
        score = far_end.score_db(d, reference.process(*(vector[: far_end.end] for vector in fed)))
    else:
        score = _held_score(model, reference, fed, moved(x, stage.delay).astype(float), d)
    return Trial(stage, score, model.is_at_limit(model.weights_of(reference)))


class Trials:
    """Tries filters on the part of x and d where x is loudest, each at most once."""

    def __init__(
        self,
        x: Samples,
        d: Samples,
        rate: float | None,
        most_samples: int,
        tried: Callable[[], object],
    ) -> None:
        self.path = PathEstimate.of(x, d)
        span = loudest_stretch(x, most_samples)
        self._x, self._d = x[span], d[span]
        self.samples = len(self._d)
        self._rate = rate
        self._tried = tried
        self._done: dict[tuple[str, int], Trial] = {}

    @functools.cached_property
    def far_end(self) -> FarEnd | None:
        """None unless it is a call."""
        return FarEnd.of(self._x, self._d, self.path.peak, self._rate) if self.path.found else None

    def of(self, stage: Stage) -> Trial:
        key = stage.spec.code(), stage.delay
        if key not in self._done:
            self._done[key] = _try_stage(stage, self._x, self._d, self.far_end)
            self._tried()
        return self._done[key]

    def with_room(self, stage: Stage) -> Trial:
        """Raises `shift` while the weights stop at their limit, and that helps."""
        best, shift = self.of(stage), stage.spec.settings.get("shift", 0)
        while best.at_limit and shift < filter_models()[stage.spec.name].setting("shift").high:
            shift += 1
            if (wider := self.of(stage.varied(shift=shift))).score <= best.score:
                break
            best = wider
        return best


def ranked(trials: list[_Ranked]) -> list[_Ranked]:
    """Among those as good as the best, the cheaper comes first, and then one with no delay."""
    ranking, left = [], list(trials)
    while left:
        top = max(trial.score for trial in left)
        good = top - min(_AS_GOOD_DB, _AS_GOOD_SHARE * abs(top))
        at = min(
            (at for at, trial in enumerate(left) if trial.score >= good),
            key=lambda at: (left[at].cost.cycles, left[at].is_delayed, -left[at].score),
        )
        ranking.append(left.pop(at))
    return ranking
