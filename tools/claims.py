"""Measures the papers' claims on a device. The figures and the tests both use these."""

from dataclasses import dataclass

import numpy as np

from adaptfir_host import Device, FilterSpec
from adaptfir_host.judge.ensemble import Curves, Ensemble, run_ensemble
from adaptfir_host.models.gradient import GradientReference
from adaptfir_host.models.papers import AMFA_UNIT, DOUGLAS_UNIT, douglas, douglas_figure, persson
from adaptfir_host.vectors import Floats, decibels
from rls import rls

FLIP_AT, CHANGE_AT = 1000, 500
DRIFTS = (1e-3, 3e-3, 1e-2, 3e-2)
COUNTER = {"step": 2**-9, "step_min": 2**-20, "step_max": 2**-6, "rho": 2**-20}


def steady(curve: Floats) -> float:
    return float(curve[-len(curve) // 4 :].mean())


def samples_to_reach(curve: Floats, stops: Floats, after: int, level: float) -> float:
    reached = stops[(stops > after) & (curve <= level)]
    return float(reached[0] - after) if len(reached) else np.inf


def _steps(device: Device, reference: GradientReference) -> tuple[float, float]:
    return device.get("step_q24") / 2**24, reference.step


def _betas(device: Device, reference: GradientReference) -> tuple[float, float]:
    return device.get("beta_q20") / 2**20, reference.beta


def tracking(device: Device, runs: int, every: int = 4000) -> Ensemble:
    spec, source = douglas_figure(1, "sign-error"), douglas(drift=0.01)
    return run_ensemble(device, spec, source, DOUGLAS_UNIT, runs, 4000, every, _steps)


def sign_flip(device: Device, runs: int, every: int) -> dict[str, Ensemble]:
    source = douglas(0.95, flip_at=FLIP_AT)
    return {
        name: run_ensemble(
            device, douglas_figure(2, name), source, DOUGLAS_UNIT, runs, 2000, every, _betas
        )
        for name in ("lms", "nlms")
    }


def flip_recovery(ensemble: Ensemble, curves: Curves) -> float:
    """Samples until the weight error is 20 dB under the 13.6 that the flip causes."""
    return samples_to_reach(curves.weight_error, ensemble.stops, FLIP_AT, 0.136)


def dropouts(device: Device, runs: int, every: int) -> dict[str, Ensemble]:
    source = douglas(0.9, dropouts=0.01)
    return {
        name: run_ensemble(device, douglas_figure(3, name), source, DOUGLAS_UNIT, runs, 4000, every)
        for name in ("lms", "sign-error")
    }


def counter_and_best_step(device: Device, drift: float, runs: int) -> tuple[float, float]:
    """Sign-sign's excess MSE in dB. A shift of 3 scales d, so that the drifting weights fit."""

    def excess_db(settings: dict[str, float]) -> float:
        spec = FilterSpec("sign-sign", 9, {**settings, "shift": 3})
        ensemble = run_ensemble(device, spec, douglas(drift=drift), 1 / 128, runs, 20_000, 20_000)
        return float(decibels(ensemble.device.excess[10_000:].mean()))

    fixed = [excess_db({"step": drift / 8 * 2 ** (k / 2), "rho": 0}) for k in range(-3, 4)]
    assert 0 < np.argmin(fixed) < len(fixed) - 1, "the best step lies outside the search"
    return excess_db(COUNTER), min(fixed)


@dataclass
class AgainstRls:
    amfa: Ensemble
    rls_error: Floats
    rls_weight_error: Floats  # after every sample

    def peak_margin_db(self) -> float:
        return float(decibels(self.rls_weight_error.max() / self.amfa.device.weight_error.max()))

    def steady_excess_db(self) -> float:
        return float(
            decibels(steady(self.amfa.device.weight_error) / steady(self.rls_weight_error))
        )

    def recoveries(self) -> tuple[float, float]:
        """Samples that AMFA and RLS need to get within 3 dB of RLS's steady level."""
        level = 2 * steady(self.rls_weight_error[:CHANGE_AT])
        every = np.arange(1, len(self.rls_weight_error) + 1)
        return (
            samples_to_reach(self.amfa.device.weight_error, self.amfa.stops, CHANGE_AT, level),
            samples_to_reach(self.rls_weight_error, every, CHANGE_AT, level),
        )


def against_rls(
    device: Device,
    taps: int,
    schedule: str,
    runs: int,
    every: int,
    change: bool = False,
    reset: bool = False,
    with_reference: bool = True,
    first_stop: int = 0,
) -> AgainstRls:
    spec = FilterSpec("amfa", taps, {"schedule": schedule, "auto_reset": reset})
    source, count = persson(taps, CHANGE_AT), CHANGE_AT + 400 * change
    ensemble = run_ensemble(
        device, spec, source, AMFA_UNIT, runs, count, every, None, with_reference, first_stop
    )
    x, d, _, paths = map(np.array, zip(*ensemble.runs, strict=True))
    errors, weights = rls(x, d, taps, forgetting=0.99, delta=1e-4)
    return AgainstRls(
        ensemble, np.mean(errors**2, axis=0), np.sum((weights - paths) ** 2, axis=2).mean(axis=0)
    )


def false_resets(device: Device, runs: int) -> int:
    """In runs of 10,000 steady samples."""
    spec = FilterSpec("amfa", 8, {"auto_reset": True})
    ensemble = run_ensemble(
        device, spec, persson(8), AMFA_UNIT, runs, 10_000, 10_000, lambda d, _: (d.get("resets"), 0)
    )
    return round(float(runs * ensemble.device.watched[-1]))
