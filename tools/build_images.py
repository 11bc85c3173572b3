"""Builds MicroPython 1.25 from Debian 13's sources, into adaptfir's cache.

pico.uf2               for the pico-sim target
mps2-an385.elf         for the qemu target: a Cortex-M3
mps2-an385-frozen.elf  the same with the firmware frozen in, and the port's own slow console
mps2-an500.elf         a Cortex-M7 with hard floats, which runs code in RAM as an nRF52 does
virt-rv32.elf          RV32
sim-xtensa.elf         the ESP32's instruction set, from xtensa_port/
micropython-bare       a unix port with no native emitter, floats or big integers, for the tests

It needs Debian 12 or later, with: build-essential cmake debian-archive-keyring dpkg-dev
gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib pkg-config
gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf binutils-xtensa-lx106 clang-22 llvm-22
"""

import getpass
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

if __name__ == "__main__" and sys.prefix == sys.base_prefix:
    sys.exit(
        subprocess.call([sys.executable, Path(__file__).with_name("dev.py"), "python", __file__])
    )

from filelock import FileLock

import xtensa_image
from adaptfir_host.compiler.source import FIRMWARE
from adaptfir_host.files import cache_dir, replacing

_CONSOLE = Path(__file__).resolve().with_name("qemu_console.c")
_MANIFEST = FIRMWARE.parent / "manifest.py"
_MAKE = ["make", "-s", f"-j{os.cpu_count()}"]
_QEMU_HEAP_BYTES = 2**19  # as on a Pico 2; the port's own 140 kB is less than a first Pico has
_NO_SUBMODULES = [
    "MICROPY_PY_BTREE=0",
    "MICROPY_PY_FFI=0",
    "MICROPY_PY_SSL=0",
    "MICROPY_SSL_MBEDTLS=0",
]

# The unix port got the boards' REPL in 1.27.
_BOARD_REPL = """#include "shared/runtime/pyexec.h"
static int do_repl(void) {
    mp_hal_stdio_mode_raw();
    while (!(pyexec_mode_kind == PYEXEC_MODE_RAW_REPL ? pyexec_raw_repl()
                                                      : pyexec_friendly_repl())) {
    }
    return 0;
}
__attribute__((unused)) static int do_line_repl(void) {"""

# This release has no Cortex-M7 board for QEMU. An nRF52 calls code in RAM at a second address
# (from 1.26), and this machine has one too, 4 MB up.
_CORTEX_M7_BOARD = {
    "mpconfigboard.mk": """QEMU_ARCH = arm
QEMU_MACHINE = mps2-an500
CFLAGS += -mthumb -mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-d16 -DQEMU_SOC_MPS2
CFLAGS += -DMICROPY_HW_MCU_NAME='"Cortex-M7"' -DMP_CONFIGFILE='"$(BOARD_DIR)/aliased.h"'
LDFLAGS += -Wl,--wrap=uart_init
LDSCRIPT = mcu/arm/mps2.ld
SRC_BOARD_O = shared/runtime/gchelper_native.o shared/runtime/gchelper_thumb2.o $(BOARD_DIR)/fpu.o
""",
    "aliased.h": """#include <mpconfigport.h>
#undef MICROPY_MAKE_POINTER_CALLABLE
#define MICROPY_MAKE_POINTER_CALLABLE(p) ((void *)(((mp_uint_t)(p) + 0x400000) | 1))
""",
    "fpu.c": """void __real_uart_init(void);
void __wrap_uart_init(void) {
    *(volatile unsigned *)0xE000ED88 |= 15 << 20;  // CPACR: switches the FPU on
    __real_uart_init();
}
""",
}


def _run(*command: str | Path, folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def _edit(path: Path, pattern: str, replacement: str) -> None:
    path.write_text(re.sub(pattern, replacement, path.read_text()))


def debian_apt(work: Path) -> Callable[..., object]:
    """apt-get for Debian 13, from this system's mirror, with all its files in a folder."""
    mirrors = _run(
        "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", folder=work
    )
    mirror = next((uri for uri in mirrors.split() if uri.endswith("/debian/")), None)
    if mirror is None:
        sys.exit(
            "apt has no Debian mirror here; download a Pico image from micropython.org instead"
        )
    (work / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    key = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    (work / "trixie.list").write_text(
        "".join(f"{kind} {key} {mirror} trixie main\n" for kind in ("deb", "deb-src"))
    )
    settings = {
        "Dir::Etc::SourceList": work / "trixie.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": work / "lists",
        "Dir::Cache": work,
        "APT::Sandbox::User": getpass.getuser(),
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    _run(*apt, "update", folder=work)
    return partial(_run, *apt, folder=work)


def _download(work: Path) -> None:
    apt = debian_apt(work)
    apt("source", "micropython")
    apt("download", "pico-sdk-source/trixie", "tinyusb-source/trixie")
    for package in work.glob("*.deb"):
        _run("dpkg-deb", "-x", package, "submodules", folder=work)


def _patch(tree: Path) -> None:
    for name in ("pico-sdk", "tinyusb"):  # Debian packages the submodules apart
        shutil.rmtree(tree / "lib" / name, ignore_errors=True)
        (tree.parent / "submodules/usr/src" / name).rename(tree / "lib" / name)
    (tree / "lib/micropython-lib").mkdir(exist_ok=True)
    (tree / "lib/micropython-lib/README.md").touch()
    # Debian has no mbedtls that the Pico port accepts, and nothing here needs TLS.
    _edit(tree / "ports/rp2/CMakeLists.txt", r"MICROPY_SSL_MBEDTLS ON", "MICROPY_SSL_MBEDTLS OFF")
    _edit(tree / "ports/rp2/CMakeLists.txt", r".*(mbedtls_port\.c|micropy_lib_mbedtls).*\n", "")
    _edit(
        tree / "ports/rp2/mpconfigport.h",
        r"(_(SSL_MBEDTLS|HASHLIB_SHA1|CRYPTOLIB|PY_SSL) +)\(1\)",
        r"\1(0)",
    )
    _edit(
        tree / "ports/qemu/mpconfigport.h", r"(STDIO_BUFFER +)\(0\)", r"\1(1)"
    )  # for binary frames
    _edit(tree / "ports/unix/main.c", r"static int do_repl\(void\) \{", _BOARD_REPL)
    _edit(
        tree / "shared/runtime/pyexec.c",
        r'#include "py/gc.h"',
        r'\g<0>\n#include "extmod/modplatform.h"',
    )
    _edit(
        tree / "ports/unix/Makefile", r"\truntime/gchelper_generic.c", r"\truntime/pyexec.c \g<0>"
    )


def source_tree() -> Path:
    work = cache_dir("micropython-source")
    with FileLock(work.with_suffix(".lock")):
        if not (work / "ready").exists():
            shutil.rmtree(work)
            work.mkdir()
            _download(work)
            tree = next(work.glob("micropython-*/")).rename(work / "tree")
            _patch(tree)
            _run(*_MAKE, folder=tree / "mpy-cross")
            (work / "ready").touch()
    return work / "tree"


def pico() -> Path:
    port = source_tree() / "ports/rp2"
    manifest = port / "manifest_without_library.py"
    manifest.write_text('freeze("$(PORT_DIR)/modules")\n')
    options = [
        "-DMICROPY_BOARD=RPI_PICO",
        "-DPICO_NO_PICOTOOL=1",
        f"-DMICROPY_FROZEN_MANIFEST={manifest}",
    ]
    _run("cmake", "-S", ".", "-B", "build", *options, folder=port)
    _run(*_MAKE, folder=port / "build")
    convert = [
        sys.executable,
        "../../tools/uf2conv.py",
        "-c",
        "-b",
        "0x10000000",
        "-f",
        "0xe48bff56",
    ]
    _run(*convert, "-o", "build/pico.uf2", "build/firmware.bin", folder=port)
    return port / "build/pico.uf2"


def _qemu_port(board: str, build: str, *options: str) -> Path:
    port = source_tree() / "ports/qemu"
    settings = f"BOARD={board}", f"MICROPY_HEAP_SIZE={_QEMU_HEAP_BYTES}", f"BUILD={build}"
    _run(*_MAKE, *settings, *options, "all", folder=port)
    return port / build / "firmware.elf"


def _quick_qemu_port(board: str, build: str, *options: str) -> Path:
    """With qemu_console.c's object file in place of the port's own console."""
    rule = f"--eval={build}/mphalport.o: {_CONSOLE}; $(CC) $(CFLAGS) -c {_CONSOLE} -o $@"
    return _qemu_port(board, build, "FROZEN_MANIFEST=", rule, *options)


def qemu() -> Path:
    return _quick_qemu_port("MPS2_AN385", "build")


def qemu_frozen() -> Path:
    """The port as it comes, with the firmware frozen into it. A test makes it again."""
    shutil.rmtree(source_tree() / "ports/qemu/build-frozen/frozen_mpy", ignore_errors=True)
    return _qemu_port("MPS2_AN385", "build-frozen", f"FROZEN_MANIFEST={_MANIFEST}")


def qemu_cortex_m7() -> Path:
    board = source_tree() / "ports/qemu/boards/MPS2_AN500"
    board.mkdir(exist_ok=True)
    for name, text in _CORTEX_M7_BOARD.items():
        (board / name).write_text(text)
    return _quick_qemu_port(board.name, "build-m7")


def qemu_rv32() -> Path:
    # Debian's gcc finds its 32-bit libraries only by the architecture's older name.
    return _quick_qemu_port("VIRT_RV32", "build-rv32", "RV32_ARCH=rv32imac -misa-spec=2.2")


def bare_unix() -> Path:
    port = source_tree() / "ports/unix"
    absent = ("EMIT_X64", "EMIT_ARM", "EMIT_THUMB", "FLOAT_IMPL", "LONGINT_IMPL")
    flags = " ".join(["-Wno-error", *(f"-DMICROPY_{feature}=0" for feature in absent)])
    _run(*_MAKE, *_NO_SUBMODULES, "FROZEN_MANIFEST=", f"CFLAGS_EXTRA={flags}", folder=port)
    return port / "build-standard/micropython"


def main() -> None:
    recipes = [Path(__file__), _CONSOLE, Path(xtensa_image.__file__), *xtensa_image.PORT.iterdir()]
    edited = max(recipe.stat().st_mtime for recipe in recipes)
    for name, build in (
        ("pico.uf2", pico),
        ("mps2-an385.elf", qemu),
        ("mps2-an385-frozen.elf", qemu_frozen),
        ("mps2-an500.elf", qemu_cortex_m7),
        ("virt-rv32.elf", qemu_rv32),
        ("micropython-bare", bare_unix),
        ("sim-xtensa.elf", lambda: xtensa_image.micropython(source_tree())),
    ):
        path = cache_dir("images") / name
        # A Pico's image may be the official one, which is not ours to replace.
        if not path.exists() or (build is not pico and path.stat().st_mtime < edited):
            print(f"Building {path}", flush=True)
            with replacing(path) as scratch:
                shutil.copy(build(), scratch)


if __name__ == "__main__":
    main()
