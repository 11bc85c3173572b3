"""Made-up calls, whose echo and near voice are known."""

import numpy as np
from scipy.signal import fftconvolve, lfilter

from adaptfir_host.vectors import decibels

RATE = 16000


def talk(seed, seconds, size=3000):
    """Syllables of a gliding pitch or a hiss through changing formants, and pauses."""
    rng, parts = np.random.default_rng(seed), []
    while sum(map(len, parts)) < seconds * RATE:
        count = rng.integers(1500, 4000)
        turns = np.cumsum(np.linspace(*rng.uniform(90, 240, 2), count)) / RATE
        sound = np.diff(np.floor(turns), prepend=0) * (rng.random() < 0.8)
        sound += 0.03 * rng.normal(size=count)
        for low, high in ((300, 800), (900, 2200), (2400, 3800)):
            pole = 0.94 * np.exp(2j * np.pi * rng.uniform(low, high) / RATE)
            sound = lfilter([1, -0.6], [1, -2 * pole.real, abs(pole) ** 2], sound)
        parts.append((sound - sound.mean()) / sound.std() * np.hanning(count))
        parts.append(np.zeros(rng.choice([0, 0, 500, 4000])))
    voice = np.concatenate(parts)[: round(seconds * RATE)]
    return np.round(voice * size / voice.std())


def echo_of(x, taps=600, lag=40, gain=0.5, seed=1):
    path = np.random.default_rng(seed).normal(size=taps) * np.exp(-6 * np.arange(taps) / taps)
    return fftconvolve(x, np.r_[np.zeros(lag), path * gain / np.linalg.norm(path)])[: len(x)]


def hiss(count, size=3, seed=2):
    return np.random.default_rng(seed).normal(0, size, count)


def over_db(larger, smaller, first_s, last_s=None):
    span = slice(round(first_s * RATE), last_s and round(last_s * RATE))
    return decibels(np.var(larger[span]) / (np.var(smaller[span]) + 1e-9))
