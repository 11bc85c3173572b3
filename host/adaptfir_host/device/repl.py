"""Runs code at a device's raw REPL. Only this module knows mpremote."""

import ast
import contextlib
import re
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import serial
from mpremote import romfs, transport_serial
from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from ..compiler.platforms import Platform
from ..errors import DeviceError, LinkError

PORT_TIMEOUT_S = 0.5
_PIECE = 64

# mpremote prints what it did not expect, which would spoil --json.
transport_serial.print = romfs.print = lambda *_, **__: None


class _Transport(SerialTransport):  # type: ignore[misc]
    """mpremote's transport on a port that is already open, with bounded waits and bursts."""

    def __init__(self, port: serial.SerialBase) -> None:
        self.serial = port
        self.use_raw_paste = True
        self.in_raw_repl = self.mounted = False
        self.is_pty = True  # block in read(), rather than sleep between polls
        self.patience_s = 1.0

    def read_until(self, least: int, ending: bytes, **_: Any) -> bytes:
        found = super().read_until(least, ending, timeout=None, timeout_overall=self.patience_s)
        return bytes(found)

    def raw_paste_write(self, code: bytes) -> None:
        """One window at a time, in pieces: mpremote's two would overrun a 128-byte buffer."""
        header = self.serial.read(3)
        if len(header) < 3 or not (window := struct.unpack_from("<H", header)[0]):
            raise TransportError("no window size")
        for start in range(0, len(code), window):
            part = code[start : start + window]
            for at in range(0, len(part), _PIECE):
                time.sleep(_PIECE * 10 / 115200 if at else 0)
                self.serial.write(part[at : at + _PIECE])
            if len(part) == window and not self.read_until(1, b"\x01").endswith(b"\x01"):
                raise TransportError("no room for more code")
        self.serial.write(b"\x04")
        if not self.read_until(1, b"\x04").endswith(b"\x04"):
            raise TransportError("the code was not taken")


def open_port(url: str) -> serial.SerialBase:
    try:
        if "://" in url:
            port = serial.serial_for_url(url, 115200, timeout=PORT_TIMEOUT_S)
        else:  # mpremote opens a port without resetting an ESP32
            port = SerialTransport(url, timeout=PORT_TIMEOUT_S).serial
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
        if isinstance(port, serial.Serial):
            _Transport(port).close()
    with contextlib.suppress(OSError):
        port.close()


def romfs_image(folder: Path) -> bytes:
    return bytes(romfs.make_romfs(str(folder), mpy_cross=False))


class Repl:
    def __init__(self, port: serial.SerialBase, timeout_s: float) -> None:
        self.port = port
        self.timeout_s = timeout_s
        self._transport = _Transport(port)
        self._at_prompt = False

    def evaluate(self, expression: str, before: str = "") -> Any:
        """Runs `before`, and returns the expression's value. Both must be safe to run twice.

        The code and its answer carry sums, so a damaged line runs nothing and misreports nothing.
        """
        code = (
            f"{before}\n_=repr({expression}).encode();print('<%d'%sum(_),_.decode()+'>')".encode()
        )
        command = f"_={code!r}\nsum(_)=={sum(code)} and exec(_)"
        complaints = []

        def attempt() -> Any:
            self._send(command)
            self._transport.patience_s = self.timeout_s
            output, complaint = self._transport.follow(self.timeout_s)
            self._at_prompt = True
            answer = re.search(rb"<(\d+) (.*)>", output)
            if answer and int(answer[1]) == sum(answer[2]):
                return ast.literal_eval(answer[2].decode())
            if b'"<string>"' in complaint:  # it got as far as our code
                if complaint in complaints:
                    text = complaint.decode(errors="replace").replace("\r", "").strip()
                    raise DeviceError(f"the device raised an exception:\n{text}")
                complaints.append(complaint)
            raise TransportError("damaged")

        return self._persist(attempt)

    def await_banner(self) -> None:
        """For a process that has just started, and would lose what is typed too early."""
        self._transport.patience_s = self.timeout_s
        try:
            self._transport.read_until(1, b">>> ")
        except OSError:
            raise LinkError("the target's process ended before it reached a prompt") from None

    def start(self, code: str) -> None:
        """Starts code that takes over the line."""
        self._persist(lambda: self._send(code))

    def soft_reset(self) -> None:
        """Stops the user's timers and frees the heap. At the raw REPL, main.py is not run."""
        self._persist(lambda: self._transport.enter_raw_repl(soft_reset=True))
        self._at_prompt = True

    def leave(self) -> None:
        with contextlib.suppress(OSError):
            self._transport.exit_raw_repl()

    def platform(self) -> Platform:
        name, version, mpy = self.evaluate(
            "(sys.platform,i.version[:3],getattr(i,'_mpy',0))", "import sys;i=sys.implementation"
        )
        has_viper = self.evaluate(
            "v", "v=1\ntry:exec('@micropython.viper\\ndef f():pass')\nexcept SyntaxError:v=0"
        )
        return Platform(name, tuple(version), mpy, bool(has_viper))

    def _send(self, code: str) -> None:
        if not self._at_prompt:
            self._transport.enter_raw_repl(soft_reset=False)
        self._at_prompt = False
        self._transport.use_raw_paste = True
        self._transport.exec_raw_no_follow(code)

    def _persist(self, attempt: Callable[[], Any]) -> Any:
        """Tries again while the line damages things, or a main.py resists Ctrl-C."""
        began = heard_at = time.monotonic()
        patience_s = 1.0
        while True:
            self._transport.patience_s = patience_s
            try:
                return attempt()
            except TransportError:
                self._at_prompt = False
            except OSError as error:
                raise LinkError(
                    f"the port closed: the device was unplugged or reset ({error})"
                ) from None
            if self._transport.patience_s == self.timeout_s:
                heard_at = time.monotonic()  # it took the code, so it is there
            now = time.monotonic()
            patience_s = min(patience_s * 1.25, self.timeout_s / 2)
            if now - heard_at > self.timeout_s - 1 or now - began > 5 * self.timeout_s:
                raise LinkError(
                    "the device does not answer at a MicroPython prompt; check the port and the"
                    " cable, or reset the board (ADAPTFIR_TIMEOUT sets the wait, in seconds)"
                )
