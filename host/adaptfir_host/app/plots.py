"""The panels of the report and the demo. Each draws on axes that it is handed."""

import numpy as np
from matplotlib import mlab
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..vectors import FULL_SCALE, ROUNDING_POWER, Floats, decibels, window_powers

BEFORE, DEVICE, REFERENCE, OTHER = "#a8adb3", "#0b6fa4", "#d9661f", "#2e8b57"
_COLUMNS = 2000  # of pixels, at most


def figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=100, layout="constrained")


def finish(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set_title(title, loc="left", fontsize=11)
    axes.set(xlabel=across, ylabel=up)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if len(axes.get_legend_handles_labels()[1]) > 1:
        axes.legend(fontsize=9, loc="best", framealpha=0.85)


def _time_label(rate: float | None) -> str:
    return "seconds" if rate else "sample"


def signals(
    axes: Axes,
    title: str,
    curves: list[tuple[str, Floats, str]],
    rate: float | None,
    first: int = 0,
    unit: str = "share of full scale",
) -> None:
    scale = 1 if unit == "LSB" else FULL_SCALE
    for label, values, colour in curves:
        if len(values) <= 2 * _COLUMNS:
            times = (first + np.arange(len(values))) / (rate or 1)
            axes.plot(times, values / scale, color=colour, label=label, linewidth=0.9)
            continue
        starts = np.linspace(0, len(values), _COLUMNS, endpoint=False).astype(int)
        low, high = (end.reduceat(values, starts) / scale for end in (np.minimum, np.maximum))
        times = (first + starts) / (rate or 1)
        axes.fill_between(times, low, high, color=colour, label=label, linewidth=0.5)
    finish(axes, title, _time_label(rate), unit)


def spectra(axes: Axes, curves: list[tuple[str, Floats, str]], rate: float | None) -> None:
    for label, values, colour in curves:
        half = values[len(values) // 2 :][-(2**20) :].astype(np.float64)
        length = int(np.clip(2 ** int(np.log2(len(half) / 4)), min(len(half), 8), 2048))
        power, hertz = mlab.psd(  # scipy.signal takes longer to import than a short run takes
            half,
            NFFT=length,
            Fs=rate or 1,
            detrend="mean",
            window=np.hanning(length + 2)[1:-1],
            noverlap=length // 2,
            scale_by_freq=False,
        )
        levels = decibels(np.asarray(power) / FULL_SCALE**2 + 1e-14)
        axes.plot(hertz, levels, color=colour, label=label, linewidth=1)
    finish(axes, "Spectra, second half", "Hz" if rate else "cycles a sample", "dBFS")


def learning_curves(
    axes: Axes,
    curves: list[tuple[str, Floats, str]],
    rate: float | None,
    title: str = "Learning curves",
) -> None:
    for label, values, colour in curves:
        window = max(len(values) // 120, 1)
        levels = decibels((window_powers(values, window) + ROUNDING_POWER) / FULL_SCALE**2)
        style = "--" if "reference" in label else "-"
        axes.plot(
            (np.arange(len(levels)) + 0.5) * window / (rate or 1),
            levels,
            style,
            color=colour,
            label=label,
            linewidth=1.2,
        )
    finish(axes, title, _time_label(rate), "dBFS")


def weights(axes: Axes, device: Floats, reference: Floats, labels: tuple[str, str]) -> None:
    taps = np.arange(len(device))
    axes.vlines(
        taps, 0, device, color=DEVICE, label="device", linewidth=2 if len(taps) <= 64 else 0.8
    )
    axes.plot(
        taps,
        reference,
        ".",
        color=REFERENCE,
        label="reference",
        markersize=7 if len(taps) <= 64 else 2,
    )
    finish(axes, "Weights at the end", *labels)


def trace(axes: Axes, steps: dict[int, float], rate: float | None, title: str, label: str) -> None:
    axes.plot(
        np.array(list(steps)) / (rate or 1), list(steps.values()), color=DEVICE, linewidth=1.2
    )
    axes.set_ylim(bottom=0)
    finish(axes, title, _time_label(rate), label)
