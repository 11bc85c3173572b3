"""Streams samples through the agent's current block, in short calls."""

import struct
import time
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from ..progress import Progress
from ..vectors import Samples
from . import link
from .agent import RESULT_HEADER, Agent, command_bytes

_STEP = command_bytes(["step"])
_TAKEN = struct.Struct("<I")
_QUICK_FRAME_S, _SLOW_FRAME_S = 0.3, 1
_BULK_SAMPLES = 4000
_PROGRESS_SAMPLES = 256


def packed(inputs: Sequence[Samples], start: int = 0, end: int | None = None) -> bytes:
    return b"".join(vector[start:end].astype("<i2", copy=False).tobytes() for vector in inputs)


def unpacked(content: bytes | bytearray) -> Samples:
    return np.frombuffer(content, "<i2").astype(np.int16, copy=False)


class Feeder:
    """For one block. Its calls start with one sample, and grow while they are quick: a block may
    be so slow that a full frame would time out."""

    def __init__(self, agent: Agent, in_bulk: bool, slowest_sample_s: float) -> None:
        """`in_bulk` puts many calls in a frame, for which the device needs a clock.

        A block that is quick on silence may take `slowest_sample_s` for each sample after it.
        """
        self._longest = max(int(_SLOW_FRAME_S / slowest_sample_s), 1) if slowest_sample_s else None
        self._extra_wait_s = slowest_sample_s
        self._agent = agent
        self._in_bulk = in_bulk
        self._length = 1

    def _most(self, payload_bytes: int, inputs: Sequence[Samples]) -> int:
        """Samples in one call."""
        return min(payload_bytes // (2 * len(inputs)), self._longest or payload_bytes)

    def step(self, inputs: Sequence[Samples]) -> Samples:
        most = self._most(link.PAYLOAD_BYTES - len(_STEP), inputs)
        replies = self._frames(inputs, link.CALL, _STEP, most, until_full=False)
        return unpacked(b"".join(reply[RESULT_HEADER.size :] for reply, _ in replies))

    def process(self, inputs: Sequence[Samples], most: int, progress: Progress | None) -> Samples:
        outputs, untold = bytearray(), 0
        most = min(most, self._most(link.PAYLOAD_BYTES, inputs))
        for output, taken in self._calls(inputs, most):
            outputs += output
            untold += taken
            if progress and untold >= _PROGRESS_SAMPLES:
                progress(untold)
                untold = 0
        if progress and untold:
            progress(untold)
        return unpacked(outputs)

    def _calls(self, inputs: Sequence[Samples], most: int) -> Iterator[tuple[bytes, int]]:
        """Outputs, each with the number of samples that it took."""
        at = 0
        for output, taken in self._frames(inputs, link.SAMPLES, b"", most, self._in_bulk):
            yield output, taken
            at += taken
        while at < len(inputs[0]):
            reply = self._agent.call(
                ["feed", most], packed(inputs, at, at + _BULK_SAMPLES), self._extra_wait_s
            )
            (taken,) = _TAKEN.unpack_from(reply)
            yield reply[_TAKEN.size :], taken
            at += taken

    def _frames(
        self, inputs: Sequence[Samples], kind: int, head: bytes, most: int, until_full: bool
    ) -> Iterator[tuple[bytes, int]]:
        """A call in each frame. `until_full` ends them once calls have `most` samples."""
        count, lengths = len(inputs[0]), deque[int]()

        def requests() -> Iterator[tuple[int, bytes]]:
            at = 0
            while at < count and not (until_full and self._length >= most):
                lengths.append(min(self._length, most, count - at))
                start, at = at, at + lengths[-1]
                yield kind, head + packed(inputs, start, at)

        last = time.monotonic()
        for reply in self._agent.exchange(requests(), self._extra_wait_s):
            last, earlier = time.monotonic(), last
            if last - earlier < _QUICK_FRAME_S:
                self._length += self._length < most
            elif last - earlier > _SLOW_FRAME_S:
                self._length = max(self._length // 2, 1)
            yield reply, lengths.popleft()
