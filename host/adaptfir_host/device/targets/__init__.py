"""Opens a target. Only this package knows what is at the other end of the link."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...compiler.platforms import BUILDS
from ...compiler.source import FIRMWARE
from ...errors import InputError
from ..device import Device
from . import board, pico, qemu, unix

OWN_PROCESSES = {"unix": unix.start, "pico-sim": pico.start, "qemu": qemu.start}


def default_target() -> str:
    return "pico-sim" if sys.platform == "win32" else "unix"


def _timeout_s(target: str) -> float:
    text = os.environ.get("ADAPTFIR_TIMEOUT") or ("30" if target == "pico-sim" else "6")
    if not text.replace(".", "", 1).isdecimal() or float(text) < 2:
        raise InputError(f"ADAPTFIR_TIMEOUT must be a number of seconds, 2 or more, not {text!r}")
    return float(text)


@contextmanager
def open_target(
    target: str | None = None,
    build: str | None = None,
    *,
    flash: bool = False,
    firmware: Path = FIRMWARE,
) -> Iterator[Device]:
    """Opens `unix`, `pico-sim`, `qemu`, `auto`, a serial port or a pyserial URL.

    When one of adaptfir's filters is first asked for, a board with no adaptfir gets it installed,
    and one with other firmware is refused. `flash` installs it at once, over whatever is there.
    `firmware` gives the first three targets a changed copy of the package.
    """
    target = target or default_target()
    if build not in (None, *BUILDS):
        raise InputError(f"no build is called {build!r}; choose from {', '.join(BUILDS)}")
    with ExitStack() as stack:
        if target in OWN_PROCESSES:
            connection = OWN_PROCESSES[target](stack, build, firmware, _timeout_s(target))
        elif firmware != FIRMWARE:
            raise InputError("a changed copy of the firmware runs only on unix, pico-sim and qemu")
        else:
            target = board.find() if target == "auto" else target
            connection = board.connect(stack, target, build, flash, _timeout_s(target))
        device = Device(target, connection, build, owned=target in OWN_PROCESSES)
        stack.callback(device.close)
        if flash:
            device.need_firmware()
        yield device
