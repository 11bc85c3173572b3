"""Generated signals, for the demo, the self-check and the benchmark."""

import numpy as np

from .vectors import FULL_SCALE, Floats, Samples, quantise


def through(path: Floats, x: Floats) -> Floats:
    return np.convolve(x, path)[: len(x)]


def coloured_noise(rng: np.random.Generator, count: int, pole: float) -> Floats:
    """Gaussian, with a variance of 1 and the correlation pole^|lag|."""
    tail = 1 + round(-14 / np.log(pole)) if pole else 1
    shape = pole ** np.arange(tail) * np.sqrt(1 - pole**2)
    return np.convolve(rng.normal(size=count + tail - 1), shape, "valid")


def decaying_path(rng: np.random.Generator, taps: int, gain: float = 0.5) -> Floats:
    path: Floats = rng.normal(size=taps) * np.exp(-3 * np.arange(taps) / taps)
    return path * gain / np.linalg.norm(path)


def identification(
    seed: int, count: int, taps: int, dbfs: float = -20, noise_db: float = -30, pole: float = 0
) -> tuple[Samples, Samples]:
    """x at a level, and d: x through a random path, plus noise that far under it."""
    rng = np.random.default_rng(seed)
    x = quantise(coloured_noise(rng, count, pole) * FULL_SCALE * 10 ** (dbfs / 20))
    echo = through(decaying_path(rng, taps), x)
    return x, quantise(echo + rng.normal(size=count) * echo.std() * 10 ** (noise_db / 20))


def heartbeat(count: int, rate: float) -> Floats:
    """An ECG at 72 beats a minute whose R peak is 1: five Gaussian waves a beat."""
    seconds = np.arange(count) / rate % (60 / 72)
    waves = [
        (0.2, 0.025, 0.15),
        (0.36, 0.01, -0.12),
        (0.39, 0.01, 1),
        (0.42, 0.01, -0.22),
        (0.64, 0.045, 0.3),
    ]
    beat: Floats = np.sum(
        [size * np.exp(-(((seconds - at) / width) ** 2) / 2) for at, width, size in waves], axis=0
    )
    return beat
