"""Checks a gradient filter's settings and lays out its state."""

from .kernels.gradient import (
    FIRST_BETA,
    FIRST_STEP,
    GRADIENT,
    HIGH,
    KIND,
    LEAK,
    LOW,
    NORMALISED,
    OUTPUT_SHIFT,
    RHO,
    RHO_SHIFT,
    SHIFT,
    SIGN_DATA,
    SIGN_ERROR,
    SPAN,
    TAPS,
    WEIGHTS,
    WRAP,
)
from .shared.making import bits_in, checked, new_state, unload, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def _defaults(kind: int, taps: int) -> "tuple[int, int, int]":
    """The step, beta, and how often the adapting parameter is halved to give rho."""
    beta_for_squares = 21 * taps // 2  # 1e-5 of full scale squared for each tap
    beta_for_magnitudes = 3300 * taps  # 0.003 of full scale for each tap
    step_q24, beta_q20, rho_halvings = {
        0: ((1 << 24) // taps, 0, -2),  # LMS is stable at full scale with 1 / L
        SIGN_DATA: ((1 << 23) // taps, 0, 1),
        SIGN_ERROR: ((1 << 21) // taps, 0, 6),
        # A wanted signal drives the counter to its ceiling, so the ceiling must be safe.
        SIGN_ERROR | SIGN_DATA: ((1 << 19) // max(taps, 32), 0, 5),
        NORMALISED: (1 << 23, beta_for_squares, -4),
        NORMALISED | SIGN_DATA: (1 << 20, beta_for_magnitudes, -2),
        NORMALISED | SIGN_ERROR: (1 << 19, beta_for_magnitudes, 4),
    }[kind]
    return step_q24, beta_q20, rho_halvings


def configure(
    f: "Any",
    taps: int,
    *,
    step_q24: "int | None" = None,
    beta_q20: "int | None" = None,
    adaptive: "bool | None" = None,
    rho: "int | None" = None,
    rho_shift: int = 0,
    step_min_q24: "int | None" = None,
    step_max_q24: "int | None" = None,
    beta_min_q20: "int | None" = None,
    beta_max_q20: "int | None" = None,
    leak: int = 0,
    shift: int = 0,
) -> None:
    """docs/filters.md describes the settings. None picks a value that suits the length."""
    taps = checked("taps", taps, 1, 1024)
    kind = f._afir_kind
    counts = kind == SIGN_ERROR | SIGN_DATA
    step, beta, rho_halvings = _defaults(kind, taps)
    steps = (step_q24, step_min_q24, step_max_q24)
    betas = (beta_q20, beta_min_q20, beta_max_q20)
    if kind & NORMALISED:
        if steps[1:] != (None, None):
            raise ValueError("this filter adapts beta, so its step has no limits")
        step = checked("step_q24", step if step_q24 is None else step_q24, 0, 1 << 25)
        beta, low, high = _limits("beta", "_q20", betas, beta, 1, 1 << 29)
    else:
        if betas != (None, None, None):
            raise ValueError("only normalised filters have a beta")
        step, low, high = _limits("step", "_q24", steps, step, 0, 1 << (21 if counts else 29))

    checked("rho_shift", rho_shift, -30, 60)
    if rho is None:
        rho = 0
        if counts if adaptive is None else adaptive:
            rho, rho_shift = (beta, 20) if kind & NORMALISED else (high, 24)
            rho_shift += rho_halvings
            if counts:
                # The count grows with the length, and the counter cannot add less than 1.
                rho_shift = min(rho_shift + bits_in(taps), 23 + bits_in(rho))
    elif adaptive is not None and bool(adaptive) != bool(rho):
        raise ValueError("adaptive contradicts rho")
    size = bits_in(checked("rho", rho, 0, 0x3FFFFFFF))
    if counts and rho:  # the counter adds rho in the step's own unit
        checked("sign-sign's log2 of rho", size - 1 - rho_shift, -24, -6)
        up = 24 - rho_shift
    else:
        up = 15 - size

    span = (taps + 2) * (1 + (kind & SIGN_DATA))
    s = new_state(GRADIENT | kind, WEIGHTS + taps + 2 * span)
    s[KIND] = kind
    s[TAPS] = taps
    s[SHIFT] = checked("shift", shift, 0, 8)
    s[OUTPUT_SHIFT] = 12 - s[SHIFT]
    s[LEAK] = checked("leak", leak, 0, 24)
    s[RHO] = rho << up if up > 0 else rho >> -up
    s[RHO_SHIFT] = rho_shift + up
    s[LOW] = low
    s[HIGH] = high
    s[FIRST_STEP] = step
    s[FIRST_BETA] = beta
    s[SPAN] = span
    s[WRAP] = WEIGHTS + taps + span
    f._afir_state = s
    f._afir_pair = zeros("h", 1), zeros("h", 1)  # for step()'s x and d
    unload("gradient_settings", "shared.making")


def _limits(
    name: str, unit: str, given: "Sequence[int | None]", default: int, least: int, most: int
) -> "tuple[int, int, int]":
    """A parameter's first value and limits. Left alone, it can only make the filter slower."""
    first, low, high = given
    lowest = least if low is None else checked(name + "_min" + unit, low, least, most)
    highest = most if high is None else checked(name + "_max" + unit, high, lowest, most)
    if first is None:
        first = min(max(default, lowest), highest)
    checked(name + unit, first, lowest, highest)
    if name == "step":
        return first, first >> 6 if low is None else low, first if high is None else high
    return (
        first,
        first if low is None else low,
        min(first, most >> 10) << 10 if high is None else high,
    )
