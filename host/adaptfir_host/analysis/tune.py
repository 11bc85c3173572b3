"""Searches for the filter, length, delay and step that suit a recording.

The search sees only the first half. Finalists then run on the whole, and are ranked on the second
half. A fast filter lowers its error by chasing the wanted signal, which weights from a moment ago
cannot do: so a score is the worse of the filter's own error and the error of its earlier weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..device.device import Device
from ..errors import InputError
from ..models.choices import QUICKEST_LEARNER
from ..models.model import filter_models
from ..models.spec import FilterSpec
from ..recordings import Recording
from ..vectors import Floats, cancelled_db, decibels, variance
from .costs import Cost, is_measured, pico_cost
from .path import PathEstimate, device_vectors

_LENGTHS = (4, 8, 16, 32, 64, 128, 256, 512, 1024)
_MOST_SEARCH_SAMPLES = 80_000
_LEAST_SAMPLES = 256
_AS_GOOD_DB = 0.2  # within this, the cheaper filter wins


@dataclass(frozen=True)
class Trial:
    spec: FilterSpec
    device_db: float  # as `run` reports it
    held_db: float  # with weights from a moment earlier
    cost: Cost

    @property
    def score(self) -> float:
        return min(self.device_db, self.held_db)

    def summary(self, rate: float | None) -> dict[str, Any]:
        return {
            "filter": self.spec.code(),
            "score_db": round(self.score, 2),
            "device_db": round(self.device_db, 2),
            **self.cost._asdict(),
            "load": self.cost.load(rate) if rate else None,
        }


def _try(device: Device, recording: Recording, spec: FilterSpec) -> Trial:
    x, d = device_vectors(recording, spec, spec.delay)
    count = len(recording.d.samples)
    late = len(d) - count
    device.create(spec)
    edges = np.linspace(
        count // 2, count, int(np.clip(count // max(4 * spec.taps, 512), 2, 48)) + 1
    ).astype(int)
    errors = [device.process(x[: edges[0] + late], d[: edges[0] + late])[late:]]
    padding = spec.taps + abs(spec.delay)
    padded = np.pad(x, padding)
    held_energy = 0.0
    for start, end in pairwise(edges):
        weights = device.weights * 2 ** spec.settings.get("shift", 0)
        errors.append(device.process(x[start + late : end + late], d[start + late : end + late]))
        seen = padded[padding + start - spec.delay - spec.taps + 1 : padding + end - spec.delay]
        held: Floats = d[start:end] - np.convolve(seen, weights, "valid")
        held_energy += variance(held) * (end - start)
    held_db = decibels(variance(d[edges[0] : count]) + 1 / 12) - decibels(
        held_energy / (count - edges[0]) + 1 / 12
    )
    return Trial(
        spec, cancelled_db(d[:count], np.concatenate(errors)), float(held_db), pico_cost(spec)
    )


def _ranked(trials: list[Trial]) -> list[Trial]:
    ranking, left = [], list(trials)
    while left:
        top = max(trial.score for trial in left)
        ranking.append(
            min((t for t in left if t.score >= top - _AS_GOOD_DB), key=lambda t: (t.cost, -t.score))
        )
        left.remove(ranking[-1])
    return ranking


def tune(
    device: Device,
    recording: Recording,
    affordable: Callable[[Cost], bool],
    progress: Callable[[int, int], object],
) -> list[Trial]:
    """The best of each filter, best first."""
    assert recording.x
    total = len(recording.d.samples)
    if total < _LEAST_SAMPLES:
        raise InputError(
            f"tuning needs at least {_LEAST_SAMPLES} samples, and {recording.name} has {total}"
        )
    part = slice(max(total // 2 - _MOST_SEARCH_SAMPLES, 0), total // 2)
    x, d = (
        replace(channel, samples=channel.samples[part]) for channel in (recording.x, recording.d)
    )
    seen = replace(recording, x=x, d=d)
    path = PathEstimate.of(x.samples, d.samples)
    filters = {name: model for name, model in filter_models().items() if is_measured(name)}
    expected = 64 * len(d.samples) + len(filters) * total

    def best(specs: list[FilterSpec], *others: Trial) -> list[Trial]:
        trials = list(others)
        for spec in specs:
            if affordable(pico_cost(spec)):
                trials.append(_try(device, seen, spec))
                progress(len(d.samples), expected)
        return _ranked(trials)[:1]

    def sized(name: str, lengths: list[int]) -> list[FilterSpec]:
        return [FilterSpec(name, taps, {}, True, path.best_delay(taps)) for taps in lengths]

    lengths = [taps for taps in _LENGTHS if 8 * taps <= len(d.samples)]
    guide = best(sized(QUICKEST_LEARNER, lengths))
    finalists = []
    for name, family in filters.items():
        fitting = [
            s.taps
            for s in sized(name, [n for n in lengths if n <= family.setting("taps").high])
            if affordable(pico_cost(s))
        ]
        near = [taps for taps in fitting if not guide or taps <= 2 * guide[0].spec.taps][-3:]
        leaders = guide if name == QUICKEST_LEARNER else best(sized(name, near))
        for leader in leaders:
            undelayed = [replace(leader.spec, delay=0)] if leader.spec.delay else []
            choices = family({"taps": leader.spec.taps}).variations()
            varied = [replace(leader.spec, settings=choice) for choice in choices]
            finalists += best(undelayed + varied, leader)
    if not finalists:
        costs = [pico_cost(FilterSpec(name, _LENGTHS[0], canceller=True)) for name in filters]
        cycles, ram_bytes = map(min, zip(*costs, strict=True))
        raise InputError(
            f"no filter fits the budget; the smallest take about {ram_bytes / 1000:.1f} kB and"
            f" {cycles} cycles a sample"
        )
    results = []
    for finalist in finalists:
        results.append(_try(device, recording, finalist.spec))
        progress(total, expected)
    return _ranked(results)
