"""What to tell a user who chose the filter. Each piece of advice is tried before it is given."""

from dataclasses import replace

from ..errors import InputError
from ..models.choices import QUICKEST_LEARNER
from ..models.model import path_models
from ..models.spec import FilterSpec
from .search import delay_for
from .stage import Stage
from .trial import Trials, ranked

_WORTHWHILE_DB = 1.5
_COVERED = 0.8  # of the path's energy


def _with_taps(spec: FilterSpec, taps: int) -> FilterSpec:
    try:
        return replace(spec, taps=taps)
    except InputError:  # a setting suits only a shorter filter
        return replace(spec, taps=taps, settings={})


def _covering(trials: Trials, stage: Stage) -> Stage:
    """A path's faint tail does not show in its estimate, so twice the length is tried too."""
    spec, path = stage.spec, trials.path
    lengths = [spec.taps]
    if (taps := path.taps_needed()) > spec.taps:
        if 2 * taps > path_models()[spec.name].setting("taps").high:
            spec = replace(spec, name=QUICKEST_LEARNER, settings={})
        lengths = [taps, min(2 * taps, path_models()[spec.name].setting("taps").high)]
    specs = (_with_taps(spec, taps) for taps in lengths)
    return ranked([trials.of(Stage.of(each, delay_for(each, path))) for each in specs])[0].stage


def _slower(stage: Stage) -> Stage:
    model = path_models()[stage.spec.name]({"taps": stage.spec.taps})
    kept = {name: value for name, value in stage.spec.settings.items() if name == "shift"}
    slowest = next(iter(model.variations()), stage.spec.settings)
    return stage.with_settings({**kept, **slowest})


def _options(old: Stage, new: Stage) -> str:
    options = [f"--filter {new.spec.name}"] * (new.spec.name != old.spec.name)
    options += [f"--taps {new.spec.taps}"] * (new.spec.taps != old.spec.taps)
    options += [f"--delay {new.delay}"] * (new.delay != old.delay)
    changed = (pair for pair in new.spec.settings.items() if pair not in old.spec.settings.items())
    options += [f"--set {name}={value}" for name, value in changed]
    dropped = [f"--set {name}" for name in old.spec.settings if name not in new.spec.settings]
    options += [f"without {' or '.join(dropped)}"] * bool(dropped)
    return " ".join(options)


def advise(trials: Trials, stage: Stage, at_limit: bool, louder: bool) -> list[str]:
    """`at_limit` and `louder` tell of the device's weights, and of its output beside d."""
    ideas = []
    if trials.path.found and (share := trials.path.share(stage.delay, stage.spec.taps)) < _COVERED:
        wider = _covering(trials, stage)
        what = "a longer filter" if wider.spec.taps > stage.spec.taps else "a delay"
        reason = f"The recording calls for {what}: these taps cover about {share:.0%} of the path."
        ideas.append((reason, wider))
    if at_limit:
        ideas.append(
            ("A weight stopped at its limit: the path's gain is more than it can hold.", stage)
        )
    if louder:
        ideas.append(("The output is louder than d.", _slower(stage)))
    notes = []
    for reason, idea in ideas:
        better = trials.with_room(idea)
        if (gain := better.score - trials.of(stage).score) >= _WORTHWHILE_DB:
            notes.append(
                f"{reason} Try {_options(stage, better.stage)}, which scores {gain:.0f} dB more."
            )
    return notes
