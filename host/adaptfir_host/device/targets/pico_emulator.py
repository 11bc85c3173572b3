"""The emulated Pico's process: rp2040py's command, with a faster core and a signal on the ADC.

It is run as a script, and ends when the host's end of its standard input closes.
"""

import importlib.util
import os
import sys
import threading
from pathlib import Path
from typing import Any

from rp2040py.cli import main
from rp2040py.peripherals import adc
from rp2040py.usb.cdc import USBCDC

_INTO_A_SAMPLE = 1 / 8  # so that no conversion falls on the edge between two


def _select(self: adc.RPADC, channel: int) -> None:
    """rp2040py 0.3 masks the channel wrongly, so that its round robin never leaves the first."""
    mask = adc.CS_AINSEL_MASK << adc.CS_AINSEL_SHIFT
    self.cs = self.cs & ~mask | channel << adc.CS_AINSEL_SHIFT


def _play(path: str) -> None:
    """Over and over, from the first conversion on; full scale is the ADC's range."""
    import soundfile

    frames, rate = soundfile.read(path, dtype="int16", always_2d=True)
    counts = (frames >> 4) + 2048
    convert = adc.RPADC._default_on_adc_read
    first_ns: list[float] = []

    def read(self: adc.RPADC, channel: int) -> None:
        now_ns = self.rp2040.clock.nanos
        first_ns[:] = first_ns or [now_ns]
        frame = counts[int((now_ns - first_ns[0]) * rate / 1e9 + _INTO_A_SAMPLE) % len(counts)]
        self.channel_values[channel] = int(frame[channel]) if channel < len(frame) else 0
        convert(self, channel)

    adc.RPADC._default_on_adc_read = read  # type: ignore[method-assign]


def _take_over_at_connection() -> None:
    """rp2040py's own core gives the same results, and serves where there is no numba."""
    sys.path.append(str(Path(__file__).parents[3]))  # for a host that was never installed
    connect = USBCDC.__init__

    def connect_and_take_over(cdc: USBCDC, controller: Any) -> None:
        from adaptfir_host.device.emulator.usb import QuietUsb

        connect(cdc, controller)
        QuietUsb(cdc)
        if importlib.util.find_spec("numba") and os.environ.get("ADAPTFIR_PICO_CORE") != "rp2040py":
            from adaptfir_host.device.emulator.running import take_over

            take_over(controller.rp2040)

    USBCDC.__init__ = connect_and_take_over  # type: ignore[method-assign, assignment]


def _end_with_the_host(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_host, args=[os.dup(0)], daemon=True).start()
    adc.RPADC._active_channel = adc.RPADC._active_channel.setter(_select)  # type: ignore[attr-defined, method-assign]
    if signal := os.environ.get("ADAPTFIR_PICO_ADC"):
        _play(signal)
    _take_over_at_connection()
    main()
