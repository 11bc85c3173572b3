"""Finds the length, delay and settings at which each filter does best on a recording."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ..models.choices import QUICKEST_LEARNER
from ..models.model import filter_models, path_models
from ..models.spec import FilterSpec
from .path import PathEstimate
from .stage import Stage
from .trial import Trial, Trials, ranked

_SHORT = 8  # taps
_NOTICEABLE_DB = 0.2
_HOPELESS_DB = 3  # what the quickest learner loses by a delay that no other filter need try
_WORTH_SUPPRESSING_DB = 3  # below it, the echo that is left is hardly above d's steady floor
_SAMPLES_A_TAP = 16  # a filter cannot be judged on fewer


def delay_for(spec: FilterSpec, path: PathEstimate) -> int:
    return path.best_delay(path_models()[spec.name]({"taps": spec.taps}).onset_taps)


def _speed(stage: Stage) -> float:
    spec = stage.spec
    return filter_models()[spec.name]({"taps": spec.taps, **spec.settings}).speed.step


def _is_past_the_peak(stage: Stage, start: Trial, tried: Trial) -> bool:
    """Whether its speed is further the way in which these two show the score to fall."""
    worse, better = sorted([start, tried], key=lambda trial: trial.score)
    speeds = _speed(better.stage), _speed(worse.stage), _speed(stage)
    in_order = speeds[0] < speeds[1] < speeds[2] or speeds[0] > speeds[1] > speeds[2]
    return in_order and better.score - worse.score > _NOTICEABLE_DB


@dataclass(frozen=True)
class Search:
    trials: Trials
    delay: int | None = None  # if the user gave one
    bare: bool = False
    affordable: Callable[[FilterSpec], bool] = lambda spec: True

    @property
    def _path(self) -> PathEstimate:
        return self.trials.path

    def explains(self, best: Trial) -> bool:
        return self._path.found or best.score > _NOTICEABLE_DB

    def _best(self, stages: Iterable[Stage], *others: Trial) -> Trial | None:
        fitting = (s for s in stages if self.affordable(s.spec))
        return next(iter(ranked([*others, *map(self.trials.with_room, fitting)])), None)

    def _sized(self, spec: FilterSpec, taps: int) -> Stage:
        spec = replace(spec, taps=taps)
        return Stage.of(spec, delay_for(spec, self._path) if self.delay is None else self.delay)

    def _lengths(self, spec: FilterSpec) -> list[int]:
        """Powers of two, and the longest that fits the budget."""
        family = path_models()[spec.name]
        longest = min(family.setting("taps").high, max(self.trials.samples // _SAMPLES_A_TAP, 2))

        def fits(taps: int) -> bool:
            return self.affordable(self._sized(spec, taps).spec)

        lengths = [n for n in family.lengths if n <= longest and fits(n)]
        if lengths and 2 * lengths[-1] <= longest:
            beyond = range(lengths[-1] * 5 // 4, 2 * lengths[-1], max(lengths[-1] // 16, 1))
            lengths += [n for n in beyond if n > 2 and fits(n)][-1:]
        return lengths

    def _best_length(self, spec: FilterSpec, starts: Iterable[int]) -> Trial | None:
        """Climbs from the best of a few lengths. One doubling may add only taps that the path's
        estimate has misplaced, so the quickest learner looks two ahead."""
        ahead = 2 if spec.name == QUICKEST_LEARNER else 1
        if not (lengths := self._lengths(spec)):
            return None
        nearest = {min(lengths, key=lambda n: abs(n - start)) for start in starts}
        best = self._best(self._sized(spec, taps) for taps in sorted(nearest))
        seen = set()
        while best and best.stage.spec.taps not in seen:
            seen.add(best.stage.spec.taps)
            at = lengths.index(best.stage.spec.taps)
            around = [n for n in lengths[max(at - 1, 0) : at + 1 + ahead] if n not in seen]
            best = self._best((self._sized(best.stage.spec, n) for n in around), best)
        return best

    def _needs_a_delay(self, guide: Trial, taps: int) -> bool:
        """Whether the quickest learner, with at least as many taps, is hopeless without one."""
        if taps > guide.stage.spec.taps:
            return False
        undelayed = self.trials.with_room(Stage.of(guide.stage.spec, 0))
        return guide.score - undelayed.score > _HOPELESS_DB

    def _best_delay(self, best: Trial, guide: Trial | None) -> Trial:
        if self.delay is not None:
            return best
        spec = best.stage.spec
        if not self._path.found:
            delays = [-spec.taps // 4]
        else:
            delays = [] if guide and self._needs_a_delay(guide, spec.taps) else [0]
            delays.append(self._path.peak - max(spec.taps // 8, 1))
        return self._best((Stage.of(spec, delay) for delay in delays), best) or best

    def _best_variation(self, start: Trial) -> Trial:
        """The nearest in speed goes first, since it may show that another is no use."""
        spec = start.stage.spec
        variations = filter_models()[spec.name]({"taps": spec.taps}).variations()
        stages = [start.stage.varied(**settings) for settings in variations]
        stages.sort(key=lambda stage: abs(math.log(_speed(stage) / _speed(start.stage))))
        done: list[Trial] = []
        for stage in stages:
            is_useless = any(_is_past_the_peak(stage, start, trial) for trial in done)
            if self.affordable(stage.spec) and not is_useless:
                done.append(self.trials.with_room(stage))
        return ranked([start, *done])[0]

    def _guide(self, spec: FilterSpec) -> Trial | None:
        """The quickest learner, from the length that the path suggests and from a short one."""
        suggested = self._path.taps_needed() if self._path.found else 4 * _SHORT
        best = self._best_length(spec, [_SHORT, suggested])
        if best is None or self.delay is not None:
            return best
        short = replace(spec, taps=min(self._lengths(spec)[-1], _SHORT))
        return self._best([Stage(short)], best)  # a tone's correlation has peaks at any lag

    def _best_alone(self, name: str, guide: Trial | None) -> Trial | None:
        """Of a family that needs no Canceller. It is for long paths, and for calls.

        Suppressing would hide a wrong length, so it is tried last. And only a call shows when
        there is nothing wanted for it to eat.
        """
        family = path_models()[name]
        is_call = self.trials.far_end is not None
        is_long = guide is not None and 2 * guide.stage.spec.taps >= family.lengths[0]
        if self.bare or not (is_call or (is_long and self._path.found)):
            return None
        linear = FilterSpec(name, 1, family.linear_settings)
        best = self._best_length(linear, [family.usual_taps // 2])
        if best is None or not is_call:
            return best
        suppressing = self.trials.of(best.stage.with_settings({}))
        return suppressing if suppressing.score > best.score + _WORTH_SUPPRESSING_DB else best

    def best_of(self, name: str, thorough: bool = False) -> Trial | None:
        """None if no length will do. A `thorough` search tries other steps too."""
        spec = FilterSpec(QUICKEST_LEARNER, 1, canceller=not self.bare)
        best = guide = self._guide(spec)
        if name not in filter_models():
            return self._best_alone(name, guide)
        if name != QUICKEST_LEARNER:
            taps = guide.stage.spec.taps if guide else _SHORT
            if taps > filter_models()[name].setting("taps").high and not thorough:
                return None
            best = self._best_length(replace(spec, name=name), [taps])
        if best is None:
            return None
        best = self._best_delay(best, guide)
        return self._best_variation(best) if thorough else best
