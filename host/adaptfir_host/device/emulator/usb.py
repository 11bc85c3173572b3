"""Lets an idle Pico sleep.

rp2040py's USB host answers every read at once, with an empty packet if need be, so the Pico is
interrupted every few microseconds. Here a Pico that has tried to sleep gets its next packet when
the host has bytes for it, or after a rest. One at work is interrupted as before, so that its cycle
counts stay rp2040py's.
"""

from typing import Any

_REST_NS = 10_000_000


class RestfulUsb:
    def __init__(self, cdc: Any) -> None:
        self.pico_is_idle = False  # it has waited for an event since its last read
        self._cdc = cdc
        self._last_was_empty = False
        self._held: list[tuple[int, int]] = []  # the endpoint and size of each read
        self._alarm = cdc.usb.rp2040.clock.create_alarm(self._release)
        self._answer, cdc.usb.on_endpoint_read = cdc.usb.on_endpoint_read, self._read
        self._forget, cdc.usb.on_reset = cdc.usb.on_reset, self._reset
        self._push, cdc.send_serial_byte = cdc.send_serial_byte, self._send

    def _read(self, endpoint: int, size: int) -> None:
        if endpoint == self._cdc._out_endpoint:
            empty = not self._cdc.tx_fifo.item_count
            rests = empty and self._last_was_empty and self.pico_is_idle
            self._last_was_empty, self.pico_is_idle = empty, False
            if rests:
                self._held.append((endpoint, size))
                self._alarm.schedule(_REST_NS)
                return
        self._answer(endpoint, size)

    def _release(self) -> None:
        self._last_was_empty = not self._cdc.tx_fifo.item_count
        while self._held:
            self._answer(*self._held.pop(0))

    def _send(self, byte: int) -> None:
        self._push(byte)
        if self._held:  # by the alarm, so that bytes which come together leave in one packet
            self._alarm.schedule(0)

    def _reset(self) -> None:
        self._held.clear()
        self._forget()
