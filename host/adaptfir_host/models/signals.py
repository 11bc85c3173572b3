"""Generated signals, for the demo, the self-check and the benchmark."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..vectors import FULL_SCALE, Floats, Samples, quantise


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


class Stretch(NamedTuple):
    """Part of a case's vectors. Sizes are rms values, in LSB."""

    samples: int
    x: float
    gain: float = 0.5  # of the path
    noise: float | None = None  # in d; by default 30 dB under x
    pole: float = 0.5  # of x's colour
    offset: int = 0  # of x and d
    square: int = 0  # if not 0, x is a square wave of this many samples each way


def stretches(
    taps: int, *parts: Stretch, lag: int = 0, seed: int = 1
) -> Callable[[], tuple[Samples, Samples]]:
    """Vectors whose bits are on record, so from the one generator that numpy keeps as it is."""

    def vectors() -> tuple[Samples, Samples]:
        rng: Any = np.random.RandomState(seed)
        path = decaying_path(rng, taps, 1)
        waves = [
            np.where(np.arange(p.samples) // p.square % 2, -1, 1)
            if p.square
            else coloured_noise(rng, p.samples, p.pole)
            for p in parts
        ]
        size, gain, noise, offset = (
            np.repeat(values, [part.samples for part in parts])
            for values in zip(
                *((p.x, p.gain, p.x / 32 if p.noise is None else p.noise, p.offset) for p in parts),
                strict=True,
            )
        )
        x = quantise(np.concatenate(waves) * size)
        d = gain * np.roll(through(path, x), lag) + noise * rng.normal(size=len(x))
        return quantise(x + offset.astype(float)), quantise(d - offset)

    return vectors


def tour(taps: int, seed: int = 1) -> Callable[[], tuple[Samples, Samples]]:
    """Quiet, loud, silent and then at full scale: each takes another way through a kernel."""
    quiet, loud, pause = Stretch(80, 130), Stretch(200, 6500), Stretch(taps + 8, 0, noise=2)
    return stretches(taps, quiet, loud, pause, Stretch(24, 32768, -3, 9000, square=3), seed=seed)


def journey(taps: int, count: int, seed: int) -> Callable[[], tuple[Samples, Samples]]:
    """Steady at first, and then through changes of level, path, colour and noise, and pauses."""
    rng = np.random.RandomState(seed)
    parts = [Stretch(count // 4, 10 ** rng.uniform(2, 4), rng.uniform(0.2, 1))]
    while (left := count - sum(part.samples for part in parts)) > 0:
        size = rng.choice([0, 3, 40, 500, 3000, 3000, 12000, 40000])
        gain = rng.choice([parts[-1].gain] * 3 + [rng.uniform(-1.5, 1.5), 0, 5])
        noise = max(size, 30) * rng.choice([0, 0.003, 0.03, 0.03, 2])
        length = min(rng.randint(count // 40, count // 6) + 1, left)
        parts.append(Stretch(length, size, gain, noise, rng.choice([0, 0.9]), rng.choice([0, 300])))
    return stretches(taps, *parts, seed=seed)
