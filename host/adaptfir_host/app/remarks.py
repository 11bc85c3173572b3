"""The sentences in which `run` and `tune` tell what they found in a recording."""

from typing import TYPE_CHECKING

import numpy as np

from ..analysis.drift import drift_ppm
from ..analysis.path import PathEstimate
from ..analysis.stage import Stage
from ..models.hum import LOCK_RANGE_HZ
from ..vectors import Floats, Samples

if TYPE_CHECKING:
    from ..analysis.lines import HumLines

SAME_SIGNAL = (
    "x and d are the same signal, so a filter would cancel all of it. To remove a whistle with no"
    " reference, use `adaptfir run --notch`; for mains hum, --hum."
)
UNRELATED = "x explains almost nothing of d, so little is taken away. Check which columns are used."


def choice(stage: Stage) -> str:
    spec = stage.spec
    options = [f"--filter {spec.name} --taps {spec.taps}"]
    options += [f"--delay {stage.delay}"] * bool(stage.delay)
    options += [f"--set {name}={value}" for name, value in spec.settings.items()]
    return f"From the recording it chose {' '.join(options)}."


def harmonics(chosen: int | list[int]) -> str:
    listed = str(chosen)
    if isinstance(chosen, list):  # a comma tells a list of one from a count
        listed = ",".join(map(str, chosen)) + "," * (len(chosen) == 1)
    return f"From the recording it chose --set harmonics={listed}."


def found_delay(path: PathEstimate, delay: int) -> str:
    if not path.found:
        return "--delay auto found no clear path from x to d, and used no delay."
    seen = f"lags x by {path.peak}" if path.peak >= 0 else f"leads x by {-path.peak}"
    done = f"delayed {'x' if delay > 0 else 'd'} by {abs(delay)}" if delay else "used no delay"
    return f"--delay auto found that d {seen} samples, and {done}."


def drift(x: Samples, d: Samples, path: PathEstimate) -> list[str]:
    if not path.found or not (ppm := drift_ppm(x, d, path.peak)):
        return []
    return [
        f"x and d are on two clocks, {abs(ppm):.0f} ppm apart: the lag"
        f" {'grows' if ppm > 0 else 'shrinks'} by a sample in every {1e6 / abs(ppm):,.0f}, which"
        " limits any filter. Record both on one clock."
    ]


def no_hum(lines: "HumLines", rate: float) -> str:
    said, found = lines.mains_hz, lines.elsewhere_hz
    missing = f"There is no steady hum within {LOCK_RANGE_HZ:g} Hz of {said:g} Hz"
    if not found:
        return f"{missing}; check --hum and the sample rate."
    return (
        f"{missing}, but there is a line at {found:.1f} Hz. Give --hum {found:.1f}; or, if the"
        f" mains is at {said:g} Hz, the true rate is about {rate * said / found:.4g}."
    )


def channel_faults(names: list[str], rows: Floats) -> list[str]:
    """Of a capture."""
    notes, limits = [], np.iinfo(rows.dtype)
    for name, values in zip(names, rows.T, strict=True):
        at_limit = np.mean((values == limits.min) | (values == limits.max))
        if values.min() == values.max():
            notes.append(f"{name} never changes; check its wiring.")
        elif at_limit:
            notes.append(f"{name} is at the end of its range in {at_limit:.2%} of its samples.")
    return notes


def tones(cycles_a_sample: list[float], rate: float | None) -> str:
    if not cycles_a_sample:
        return "At the end it held no steady tone."
    listed = ", ".join(f"{tone * (rate or 1):.4g}" for tone in sorted(cycles_a_sample))
    return f"At the end it held tones at {listed} {'Hz' if rate else 'cycles a sample'}."
