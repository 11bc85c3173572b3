"""One self-contained page about a run."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import soundfile
from matplotlib.axes import Axes

from ..files import replacing
from ..models.own import OwnBlock
from ..vectors import Samples
from . import plots
from .board_load import BoardModule
from .job import Job
from .outcome import Outcome, Pass

_LEAST_SOUND_RATE, _MOST_SOUND_RATE = 4000, 768_000
_SOUND_SECONDS = 30
_SIGNALS, _APART = "Signals before and after", "The device less the reference"
_WIDE, _NARROW = 11, 5.5

_Panel = tuple[str, float, Callable[[Axes], None]]


def _data_url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _image(draw: Callable[[Axes], None], width: float) -> str:
    figure = plots.figure(width, 3.1)
    draw(figure.subplots())
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return _data_url("image/png", content)


def _sound(samples: Samples, rate: float) -> str:
    content = io.BytesIO()
    soundfile.write(content, samples[-round(_SOUND_SECONDS * rate) :], round(rate), format="WAV")
    return _data_url("audio/wav", content)


def _filter_panels(turn: Pass, rate: float | None) -> list[_Panel]:
    verdict = turn.verdict
    if isinstance(turn.block, OwnBlock) or not len(verdict.weights):
        return []
    model, weights = turn.block.model, (verdict.weights, verdict.reference_weights)
    title = model.step_title
    return [
        ("Weights", _NARROW, lambda a: plots.weights(a, *weights, model.weight_labels)),
        (title, _NARROW, lambda a: plots.trace(a, verdict.steps, rate, title, model.step_label)),
    ]


def _weight_factors(job: Job) -> list[tuple[str, float]]:
    """For each x, what turns its filter's weights into d's units over its own."""
    return [
        (x.name, 2**link.stage.spec.model.shift * x.gain * x.counts / (job.d.gain * job.d.counts))
        for link in job.links
        if (x := link.x)
    ]


def _section(outcome: Outcome) -> dict[str, Any]:
    job = outcome.job
    rate, d = job.rate, outcome.d
    if len(d) > len(outcome.e):  # a decimator alone
        d = d[job.front.factor - 1 :: job.front.factor]
    pair = [("before (d)", d, plots.BEFORE), ("after (e)", outcome.e, plots.DEVICE)]
    curves = [
        pair[0],
        ("device", outcome.e, plots.DEVICE),
        ("reference", outcome.reference_e, plots.REFERENCE),
    ]
    panels: list[_Panel] = [
        (_SIGNALS, _WIDE, lambda a: plots.signals(a, _SIGNALS, pair, rate)),
        ("Spectra", _NARROW, lambda a: plots.spectra(a, pair, rate)),
        ("Learning curves", _NARROW, lambda a: plots.learning_curves(a, curves, rate)),
    ]
    if outcome.job.own:
        apart = [("device less reference", outcome.e - outcome.reference_e, plots.REFERENCE)]
        panels.append((_APART, _WIDE, lambda a: plots.signals(a, _APART, apart, rate, unit="LSB")))
    panels += [panel for turn in outcome.passes for panel in _filter_panels(turn, rate)]
    sounds = []
    if rate and _LEAST_SOUND_RATE <= rate <= _MOST_SOUND_RATE:
        sounds = [(label, _sound(samples, rate)) for label, samples, _ in pair]
    return {
        "name": outcome.job.d.name,
        "summary": outcome.summary(),
        "images": [(label, width == _WIDE, _image(draw, width)) for label, width, draw in panels],
        "sounds": sounds,
        "weight_factors": _weight_factors(job),
        "sound_seconds": _SOUND_SECONDS if rate and len(d) > _SOUND_SECONDS * rate else None,
    }


def write_report(path: Path, outcomes: list[Outcome], module: BoardModule | None) -> None:
    """A block of the user's own has no `module`."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("adaptfir_host.app", "."), autoescape=True
    )
    sections = list(map(_section, outcomes))
    recording = outcomes[0].job.recording
    page = pages.get_template("report.html").render(
        recording=recording, sections=sections, module=module
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
