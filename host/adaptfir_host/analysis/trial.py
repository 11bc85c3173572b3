"""Scores a filter, in floats, by how much it removes of what its user wants removed.

A plain drop in power misleads twice. Double talk swamps it; so the score is the mean of each
frame's decibels, in which a loud voice counts for no more than a quiet echo. And a fast filter
lowers its error by chasing the wanted signal, which its earlier weights cannot do; so the score is
the worse of the filter's own and that of the weights it had a frame before.

A call's path moves, and following it is no chasing. Its score is the drop while only the far end
talks, when there is nothing to chase.
"""

from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from ..judge.curves import free_run
from ..models.model import Model
from ..models.spec import FilterSpec
from ..vectors import Floats, Samples, decibels, quantise
from .costs import Cost, pico_cost
from .far_end import FarEnd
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


def try_stage(stage: Stage, x: Samples, d: Samples, far_end: FarEnd | None) -> Trial:
    model = stage.spec.model
    reference, late = model.reference(), stage.latency
    fed = [vector.astype(np.float64) for vector in stage.vectors(x, d)]
    reference.process(*(vector[:late] for vector in fed))
    fed = [vector[late:] for vector in fed]
    if far_end:
        score = far_end.score_db(d, reference.process(*fed))
    else:
        score = _held_score(model, reference, fed, moved(x, stage.delay).astype(float), d)
    return Trial(stage, score, model.is_at_limit(model.weights_of(reference)))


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
