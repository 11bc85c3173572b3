"""Has rp2040py's USB host send a packet only when it has bytes, as a real host does.

Its own answers every read at once, with an empty packet if need be. That interrupts the Pico every
few microseconds, which adds to its cycle counts and never lets it sleep.
"""

from typing import Any


class QuietUsb:
    def __init__(self, cdc: Any) -> None:
        self._cdc = cdc
        self._held: list[tuple[int, int]] = []  # the endpoint and size of each read
        self._alarm = cdc.usb.rp2040.clock.create_alarm(self._release)
        self._answer, cdc.usb.on_endpoint_read = cdc.usb.on_endpoint_read, self._read
        self._forget, cdc.usb.on_reset = cdc.usb.on_reset, self._reset
        self._push, cdc.send_serial_byte = cdc.send_serial_byte, self._send

    def _read(self, endpoint: int, size: int) -> None:
        if endpoint == self._cdc._out_endpoint and not self._cdc.tx_fifo.item_count:
            self._held.append((endpoint, size))
        else:
            self._answer(endpoint, size)

    def _release(self) -> None:
        while self._held:
            self._answer(*self._held.pop(0))

    def _send(self, byte: int) -> None:
        self._push(byte)
        if self._held:  # by the alarm, so that bytes which come together leave in one packet
            self._alarm.schedule(0)

    def _reset(self) -> None:
        self._held.clear()
        self._forget()
