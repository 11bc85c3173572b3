"""A processor emulated by QEMU. It has no flash, so the firmware is mounted from memory."""

import io
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import E_FLAGS
from elftools.elf.elffile import ELFFile

from ...compiler.package import unpacked
from ...compiler.platforms import Platform
from ...errors import DeviceError
from ...files import cache_dir
from ..device import Connection
from ..repl import Repl, romfs_image
from .process import on_pty

_OUR_CONSOLE = b"semihosted_console"  # a symbol of tools/qemu_console.c


class _Machine(NamedTuple):
    architecture: str
    program: str
    options: tuple[str, ...]
    spare_memory: int
    has_uart: bool = True  # or else the image reads and writes QEMU's own input and output


_CORTEX_M3 = _Machine("armv7m", "qemu-system-arm", ("-machine", "mps2-an385"), 0x21000000)
_CORTEX_M7 = _Machine("armv7emdp", "qemu-system-arm", ("-machine", "mps2-an500"), 0x60000000)
_RV32 = _Machine(
    "rv32imc", "qemu-system-riscv32", ("-machine", "virt", "-bios", "none"), 0x81000000
)
# Like an ESP32-S2, this core has neither zero-overhead loops nor MAC16.
_XTENSA = _Machine(
    "xtensawin",
    "qemu-system-xtensa",
    ("-machine", "sim", "-cpu", "sample_controller"),
    0x61000000,
    has_uart=False,
)


def _machine(image: Path) -> _Machine:
    content = image.read_bytes()
    try:
        header = ELFFile(io.BytesIO(content)).header
    except ELFError:
        raise DeviceError(f"{image} is no ELF file, which the qemu target needs") from None
    if header.e_machine == "EM_XTENSA":
        return _XTENSA
    if header.e_machine == "EM_RISCV":
        machine = _RV32
    else:
        machine = _CORTEX_M7 if header.e_flags & E_FLAGS.EF_ARM_ABI_FLOAT_HARD else _CORTEX_M3
    return machine._replace(has_uart=_OUR_CONSOLE not in content)


def program_and_image() -> tuple[str, Path]:
    image = Path(os.environ.get("ADAPTFIR_QEMU_IMAGE") or cache_dir("images") / "mps2-an385.elf")
    name = (_machine(image) if image.is_file() else _CORTEX_M3).program
    program = shutil.which(name)
    if not program or not image.is_file():
        raise DeviceError(
            f"the qemu target needs {name}, and the image that"
            " `python3 tools/build_images.py` builds or ADAPTFIR_QEMU_IMAGE names"
        )
    return program, image


def command(program: str, image: Path) -> list[str]:
    """Runs the image with its REPL on standard input and output."""
    machine = _machine(image)
    # Without a multiplexer QEMU never notices that the UART has been switched on. An escape
    # character beyond 255 keeps it from taking any byte for itself.
    uart = (
        "-chardev",
        "stdio,id=line,signal=off,mux=on",
        "-echr",
        "256",
        "-serial",
        "chardev:line",
    )
    return [
        *(program, *machine.options, "-kernel", str(image)),
        *("-nodefaults", "-display", "none", "-semihosting"),
        *uart * machine.has_uart,
    ]


def start(stack: ExitStack, wanted: str | None, firmware: Path, timeout_s: float) -> Connection:
    program, image = program_and_image()
    machine = _machine(image)
    expected = Platform.of("qemu", machine.architecture)
    build = expected.choose(wanted)
    files = romfs_image(unpacked(build, expected, firmware))
    address = machine.spare_memory
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "files").write_bytes(files)
        loader = f"loader,file={folder.replace(',', ',,')}/files,addr={address},force-raw=on"
        port = on_pty(stack, [*command(program, image), "-device", loader])
        repl = Repl(port, timeout_s, paced=machine.has_uart)
        repl.await_banner()
    platform = repl.platform()
    repl.evaluate(
        "0",
        "import sys,uctypes,vfs;sys.path[:]=['/lib']\n"
        f"vfs.mount(vfs.VfsRom(uctypes.bytearray_at({address},{len(files)})),'/lib')",
    )
    return Connection(repl, platform, platform.choose(build))
