"""Cleans a generated, noisy heartbeat with two filters."""

from pathlib import Path

import numpy as np

from ..device.device import Device
from ..files import replacing
from ..judge.compare import compare
from ..judge.verdict import Verdict
from ..models.choices import DEMO_FILTERS
from ..models.signals import coloured_noise, decaying_path, heartbeat, through
from ..models.spec import FilterSpec
from ..progress import Progress
from ..vectors import Floats, cancelled_db, quantise
from . import plots

RATE, SAMPLES = 500, 5000
SPECS = [FilterSpec(name, 8, canceller=True) for name in DEMO_FILTERS]


def run_demo(
    device: Device, picture: Path, progress: Progress
) -> list[tuple[FilterSpec, Verdict, float]]:
    """Each filter's verdict, and its gain in signal-to-noise ratio."""
    rng = np.random.default_rng(5)
    wanted = 4000 * heartbeat(SAMPLES, RATE)
    wanted -= wanted.mean()
    x = quantise(
        5000 * coloured_noise(rng, SAMPLES, 0.5)
        + 4000 * np.sin(2 * np.pi * 50 / RATE * np.arange(SAMPLES))
    )
    d = quantise(wanted + through(decaying_path(rng, 8, 0.6), x))
    verdicts = [compare(device, spec, x, d, progress=progress) for spec in SPECS]

    figure = plots.figure(11, 7.5)
    panels = figure.subplot_mosaic(
        [["d", "curves"], [SPECS[0].name, "curves"], [SPECS[1].name, "spectra"]],
        width_ratios=[3, 2],
    )
    last = SAMPLES - 3 * RATE
    plots.signals(
        panels["d"], "A heartbeat under noise and hum", [("d", d[last:], plots.BEFORE)], RATE, last
    )
    curves: list[tuple[str, Floats, str]] = [("before", d - wanted, plots.BEFORE)]
    spectra: list[tuple[str, Floats, str]] = [("before", d, plots.BEFORE)]
    for spec, verdict, colour in zip(SPECS, verdicts, (plots.OTHER, plots.DEVICE), strict=True):
        shown = [("after", verdict.e[last:], colour)]
        plots.signals(
            panels[spec.name], f"After {spec.code()}, on {device.name}", shown, RATE, last
        )
        curves += [
            (spec.name, verdict.e - wanted, colour),
            (
                f"{spec.name}, float reference",
                verdict.reference_e - wanted,
                plots.REFERENCE if spec is SPECS[1] else "black",
            ),
        ]
        spectra.append((spec.name, verdict.e, colour))
    plots.learning_curves(panels["curves"], curves, RATE, "Noise that is left")
    plots.spectra(panels["spectra"], spectra, RATE)
    with replacing(picture) as scratch:
        figure.savefig(scratch, format="png")
    return [
        (spec, v, cancelled_db(d - wanted, v.e - wanted))
        for spec, v in zip(SPECS, verdicts, strict=True)
    ]
