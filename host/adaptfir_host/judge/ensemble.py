"""Runs a scenario many times on a device and on its reference, and averages."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..device.device import Device
from ..models.papers import Run, Source
from ..models.spec import FilterSpec
from ..vectors import FULL_SCALE, Floats, quantise

Watch = Callable[[Device, Any], tuple[float, float]]  # a figure of the device, and of the reference


@dataclass
class Curves:
    """Means over an ensemble, in the paper's units."""

    error: Floats  # e^2 at each sample
    excess: Floats  # (e - noise)^2
    weight_error: Floats  # |w - path|^2 at each stop
    watched: Floats  # at each stop


@dataclass
class Ensemble:
    stops: Floats  # sample counts
    device: Curves
    reference: Curves
    runs: list[Run]
    errors: Floats  # the device's, in LSB


def run_ensemble(
    device: Device,
    spec: FilterSpec,
    source: Source,
    unit: float,
    runs: int,
    count: int,
    every: int,
    watch: Watch | None = None,
    with_reference: bool = True,
    first_stop: int = 0,
) -> Ensemble:
    """`unit` is the share of full scale that stands for the paper's 1. Run k is seeded by k.

    After each `every` samples, from `first_stop` on, it reads the weights and calls `watch`.
    Unless it is run `with_reference`, the reference's curves are NaN.
    """
    scale, gain = FULL_SCALE * unit, 2 ** spec.settings.get("shift", 0)
    stops = np.arange(first_stop or every, count + 1, every)
    made = [source(np.random.default_rng(seed), stops[-1]) for seed in range(runs)]
    errors = np.full((2, runs, stops[-1]), np.nan)
    weight_errors = np.full((2, runs, len(stops)), np.nan)
    watched = np.zeros_like(weight_errors)
    device.create(spec)
    for k, run in enumerate(made):
        x, d = quantise(run.x * scale), quantise(run.d * scale)
        device.call("method", "reset")
        reference = spec.model.reference()
        for i, (start, stop) in enumerate(pairwise([0, *stops.tolist()])):
            part = slice(start, stop)
            for n, side in enumerate((device, reference) if with_reference else (device,)):
                errors[n, k, part] = side.process(x[part], d[part])
                weights = gain * np.array(side.weights)
                weight_errors[n, k, i] = np.sum((weights - run.path[stop - 1]) ** 2)
            watched[:, k, i] = watch(device, reference) if watch else 0
    excess = errors / scale - np.array([run.noise for run in made])
    means = [
        np.mean(values, axis=1)
        for values in ((errors / scale) ** 2, excess**2, weight_errors, watched)
    ]
    sides = [Curves(*(mean[side] for mean in means)) for side in (0, 1)]
    return Ensemble(stops, sides[0], sides[1], made, errors[0])
