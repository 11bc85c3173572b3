"""Checks an EchoCanceller's settings, and lays out and names its state."""

from .kernels.echo import (
    BULK_DELAY,
    EARLIER_D,
    EARLIER_X,
    ECHO,
    FILLED,
    FIXED_SLOTS,
    HOPS,
    LAST_TAKEN,
    LINE_OLDEST,
    LINE_STARTED,
    MUTE_HOLD,
    NEW_D,
    NEW_X,
    SUPPRESSES,
    X_LEVELS,
)
from .kernels.echo_filter import (
    BAND_NOISES,
    GAIN_BOUND,
    HISTORY_AT,
    NEWEST,
    PARTITION,
    PARTITIONS,
    PATH_TAPS,
    SPECTRUM,
    TURN,
    WEIGHTS_AT,
)
from .kernels.echo_suppressor import EARLIER_ERROR, LEFTOVERS, NEAR, PASSED, PENDING
from .kernels.echo_watch import FOLLOWING, SLOW_ERROR
from .kernels.fixed import FAMILY
from .kernels.spectra import BANDS, HOP
from .shared.fields import check_weights, column, slots
from .shared.making import checked, new_state, unload, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence

    from .shared.block import Fields


def configured(taps: int, delay: int, suppress: bool) -> "tuple[array[int], array[int]]":
    """The state, and the delay line."""
    partitions = (checked("taps", taps, 1, 4096) + HOP - 1) // HOP
    checked("delay", delay, -32768, 32768)
    checked("suppress", suppress, 0, 1)
    s = new_state(ECHO, FIXED_SLOTS + partitions * (SPECTRUM + PARTITION))
    s[PATH_TAPS], s[BULK_DELAY], s[SUPPRESSES] = taps, delay, suppress
    s[PARTITIONS] = partitions
    s[HISTORY_AT] = FIXED_SLOTS
    s[WEIGHTS_AT] = FIXED_SLOTS + partitions * SPECTRUM
    unload("echo_state", "shared.fields", "shared.making")
    return s, zeros("h", abs(delay))


def checked_weights(weights: "Sequence[int]", taps: int) -> "array[int]":
    check_weights(weights, taps, 1 << 22)
    copy = zeros("i", taps)
    for i in range(taps):
        copy[i] = weights[i]
    return copy


def fields(s: "array[int]", line: "array[int]") -> "Fields":
    settings = slots(s, ("family", FAMILY), ("taps", PATH_TAPS), ("delay", BULK_DELAY))
    settings += slots(s, ("suppress", SUPPRESSES))
    newest = s[HISTORY_AT] + s[NEWEST]
    learned = [
        ("line", line, [range(s[LINE_OLDEST], len(line)), range(s[LINE_OLDEST])]),
        ("history", s, [range(newest, s[WEIGHTS_AT]), range(s[HISTORY_AT], newest)]),
        column("tiles", s, s[WEIGHTS_AT], s[PARTITIONS] * PARTITION),
        column("noises", s, BAND_NOISES, BANDS),
        column("following", s, FOLLOWING, 3 * BANDS),
        column("energies", s, SLOW_ERROR, 5),
        column("mute", s, MUTE_HOLD, 3),
        column("levels", s, X_LEVELS, 4),
        column("origin", s, LINE_STARTED, 2),
    ]
    learned += slots(s, ("filled", FILLED), ("hops", HOPS), ("turn", TURN), ("near", NEAR))
    learned += slots(s, ("last_taken", LAST_TAKEN), ("gain_bound", GAIN_BOUND))
    for name, first in (
        ("new_x", NEW_X),
        ("new_d", NEW_D),
        ("earlier_x", EARLIER_X),
        ("earlier_d", EARLIER_D),
        ("earlier_error", EARLIER_ERROR),
        ("pending", PENDING),
        ("leftovers", LEFTOVERS),
        ("passed", PASSED),
    ):
        learned.append(column(name, s, first, HOP))
    return settings, learned, None
