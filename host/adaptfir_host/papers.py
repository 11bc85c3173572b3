"""The two papers' scenarios, in the papers' units, and their ensembles on a device."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .device import Device
from .judge.snapshot import Snapshot
from .signals import coloured_noise
from .spec import FilterSpec
from .vectors import FULL_SCALE, Floats, quantise

DOUGLAS_UNIT = 1 / 32  # the share of full scale that stands for the paper's 1, so that d fits
AMFA_UNIT = 1 / 128
_DOUGLAS_PATH = np.array([1, 2, 3, 4, 5, 4, 3, 2, 1]) / 5


class Run(NamedTuple):
    x: Floats
    d: Floats
    noise: Floats
    path: Floats  # the true weights at each sample


Source = Callable[[np.random.Generator, int], Run]


def _output(x: Floats, path: Floats) -> Floats:
    taps = path.shape[1]
    lines = np.lib.stride_tricks.sliding_window_view(np.pad(x, (taps - 1, 0)), taps)[:, ::-1]
    y: Floats = np.sum(lines * path, axis=1)
    return y


def douglas(
    pole: float = 0, drift: float = 0, flip_at: int | None = None, dropouts: float = 0
) -> Source:
    """Equations 13 and 14, with section 5's path and noise."""

    def source(rng: np.random.Generator, count: int) -> Run:
        x, noise = coloured_noise(rng, count, pole), rng.normal(0, 0.1, count)
        path = _DOUGLAS_PATH + np.cumsum(rng.normal(0, drift, (count, 9)), axis=0)
        if flip_at is not None:
            path[flip_at:] *= -1
        return Run(x, (_output(x, path) + noise) * (rng.random(count) >= dropouts), noise, path)

    return source


def persson(taps: int, change_at: int | None = None) -> Source:
    """Section 4: white noise through equation 29, a random path, and noise 10 dB down."""
    poles = np.convolve([1, -1.1314, 0.64], [1, 0.9])
    shape = np.fft.irfft(np.fft.rfft([1, 2, 3], 256) / np.fft.rfft(poles, 256))

    def source(rng: np.random.Generator, count: int) -> Run:
        x = np.convolve(rng.normal(size=count + len(shape) - 1), shape, "valid")
        first, second = rng.uniform(-1, 1, (2, taps))
        changed = np.arange(count) >= (count if change_at is None else change_at)
        path = np.where(changed[:, None], second, first)
        levels = [np.linalg.norm(np.convolve(shape, g)) for g in (first, second)]
        noise = rng.normal(size=count) * np.where(changed, levels[1], levels[0]) / np.sqrt(10)
        return Run(x, _output(x, path) + noise, noise, path)

    return source


def douglas_filter(name: str, rho: float, step: float = 0.01, most: float = 0.5) -> FilterSpec:
    """Turns the paper's settings into units of full scale."""
    u = DOUGLAS_UNIT
    if name == "nlms":  # from the paper's beta of 0, equation 11 runs away in a few runs
        return FilterSpec(
            name, 9, {"step": 1, "beta": 0.1 * u**2, "beta_max": 256, "rho": rho * u**2}
        )
    unit = u**2 if name == "lms" else u
    return FilterSpec(
        name, 9, {"step": step / unit, "step_min": 0, "step_max": most / unit, "rho": rho / unit**3}
    )


SIGN_ERROR_TRACKING = douglas_filter("sign-error", 5e-5)
LMS_FLIP, NLMS_FLIP = douglas_filter("lms", 5e-4, most=0.03), douglas_filter("nlms", 20)
LMS_DROPOUTS, SIGN_ERROR_DROPOUTS = (
    douglas_filter("lms", 2e-5, most=0.03),
    douglas_filter("sign-error", 2e-5),
)


@dataclass
class Curves:
    """Means over an ensemble, in the paper's units."""

    error: Floats  # e^2 at each sample
    excess: Floats  # (e - noise)^2
    weight_error: Floats  # |w - path|^2 at each stop
    parameter: Floats  # the step or beta at each stop, in units of full scale


@dataclass
class Ensemble:
    stops: Floats  # sample counts
    device: Curves
    reference: Curves
    runs: list[Run]
    errors: Floats  # the device's, in LSB
    resets: int


def run_ensemble(
    device: Device,
    spec: FilterSpec,
    source: Source,
    runs: int,
    count: int,
    every: int,
    unit: float | None = None,
) -> Ensemble:
    """Stops to read the weights after each `every` samples. Run k is seeded by k."""
    amfa = spec.name == "amfa"
    scale = FULL_SCALE * (unit or (AMFA_UNIT if amfa else DOUGLAS_UNIT))
    gain = 2 ** spec.settings.get("shift", 0)
    parameter, bits = ("beta", 20) if "nlms" in spec.name else ("step", 24)
    stops = np.arange(every, count + 1, every)
    made = [source(np.random.default_rng(seed), stops[-1]) for seed in range(runs)]
    errors = np.zeros((2, runs, stops[-1]))
    weight_errors, parameters = np.zeros((2, 2, runs, len(stops)))
    device.create(spec)
    start, resets = Snapshot.take(device, spec), 0
    for k, run in enumerate(made):
        x, d = quantise(run.x * scale), quantise(run.d * scale)
        device.call("method", "reset")
        reference = start.reference()
        for i, stop in enumerate(stops):
            part = slice(stop - every, stop)
            errors[:, k, part] = (
                device.process(x[part], d[part]),
                reference.process(x[part], d[part]),
            )
            weights = gain * np.array([device.weights, reference.weights])
            weight_errors[:, k, i] = np.sum((weights - run.path[stop - 1]) ** 2, axis=1)
            if not amfa:
                parameters[:, k, i] = (
                    device.get(f"{parameter}_q{bits}") / 2**bits,
                    getattr(reference, parameter),
                )
        resets += device.get("resets") if amfa else 0
    excess = errors / scale - np.array([run.noise for run in made])
    means = [
        np.mean(values, axis=1)
        for values in ((errors / scale) ** 2, excess**2, weight_errors, parameters)
    ]
    sides = [Curves(*(mean[side] for mean in means)) for side in (0, 1)]
    return Ensemble(stops, sides[0], sides[1], made, errors[0], resets)
