"""Reads and sets weights. A gradient filter's are moved half a word at a time, since a whole
one may be a big integer."""

import struct

from .kernels.gradient import WEIGHTS
from .making import checked, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence
    from typing import Any


def check_weights(weights: "Sequence[int]", taps: int, limit: int) -> None:
    if len(weights) != taps:
        raise ValueError("%d weights for %d taps" % (len(weights), taps))
    for weight in weights:
        checked("a weight", weight, -limit, limit)


def read_weights(f: "Any") -> "array[int]":
    f._settle()
    weights = zeros("h", f.taps)
    for i in range(f.taps):
        weights[-1 - i] = struct.unpack_from("<h", f._state, 4 * (WEIGHTS + i) + 2)[0]
    return weights


def write_weights(f: "Any", weights: "Sequence[int]") -> None:
    check_weights(weights, f.taps, 32767)
    f._settle()
    for i in range(f.taps):
        struct.pack_into("<Hh", f._state, 4 * (WEIGHTS + i), 32768, weights[-1 - i])
