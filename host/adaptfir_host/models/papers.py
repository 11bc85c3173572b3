"""The two papers' scenarios, in the papers' units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..vectors import Floats
from .signals import coloured_noise
from .spec import FilterSpec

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


def douglas_figure(number: int, name: str) -> FilterSpec:
    """A filter with the settings of one of the paper's figures."""
    rho = {
        (1, "sign-error"): 5e-5,
        (2, "lms"): 5e-4,
        (2, "nlms"): 20,
        (3, "lms"): 2e-5,
        (3, "sign-error"): 2e-5,
    }[number, name]
    return douglas_filter(name, rho, most=0.03 if name == "lms" else 0.5)


class Scenario(NamedTuple):
    """A short version of a figure, for `check`."""

    name: str
    spec: FilterSpec
    source: Source
    unit: float
    samples: int
