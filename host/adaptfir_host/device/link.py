"""The host's end of the link. docs/formats.md describes the frames.

Two requests of 63 bytes may be on their way, so a device never has 127 bytes unread. A request
is sent again only when the device has shown that it is no longer on its way: by answering a
later one, or by saying that it is idle. The line to a process of our own loses nothing, and
carries long frames, one at a time.
"""

import hashlib
import re
import struct
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import serial

from ..errors import LinkError
from .repl import RESET_ADVICE, port_errors
from .side_line import SideLine

SAMPLES, PUT, CALL, GET = range(4)
DONE, FAILED, SKIPPED, IDLE = range(4)
PAYLOAD_BYTES = 56
_RESULT_PIECE = 120
_MOST_REPLY_BYTES = 255  # beyond a long frame's

_REQUEST_MARK, _REPLY_MARK = 0xA5, 0x5A
_LONG_REQUEST = struct.Struct("<BBH")
_HEADER, _CHECK = 6, 4
_CROSSING_S = 0.08  # an idle notice this soon after a request may have crossed it on the line
_RESTART = re.compile(rb"MicroPython \S+ on \d|soft reboot\r")


class SilenceError(LinkError):
    """No answer came, and nothing shows why."""


class Reply(NamedTuple):
    sequence: int
    status: int
    payload: bytes


@dataclass(eq=False)
class _Request:
    sequence: int
    frame: bytes
    reply: Reply | None = None


def _check(content: bytes | bytearray) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECK]


class Link:
    def __init__(
        self, port: serial.SerialBase | SideLine, timeout_s: float, long_bytes: int = 0
    ) -> None:
        """With `long_bytes`, frames are long ones that hold up to so many."""
        self.payload_bytes = long_bytes or PAYLOAD_BYTES
        self.result_piece = long_bytes or _RESULT_PIECE
        self._long_bytes = long_bytes
        self._window = 1 if long_bytes else 2  # two long ones could block both ends' writes
        self._port = port
        self._timeout_s = timeout_s
        self._received = bytearray()
        self._sequence = 0
        self._round_trip_s = 1.0  # the quickest so far
        self.text = b""  # the latest bytes that were no frame
        self.resent = 0
        self.in_step = True  # false once an exchange is left half done

    def wait_for_agent(self) -> bool:
        """False if the REPL's prompt comes back instead."""
        deadline = time.monotonic() + self._timeout_s
        while time.monotonic() < deadline and not self.text.endswith(b"\x04>"):
            if self._receive():
                return True
        return False

    def exchange(
        self, requests: Iterable[tuple[int, bytes]], extra_wait_s: float = 0
    ) -> Iterator[Reply]:
        """Yields the replies in order. The device runs each request exactly once."""
        if not self.in_step:
            raise LinkError("the link was interrupted; open the target again")
        self.in_step = False
        self.text = b""
        fresh = iter(requests)
        waiting: deque[_Request] = deque()
        on_the_way: list[_Request] = []
        sent_at = progress_at = time.monotonic()
        while True:
            again = [r for r in waiting if r.reply is None and r not in on_the_way]
            self.resent += len(again)
            while len(waiting) < self._window and (request := next(fresh, None)):
                waiting.append(self._frame(*request))
                again.append(waiting[-1])
            if not waiting:
                self.in_step = True
                return
            if again:
                self._write(b"".join(r.frame for r in again))
                on_the_way += again
                sent_at = time.monotonic()

            reply = self._receive()
            now = time.monotonic()
            if reply and reply.status == IDLE:
                if now - sent_at > _CROSSING_S + 2 * self._round_trip_s:
                    on_the_way.clear()
            elif reply:
                for position, sent in enumerate(on_the_way):
                    if sent.sequence == reply.sequence:
                        sent.reply = None if reply.status == SKIPPED else reply
                        del on_the_way[: position + 1]
                        self._round_trip_s = min(self._round_trip_s, now - sent_at)
                        break
            while waiting and (answer := waiting[0].reply):
                waiting.popleft()
                yield answer
                progress_at = time.monotonic()
            if now - progress_at > self._timeout_s + extra_wait_s or (
                not reply and self._left_agent()
            ):
                raise self._failure()

    def unasked(self) -> Iterator[Reply]:
        """The frames that a program at the raw REPL sends, until it ends or falls silent."""
        heard_at = time.monotonic()
        while time.monotonic() - heard_at < self._timeout_s:
            if reply := self._receive():
                yield reply
                self.text, heard_at = b"", time.monotonic()
            elif self._left_agent():
                raise self._failure()
            elif (self.text + self._received).endswith(b"\x04\x04>"):
                return

    def send_and_forget(self, kind: int, payload: bytes) -> None:
        """For the last request, which nobody would answer twice."""
        self.in_step = False
        self._write(self._frame(kind, payload).frame)
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline and not ((r := self._receive()) and r.status == DONE):
            pass

    def _frame(self, kind: int, payload: bytes) -> _Request:
        sequence, self._sequence = self._sequence, (self._sequence + 1) & 255
        if self._long_bytes:
            return _Request(sequence, _LONG_REQUEST.pack(sequence, kind, len(payload)) + payload)
        header = bytes([_REQUEST_MARK, sequence, kind << 6 | len(payload)])
        body = header + payload.ljust(PAYLOAD_BYTES, b"\0")
        return _Request(sequence, body + _check(body))

    def _write(self, data: bytes) -> None:
        with port_errors():
            self._port.write(data)

    def _receive(self) -> Reply | None:
        """The next good frame, or None after noise or the port's time-out."""
        buffer = self._received
        if not self._fill(_HEADER + _CHECK):
            if _REPLY_MARK not in buffer:
                self._discard(len(buffer))
            return None
        mark, sequence, status, low, high, parity = buffer[:_HEADER]
        size = high << 8 | low
        is_header = mark == _REPLY_MARK and sequence ^ status ^ low ^ high ^ parity == 0xFF
        if is_header and size <= self._long_bytes + _MOST_REPLY_BYTES:
            end = _HEADER + size
            if not self._fill(end + _CHECK):
                return None
            if buffer[end : end + _CHECK] == _check(buffer[:end]):
                payload = bytes(buffer[_HEADER:end])
                del buffer[: end + _CHECK]
                return Reply(sequence, status, payload)
        self._discard(buffer.find(_REPLY_MARK, 1) % (len(buffer) + 1))
        return None

    def _fill(self, count: int) -> bool:
        if len(self._received) < count:
            with port_errors():
                self._received += self._port.read(count - len(self._received))
        return len(self._received) >= count

    def _discard(self, count: int) -> None:
        self.text = (self.text + self._received[:count])[-2000:]
        del self._received[:count]

    def _was_reset(self) -> bool:
        return bool(_RESTART.search(self.text))

    def _left_agent(self) -> bool:
        return self._was_reset() or (b"Traceback" in self.text and self.text.endswith(b"\x04>"))

    def traceback(self) -> str:
        _, found, rest = self.text.partition(b"Traceback")
        return (found + rest.split(b"\x04")[0]).decode(errors="replace").replace("\r", "").strip()

    def _failure(self) -> LinkError:
        if self._was_reset() or b">>> " in self.text:
            return LinkError(f"the device was reset in the middle of the run; {RESET_ADVICE}")
        if self.traceback():
            return LinkError(f"the agent on the device stopped:\n{self.traceback()}")
        silent = f"the device stopped answering for {self._timeout_s:g} s"
        wait = "(ADAPTFIR_TIMEOUT sets the wait, in seconds)"
        if self._long_bytes:  # it is no board
            return SilenceError(f"{silent} {wait}")
        return SilenceError(
            f"{silent}: it was reset or unplugged, or has hung {wait}; {RESET_ADVICE}"
        )
