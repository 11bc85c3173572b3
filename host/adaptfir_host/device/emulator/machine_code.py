"""Keeps `thumb.run` as machine code, which loads in a fraction of the time that numba does."""

import ctypes
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
from filelock import FileLock
from llvmlite import binding as llvm

from ...files import cache_dir, replacing

_ENTRY = "run_thumb"
_POINTER = ctypes.c_void_p
_SIGNATURE = ctypes.PYFUNCTYPE(ctypes.c_int64, *[_POINTER] * 4, ctypes.c_double)


def _compiled(machine: Any) -> bytes:
    import numba

    from . import thumb

    words = numba.types.CPointer(numba.uint32)
    signature = numba.int64(words, words, words, words, numba.float64)
    function = numba.cfunc(signature, _nrt=False, error_model="numpy")(thumb.run)
    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = _ENTRY
    return bytes(machine.emit_object(module))


def load() -> Callable[..., int]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple()
    machine = llvm.Target.from_triple(triple).create_target_machine(opt=3, jit=True)
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    origin = hashlib.sha256(repr([sources, triple, llvmlite.__version__]).encode()).hexdigest()
    path = cache_dir("builds") / f"pico-core-{origin[:16]}.o"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with replacing(path) as scratch:
                scratch.write_bytes(_compiled(machine))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(str(path))
    engine.finalize_object()
    run = _SIGNATURE(engine.get_function_address(_ENTRY))
    run.engine = engine  # type: ignore[attr-defined]  # which owns the code
    return run
