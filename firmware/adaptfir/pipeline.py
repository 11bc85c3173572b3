"""What the modules that `--code` writes are made of: raw blocks in, cleaned blocks out.

Filters take whole buffers, and slicing one allocates. So a block goes through in pieces whose
lengths are powers of two, in scratch buffers that have a view ready for each length.
"""

from array import array

from micropython import const

from .kernels.pipeline import delay, deliver, scale
from .shared.making import checked, unload, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PIECE = const(64)


class Delay:
    def __init__(self, samples: int) -> None:
        self._line = zeros("h", checked("samples", samples, 1, 65536))
        self._oldest = 0

    def process(self, d: "array[int]", e: "array[int]") -> None:
        self._oldest = delay(self._line, self._oldest, d, e)


class Input:
    """A sample is ((raw >> drop) - offset) * gain / 2^bits, rounded; then it passes `front`.

    An array('H') counts from `zero`. `factor` is that of a Decimator in `front`.
    """

    def __init__(
        self,
        offset: int,
        gain: int,
        bits: int,
        *front: "Any",
        drop: int = 0,
        zero: int = 0,
        factor: int = 1,
    ) -> None:
        reach = (1 << 29) // checked("gain", gain, 1, 16384) * 2 - 2
        checked("offset", offset, 1 - (1 << 29) * 2, (1 << 29) - 1 + (1 << 29))
        settings = offset, gain, checked("bits", bits, 0, 15), checked("drop", drop, 0, 16)
        limits = checked("zero", zero, 0, 65535), offset - reach, offset + reach
        self._settings = array("i", settings + limits)
        self._front = tuple(block.process for block in front)
        scratch = memoryview(zeros("h", _PIECE))
        self._views = {}
        for power in range(7):
            piece = _PIECE >> power
            for length in (piece, piece // factor, -(-piece // factor)):
                self._views[length] = scratch[:length]

    def take(self, raw: "array[int]", at: int, count: int) -> memoryview:
        samples = self._views[count]
        scale(self._settings, raw, at, samples)
        for process in self._front:
            written = process(samples, samples)
            if written is not None:
                samples = self._views[written]
        return samples


class Chain:
    """Takes d through blocks. Each link is a block, or a filter and the Input of its x."""

    def __init__(self, d: Input, *links: "Any") -> None:
        self._take = d.take
        self._links = tuple(
            (link[0].process, link[1].take) if isinstance(link, tuple) else (link.process, None)
            for link in links
        )
        self._references = sum(isinstance(link, tuple) for link in links)
        unload("shared.making")

    def process(self, x: "Any", d: "array[int]", e: "array[int]") -> int:
        """With several references, x is a sequence of blocks. Returns the number of outputs."""
        total, references = len(d), self._references
        several = references > 1
        if several:
            if len(x) != references:
                raise ValueError("x must be a sequence of %d blocks" % references)
            for block in x:
                if len(block) != total:
                    raise ValueError("x and d must be of one length")
        elif references and len(x) != total:
            raise ValueError("x and d must be of one length")
        at = written = 0
        count = _PIECE
        while at < total:
            while at + count > total:
                count >>= 1
            samples = self._take(d, at, count)
            number = 0
            for process, take in self._links:
                if take:
                    process(take(x[number] if several else x, at, count), samples, samples)
                    number += 1
                else:
                    process(samples, samples)
            deliver(samples, e, written)
            written += len(samples)
            at += count
        return written
