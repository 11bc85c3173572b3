"""Runs code at a device's raw REPL. Only this module knows mpremote.

The handshake is not mpremote's, whose waits have no end while a board keeps printing.
"""

import ast
import contextlib
import re
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import serial
from mpremote import romfs
from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from ..compiler.platforms import Platform
from ..errors import DeviceError, LinkError
from ..progress import note

PORT_TIMEOUT_S = 0.5
WRITE_TIMEOUT_S = 10
RESET_ADVICE = "check its power, and see docs/boards.md if main.py or boot.py starts a watchdog"

_RAW_PROMPT = b"raw REPL; CTRL-B to exit\r\n>"
_INTERRUPT, _END = b"\x03", b"\x04"
_READY_FOR_INPUT = b"\x06"
_CODE_PIECE, _INPUT_PIECE = 64, 256  # a board compiles code as it comes, but only stores input
_PAUSE_S = 0.005  # after each piece

# mpremote prints what it packs, which would spoil --json.
romfs.print = lambda *_, **__: None


class _Garbled(Exception):
    """The line damaged something, or the board is not at its prompt."""


def open_port(url: str) -> serial.SerialBase:
    try:
        if "://" in url:
            port = serial.serial_for_url(url, 115200, timeout=PORT_TIMEOUT_S)
        else:  # mpremote opens a port without resetting an ESP32
            port = SerialTransport(url, timeout=PORT_TIMEOUT_S).serial
        if not url.lower().startswith("rfc2217:"):  # which refuses it, and has a limit of its own
            port.write_timeout = WRITE_TIMEOUT_S
    except TransportError:
        raise LinkError(
            f"cannot open the port {url}: it is absent, in use, or not yours to open."
            " A target is unix, pico-sim, qemu, auto, a serial port or a pyserial URL"
        ) from None
    except (OSError, ValueError) as error:
        raise LinkError(f"cannot open {url}: {error}") from None
    return port


def close_port(port: serial.SerialBase) -> None:
    with contextlib.suppress(OSError, ValueError):
        if isinstance(port, serial.Serial):  # in this order, or an ESP32 is reset
            port.rts = False
            port.dtr = False
    with contextlib.suppress(OSError):
        port.close()


@contextlib.contextmanager
def port_errors() -> Iterator[None]:
    """Around reads and writes of a port."""
    try:
        yield
    except serial.SerialTimeoutException:
        raise LinkError("the device has stopped taking input; reset it") from None
    except OSError as error:
        raise LinkError(
            f"the port closed: the device was unplugged or reset, or its process ended ({error});"
            f" {RESET_ADVICE}"
        ) from None


def bytes_waiting(port: serial.SerialBase) -> int:
    return int(port.in_waiting)  # type: ignore[attr-defined]  # every kind of port has it


def romfs_image(folder: Path) -> bytes:
    return bytes(romfs.make_romfs(str(folder), mpy_cross=False))


def _checked_command(expression: str, before: str) -> str:
    code = f"{before}\n_=repr({expression}).encode();print('<%d '%sum(_)+_.decode()+'>')".encode()
    return f"_={code!r}\nsum(_)=={sum(code)} and exec(_)"


def _checked_answer(output: bytes) -> Any:
    """The last, since the board may print other things too."""
    for total, answer in reversed(re.findall(rb"(?=<(\d{1,12}) (.*)>)", output)):
        if int(total) == sum(answer):
            with contextlib.suppress(SyntaxError, ValueError):
                return ast.literal_eval(answer.decode())
    raise _Garbled


class Repl:
    def __init__(self, port: serial.SerialBase, timeout_s: float, paced: bool = True) -> None:
        """Code and files are `paced` for a line that drops what the device has no room for."""
        self.port = port
        self._paced = paced
        self.timeout_s = timeout_s
        self.after_reset = ""  # code to run after each soft reset
        self._at_prompt = False
        self._patience_s = 1.0  # for each step of the handshake
        self._boot_patience_s = 3 * timeout_s
        self._took_code_at = 0.0
        self._heard = b""  # the latest bytes
        self._ran_out_of_ram = False  # after which it may refuse all code, and say nothing more

    def evaluate(self, expression: str, before: str = "") -> Any:
        """Runs `before`, and returns the expression's value. Both must be safe to run twice.

        The code and its answer carry sums, so a damaged line runs nothing and misreports nothing.
        """
        complaints: list[bytes] = []

        def attempt() -> Any:
            self._send(_checked_command(expression, before))
            output, complaint = self._results()
            no_memory = b"MemoryError" in complaint  # which may strike elsewhere each time
            if no_memory or b'"<string>"' in complaint:  # it got as far as our code
                complaint = complaint[max(complaint.find(b"Traceback"), 0) :]
                if complaint in complaints or (no_memory and complaints):
                    text = complaint.decode(errors="replace").replace("\r", "").strip()
                    raise DeviceError(f"the device raised an exception:\n{text}")
                complaints.append(complaint)
            return _checked_answer(output)

        return self._persist(attempt)

    def try_with_input(self, expression: str, typed: bytes, before: str = "") -> Any:
        """As `evaluate`, while `typed` comes to standard input. One try: None if it fails."""
        ready = f"{before}\nprint(end={_READY_FOR_INPUT.decode()!r})"
        self.start(_checked_command(expression, ready))
        with port_errors(), contextlib.suppress(_Garbled):
            if self._expect((_READY_FOR_INPUT, _END), self.timeout_s).endswith(_READY_FOR_INPUT):
                self._write_text(typed, _INPUT_PIECE)
                return _checked_answer(self._results()[0])
        self._at_prompt = False
        return None

    def await_banner(self) -> None:
        """For a process that has just started, and would lose what is typed too early."""
        try:
            with contextlib.suppress(_Garbled):
                self._expect(b">>> ", self.timeout_s)
        except OSError:
            raise LinkError("the target's process ended before it reached a prompt") from None

    def start(self, code: str) -> None:
        """Starts code that takes over the line."""
        self._persist(lambda: self._send(code))

    def forget_prompt(self) -> None:
        """After something else has been typed at it."""
        self._at_prompt = False

    def interrupt(self) -> None:
        with port_errors():
            self.port.write(_INTERRUPT)

    def soft_reset(self) -> None:
        """Stops the user's timers and frees the heap. boot.py runs again, but not main.py."""

        def attempt() -> None:
            self._enter()
            self.port.write(_END)
            self._expect(b"soft reboot\r\n", self.timeout_s)

        self._persist(attempt)
        try:
            with port_errors():
                self._expect(_RAW_PROMPT, self._boot_patience_s)
            self._at_prompt = True
        except _Garbled:  # the next command begins with Ctrl-C
            note(f"boot.py has not ended after {self._boot_patience_s:g} s, so it is interrupted.")
            self._boot_patience_s = self.timeout_s / 2
        if self.after_reset:
            self.evaluate("0", self.after_reset)

    def leave(self) -> None:
        with contextlib.suppress(OSError):
            self.port.write(b"\r\x02")

    def platform(self) -> Platform:
        name, version, mpy = self.evaluate(
            "(sys.platform,i.version[:3],getattr(i,'_mpy',0))", "import sys;i=sys.implementation"
        )
        has_viper = self.evaluate(
            "v", "v=1\ntry:exec('@micropython.viper\\ndef f():pass')\nexcept SyntaxError:v=0"
        )
        return Platform(name, tuple(version), mpy, bool(has_viper))

    def _expect(self, ending: bytes | tuple[bytes, ...], patience_s: float) -> bytes:
        """Reads up to the ending and no further, since frames may follow."""
        deadline = time.monotonic() + patience_s
        received = bytearray()
        while not received.endswith(ending) and time.monotonic() < deadline:
            received += self.port.read(1)
        self._heard = (self._heard + received)[-200:]
        self._ran_out_of_ram |= b"MemoryError" in received
        if not received.endswith(ending):
            raise _Garbled
        return bytes(received)

    def _write_paced(self, data: bytes, piece: int) -> None:
        for at in range(0, len(data), piece):
            time.sleep(_PAUSE_S if at else 0)
            self.port.write(data[at : at + piece])

    def _write_text(self, data: bytes, piece: int) -> None:
        if self._paced:
            self._write_paced(data, piece)
        else:
            self.port.write(data)

    def _enter(self) -> None:
        self._at_prompt = False
        if self._patience_s > 1.5:  # from the third try
            # Of many, one may fall outside a `try` that swallows them. They also fill a half-read
            # frame, for which an agent with no `poll` would wait.
            self._write_paced(_INTERRUPT * 64, 1)
        self.port.write(b"\n\r" + _INTERRUPT)  # the newline ends a half-sent line of input
        deadline = time.monotonic() + PORT_TIMEOUT_S
        while (waiting := bytes_waiting(self.port)) and time.monotonic() < deadline:
            self.port.read(waiting)
        self.port.write(b"\r\x01")
        self._expect(_RAW_PROMPT, self._patience_s)

    def _send(self, code: str) -> None:
        """By raw paste, one window at a time: mpremote's two would overrun a 128-byte buffer."""
        if not self._at_prompt:
            self._enter()
        self._at_prompt = False
        self.port.write(b"\x05A\x01")
        self._expect(b"R\x01", self._patience_s)
        header = self.port.read(3)
        if header[2:] != b"\x01" or not (window := struct.unpack_from("<H", header)[0]):
            raise _Garbled
        content = code.encode()
        for start in range(0, len(content), window):
            self._write_text(content[start : start + window], _CODE_PIECE)
            if start + window <= len(content):
                self._expect(b"\x01", self._patience_s)
        self.port.write(_END)
        self._expect(_END, self._patience_s)

    def _results(self) -> tuple[bytes, bytes]:
        """What the code printed, and its traceback."""
        try:
            output = self._expect(_END, self.timeout_s)
            complaint = self._expect(_END, self.timeout_s)
        finally:
            self._took_code_at = time.monotonic()
        self._expect(b">", self._patience_s)
        self._at_prompt = True
        return output[:-1], complaint[:-1]

    def _persist(self, attempt: Callable[[], Any]) -> Any:
        """Tries again while the line damages things, or a main.py resists Ctrl-C."""
        began = time.monotonic()
        self._patience_s, self._heard, self._ran_out_of_ram = 1.0, b"", False
        while True:
            with port_errors(), contextlib.suppress(_Garbled):
                return attempt()
            self._at_prompt = False
            self._patience_s = min(self._patience_s * 1.25, self.timeout_s)
            now = time.monotonic()
            unheard_s = now - max(began, self._took_code_at)
            if unheard_s > 2 * self.timeout_s or now - began > 5 * self.timeout_s:
                raise LinkError(f"{self._diagnosis()} (ADAPTFIR_TIMEOUT sets the wait, in seconds)")

    def _diagnosis(self) -> str:
        lines = self._heard.decode(errors="replace").strip().splitlines()
        if self._ran_out_of_ram:
            return "the device has too little free RAM to take a command"
        if self._heard.endswith(_RAW_PROMPT):
            return "the device takes no pasted code; adaptfir needs MicroPython 1.23 or later"
        if len(lines) > 2 and not re.search(rb"\x01|>>> ", self._heard):
            return (
                f"the device keeps printing, as in {lines[-2]!r}, and does not stop at Ctrl-C;"
                " let its program end on KeyboardInterrupt, or start the board without it"
            )
        return (
            "the device does not answer at a MicroPython prompt; check the port and the cable, or"
            " reset the board"
        )
