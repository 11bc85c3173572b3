"""Finds the length, delay and settings at which each filter does best on a recording."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ..models.choices import QUICKEST_LEARNER
from ..models.model import filter_models, path_models
from ..models.spec import FilterSpec
from ..vectors import Samples
from .far_end import FarEnd
from .path import PathEstimate, loudest_stretch
from .stage import Stage
from .trial import Trial, ranked, try_stage

_SHORT = 8
_NOTICEABLE_DB = 0.2
_WORTH_SUPPRESSING_DB = 3  # below it, the echo that is left is hardly above d's steady floor
_SAMPLES_A_TAP = 16  # a filter cannot be judged on fewer


@dataclass(frozen=True)
class Limits:
    delay: int | None = None  # if the user gave one
    bare: bool = False
    affordable: Callable[[FilterSpec], bool] = lambda spec: True
    most_samples: int = 2**17


def delay_for(spec: FilterSpec, path: PathEstimate) -> int:
    return path.best_delay(path_models()[spec.name]({"taps": spec.taps}).onset_taps)


class Search:
    def __init__(
        self,
        x: Samples,
        d: Samples,
        rate: float | None,
        limits: Limits,
        tried: Callable[[], object] = lambda: None,
    ) -> None:
        self.path = PathEstimate.of(x, d)
        span = loudest_stretch(x, limits.most_samples)
        self._x, self._d = x[span], d[span]
        self._rate = rate
        self._limits = limits
        self._tried = tried
        self._trials: dict[tuple[str, int], Trial] = {}

    @functools.cached_property
    def _far_end(self) -> FarEnd | None:
        return FarEnd.of(self._x, self._d, self.path.peak, self._rate) if self.path.found else None

    def explains(self, best: Trial) -> bool:
        return self.path.found or best.score > _NOTICEABLE_DB

    def trial(self, stage: Stage) -> Trial:
        key = stage.spec.code(), stage.delay
        if key not in self._trials:
            self._trials[key] = try_stage(stage, self._x, self._d, self._far_end)
            self._tried()
        return self._trials[key]

    def with_room(self, stage: Stage) -> Trial:
        """Raises `shift` while the weights stop at their limit, and that helps."""
        best = self.trial(stage)
        if not best.at_limit:
            return best
        shifts = filter_models()[stage.spec.name].setting("shift")
        for shift in range(stage.spec.settings.get("shift", 0) + 1, shifts.high + 1):
            if not best.at_limit:
                break
            if (wider := self.trial(stage.varied(shift=shift))).score <= best.score:
                break
            best = wider
        return best

    def _best(self, stages: Iterable[Stage], *others: Trial) -> Trial | None:
        fitting = (s for s in stages if self._limits.affordable(s.spec))
        return next(iter(ranked([*others, *map(self.with_room, fitting)])), None)

    def _sized(self, spec: FilterSpec, taps: int) -> Stage:
        spec, delay = replace(spec, taps=taps), self._limits.delay
        return Stage.of(spec, delay_for(spec, self.path) if delay is None else delay)

    def _lengths(self, spec: FilterSpec) -> list[int]:
        """Powers of two, and the longest that fits the budget."""
        family = path_models()[spec.name]
        longest = min(family.setting("taps").high, max(len(self._d) // _SAMPLES_A_TAP, 2))
        fits = self._limits.affordable
        lengths = [n for n in family.lengths if n <= longest and fits(self._sized(spec, n).spec)]
        if lengths and 2 * lengths[-1] <= longest:
            beyond = range(lengths[-1] * 5 // 4, 2 * lengths[-1], max(lengths[-1] // 16, 1))
            lengths += [n for n in beyond if n > 2 and fits(self._sized(spec, n).spec)][-1:]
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

    def _best_delay(self, best: Trial) -> Trial:
        if self._limits.delay is not None:
            return best
        spec = best.stage.spec
        delays = (
            [0, self.path.peak - max(spec.taps // 8, 1)] if self.path.found else [-spec.taps // 4]
        )
        return self._best((Stage.of(spec, delay) for delay in delays), best) or best

    def _guide(self, spec: FilterSpec) -> Trial | None:
        """The quickest learner, from the length that the path suggests and from a short one."""
        suggested = self.path.taps_needed() if self.path.found else 4 * _SHORT
        best = self._best_length(spec, [_SHORT, suggested])
        if best is None or self._limits.delay is not None:
            return best
        short = replace(spec, taps=min(self._lengths(spec)[-1], _SHORT))
        return self._best([Stage(short)], best)  # a tone's correlation has peaks at any lag

    def _best_alone(self, name: str, guide: Trial | None) -> Trial | None:
        """Of a family that needs no Canceller. It is for long paths, and for calls.

        Suppressing would hide a wrong length, so it is tried last. And only a call shows when
        there is nothing wanted for it to eat.
        """
        family = path_models()[name]
        is_long = guide and 2 * guide.stage.spec.taps >= family.lengths[0]
        if self._limits.bare or not (self._far_end or (is_long and self.path.found)):
            return None
        linear = FilterSpec(name, 1, family.linear_settings)
        best = self._best_length(linear, [family.usual_taps // 2])
        if best is None or not self._far_end:
            return best
        suppressing = self.trial(replace(best.stage, spec=replace(best.stage.spec, settings={})))
        return suppressing if suppressing.score > best.score + _WORTH_SUPPRESSING_DB else best

    def best_of(self, name: str, thorough: bool = False) -> Trial | None:
        """None if no length will do. A `thorough` search tries other steps too."""
        family = path_models()[name]
        spec = FilterSpec(QUICKEST_LEARNER, 1, canceller=not self._limits.bare)
        best = self._guide(spec)
        if name not in filter_models():
            return self._best_alone(name, best)
        if name != QUICKEST_LEARNER:
            taps = best.stage.spec.taps if best else _SHORT
            if taps > family.setting("taps").high and not thorough:
                return None
            best = self._best_length(replace(spec, name=name), [taps])
        if best is None:
            return None
        best = self._best_delay(best)
        variations = family({"taps": best.stage.spec.taps}).variations() if thorough else []
        return self._best((best.stage.varied(**settings) for settings in variations), best)
