"""Checks a Canceller's settings, and lays out and names its state."""

from .kernels.canceller import CANCELLER, CREDIT, LINE_AT, ORIGIN, SLOTS
from .kernels.centring import D_BASELINE, D_WANDER, MUTED_LEVEL, WINDOW, X_MEAN, X_OFFSET
from .kernels.control import (
    AGE,
    ALLOWANCE,
    DAMPED,
    DELAY,
    DISCOUNT,
    E_ORDER,
    E_POWER,
    HOLD,
    LAST_D,
    MUTE,
    PACE,
    PATH_POWER,
    PROBE,
    SLOW_X,
    SMOOTHING,
    SPEED,
    TAPS,
    TICK,
    TICKS_LOST,
    UNCERTAIN,
    UNCERTAINTY,
    WORSE_REVIEWS,
    X_ORDER,
    X_POWER,
    X_SUM,
    X_TOTAL,
    Y_EVIDENCE,
)
from .kernels.fixed import FAMILY
from .kernels.gradient import FIRST_STEP, NORMALISED, SHIFT, SIGN_DATA, SIGN_ERROR
from .shared.fields import column, slots
from .shared.making import bits_in, checked, new_state, unload, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from typing import Any

    from .shared.block import Fields


def _describe_gradient_filter(s: "array[int]", kind: int, theirs: "array[int]") -> None:
    """x and the error each scale an update, unless their sign is taken or it is normalised."""
    factor = 1 if kind & NORMALISED else s[TAPS]
    if kind & SIGN_ERROR:
        factor <<= theirs[SHIFT]
        s[E_ORDER] = 1
    s[SPEED] = min(theirs[FIRST_STEP], (1 << 29) // factor) * factor
    s[X_ORDER] = s[E_ORDER] if kind & NORMALISED else 2 - (kind & SIGN_DATA)
    s[DAMPED] = int(kind == NORMALISED)


def configured(filter: "Any", delay: int) -> "tuple[array[int], tuple[Any, ...]]":
    """The state, and the parts that its kernel works with."""
    if not hasattr(filter, "_afir_kernel") or not hasattr(filter, "_afir_state"):
        raise TypeError("Canceller takes a filter, such as NLMS(32)")
    s = new_state(CANCELLER, SLOTS)
    s[TAPS] = taps = checked("taps", filter.taps, 1, 1024)
    s[SMOOTHING] = bits_in(taps // (2 * TICK))
    s[DELAY] = checked("delay", delay, -32768, 32768)
    s[PROBE] = 1 << 10
    if hasattr(filter, "_afir_kind"):
        _describe_gradient_filter(s, filter._afir_kind, filter._afir_state)
    else:  # weights that rest on levels need a push to leave them; more if they are many, so small
        s[SPEED] = filter._afir_speed
        s[PROBE] = max((s[SPEED] >> 4) * max(taps, 16) >> 9, s[PROBE])
    s[UNCERTAINTY] = UNCERTAIN
    unload("canceller_state", "shared.fields", "shared.making")
    x, d = zeros("h", TICK + 1), zeros("h", TICK + 1)  # a tick, and `step`'s sample
    line = zeros("h", abs(delay))
    reset = filter.reset  # bound here, because binding allocates
    return s, (x, d, line, filter._afir_state, type(filter)._afir_kernel, reset)


def fields(s: "array[int]", line: "array[int]", inner: "Fields") -> "Fields":
    settings = slots(s, ("family", FAMILY), ("delay", DELAY), ("smoothing", SMOOTHING))
    learned = [
        ("line", line, [range(s[LINE_AT], len(line)), range(s[LINE_AT])]),
        column("means", s, X_MEAN, 2),
        column("offsets", s, X_OFFSET, 2),
        column("baselines", s, D_BASELINE, 2),
        column("wander", s, D_WANDER, 2),
        column("evidence", s, Y_EVIDENCE, 2),
        column("mute", s, MUTE, 2),
        column("flatness", s, LAST_D, 3),
        column("totals", s, X_TOTAL, 3),
        column("restraint", s, PACE, 3),
        column("credit", s, CREDIT, 2),
        column("sums", s, X_SUM, 4),
        column("slow_powers", s, SLOW_X, 4),
    ]
    learned += slots(s, ("age", AGE), ("hold", HOLD), ("uncertainty", UNCERTAINTY))
    learned += slots(s, ("x_power", X_POWER), ("e_power", E_POWER), ("path_power", PATH_POWER))
    learned += slots(s, ("worse_reviews", WORSE_REVIEWS), ("allowance", ALLOWANCE))
    learned += slots(s, ("window", WINDOW), ("origin", ORIGIN), ("discount", DISCOUNT))
    learned += slots(s, ("ticks_lost", TICKS_LOST), ("muted_level", MUTED_LEVEL))
    for ours, theirs in ((settings, inner[0]), (learned, inner[1])):
        ours += [("filter." + name, buffer, places) for name, buffer, places in theirs]
    return settings, learned, inner[2]
