"""Names a Canceller's state."""

from .kernels.canceller import (
    AGE,
    CREDIT,
    DECAY,
    DELAY,
    E_POWER,
    HOLD,
    LINE_AT,
    PACE,
    PATH_POWER,
    SLOW_X,
    SMOOTHING,
    UNCERTAINTY,
    WORSE_REVIEWS,
    X_OFFSET,
    X_POWER,
    X_SUM,
)
from .kernels.fixed import FAMILY
from .shared.fields import column, slots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    from .shared.block import Fields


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
