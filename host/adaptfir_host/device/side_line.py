"""Carries frames to a unix port on a socket, which costs less than its pty does."""

import select
import socket

import serial

from .repl import PORT_TIMEOUT_S, bytes_waiting

THEIR_END = "_adaptfir_line"  # the global that holds the device's open file
_MOST_PRINTED = 2000  # bytes kept, for the message if the agent stops


class SideLine:
    """Reads and writes like a port. What the device prints is given only when no frame comes."""

    def __init__(self, ours: socket.socket, port: serial.SerialBase) -> None:
        self._socket = ours
        self._port = port
        self._files = ours.fileno(), port.fileno()
        self._printed = b""

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def read(self, _least: int) -> bytes:
        """All that has come, which may be more."""
        ready, _, _ = select.select(self._files, [], [], PORT_TIMEOUT_S)
        if self._socket.fileno() in ready:
            if received := self._socket.recv(2**16):
                return received
            raise OSError("end of file")
        if ready:  # or a device that prints would have to wait
            printed = self._port.read(bytes_waiting(self._port) or 1)
            self._printed = (self._printed + printed)[-_MOST_PRINTED:]
            return b""
        printed, self._printed = self._printed, b""
        return printed
