"""Runs `compare` on a correct device, over generated requests and signals. Every run must pass.

python tools/soak.py [RUNS [FIRST_SEED]]
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from typing import Any

import numpy as np

from adaptfir_host import FilterSpec, compare, open_target
from adaptfir_host.models.model import filter_models
from adaptfir_host.models.sections import BandPassModel, DecimatorModel
from adaptfir_host.models.signals import coloured_noise, decaying_path, heartbeat, through
from adaptfir_host.vectors import Floats, Samples, quantise

Random = np.random.Generator
Run = tuple[FilterSpec, Samples | None, Samples]
_BATCH = 50
_ECHO_SHARE = 10  # one in this many runs


def _pick(rng: Random, *options: Any) -> Any:
    return options[rng.integers(len(options))]


def _gradient_settings(rng: Random, name: str, taps: int) -> dict[str, Any]:
    usual: Any = FilterSpec(name, taps).model
    settings: dict[str, Any] = {}
    if rng.random() < 0.5:
        settings["step"] = max(usual.step * 2 ** rng.uniform(-5, 1.5), 2**-24)
    if usual.normalised and rng.random() < 0.3:
        settings["beta"] = usual.beta * 2 ** rng.uniform(-3, 6)
    if rng.random() < 0.4:
        settings["adaptive"] = bool(rng.integers(2))
    if rng.random() < 0.25:
        settings["leak"] = int(rng.integers(6, 21))
    return settings


def _amfa_settings(rng: Random, taps: int) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bits": int(rng.integers(3, 13)),
        "levels": _pick(rng, "powers-of-two", "ternary", [-0.6, -0.2, 0, 0.1, 0.3, 0.8]),
        "updates": int(rng.integers(1, 9)),
        "memory": int(rng.integers(max(4, (2 * taps - 1).bit_length()), 13)),
    }
    settings = {name: value for name, value in options.items() if rng.random() < 0.3}
    if taps <= 4 and settings.get("bits", 7) <= 7 and rng.random() < 0.1:
        settings["schedule"] = "full"
    return settings | ({"auto_reset": True} if rng.random() < 0.5 else {})


def _reference_signal(rng: Random, count: int) -> Floats:
    at = np.arange(count)
    noise = coloured_noise(rng, count, _pick(rng, 0, 0, 0.5, 0.9, 0.98))
    tones = np.sin(rng.uniform(0.02, 3) * at) + rng.random() * np.sin(rng.uniform(0.02, 3) * at)
    bursts = noise * np.abs(np.sin(at / rng.uniform(80, 600))) ** 3 * 2
    x = _pick(rng, noise, noise, noise, tones, bursts, np.sign(noise)) * 10 ** rng.uniform(1.5, 4.1)
    for _ in range(_pick(rng, 0, 0, 1, 1, 3)):  # pauses, of true silence or of hiss
        start = rng.integers(count)
        pause = x[start : start + rng.integers(20, count // 2)]
        pause[:] = _pick(rng, 0, 0, 1, 4) * rng.normal(size=len(pause))
    result: Floats = x
    return result


def _filter_run(rng: Random, count: int) -> tuple[FilterSpec, Samples, Samples]:
    name = _pick(rng, *filter_models(), "amfa", "sign-sign")
    taps = _pick(rng, 1, 2, 4, 8, 13, 16, 32, 64, 64 if name == "amfa" else 128)
    settings = _amfa_settings(rng, taps) if name == "amfa" else _gradient_settings(rng, name, taps)
    if rng.random() < 0.2:
        settings["shift"] = int(rng.integers(1, 4))
    wrapped = bool(rng.integers(2))
    delay = _pick(rng, 0, 0, 3, 200, -7) * wrapped

    x = quantise(_reference_signal(rng, count))
    paths = [decaying_path(rng, _pick(rng, taps, 2 * taps, 1), rng.uniform(0.1, 1)) for _ in "ab"]
    change_at = _pick(rng, count, count, rng.integers(count))
    echo = np.where(np.arange(count) < change_at, *(through(path, x) for path in paths))
    noise = rng.normal(size=count) * x.std() * _pick(rng, 0, 10 ** rng.uniform(-3.5, -0.5), 0.03)
    if rng.random() < 0.2:  # double talk
        start = rng.integers(count)
        noise[start : start + count // 5] += x.std() * rng.normal(size=count)[start:][: count // 5]
    offsets = rng.integers(-8000, 8000, 2) * (wrapped and rng.random() < 0.3)
    d = np.roll(echo, delay) + noise + offsets[1]
    return FilterSpec(name, taps, settings, wrapped, delay), quantise(x + offsets[0]), quantise(d)


def generated_echo(seed: int) -> Run:
    """On a time-domain filter's signals, which are made longer since it learns once in a hop."""
    rng = np.random.default_rng(seed)
    other, x, d = _filter_run(rng, _pick(rng, 1200, 4000, 10000, 16000))
    taps, settings = _pick(rng, 1, 100, 128, 300, 2048, 4096), {"suppress": rng.random() < 0.7}
    return FilterSpec("echo", taps, settings, delay=other.delay), x, d


def _hum_run(rng: Random, count: int) -> tuple[FilterSpec, None, Samples]:
    mains, rate = _pick(rng, 50, 60), _pick(rng, 250, 360, 500, 1000, 4000)
    settings = {"harmonics": int(rng.integers(1, 8)), "settle_ms": _pick(rng, 20, 100, 250, 2000)}
    phase = 2 * np.pi * (mains + rng.uniform(-2, 2)) * np.arange(count) / rate
    hum = (np.sin(phase) + rng.random() * np.sin(3 * phase)) * _pick(rng, 0, 30, 1000, 9000)
    d = hum + _pick(rng, 0, 300, 9000) * heartbeat(count, rate) + rng.integers(-9000, 9000)
    d += _pick(rng, 0, 1, 100) * rng.normal(size=count)
    return FilterSpec.hum(mains, rate, **settings), None, quantise(d)


def _notch_run(rng: Random, count: int) -> tuple[FilterSpec, None, Samples]:
    settings = {"tones": _pick(rng, 1, 2, 4), "frame": _pick(rng, 32, 32, 64, 256)}
    at = np.arange(count)
    d = _reference_signal(rng, count) * _pick(rng, 0, 0.1, 1) + rng.integers(-9000, 9000)
    d += _pick(rng, 0, 40, 9000) * np.sin(rng.uniform(0.1, 3) * at + _pick(rng, 0, 1e-6) * at**2)
    return FilterSpec("notch", 1, settings | {"enhance": rng.random() < 0.3}), None, quantise(d)


def _front_end_run(rng: Random, count: int) -> tuple[FilterSpec, None, Samples]:
    low, high = sorted(
        int(corner) for corner in np.geomspace(16, 499_984, 999)[rng.permutation(999)[:2]]
    )
    corners = _pick(rng, (low, high + 1), (500_000 - low, 0), (0, high), (low, 0))
    band_pass = BandPassModel.spec(corners[0], min(corners[1], 499_984), 1000)
    spec = _pick(rng, band_pass, DecimatorModel.spec(_pick(rng, 2, 3, 10, 64)))
    return spec, None, quantise(_reference_signal(rng, count) + rng.integers(-9000, 9000))


def generated(seed: int) -> Run:
    rng = np.random.default_rng(seed)
    count = _pick(rng, 300, 1000, 2500, 4000, 8000)
    kinds = [_hum_run] * 4 + [_notch_run, _front_end_run] * 3 + [_filter_run] * 40
    return kinds[int(rng.random() * len(kinds))](rng, count)


def failures(seeds: range, make: Callable[[int], Run] = generated) -> list[str]:
    with open_target("unix") as device:
        runs = ((seed, make(seed)) for seed in seeds)
        verdicts = ((seed, run[0], compare(device, *run)) for seed, run in runs)
        return [
            f"{seed}: {spec.code()}: {verdict}" for seed, spec, verdict in verdicts if not verdict
        ]


def main() -> None:
    runs, first = [*map(int, sys.argv[1:]), *(5000, 0)[len(sys.argv) - 1 :]]
    seeds = range(first, first + runs)
    batches = [seeds[at : at + _BATCH] for at in range(0, runs, _BATCH)]
    makers = cycle([generated] * (_ECHO_SHARE - 1) + [generated_echo])
    failed = 0
    with ProcessPoolExecutor() as pool:
        for lines in pool.map(failures, batches, makers):
            print(*lines, sep="\n", end="\n" * bool(lines), flush=True)
            failed += len(lines)
    print(f"{runs - failed} passed, {failed} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
