"""The board's side of `adaptfir capture`. It sends the agent's frames, unasked and in a row.

A frame holds a piece's number, and one block of one channel. Each run of them has an end frame, and
leaves its `outcome` for the host to ask for.
"""

import gc
import struct
import time

from micropython import const

from .agent.frames import send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

# The kinds of frame
_PIECE = const(0)
_END = const(1)
_BUSY = const(3)

_TRIAL_FRAMES = const(32)
_SPARE_BYTES = const(6000)  # for frames on their way, and the host's code


def _send_piece(number: int, samples: "Any") -> None:
    send(0, _PIECE, struct.pack("<I", number) + bytes(samples))


class Capture:
    """`start` makes the source, which has Sampler's `blocks`, `read`, `overruns` and `close`."""

    def __init__(self, start: "Callable[[], Any]") -> None:
        self._start = start
        self._kept: list[Any] = []
        self.outcome: int | None = None
        source = start()
        try:
            self._blocks = source.read()
            gc.collect()
            self._free = gc.mem_free() - _SPARE_BYTES  # type: ignore[attr-defined]
        finally:
            source.close()

    def _end(self, outcome: int) -> None:
        self.outcome = outcome
        send(0, _END)

    def room(self) -> int:
        """For how many blocks of all channels. Each is a bytes object, and an entry in a list."""
        piece = (2 * len(self._blocks[0]) + 16) // 16 * 16 + 20
        return int(max(self._free * 15 // 16, 0) // (piece * len(self._blocks)))

    def try_link(self) -> None:
        """Its outcome is the microseconds that sending a block of all channels takes."""
        began = time.ticks_us()  # type: ignore[attr-defined]
        for _ in range(_TRIAL_FRAMES):
            _send_piece(0, self._blocks[0])
        spent = time.ticks_diff(time.ticks_us(), began)  # type: ignore[attr-defined]
        self._end(spent // _TRIAL_FRAMES * len(self._blocks))

    def _keep(self, number: int, samples: "Any") -> None:
        self._kept[number] = bytes(samples)

    def record(self, blocks: int, streaming: bool) -> None:
        """Its outcome is the number of blocks that came with nothing lost."""
        self.outcome = 0
        self._kept = [] if streaming else [None] * (blocks * len(self._blocks))
        take = _send_piece if streaming else self._keep
        gc.collect()
        source = self._start()
        done = number = 0
        try:
            while done < blocks:
                channels = source.read()
                if source.overruns:
                    break
                for samples in channels:
                    take(number, samples)
                    number += 1
                done += 1
                if not streaming and done % 8 == 0:
                    send(0, _BUSY)
        finally:
            source.close()
        self._end(done)

    def send_kept(self, numbers: "Iterable[int]") -> None:
        for number in numbers:
            _send_piece(number, self._kept[number])
        self._end(0)
