"""Child processes that end when the host does, however it ends."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack

import serial

from ...errors import DeviceError
from ..repl import PORT_TIMEOUT_S, WRITE_TIMEOUT_S

# Makes the pty the program's controlling terminal, so that it is hung up when the host dies.
_TAKE_TERMINAL = """import fcntl, os, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""
ON_TERMINAL = (sys.executable, "-ISc", _TAKE_TERMINAL)


def end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with process:  # closes its pipes, and waits
        pass


def on_pty(stack: ExitStack, command: list[str], files: Sequence[int] = ()) -> serial.SerialBase:
    """Starts a program on a pty, and returns a port for the other side. It inherits `files`."""
    if sys.platform == "win32":
        raise DeviceError("this target needs a pty, which Windows lacks; use --target pico-sim")
    ours, theirs = os.openpty()
    try:
        # pyserial opens only named ports: let it make the named side raw, then swap in ours.
        port = serial.Serial(
            os.ttyname(theirs),
            timeout=PORT_TIMEOUT_S,
            write_timeout=WRITE_TIMEOUT_S,
            inter_byte_timeout=0,  # so that the program's reads wait for a byte
        )
        stack.enter_context(port)
        os.dup2(ours, port.fileno(), inheritable=False)
        os.set_blocking(port.fileno(), False)
        launcher = [*ON_TERMINAL, *command]
        process = subprocess.Popen(
            launcher,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            pass_fds=files,
            start_new_session=True,
        )
        stack.callback(end, process)
    finally:
        os.close(ours)
        os.close(theirs)
    return port
