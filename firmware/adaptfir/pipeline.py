"""What the modules that `--code` writes are made of: raw blocks in, cleaned blocks out.

Filters take whole buffers, and slicing one allocates. So a block goes through in pieces whose
lengths are powers of two, in scratch buffers that have a view ready for each length.
"""

from array import array

from .kernels.pipeline import PIECE, delay, process
from .shared.making import checked, unload, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Delay:
    def __init__(self, samples: int) -> None:
        self._line = zeros("h", checked("samples", samples, 1, 65536))
        self._oldest = 0

    def process(self, d: "array[int]", e: "array[int]") -> None:
        self._oldest = delay(self._line, self._oldest, d, e)


class _Stage:
    """An item of a linked list, since a kernel can follow attributes but not index a tuple."""

    def __init__(self, link: "Any", following: "_Stage | None", pick: "Any" = None) -> None:
        block, self.source = link if isinstance(link, tuple) else (link, None)
        self.process = block.process
        self.decimates = hasattr(block, "factor")
        self.pick = pick  # its block, from a sequence of references
        self.next = following


def _picker(number: int, count: int) -> "Any":
    def pick(x: "Any") -> "Any":
        if len(x) != count:
            raise ValueError("x must be a sequence of %d blocks" % count)
        return x[number]

    return pick if count > 1 else None


class Input:
    """A sample is ((raw >> drop) - offset) * gain / 2^bits, rounded; then it passes `front`.

    An array('H') counts from `zero`.
    """

    def __init__(
        self, offset: int, gain: int, bits: int, *front: "Any", drop: int = 0, zero: int = 0
    ) -> None:
        reach = 0x3FFFFFFF // checked("gain", gain, 1, 16384)
        checked("offset", offset, -0x3FFFFFFF, 0x3FFFFFFF)
        settings = offset, gain, checked("bits", bits, 0, 15), checked("drop", drop, 0, 16)
        limits = checked("zero", zero, 0, 65535), offset - reach, offset + reach
        self._afir_settings = array("i", settings + limits)
        self._afir_first, factor = None, 1
        for block in reversed(front):
            self._afir_first = _Stage(block, self._afir_first)
            factor *= getattr(block, "factor", 1)
        scratch, views = memoryview(zeros("h", PIECE)), {}
        for piece in (PIECE >> halvings for halvings in range(7)):
            for length in (piece, piece // factor, -(-piece // factor)):
                views[length] = scratch[:length]
        self._afir_view = views.get


class Chain:
    """Takes d through blocks. Each link is a block, or a filter and the Input of its x.

    `process(x, d, e)` returns the number of outputs. With several references, x is a sequence.
    """

    process = process

    def __init__(self, d: Input, *links: "Any") -> None:
        sources = [link[1] for link in links if isinstance(link, tuple)]
        if not all(isinstance(source, Input) for source in [d] + sources):
            raise TypeError("d and each x must be an Input")
        self._afir_d, self._afir_first = d, None
        number = len(sources)
        for link in reversed(links):
            number -= isinstance(link, tuple)
            self._afir_first = _Stage(link, self._afir_first, _picker(number, len(sources)))
        unload("shared.making")
