"""A board on a serial port or a pyserial URL."""

from contextlib import ExitStack

from serial.tools import list_ports

from ...compiler.platforms import Platform
from ...errors import DeviceError, InputError, LinkError
from ...progress import note, progress_bar
from ..abilities import require_features
from ..device import Connection
from ..install import Installer
from ..repl import Repl, close_port, open_port

# A watchdog outlives a soft reset, and the program that fed it. Only a Pico's can be stopped:
# this clears the ENABLE bit of WATCHDOG_CTRL, through the address that clears bits.
_STOP_PICO_WATCHDOG = """import machine,sys
machine.mem32[0x400db000 if'RP2350'in sys.implementation._machine else 0x4005b000]=1<<30"""


def find() -> str:
    """The one USB serial port. Nothing is sent to any port to find out what it is."""
    ports = sorted(
        (port for port in list_ports.comports() if port.vid is not None),
        key=lambda port: port.device,
    )
    if not ports:
        raise LinkError("no board found on USB; plug one in, or name its port with --target")
    if len(ports) > 1:
        choices = "".join(f"\n  --target {port.device}  ({port.description})" for port in ports)
        raise InputError(f"several USB serial ports are present; choose one:{choices}")
    return ports[0].device


def forget_imports(repl: Repl, platform: Platform) -> None:
    if platform.is_unix:  # where a soft reset would end the process
        repl.evaluate(
            "0", "import sys\nfor m in list(sys.modules):'adaptfir'in m and sys.modules.pop(m)"
        )
    else:
        repl.soft_reset()


def connect(
    stack: ExitStack, url: str, wanted: str | None, flash: bool, timeout_s: float
) -> Connection:
    port = open_port(url)
    stack.callback(close_port, port)
    repl = Repl(port, timeout_s)
    stack.callback(repl.leave)
    platform = repl.platform()
    build = platform.choose(wanted)
    if platform.name == "rp2":
        repl.evaluate("0", _STOP_PICO_WATCHDOG)
        repl.after_reset = _STOP_PICO_WATCHDOG  # boot.py may start it again
    forget_imports(repl, platform)
    require_features(repl)
    installer = Installer(repl, platform)
    installed = installer.installed_build() if installer.present and not flash else None
    if installed and wanted in (None, installed):
        return Connection(repl, platform, installed)

    def install() -> None:
        if installer.present and not flash:
            mend = f"run `adaptfir flash --target {url}" + (
                f" --build {wanted}`" if wanted else "`"
            )
            if installed:
                raise DeviceError(f"{url} has the {installed} build; {mend}")
            raise DeviceError(f"the firmware on {url} is stale or damaged; {mend}")
        with progress_bar(f"Installing the {build} build") as advance:
            folder = Installer(repl, platform).install(build, advance)
        note(f"Installed and verified the {build} build in {folder} on {url}.")
        forget_imports(repl, platform)

    return Connection(repl, platform, build, install)
