"""Naming the parts of a state, and changing them safely."""

from ..kernels.fixed import BUSY, FAMILY
from .making import checked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence

    from .block import Field


def set_busy(state: "array[int]", busy: bool) -> None:
    """While a state is being rewritten, a callback that runs its kernel gets d back."""
    state[FAMILY] = state[FAMILY] & ~BUSY | BUSY * busy


def slots(state: "array[int]", *named: "tuple[str, int]") -> "list[Field]":
    """Fields of one slot each."""
    return [(name, state, [range(slot, slot + 1)]) for name, slot in named]


def column(name: str, state: "array[int]", first: int, count: int, stride: int = 1) -> "Field":
    return name, state, [range(first, first + count * stride, stride)]


def check_weights(weights: "Sequence[int]", taps: int, limit: int) -> None:
    if len(weights) != taps:
        raise ValueError("%d weights for %d taps" % (len(weights), taps))
    for weight in weights:
        checked("a weight", weight, -limit, limit)
