"""Builds C for the emulated Xtensa: the MicroPython in xtensa_port/, and the benchmark's baselines.

Debian has no C library and no gcc for the windowed ABI. So clang takes newlib's headers, a whole
program goes through the kernels' own back end, and the ESP8266's linker places it.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from adaptfir_host.compiler.xtensa import LLVM_VERSION, assemble, llvm_program, to_assembly

PORT = Path(__file__).resolve().with_name("xtensa_port")
TARGET = ["--target=xtensa", "-emit-llvm", "-fomit-frame-pointer"]
C_LIBRARY = ["-nostdlibinc", "-isystem/usr/include/newlib", "-D__IEEE_LITTLE_ENDIAN"]
_CALLED_BY_LLVM = "memcpy,memmove,memset,memcmp,__udivdi3"
_LINKER = ["xtensa-lx106-elf-ld", "--no-relax", "--no-warn-rwx-segments", "-znoexecstack"]


def link(objects: Iterable[bytes], *options: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        names = []
        for number, content in enumerate(objects):
            names.append(f"{number}.o")
            Path(folder, names[-1]).write_bytes(content)
        subprocess.run([*_LINKER, *options, *names, "-o", "linked"], cwd=folder, check=True)
        return Path(folder, "linked").read_bytes()


def whole_program(bitcode: Iterable[Path], entry: str) -> bytes:
    """One object file, of what `entry` reaches."""
    joined = llvm_program("llvm-link", *map(str, bitcode))
    pruning = (
        "-passes=internalize,globaldce",
        f"-internalize-public-api-list={entry},{_CALLED_BY_LLVM}",
    )
    ir = llvm_program("opt", "-S", *pruning, given=joined)
    # Copying a struct for a call moves the stack pointer, which needs an exception handler. The
    # only such struct is the lexer's reader, which the callee leaves as it is.
    return assemble(to_assembly(re.sub(rb" byval\(\S+\)", b"", ir)))


def micropython(tree: Path) -> Path:
    build = tree / "ports/qemu/build-xtensa"
    settings = {
        "TOP": tree,
        "BUILD": build,
        "CLANG": f"clang-{LLVM_VERSION}",
        "TARGET_FLAGS": " ".join(TARGET + C_LIBRARY),
    }
    make = ["make", "-s", f"-j{os.cpu_count()}", *(f"{k}={v}" for k, v in settings.items())]
    subprocess.run(make, cwd=PORT, check=True, stdout=subprocess.DEVNULL)
    objects = [
        whole_program(sorted(build.rglob("*.o")), "main"),
        assemble((PORT / "start.s").read_text()),
    ]
    image = build / "firmware.elf"
    image.write_bytes(link(objects, f"-T{PORT / 'layout.ld'}"))
    return image
