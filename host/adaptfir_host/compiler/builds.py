"""Makes the file that a device imports, from Python's text or from a program of kernels."""

import gc
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from . import precompiled
from .plain import to_plain
from .platforms import Platform
from .program import Program, optimised
from .source import SubsetError
from .viper import to_viper

Files = dict[str, bytes]  # by path


def mpy_cross(source: str, name: str, architecture: str = "none") -> bytes:
    import mpy_cross as compiler

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source, encoding="utf-8")
        options = [] if architecture == "none" else [f"-march={architecture}"]
        process = compiler.run(*options, "-s", name, path, stderr=subprocess.PIPE, text=True)
        complaint = process.communicate()[1]
        if process.returncode:
            reason = complaint.strip().rpartition("\n")[2]
            raise SubsetError(f"MicroPython cannot compile {name} for {architecture}: {reason}")
        return path.with_suffix(".mpy").read_bytes()


def python_file(stem: str, text: str, platform: Platform, suffix: str = ".py") -> Files:
    """Bytecode where the device takes it, which spares it the compiling.

    `suffix` ends the file's name in tracebacks.
    """
    if not platform.takes_bytecode:
        return {f"{stem}.py": text.encode()}
    architecture = platform.architecture if "@micropython." in text else "none"
    return {f"{stem}.mpy": mpy_cross(text, stem.rpartition("/")[2] + suffix, architecture)}


def _viper_text(program: Program, platform: Platform) -> str:
    return to_viper(optimised(program, cheap_calls=False), platform.word_bits)


@contextmanager
def _without_collections() -> Iterator[None]:
    """Among the passes' many short-lived nodes, looking for cycles takes much time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collections()
def kernel_file(stem: str, program: Program, build: str, platform: Platform) -> Files:
    if build == "native" and platform.native_is_precompiled:
        return {f"{stem}.mpy": precompiled.native_module(stem, program)}
    if build == "plain":
        return python_file(stem, to_plain(program), platform)
    if build == "viper":
        try:
            return python_file(stem, _viper_text(program, platform), platform)
        except SubsetError:  # viper has room for only so many locals, and so long a jump
            program = replace(program, out_of_line=set(program.functions))
            return python_file(stem, _viper_text(program, platform), platform)
    from .native import to_native  # llvmlite may be absent

    return {f"{stem}.mpy": to_native(optimised(program), "adaptfir", platform.architecture)}
