"""A Raspberry Pi Pico, emulated by rp2040py, on a local socket."""

import logging
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from collections import deque
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path

from ...compiler.builds import Files
from ...compiler.package import build_package
from ...compiler.platforms import ARCHITECTURES, MPY_SUB_VERSION, MPY_VERSION, Platform
from ...errors import DeviceError
from ...files import cache_dir, replacing
from ..device import Connection
from ..repl import Repl, close_port, open_port
from .process import end

PICO = Platform(
    "rp2",
    (1, 25, 0),
    ARCHITECTURES.index("armv6m") << 10 | MPY_SUB_VERSION << 8 | MPY_VERSION,
    True,
)
_OFFICIAL_RELEASE = "1.25.0"  # the one that the published cycle counts are of
_EMULATOR = Path(__file__).with_name("pico_emulator.py")
_START_LIMIT_S = 120


def image() -> Path:
    if chosen := os.environ.get("ADAPTFIR_PICO_IMAGE"):
        if not Path(chosen).is_file():
            raise DeviceError(f"ADAPTFIR_PICO_IMAGE is {chosen}, which is no file")
        return Path(chosen)
    cached = cache_dir("images") / "pico.uf2"
    if not cached.exists():
        from rp2040py.utils.firmware_retrieve import MICROPYTHON, retrieve

        logging.getLogger("rp2040py").setLevel(logging.CRITICAL)
        try:
            official = retrieve(MICROPYTHON, _OFFICIAL_RELEASE)
        except (OSError, HTTPException):
            official = None
        if official is None:
            raise DeviceError(
                "no Pico image could be downloaded: build one with `python3 tools/build_images.py`,"
                " or name a .uf2 in ADAPTFIR_PICO_IMAGE"
            )
        with replacing(cached) as scratch:
            scratch.write_bytes(official.read_bytes())
    return cached


def _file_system(files: Files) -> bytes:
    from littlefs import LittleFS, UserContext

    memory = UserContext(4096 * 352)
    flash = LittleFS(memory, block_size=4096, block_count=352, prog_size=256, disk_version=0x20000)
    for path, content in files.items():
        flash.makedirs("/" + path.rpartition("/")[0], exist_ok=True)
        with flash.open("/" + path, "wb") as file:
            file.write(content)
    flash.unmount()
    return bytes(memory.buffer)


def boot(stack: ExitStack, files: Files, pty: bool = False) -> str:
    """Starts an emulator with these files on it, and returns its port."""
    options = ["--pty"] if pty else ["--tcp-port", "0"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "flash.img").write_bytes(_file_system(files))
        options += ["--image", str(image()), "--littlefs", str(Path(folder, "flash.img"))]
        process = subprocess.Popen(
            [sys.executable, "-P", str(_EMULATOR), "micropython", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for the host, which has a script to stop first
        )
        stack.callback(end, process)
        too_slow = threading.Timer(_START_LIMIT_S, process.kill)
        too_slow.start()
        stack.callback(too_slow.cancel)
        assert process.stdout
        line = b""
        for line in process.stdout:
            if found := re.search(rb"listening on .*?(/dev/\S*\d|127\.0\.0\.1:\d+)", line, re.I):
                too_slow.cancel()
                # A full pipe would stop the emulator at its next warning.
                threading.Thread(target=deque, args=(process.stdout, 0), daemon=True).start()
                return ("" if pty else "socket://") + found[1].decode()
    raise DeviceError(f"the Pico emulator did not start: {line.decode(errors='replace').strip()}")


def start(
    stack: ExitStack,
    wanted: str | None,
    firmware: Path,
    timeout_s: float,
    more: Files | None = None,
) -> Connection:
    build = PICO.choose(wanted)
    files = {
        f"lib/adaptfir/{name}": data for name, data in build_package(build, PICO, firmware).items()
    }
    port = open_port(boot(stack, files | (more or {})))
    stack.callback(close_port, port)
    port._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[attr-defined]
    repl = Repl(port, timeout_s, paced=False)
    platform = repl.platform()
    return Connection(repl, platform, platform.choose(build))
