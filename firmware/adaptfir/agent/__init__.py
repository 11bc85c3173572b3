"""Runs any block on samples that the host streams over the REPL's line.

It needs nothing else of the package, so the host can also run it from RAM.
"""

import io
import json
import struct
import sys

import micropython
from micropython import const

from .commands import Commands
from .frames import WANTS_REPL, Receiver, receive_long, send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# Requests
_SAMPLES = const(0)
_CALL = const(2)  # the end of a command, whose earlier parts came as 1
_GET = const(3)  # more of its result

# Statuses
_DONE = const(0)
_FAILED = const(1)
_SKIPPED = const(2)
_IDLE = const(3)

_RESULT_PIECE = const(120)


class _Agent:
    """Puts commands together from requests, and hands out their results in pieces."""

    def __init__(self, piece_bytes: int) -> None:
        self.commands = Commands()
        self._piece_bytes = piece_bytes
        self._command = bytearray()
        self._ready = b""
        self._pieces: Iterator[bytes] = iter(())

    def _call(self) -> bytes:
        whole, self._command = bytes(self._command), bytearray()
        text, self.commands.attached = whole.split(b"\n", 1)
        command = json.loads(text)
        result = getattr(self.commands, "do_" + command[0])(*command[1:])
        self.commands.attached = b""
        if not isinstance(result, tuple):
            content = result if isinstance(result, bytes) else json.dumps(result).encode()
            size = len(content)
            result = size, (content[at : at + 256] for at in range(0, size, 256))
        self._ready, self._pieces = b"", result[1]
        return struct.pack("<I", result[0]) + self._next_piece()

    def _next_piece(self) -> bytes:
        ready, size = bytearray(self._ready), self._piece_bytes
        if len(ready) < size:
            for piece in self._pieces:
                ready += piece
                if len(ready) >= size:
                    break
        self._ready = bytes(ready[size:])
        return bytes(ready[:size])

    def answer(self, kind: int, payload: bytes) -> "tuple[int, bytes]":
        try:
            if kind == _SAMPLES:
                return _DONE, self.commands.process(payload)
            if kind == _GET:
                return _DONE, self._next_piece()
            self._command += payload
            return _DONE, self._call() if kind == _CALL else b""
        except (Exception, SystemExit) as error:
            self._command = bytearray()
            traceback = io.StringIO()
            sys.print_exception(error, traceback)  # type: ignore[attr-defined]
            self.commands.failure = [type(error).__name__, str(error), traceback.getvalue()]
            return _FAILED, b""


def serve(long_bytes: int, polls: bool, side_line: "Any") -> None:
    """Answers requests until the host says to quit, or somebody else wants the REPL.

    With `long_bytes`, frames are long ones that hold up to so many. They go through the
    file `side_line`, if there is one.
    """
    agent = _Agent(long_bytes or _RESULT_PIECE)
    receiver = Receiver(polls)
    incoming, outgoing = side_line or sys.stdin.buffer, side_line or sys.stdout.buffer
    expected = 0
    keys = b""
    answers: list[Any] = [None, None]  # kept, so that a repeated request is never run twice
    if sys.platform in ("linux", "darwin"):
        import termios

        termios.setraw(0)  # type: ignore[attr-defined]
    micropython.kbd_intr(-1)
    try:
        send(0, _IDLE, b"", outgoing)
        while agent.commands.serving:
            request = receive_long(incoming) if long_bytes else receiver.receive()
            if request is None:
                if receiver.noise.endswith(WANTS_REPL):  # mpremote waits for this line
                    sys.stdout.buffer.write(b"raw REPL; CTRL-B to exit\r\n>")
                    return
                # One stray byte may be the line's doing, so a person presses Ctrl-C twice.
                keys = (keys + receiver.noise)[-2:] if len(receiver.noise) < 4 else b""
                if keys in (b"\r\x03", b"\x03\x03"):
                    return
                send(expected, _IDLE)
                continue
            keys = b""
            sequence, kind, payload = request
            if sequence == expected:
                answers[sequence & 1] = agent.answer(kind, payload)
                expected = (expected + 1) & 255
            if (expected - 1 - sequence) & 255 < 2:
                status, payload = answers[sequence & 1]
                send(sequence, status, payload, outgoing)
            else:
                send(sequence, _SKIPPED)
    finally:
        micropython.kbd_intr(3)
