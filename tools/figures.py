"""Runs both papers' scenarios on the unix target, 100 runs each. It redraws the figures in
docs/images and rewrites the table in docs/papers.md. It takes about ten minutes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import claims
from adaptfir_host import Device, open_target
from adaptfir_host.app import plots
from adaptfir_host.judge.ensemble import Curves, Ensemble
from adaptfir_host.models.papers import DOUGLAS_UNIT
from adaptfir_host.vectors import Floats, decibels
from claims import steady
from pages import DOCS, fill

RUNS = 100
COLOURS = (plots.DEVICE, plots.OTHER)
Rows = list[list[object]]


def _curve(axes: Axes, values: Floats, count: int, **style: Any) -> None:
    axes.semilogy(np.linspace(0, count, len(values) + 1)[1:], values, **style)


def _draw(
    axes: Axes, ensembles: dict[str, Ensemble], pick: Callable[[Curves], Floats], title: str
) -> None:
    for (name, ensemble), colour in zip(ensembles.items(), COLOURS, strict=False):
        count = ensemble.stops[-1]
        _curve(
            axes,
            pick(ensemble.reference),
            count,
            color=colour,
            alpha=0.25,
            linewidth=5,
            label=f"{name}, floats",
        )
        _curve(
            axes, pick(ensemble.device), count, color=colour, linewidth=1, label=f"{name}, device"
        )
    plots.finish(axes, title, "sample", "")


def _figure(name: str, *panels: Callable[[Axes], None]) -> None:
    figure = plots.figure(10, 3.6)
    for axes, draw in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        draw(axes)
    figure.savefig(DOCS / "images" / f"{name}.png")


def douglas(device: Device) -> Rows:
    tracking, flip, drops = (
        claims.tracking(device, RUNS, 20),
        claims.sign_flip(device, RUNS, 5),
        claims.dropouts(device, RUNS, 20),
    )
    one = {"sign-error": tracking}
    _figure(
        "douglas-1",
        lambda a: _draw(a, one, lambda c: c.excess.reshape(-1, 10).mean(axis=1), "Excess MSE"),
        lambda a: _draw(a, one, lambda c: c.watched * DOUGLAS_UNIT, "Step size"),
    )
    _figure(
        "douglas-2",
        lambda a: _draw(a, flip, lambda c: c.weight_error, "Weight error power"),
        lambda a: _draw(
            a, {"nlms": flip["nlms"]}, lambda c: c.watched / DOUGLAS_UNIT**2, "Mean beta"
        ),
    )
    _figure("douglas-3", lambda a: _draw(a, drops, lambda c: c.weight_error, "Weight error power"))
    recovery = {name: claims.flip_recovery(e, e.device) for name, e in flip.items()}
    floors = {name: decibels(steady(e.device.weight_error)) for name, e in drops.items()}
    counters = [claims.counter_and_best_step(device, drift, 20) for drift in claims.DRIFTS]
    return [
        [
            "Douglas 1: sign-error's steady excess MSE is 0.0224",
            f"{tracking.device.excess[2000:].mean():.4f} (floats"
            f" {tracking.reference.excess[2000:].mean():.4f})",
        ],
        [
            "Douglas 1: its step settles at the optimum, 0.01",
            f"{steady(tracking.device.watched) * DOUGLAS_UNIT:.4f}",
        ],
        [
            "Douglas 2: NLMS recovers from the flip sooner than LMS",
            f"20 dB of it in {recovery['nlms']:.0f} samples, against {recovery['lms']:.0f}",
        ],
        [
            "Douglas 3: sign-error beats LMS under dropouts",
            f"weight error {floors['sign-error']:.1f} dB, against {floors['lms']:.1f} dB",
        ],
        [
            "Douglas: an adaptive step tracks nearly as well as the best fixed one",
            "sign-sign's counter is "
            + ", ".join(f"{a - b:.1f}" for a, b in counters)
            + " dB above it at drifts of 0.001, 0.003, 0.01 and 0.03 (20 runs)",
        ],
    ]


def _amfa_figure(name: str, results: dict[str, claims.AgainstRls], count: int) -> None:
    ensembles = {schedule: result.amfa for schedule, result in results.items()}
    peer = results["full"]

    def panel(pick: Callable[[Curves], Floats], rls: Floats, title: str) -> Callable[[Axes], None]:
        def draw(axes: Axes) -> None:
            _curve(
                axes,
                rls,
                len(rls),
                color=plots.REFERENCE,
                linestyle="--",
                linewidth=1,
                label="RLS, floats",
            )
            _draw(axes, ensembles, pick, title)
            axes.set_xlim(0, count)

        return draw

    _figure(
        name,
        panel(lambda c: c.weight_error, peer.rls_weight_error, "Weight error power"),
        panel(lambda c: c.error, peer.rls_error, "Squared error"),
    )


def persson(device: Device) -> Rows:
    rows: Rows = []
    schedules = ("full", "real-time")
    for taps in (8, 20):
        results = {s: claims.against_rls(device, taps, s, RUNS, 1) for s in schedules}
        if taps == 8:
            _amfa_figure("amfa-3", results, 200)
        peaks = ", ".join(
            f"{r.peak_margin_db():.1f} dB under RLS's ({s})" for s, r in results.items()
        )
        steadies = ", ".join(f"{r.steady_excess_db():+.1f} dB ({s})" for s, r in results.items())
        rows += [[f"AMFA 3, M = {taps}: no transient like RLS's", f"peak weight error {peaks}"]]
        rows += [
            [
                f"AMFA 3, M = {taps}: a solution comparable to RLS's",
                f"steady weight error against RLS's {steadies}",
            ]
        ]
    for number, claim in (
        (4, "after a change it behaves like RLS"),
        (5, "a reset makes it recover sooner"),
    ):
        results = {
            s: claims.against_rls(device, 8, s, RUNS, 2, change=True, reset=number == 5)
            for s in schedules
        }
        _amfa_figure(f"amfa-{number}", results, 900)
        times = ", ".join(f"{r.recoveries()[0]:.0f} ({s})" for s, r in results.items())
        rows += [
            [
                f"AMFA {number}: {claim}",
                f"samples to get within 3 dB of RLS's steady level: {times}; RLS"
                f" {results['full'].recoveries()[1]:.0f}",
            ]
        ]
    return [
        *rows,
        [
            "AMFA 5: (no claim) resets on a steady signal",
            f"{claims.false_resets(device, RUNS)} in {RUNS * 10_000:,} samples",
        ],
    ]


if __name__ == "__main__":
    with open_target("unix") as unix:
        fill(
            "papers.md",
            "claims",
            ["The paper", "Measured on the device"],
            douglas(unix) + persson(unix),
        )
