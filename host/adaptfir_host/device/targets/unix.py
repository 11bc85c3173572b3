"""MicroPython's unix port, on a pty."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock

from ...compiler.package import unpacked
from ...errors import DeviceError, LinkError
from ...files import cache_dir
from ...progress import note
from ..device import Connection
from ..repl import Repl
from ..side_line import THEIR_END, SideLine
from .process import on_pty

_OLDEST = (1, 27)  # the first with a raw REPL on a pty
_ADVICE = "put MicroPython 1.27 or later on PATH, or name it in ADAPTFIR_MICROPYTHON"


def _recent(program: str) -> bool:
    command = [program, "-c", "import sys;print(*sys.implementation.version[:2])"]
    try:
        printed = subprocess.run(
            command, capture_output=True, timeout=5, stdin=subprocess.DEVNULL
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return tuple(map(int, re.findall(rb"\d+", printed))) >= _OLDEST


def install(version: str = "1.29") -> str:
    """conda-forge's MicroPython, in the user's cache."""
    prefix = cache_dir("micropython", version)
    with FileLock(prefix / "lock"):
        if not (prefix / "ready").exists():
            note(f"Installing MicroPython {version} from conda-forge into {prefix}")
            try:
                asyncio.run(_install(version, prefix))
            except Exception as error:  # rattler's errors share no base class
                raise DeviceError(
                    f"cannot install MicroPython ({error}); {_ADVICE}, or use --target pico-sim"
                ) from None
            (prefix / "ready").touch()
    return str(prefix / "bin" / "micropython")


async def _install(version: str, prefix: Path) -> None:
    import rattler

    downloads = cache_dir("conda")
    packages = await rattler.solve(
        ["conda-forge"],
        [f"micropython={version}"],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, cache_dir=downloads, show_progress=False)


def interpreter() -> str:
    if chosen := os.environ.get("ADAPTFIR_MICROPYTHON"):
        program = shutil.which(chosen)
        if not program:
            raise DeviceError(f"ADAPTFIR_MICROPYTHON is {chosen}, which is no program")
        return program
    if sys.platform == "win32":
        raise DeviceError("Windows has no unix port; use --target pico-sim")
    program = shutil.which("micropython")
    return program if program and _recent(program) else install()


def start(stack: ExitStack, wanted: str | None, firmware: Path, timeout_s: float) -> Connection:
    program = interpreter()
    ours, theirs = socket.socketpair()
    stack.enter_context(ours)
    with theirs:
        number = theirs.fileno()
        repl = Repl(on_pty(stack, [program], [number]), timeout_s, paced=False)
    try:
        repl.await_banner()
        platform = repl.platform()
    except LinkError:
        if _recent(program):
            raise
        raise DeviceError(f"{program} has no raw REPL; {_ADVICE}") from None
    build = platform.choose(wanted)
    path = [str(unpacked(build, platform, firmware)), ".frozen"]  # the last has asyncio
    repl.evaluate("0", f"import sys;sys.path[:]={path};{THEIR_END}=open({number},'r+b')")
    return Connection(repl, platform, build, side_line=SideLine(ours, repl.port))
