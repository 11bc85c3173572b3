"""One self-contained page about a run."""

import base64
import io
from collections.abc import Callable
from pathlib import Path

import jinja2
import soundfile
from matplotlib.axes import Axes

from ..files import replacing
from ..models.own import OwnBlock
from ..vectors import Samples
from . import plots
from .board_code import board_lines
from .job import Outcome

_LEAST_SOUND_RATE = 4000
_SOUND_SECONDS = 30
_SIGNALS, _APART = "Signals before and after", "The device less the reference"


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


def write_report(path: Path, outcome: Outcome) -> None:
    recording, block, verdict = outcome.job.recording, outcome.job.block, outcome.verdict
    d, rate = recording.d.samples, recording.rate
    pair = [("before (d)", d, plots.BEFORE), ("after (e)", outcome.e, plots.DEVICE)]
    curves = [
        pair[0],
        ("device", outcome.e, plots.DEVICE),
        ("reference", outcome.reference_e, plots.REFERENCE),
    ]
    wide, narrow = 11, 5.5
    panels: list[tuple[str, float, Callable[[Axes], None]]] = [
        (_SIGNALS, wide, lambda a: plots.signals(a, _SIGNALS, pair, rate)),
        ("Spectra", narrow, lambda a: plots.spectra(a, pair, rate)),
        ("Learning curves", narrow, lambda a: plots.learning_curves(a, curves, rate)),
    ]
    if isinstance(block, OwnBlock):
        apart = [("device less reference", outcome.e - outcome.reference_e, plots.REFERENCE)]
        panels.append((_APART, wide, lambda a: plots.signals(a, _APART, apart, rate, unit="LSB")))
    elif len(verdict.weights):
        model, weights = block.model, (verdict.weights, verdict.reference_weights)
        panels += [
            ("Weights", narrow, lambda a: plots.weights(a, *weights, model.weight_labels)),
            (
                "Step size",
                narrow,
                lambda a: plots.step_size(a, verdict.steps, rate, model.step_label),
            ),
        ]
    sounds = []
    if rate and rate >= _LEAST_SOUND_RATE:
        sounds = [(label, _sound(samples, rate)) for label, samples, _ in pair]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("adaptfir_host.app", "."), autoescape=True
    )
    page = pages.get_template("report.html").render(
        name=recording.name,
        rate=rate,
        summary=outcome.summary(),
        images=[(label, width == wide, _image(draw, width)) for label, width, draw in panels],
        sounds=sounds,
        sound_seconds=_SOUND_SECONDS if rate and len(d) > _SOUND_SECONDS * rate else None,
        code=board_lines(recording, block, outcome.job.delay),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
