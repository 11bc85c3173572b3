"""`tune`: the best of each filter within a budget, ranked, and then run on the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..analysis.costs import Cost, is_measured, pico_cost
from ..analysis.search import Limits, Search
from ..analysis.stage import Stage
from ..analysis.trial import Trial, float_output, ranked
from ..device.device import Device
from ..errors import InputError
from ..models.choices import QUICKEST_LEARNER
from ..models.model import filter_models
from ..models.spec import FilterSpec
from ..recordings import Recording
from ..recordings.scaling import Channel
from ..vectors import cancelled_db
from . import remarks
from .board_code import board_lines
from .job import Job, Link
from .planning import check_hum, hum_spec, refuse_same_signal

_LEAST_SAMPLES = 256
_MOST_SEARCH_SAMPLES = 2**18
_SETTLING_MS = (60, 125, 250, 500, 1000, 2000)
_HUM_ROWS = 8


@dataclass(frozen=True)
class Budget:
    ram_bytes: float
    load: float
    rate: float | None

    def shared(self, ways: int) -> "Budget":
        return replace(self, ram_bytes=self.ram_bytes / ways, load=self.load / ways)

    def allows(self, cost: Cost) -> bool:
        return cost.ram_bytes <= self.ram_bytes and cost.load(self.rate or 0) <= self.load


@dataclass(frozen=True)
class Candidate:
    job: Job
    score: float

    @property
    def cost(self) -> Cost:
        costs = [pico_cost(link.stage.spec) for link in self.job.links]
        return Cost(*map(sum, zip(*costs, strict=True)))

    @property
    def is_delayed(self) -> bool:
        return any(link.stage.delay for link in self.job.links)


def _nothing_fits(specs: list[FilterSpec]) -> InputError:
    cycles, ram_bytes = map(min, zip(*map(pico_cost, specs), strict=True))
    return InputError(
        f"no filter fits the budget; the smallest take about {ram_bytes / 1000:.1f} kB and"
        f" {cycles} cycles a sample"
    )


def cancelling_candidates(
    recording: Recording, d: Channel, budget: Budget, tried: Callable[[], object]
) -> list[Candidate]:
    refuse_same_signal(recording, d)
    names = [name for name in filter_models() if is_measured(name)]
    each = budget.shared(len(recording.xs))
    limits = Limits(affordable=each.allows, most_samples=_MOST_SEARCH_SAMPLES)
    chains: dict[str, list[Trial | None]] = {name: [] for name in names}
    left, notes, explained = d.samples, [], False
    for x in recording.xs:
        search = Search(x.samples, left, recording.rate, limits, tried)
        found = {name: search.best_of(name, thorough=True) for name in names}
        if not (trials := [trial for trial in found.values() if trial]):
            raise _nothing_fits([FilterSpec(name, 2, canceller=True) for name in names])
        for name, trial in found.items():
            chains[name].append(trial)
        explained |= search.explains(ranked(trials)[0])
        notes += remarks.drift(x.samples, left, search.path)
        if x is not recording.xs[-1]:
            left = float_output((found[QUICKEST_LEARNER] or trials[0]).stage, x.samples, left)
    notes += [] if explained else [remarks.UNRELATED]
    lag = search.path.peak if search.path.found and not recording.xs[1:] else None
    candidates = []
    for chain in chains.values():
        if len(whole := [trial for trial in chain if trial]) == len(chain):
            links = [Link(trial.stage, x) for trial, x in zip(whole, recording.xs, strict=True)]
            job = Job(recording, d, links, notes, lag=lag)
            candidates.append(Candidate(job, sum(trial.score for trial in whole)))
    return ranked(candidates)


def hum_candidates(
    recording: Recording, d: Channel, budget: Budget, tried: Callable[[], object], mains_hz: float
) -> list[Candidate]:
    from ..analysis.lines import HumLines, HumTruth

    rate = check_hum(recording, mains_hz)
    job = Job(recording, d, [], [])
    samples = job.steady_d()[:_MOST_SEARCH_SAMPLES]
    lines = HumLines.of(samples, mains_hz, rate)
    if not lines.harmonics:
        raise InputError(remarks.no_hum(lines, rate))
    truth = HumTruth(samples, lines, rate)

    def spec_of(count: int, **settings: int) -> FilterSpec:
        return hum_spec(mains_hz, rate, harmonics=lines.as_setting(rate, count), **settings)

    counts = range(1, len(lines.harmonics) + 1)
    if not (most := max((n for n in counts if budget.allows(pico_cost(spec_of(n)))), default=0)):
        raise _nothing_fits([spec_of(1)])
    candidates = []
    for count in {most, *(n for n in (1, 2, 3, 5, 8, 15, 25) if n < most)}:
        tries = []
        for settle_ms in _SETTLING_MS:
            stage = Stage(spec_of(count, settle_ms=settle_ms))
            score = truth.score(stage.spec.model.reference().process(samples))
            tries.append(Candidate(replace(job, links=[Link(stage)], hum=lines), score))
            tried()
        candidates += sorted(tries, key=lambda each: -each.score)[: 3 if count == most else 1]
    return ranked(candidates)[:_HUM_ROWS]


def _row(device: Device, candidate: Candidate, budget: Budget) -> dict[str, Any]:
    job = candidate.job
    e = job.steady_d()
    for link in job.links:
        x = link.x.samples if link.x else e
        e = device.run(link.stage.spec, *link.stage.vectors(x, e))[-len(e) :]
    return {
        "filter": " then ".join(link.stage.spec.code() for link in job.links),
        "score_db": round(candidate.score, 2),
        "device_db": round(cancelled_db(job.steady_d(), e), 2),
        **candidate.cost._asdict(),
        "load": candidate.cost.load(budget.rate) if budget.rate else None,
    }


def tune(
    device: Device,
    recording: Recording,
    budget: Budget,
    mains_hz: float | None,
    tried: Callable[[], object],
) -> dict[str, Any]:
    """Several signals share the budget equally, and each has its entry in `signals`."""
    if (count := len(recording.ds[0].samples)) < _LEAST_SAMPLES:
        raise InputError(
            f"tuning needs at least {_LEAST_SAMPLES} samples, and {recording.name} has {count}"
        )
    each, results = budget.shared(len(recording.ds)), []
    for d in recording.ds:
        if mains_hz is None:
            candidates = cancelling_candidates(recording, d, each, tried)
        else:
            candidates = hum_candidates(recording, d, each, tried, mains_hz)
        ranking = [_row(device, candidate, each) for candidate in candidates]
        best = candidates[0].job
        found = {"code": board_lines(best), "ranking": ranking, "notes": best.notes}
        results.append({"name": d.name, **ranking[0], **found})
    notes = {"notes": recording.notes + results[0]["notes"]}
    return results[0] | notes | ({"signals": results} if results[1:] else {})
