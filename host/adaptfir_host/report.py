"""One self-contained page about a run."""

import base64
import io
from collections.abc import Callable
from pathlib import Path

import jinja2
import soundfile
from matplotlib.axes import Axes

from . import plots
from .files import replacing
from .job import Outcome, board_lines
from .vectors import Samples

_LEAST_SOUND_RATE = 4000
_SOUND_SECONDS = 30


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
    recording, spec, verdict = outcome.job.recording, outcome.job.spec, outcome.verdict
    d, rate = recording.d.samples, recording.rate
    pair = [("before (d)", d, plots.BEFORE), ("after (e)", outcome.e, plots.DEVICE)]
    curves = [
        pair[0],
        ("device", outcome.e, plots.DEVICE),
        ("reference", outcome.reference_e, plots.REFERENCE),
    ]
    step_label = "share of each error used" if spec.name == "amfa" else "effective step"
    panels: list[tuple[str, float, Callable[[Axes], None]]] = [
        (
            "Signals before and after",
            11,
            lambda a: plots.signals(a, "Signals before and after", pair, rate),
        ),
        ("Spectra", 5.5, lambda a: plots.spectra(a, pair, rate)),
        (
            "Learning curves of device and reference",
            5.5,
            lambda a: plots.learning_curves(a, curves, rate),
        ),
        (
            "Weights",
            5.5,
            lambda a: plots.weights(
                a, verdict.weights, verdict.reference_weights, spec.name == "hum"
            ),
        ),
        ("Step size over time", 5.5, lambda a: plots.step_size(a, verdict.steps, rate, step_label)),
    ]
    sounds = []
    if rate and rate >= _LEAST_SOUND_RATE:
        sounds = [(label, _sound(samples, rate)) for label, samples, _ in pair]
    pages = jinja2.Environment(loader=jinja2.PackageLoader("adaptfir_host", "."), autoescape=True)
    page = pages.get_template("report.html").render(
        name=recording.name,
        rate=rate,
        summary=outcome.summary(),
        images=[(label, width > 6, _image(draw, width)) for label, width, draw in panels],
        sounds=sounds,
        sound_seconds=_SOUND_SECONDS if rate and len(d) > _SOUND_SECONDS * rate else None,
        code=board_lines(recording, spec, outcome.job.delay),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
