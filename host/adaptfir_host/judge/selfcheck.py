"""`adaptfir check`: every filter under all three checks, and the papers' scenarios in short."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import papers
from ..device import Device
from ..hosted import run_hosted
from ..replay import first_difference
from ..signals import heartbeat, identification
from ..spec import FILTERS, GRADIENT_FILTERS, FilterSpec
from ..vectors import Samples, decibels, quantise, sha256
from .compare import compare

_ENSEMBLE_DB = 2.0


@dataclass
class Result:
    name: str
    faults: list[str]
    sha256: str
    seconds: float = 0.0


def vectors(spec: FilterSpec, count: int) -> tuple[Samples, Samples]:
    """Quiet, then loud, then at full scale: each takes another way through a kernel."""
    x, d = identification(1, count, spec.taps, dbfs=-14, pole=0.5)
    if spec.name == "hum":
        d = quantise(
            6000 * heartbeat(count, 250)
            + 2000 * np.sin(2 * np.pi * 50.4 / 250 * np.arange(count))
            + 900
        )
    x[: count // 4] //= 50
    d[: count // 4] //= 50
    x[-8:], d[-8:] = [32767, -32768] * 4, [-32768, -32768, 32767, 32767] * 2
    return x, d


def same_bits(device: Device, spec: FilterSpec, count: int) -> list[str]:
    """Against the plain build on this computer."""
    x, d = vectors(spec, count)
    difference = first_difference(run_hosted(spec, x, d), device.run(spec, x, d))
    return [f"{spec.code()}: {difference}"] if difference else []


def self_test(device: Device) -> list[str]:
    """A few seconds' proof that each installed kernel gives the known bits."""
    specs = [
        *(FilterSpec(name, 9) for name in FILTERS),
        FilterSpec("nlms", 9, canceller=True),
        FilterSpec.hum(50, 250),
    ]
    return [fault for spec in specs for fault in same_bits(device, spec, 80)]


def _filter(spec: FilterSpec, count: int, device: Device) -> Result:
    x, d = vectors(spec, count)
    verdict = compare(device, spec, x, d, places=None if device.name == "unix" else 2)
    if difference := first_difference(run_hosted(spec, x, d), verdict.e):
        verdict.faults["same bits"].append(difference)
    faults = [f"{check}: {fault}" for check, found in verdict.faults.items() for fault in found[:3]]
    return Result(spec.code(), faults, verdict.sha256)


def _scenario(
    name: str, spec: FilterSpec, source: papers.Source, count: int, device: Device
) -> Result:
    ensemble = papers.run_ensemble(device, spec, source, 3, count, count // 4)
    device_db, reference_db = (
        decibels(curves.error.reshape(2, -1).mean(axis=1))
        for curves in (ensemble.device, ensemble.reference)
    )
    faults = [
        f"learning curve: the {half} half's error is {apart:+.1f} dB from the reference's"
        for half, apart in zip(("first", "second"), device_db - reference_db, strict=True)
        if abs(apart) > _ENSEMBLE_DB
    ]
    return Result(f"{name}, {spec.name}", faults, sha256(ensemble.errors.astype(np.int16).ravel()))


def _filter_cases() -> list[tuple[FilterSpec, int]]:
    specs = [FilterSpec(name, 9) for name in GRADIENT_FILTERS]
    specs += [
        FilterSpec(name, 3, {"adaptive": True, "leak": 12, "shift": 1}) for name in GRADIENT_FILTERS
    ]
    specs += [
        FilterSpec("amfa", 5, settings)
        for settings in ({}, {"levels": "powers-of-two", "auto_reset": True})
    ]
    specs += [
        FilterSpec("amfa", 3, {"levels": "ternary"}),
        FilterSpec("amfa", 3, {"levels": [-0.5, -0.1, 0, 0.2, 0.6]}),
    ]
    specs += [
        FilterSpec("nlms", 9, {}, True, 2),
        FilterSpec("amfa", 4, {}, True, -1),
        FilterSpec.hum(50, 250),
    ]
    full = FilterSpec("amfa", 3, {"schedule": "full", "bits": 3})
    return [*((spec, 320) for spec in specs), (full, 64)]


def _cases() -> list[Callable[[Device], Result]]:
    flip, dropouts = papers.douglas(0.95, flip_at=120), papers.douglas(0.9, dropouts=0.01)
    scenarios = [
        ("Douglas figure 1", papers.SIGN_ERROR_TRACKING, papers.douglas(drift=0.01), 240),
        ("Douglas figure 2", papers.LMS_FLIP, flip, 200),
        ("Douglas figure 2", papers.NLMS_FLIP, flip, 200),
        ("Douglas figure 3", papers.LMS_DROPOUTS, dropouts, 200),
        ("Douglas figure 3", papers.SIGN_ERROR_DROPOUTS, dropouts, 200),
        ("AMFA figure 3", FilterSpec("amfa", 8), papers.persson(8), 100),
        ("AMFA figure 4", FilterSpec("amfa", 8), papers.persson(8, 100), 160),
        ("AMFA figure 5", FilterSpec("amfa", 8, {"auto_reset": True}), papers.persson(8, 100), 160),
    ]
    return [
        *(partial(_filter, *case) for case in FILTER_CASES),
        *(partial(_scenario, *scenario) for scenario in scenarios),
    ]


FILTER_CASES = _filter_cases()
CASES = _cases()


def check(device: Device) -> Iterator[Result]:
    for case in CASES:
        began = time.monotonic()
        result = case(device)
        result.seconds = time.monotonic() - began
        yield result
