"""Checks a Canceller's settings, and lays out and names its state."""

from .kernels.canceller import (
    AGE,
    CANCELLER,
    CREDIT,
    DECAY,
    DELAY,
    E_POWER,
    HOLD,
    LINE_AT,
    PACE,
    PATH_POWER,
    SLOTS,
    SLOW_X,
    SMOOTHING,
    TAPS,
    TICK,
    UNCERTAIN,
    UNCERTAINTY,
    WORSE_REVIEWS,
    X_OFFSET,
    X_POWER,
    X_SUM,
)
from .kernels.fixed import FAMILY
from .kernels.gradient import NORMALISED
from .shared.fields import column, slots
from .shared.making import bits_in, checked, new_state, unload, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from typing import Any

    from .shared.block import Fields


def configured(filter: "Any", delay: int) -> "tuple[array[int], ...]":
    """The state, the delay line, and room for a tick of x and of d."""
    if not hasattr(filter, "_afir_kernel") or not hasattr(filter, "_afir_state"):
        raise TypeError("Canceller takes a filter, such as NLMS(32)")
    s = new_state(CANCELLER, SLOTS)
    s[TAPS] = taps = checked("taps", filter.taps, 1, 1024)
    s[SMOOTHING] = bits_in(taps // (2 * TICK))
    s[DELAY] = checked("delay", delay, -32768, 32768)
    if getattr(filter, "_afir_kind", None) == NORMALISED:
        s[DECAY] = max(1, min((filter.step_q24 >> 7) // taps, 32767))
    s[UNCERTAINTY] = UNCERTAIN
    unload("canceller_state", "shared.fields", "shared.making")
    return s, zeros("h", abs(delay)), zeros("h", TICK), zeros("h", TICK)


def fields(s: "array[int]", line: "array[int]", inner: "Fields") -> "Fields":
    settings = slots(s, ("family", FAMILY), ("delay", DELAY))
    settings += slots(s, ("decay", DECAY), ("smoothing", SMOOTHING))
    learned = [
        ("line", line, [range(s[LINE_AT], len(line)), range(s[LINE_AT])]),
        column("offsets", s, X_OFFSET, 2),
        column("restraint", s, PACE, 3),
        column("credit", s, CREDIT, 2),
        column("sums", s, X_SUM, 4),
        column("slow_powers", s, SLOW_X, 4),
    ]
    learned += slots(s, ("age", AGE), ("hold", HOLD), ("uncertainty", UNCERTAINTY))
    learned += slots(s, ("x_power", X_POWER), ("e_power", E_POWER), ("path_power", PATH_POWER))
    learned += slots(s, ("worse_reviews", WORSE_REVIEWS))
    for ours, theirs in ((settings, inner[0]), (learned, inner[1])):
        ours += [("filter." + name, buffer, places) for name, buffer, places in theirs]
    return settings, learned, inner[2]
