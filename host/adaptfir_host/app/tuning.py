"""`tune`: the best of each filter within a budget, ranked, and then run on the device."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ..analysis.costs import Cost, chain_cost, is_measured
from ..analysis.search import Search
from ..analysis.stage import Stage
from ..analysis.trial import Trial, Trials, ranked, run_in_floats
from ..device.device import Device
from ..errors import InputError
from ..models.choices import QUICKEST_LEARNER
from ..models.model import filter_models, path_models
from ..models.spec import FilterSpec
from ..vectors import Samples, cancelled_db, sha256
from . import remarks
from .board_load import BoardModule, estimated_cost
from .job import Job, Link
from .planning import hum_rate, hum_spec

_LEAST_SAMPLES = 256
_MOST_SEARCH_SAMPLES = 2**18
_SETTLING_MS = (60, 125, 250, 500, 1000, 2000)
_HARMONIC_COUNTS = (1, 2, 3, 5, 8, 15, 25)
_HUM_ROWS, _ROWS_WITH_MOST_HARMONICS = 8, 3
_SEARCHES = 3
_NOTHING = Cost(0, 0)


@dataclass(frozen=True)
class Budget:
    """For the whole module that would go on a board."""

    ram_bytes: float
    load: float
    rate: float | None
    shortfall: Cost = _NOTHING  # of the table, as timing a module has shown it

    def shared(self, ways: int) -> "Budget":
        shortfall = Cost(*(-(-part // ways) for part in self.shortfall))
        return Budget(self.ram_bytes / ways, self.load / ways, self.rate, shortfall)

    def allows(self, cost: Cost) -> bool:
        cost = Cost.total([cost, self.shortfall])
        return cost.ram_bytes <= self.ram_bytes and cost.load(self.rate or 0) <= self.load


@dataclass(frozen=True)
class Candidate:
    job: Job
    score: float

    @property
    def cost(self) -> Cost:
        return estimated_cost(self.job)

    @property
    def is_delayed(self) -> bool:
        return any(link.stage.delay for link in self.job.links)


@dataclass(frozen=True)
class Workbench:
    """Keeps each pair of signals' trials, so that a search under a tighter budget repeats none."""

    tried: Callable[[], object] = lambda: None  # told of each trial
    _kept: dict[tuple[str, str], Trials] = field(default_factory=dict)

    def trials(self, x: Samples, d: Samples, rate: float | None) -> Trials:
        if (key := (sha256(x), sha256(d))) not in self._kept:
            self._kept[key] = Trials(x, d, rate, _MOST_SEARCH_SAMPLES, self.tried)
        return self._kept[key]


def _cost_with(job: Job, spec: FilterSpec) -> Cost:
    """If each reference had such a filter."""
    references = len(job.recording.xs)
    return chain_cost(job.front, [spec] * (references or 1), 1 + references)


def _nothing_fits(job: Job, budget: Budget, specs: list[FilterSpec]) -> InputError:
    costs = (Cost.total([_cost_with(job, spec), budget.shortfall]) for spec in specs)
    cycles, ram_bytes = map(min, zip(*costs, strict=True))
    load = f" ({Cost(cycles, ram_bytes).load(budget.rate):.1%} of a Pico)" if budget.rate else ""
    return InputError(
        f"no filter fits the budget; the smallest take about {ram_bytes / 1000:.1f} kB and"
        f" {cycles} cycles a sample{load}"
    )


def cancelling_candidates(job: Job, budget: Budget, workbench: Workbench) -> list[Candidate]:
    """For each family, a chain of its best filter for each reference."""
    if job.d_is_a_reference:
        raise InputError(remarks.SAME_SIGNAL)
    xs, names = job.recording.xs, [name for name in path_models() if is_measured(name)]
    chains: dict[str, list[Trial]] = {name: [] for name in names}
    left, notes, explained = job.steady_d(), [], False
    for x in xs:
        samples = job.front.filtered(x.samples)
        trials = workbench.trials(samples, left, job.rate)
        search = Search(trials, affordable=lambda spec: budget.allows(_cost_with(job, spec)))
        found = {name: best for name in names if (best := search.best_of(name, thorough=True))}
        if not found:
            smallest = [FilterSpec(n, 2, canceller=True) for n in names if n in filter_models()]
            raise _nothing_fits(job, budget, smallest)
        chains = {name: [*chain, found[name]] for name, chain in chains.items() if name in found}
        winner = ranked(list(found.values()))[0]
        explained |= search.explains(winner)
        notes += remarks.drift(samples, left, trials.path)
        if x is not xs[-1]:
            left = found.get(QUICKEST_LEARNER, winner).stage.output(run_in_floats, samples, left)
    notes += [] if explained else [remarks.UNRELATED]
    candidates = []
    for chain in chains.values():
        links = [Link(trial.stage, x) for trial, x in zip(chain, xs, strict=True)]
        planned = replace(job, links=links, notes=notes)
        candidates.append(Candidate(planned, sum(trial.score for trial in chain)))
    return ranked(candidates)


def hum_candidates(
    job: Job, budget: Budget, tried: Callable[[], object], mains_hz: float
) -> list[Candidate]:
    from ..analysis.lines import HumLines, HumTruth

    rate = hum_rate(job, mains_hz)
    hum_spec(mains_hz, rate)  # refuses what the firmware would
    samples = job.steady_d()[:_MOST_SEARCH_SAMPLES]
    lines = HumLines.of(samples, mains_hz, rate, job.front.factor)
    if not lines.harmonics:
        raise InputError(remarks.no_hum(lines, rate))
    truth = HumTruth(samples, lines, rate)

    def spec_of(count: int, **settings: int) -> FilterSpec:
        return hum_spec(mains_hz, rate, harmonics=lines.as_setting(rate, count), **settings)

    counts = range(1, len(lines.harmonics) + 1)
    most = max((n for n in counts if budget.allows(_cost_with(job, spec_of(n)))), default=0)
    if not most:
        raise _nothing_fits(job, budget, [spec_of(1)])
    candidates = []
    for count in {most, *(n for n in _HARMONIC_COUNTS if n < most)}:
        tries = []
        for settle_ms in _SETTLING_MS:
            stage = Stage(spec_of(count, settle_ms=settle_ms))
            score = truth.score(stage.spec.model.reference().process(samples))
            tries.append(Candidate(replace(job, links=[Link(stage)], hum=lines), score))
            tried()
        tries.sort(key=lambda each: -each.score)
        candidates += tries[: _ROWS_WITH_MOST_HARMONICS if count == most else 1]
    return ranked(candidates)[:_HUM_ROWS]


def _row(device: Device, candidate: Candidate, rate: float | None) -> dict[str, Any]:
    d, e = map(candidate.job.at_rows, candidate.job.feed(device.run))
    return {
        "filter": candidate.job.code(),
        "score_db": round(candidate.score, 2),
        "device_db": round(cancelled_db(d, e), 2),
        "sha256": sha256(e),
        **candidate.cost._asdict(),
        "load": candidate.cost.load(rate) if rate else None,
    }


def _within_budget(
    jobs: list[Job], budget: Budget, mains_hz: float | None, tried: Callable[[], object]
) -> tuple[list[list[Candidate]], BoardModule]:
    """If the timed module is over the budget, it searches again, knowing the table's error."""
    allowed, workbench = budget, Workbench(tried)
    for _ in range(_SEARCHES):
        each = allowed.shared(len(jobs))
        rankings = [
            cancelling_candidates(job, each, workbench)
            if mains_hz is None
            else hum_candidates(job, each, tried, mains_hz)
            for job in jobs
        ]
        module = BoardModule.of([ranking[0].job for ranking in rankings])
        if module.cost is None or budget.allows(module.cost):
            return rankings, module
        foretold = Cost.total(ranking[0].cost for ranking in rankings)
        pairs = zip(module.cost, foretold, strict=True)
        allowed = replace(budget, shortfall=Cost(*(max(real - told, 0) for real, told in pairs)))
    raise InputError(f"no filter was found that fits the budget. {module.note()}")


def tune(
    device: Device,
    jobs: list[Job],
    budget: Budget,
    mains_hz: float | None,
    tried: Callable[[], object],
) -> dict[str, Any]:
    """Several signals share the budget equally, and each has its entry in `signals`."""
    recording = jobs[0].recording
    if (count := len(jobs[0].d.samples) // jobs[0].front.factor) < _LEAST_SAMPLES:
        raise InputError(
            f"tuning needs at least {_LEAST_SAMPLES} samples, and {recording.name} gives {count}"
        )
    rankings, module = _within_budget(jobs, budget, mains_hz, tried)
    results, notes = [], list(recording.notes)
    for job, ranking in zip(jobs, rankings, strict=True):
        rows = [_row(device, candidate, budget.rate) for candidate in ranking]
        if not jobs[1:]:
            rows[0] |= {key: module.figures()[key] for key in ("cycles", "ram_bytes", "load")}
        results.append({"name": job.d.name, **rows[0], "ranking": rows})
        notes += [f"{job.d.name}: {note}" if jobs[1:] else note for note in ranking[0].job.notes]
    notes.append(module.note())
    signals = {"signals": results} if results[1:] else {}
    return results[0] | module.figures() | {"notes": notes} | signals
