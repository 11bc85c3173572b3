"""The device's end of the link. docs/formats.md describes the frames."""

import hashlib
import struct
import sys

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Request = tuple[int, int, bytes]  # its sequence, kind and payload

_REQUEST_BYTES = const(63)
_REQUEST_MARK = b"\xa5"
_IDLE_MS = const(100)
WANTS_REPL = b"\r\x03\r\x01"  # what mpremote types


def _check(content: "bytes | bytearray") -> bytes:
    return hashlib.sha256(content).digest()[:4]  # a CRC32 would be a big integer


def send(sequence: int, status: int, payload: bytes = b"", line: "Any" = sys.stdout.buffer) -> None:
    low, high = len(payload) & 255, len(payload) >> 8
    parity = sequence ^ status ^ low ^ high ^ 0xFF
    frame = bytes((0x5A, sequence, status, low, high, parity)) + payload
    line.write(frame + _check(frame))


def receive_long(line: "Any") -> "Request":
    """From a line that loses nothing, and whose host cannot die alone."""
    sequence, kind, size = struct.unpack("<BBH", line.read(4))
    return sequence, kind, line.read(size)


class Receiver:
    """Finds whole requests in what the line delivers.

    A read cannot time out, so each byte is polled for. On a board that has no working `poll`, a
    control key between requests stands for a pause.
    """

    def __init__(self, polls: bool) -> None:
        self._poll: Any = None
        self._byte = bytearray(1)
        self.noise = b""  # the last bytes since a request or a pause that were no request
        if polls:
            import select

            self._poll = select.poll()
            self._poll.register(sys.stdin, select.POLLIN)

    def _read(self, count: int) -> bytes:
        """Fewer bytes than asked for mean a pause."""
        if self._poll is None:
            return sys.stdin.buffer.read(count)
        ready = self._poll.ipoll
        read_into = sys.stdin.buffer.readinto  # type: ignore[union-attr]
        byte = self._byte
        received = bytearray()
        while count:
            for _ in ready(_IDLE_MS):
                break
            else:
                break
            if not read_into(byte):
                raise EOFError
            received += byte
            count -= 1
        return bytes(received)

    def receive(self) -> "Request | None":
        """A request, or None at a pause."""
        self.noise = frame = b""
        while True:
            while self._poll is None and not frame:
                frame = self._read(1)
                if not frame:
                    raise EOFError
                if frame != _REQUEST_MARK:
                    self.noise, frame = (self.noise + frame)[-8:], b""
                    if self.noise.endswith(WANTS_REPL) or self.noise.endswith(b"\x03\x03"):
                        self.noise = self.noise[-4 if self.noise[-1] == 1 else -2 :]
                        return None
            frame += self._read(_REQUEST_BYTES - len(frame))
            if len(frame) < _REQUEST_BYTES:
                if self._poll is None:
                    raise EOFError
                self.noise = (self.noise + frame)[-8:]
                return None
            if frame[-4:] == _check(frame[:-4]):
                return frame[1], frame[2] >> 6, frame[3 : 3 + (frame[2] & 63)]
            start = frame.find(_REQUEST_MARK, 1) % (_REQUEST_BYTES + 1)
            self.noise = (self.noise + frame[:start])[-8:]
            frame = frame[start:]
