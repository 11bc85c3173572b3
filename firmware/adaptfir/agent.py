"""Runs any filter on blocks that the host streams over the REPL's line."""

import gc
import io
import json
import struct
import sys
from array import array

import micropython
from micropython import const

import adaptfir

from .frames import Receiver, send
from .timing import elapsed_us, now_us, time_calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Requests
_SAMPLES = const(0)
_PUT = const(1)  # more of a command
_CALL = const(2)  # its end
_GET = const(3)  # more of its result

# Statuses
_DONE = const(0)
_FAILED = const(1)
_SKIPPED = const(2)
_IDLE = const(3)

_RESULT_PIECE = const(120)


class Agent:
    """A command is a JSON list: the name of a `do_` method, and its arguments."""

    def __init__(self) -> None:
        self.serving = True
        self._filter: Any = None
        self._needs_x = True
        self._command = b""
        self._result = io.BytesIO()
        self._failure: list[str] = []
        self._samples = self._busy_us = 0
        self._vectors = (array("h"), array("h"))

    def do_create(
        self, name: str, arguments: "list[int]", settings: "dict[str, Any]", delay: "int | None"
    ) -> None:
        self._filter = None
        gc.collect()
        made = getattr(adaptfir, name)(*arguments, **settings)
        self._filter = made if delay is None else adaptfir.Canceller(made, delay=delay)
        self._needs_x = name != "HumCanceller"
        self._samples = self._busy_us = 0

    def do_get(self, name: str) -> "Any":
        value = getattr(self._filter if hasattr(self._filter, name) else self._filter.filter, name)
        if callable(value):
            raise AttributeError("it is a method; docs/filters.md lists what can be read")
        return list(value) if isinstance(value, array) else value

    def do_set(self, name: str, value: "Any") -> None:
        setattr(self._filter, name, value)

    def do_method(self, name: str, *arguments: "Any") -> None:
        getattr(self._filter, name)(*arguments)

    def do_state(self, number: int, start: int, count: int) -> bytes:
        """Part of one of the filter's arrays: a whole one might not fit in the heap twice."""
        return bytes(memoryview(self._filter._arrays()[number][0])[start : start + count])

    def do_state_sizes(self) -> "list[int]":
        return [len(buffer) for buffer, _ in self._filter._arrays()]

    def do_timing(self) -> "tuple[int, int]":
        return self._samples, self._busy_us

    def do_add_vectors(self, x: "list[int]", d: "list[int]") -> None:
        self._vectors[0].extend(array("h", x))
        self._vectors[1].extend(array("h", d))

    def do_time(self, block: int, start: int, count: int) -> "tuple[int, int]":
        """Times `process` on the stored vectors, or `step` if `block` is 0."""
        vectors = self._vectors if self._needs_x else self._vectors[1:]
        return time_calls(self._filter, vectors, block, start, count)

    def do_failure(self) -> "list[str]":
        return self._failure

    def do_quit(self) -> None:
        self.serving = False

    def _filter_block(self, payload: bytes) -> bytes:
        half = len(payload) >> 1
        x = array("h", payload[:half])
        d = array("h", payload[half:])
        started = now_us()
        if self._needs_x:
            self._filter.process(x, d, d)
        else:
            self._filter.process(d, d)
        self._busy_us = (self._busy_us + elapsed_us(started)) & 0x1FFFFFFF
        self._samples = (self._samples + len(d)) & 0x1FFFFFFF
        return bytes(d)

    def _call(self, text: bytes) -> bytes:
        self._command = b""
        command = json.loads(text)
        result = getattr(self, "do_" + command[0])(*command[1:])
        if not isinstance(result, bytes):
            result = json.dumps(result).encode()
        self._result = io.BytesIO(result)
        return struct.pack("<H", len(result)) + self._result.read(_RESULT_PIECE)

    def answer(self, request: bytes) -> "tuple[int, bytes]":
        kind = request[2] >> 6
        payload = request[3 : 3 + (request[2] & 63)]
        try:
            if kind == _SAMPLES:
                return _DONE, self._filter_block(payload)
            if kind == _PUT:
                self._command += payload
                return _DONE, b""
            if kind == _CALL:
                return _DONE, self._call(self._command + payload)
            return _DONE, self._result.read(_RESULT_PIECE)
        except Exception as error:
            traceback = io.StringIO()
            sys.print_exception(error, traceback)  # type: ignore[attr-defined]
            self._failure = [type(error).__name__, str(error), traceback.getvalue()]
            return _FAILED, b""


def serve(reliable: bool = False) -> None:
    """Answers requests until the host says to quit, or somebody else wants the REPL."""
    agent = Agent()
    receiver = Receiver(reliable)
    expected = 0
    keys = b""
    answers: list[Any] = [None, None]  # kept, so that a repeated request is never run twice
    if sys.platform in ("linux", "darwin"):
        import termios

        termios.setraw(0)  # type: ignore[attr-defined]
    micropython.kbd_intr(-1)
    try:
        send(0, _IDLE)
        while agent.serving:
            request = receiver.receive()
            if request is None:
                if receiver.noise.endswith(b"\r\x03\r\x01"):  # mpremote, which waits for this line
                    sys.stdout.buffer.write(b"raw REPL; CTRL-B to exit\r\n>")
                    return
                # One stray byte may be the line's doing, so a person presses Ctrl-C twice.
                keys = (keys + receiver.noise)[-2:] if len(receiver.noise) < 4 else b""
                if keys in (b"\r\x03", b"\x03\x03"):
                    return
                send(expected, _IDLE)
                continue
            keys = b""
            sequence = request[1]
            if sequence == expected:
                answers[sequence & 1] = agent.answer(request)
                expected = (expected + 1) & 255
            if (expected - 1 - sequence) & 255 < 2:
                status, payload = answers[sequence & 1]
                send(sequence, status, payload)
            else:
                send(sequence, _SKIPPED)
    finally:
        micropython.kbd_intr(3)
