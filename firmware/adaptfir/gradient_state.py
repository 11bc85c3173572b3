"""Reads, sets and names what a gradient filter has learned.

Weights are moved half a word at a time, since a whole one may be a big integer.
"""

import struct

from .kernels.fixed import FAMILY
from .kernels.gradient import (
    BETA,
    BUDGET,
    CARRY,
    CORRELATION,
    ENERGY,
    FIRST_BETA,
    FIRST_STEP,
    GAIN,
    HEAD,
    HIGH,
    INVERSE,
    KIND,
    LAST_DRIVE,
    LEAK,
    LOW,
    MAGNITUDE,
    NORM_BITS,
    PACE,
    RHO,
    SHIFT,
    SIGN_DATA,
    SPAN,
    STEP,
    TAPS,
    WEIGHTS,
    WRAP,
)
from .shared.fields import check_weights, column, set_busy, slots
from .shared.making import zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence
    from typing import Any

    from .shared.block import Fields


# MicroPython has the names `read` and `write` already, so they take no heap.
def read(f: "Any") -> "array[int]":
    f._afir_settle()
    s = f._afir_state
    weights = zeros("h", s[TAPS])
    for i in range(s[TAPS]):
        weights[-1 - i] = struct.unpack_from("<h", s, 4 * (WEIGHTS + i) + 2)[0]
    return weights


def write(f: "Any", weights: "Sequence[int]") -> None:
    s = f._afir_state
    check_weights(weights, s[TAPS], 32767)
    set_busy(s, True)
    try:
        f._afir_settle()
        for i in range(s[TAPS]):
            struct.pack_into("<Hh", s, 4 * (WEIGHTS + i), 32768, weights[-1 - i])
    finally:
        set_busy(s, False)


def fields(s: "array[int]") -> "Fields":
    stride, span = 1 + (s[KIND] & SIGN_DATA), s[SPAN]
    line = range(s[HEAD] + stride, s[HEAD] + span, stride)  # the entry at HEAD is never read again
    settings = slots(s, ("family", FAMILY), ("taps", TAPS), ("shift", SHIFT), ("leak", LEAK))
    settings += slots(s, ("low", LOW), ("high", HIGH))
    settings += slots(s, ("first_step", FIRST_STEP), ("first_beta", FIRST_BETA))
    settings.append(column("rho", s, RHO, 2))
    learned = [
        column("weights", s, WEIGHTS, s[TAPS]),
        ("line", s, [line]),
        column("waiting", s, GAIN, 2),
        column("energy", s, ENERGY, 2),
        column("correlation", s, CORRELATION, 2),
    ]
    learned += slots(s, ("step", STEP), ("beta", BETA), ("carry", CARRY), ("drive", LAST_DRIVE))
    learned += slots(s, ("magnitude", MAGNITUDE), ("inverse", INVERSE), ("norm_bits", NORM_BITS))

    def derive() -> None:
        for at in line:
            twin = at + span if at < s[WRAP] else at - span
            x = s[twin] = s[at]
            if stride > 1:
                s[at + 1] = s[twin + 1] = (x > 0) - (x < 0)
        s[BUDGET] = s[PACE] = -1  # the kernel works out anew what follows from these

    return settings, learned, derive
