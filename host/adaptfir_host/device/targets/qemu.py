"""A Cortex-M3, emulated by QEMU. It has no flash, so the firmware is mounted from memory."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ...compiler.package import unpacked
from ...compiler.platforms import ARCHITECTURES
from ...errors import DeviceError
from ...files import cache_dir
from ..device import Connection
from ..repl import Repl, romfs_image
from .pico import PICO
from .process import on_pty

_CORTEX_M3 = replace(PICO, name="qemu", mpy=PICO.mpy & 0x3FF | ARCHITECTURES.index("armv7m") << 10)
_SPARE_MEMORY = 0x21000000


def program_and_image() -> tuple[str, Path]:
    program = shutil.which("qemu-system-arm")
    image = Path(os.environ.get("ADAPTFIR_QEMU_IMAGE") or cache_dir("images") / "mps2-an385.elf")
    if not program or not image.is_file():
        raise DeviceError(
            "the qemu target needs qemu-system-arm, and the image that"
            " `python3 tools/build_images.py` builds or ADAPTFIR_QEMU_IMAGE names"
        )
    return program, image


def start(stack: ExitStack, wanted: str | None, firmware: Path, timeout_s: float) -> Connection:
    program, image = program_and_image()
    build = _CORTEX_M3.choose(wanted)
    files = romfs_image(unpacked(build, _CORTEX_M3, firmware))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "files").write_bytes(files)
        loader = f"loader,file={folder.replace(',', ',,')}/files,addr={_SPARE_MEMORY},force-raw=on"
        command = [
            program,
            "-machine",
            "mps2-an385",
            "-nodefaults",
            "-display",
            "none",
            "-semihosting",
        ]
        # Without a multiplexer QEMU never notices that the UART has been switched on. An escape
        # character beyond 255 keeps it from taking any byte for itself.
        command += [
            "-chardev",
            "stdio,id=line,signal=off,mux=on",
            "-echr",
            "256",
            "-serial",
            "chardev:line",
        ]
        repl = Repl(on_pty(stack, [*command, "-kernel", str(image), "-device", loader]), timeout_s)
        repl.await_banner()
    platform = repl.platform()
    repl.evaluate(
        "0",
        "import sys,uctypes,vfs;sys.path[:]=['/lib']\n"
        f"vfs.mount(vfs.VfsRom(uctypes.bytearray_at({_SPARE_MEMORY},{len(files)})),'/lib')",
    )
    return Connection(repl, platform, platform.choose(build))
