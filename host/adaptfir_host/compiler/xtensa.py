"""The native back end for the ESP32's Xtensa, which needs LLVM's own programs: llvmlite lacks it.

Users get its output through `precompiled.py`.
"""

import io
import re
import struct
import subprocess

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from ..errors import InputError
from .llvm import Unit
from .native import CODE_OPTIONS, optimise, packed
from .program import Program
from .runtime import BODY
from .source import SubsetError
from .widen import widened

LLVM_VERSION = 22
# The ESP32, S2 and S3 all have these. The S2 has no zero-overhead loops and no MAC16.
_FEATURES = "-mattr=+windowed,+density,+mul16,+mul32,+div32,+minmax,+sext,+nsa"
_R_XTENSA_32, _R_XTENSA_SLOT0_OP = 1, 20
_L32R = 1  # an instruction's low four bits

# LLVM leaves it to the assembler to pick two-byte forms, and its own assembler does not.
_NARROW_FORMS = {
    r"or\t(a\d+), (a\d+), \2": r"mov.n\t\1, \2",
    r"add\t(.*)": r"add.n\t\1",
    r"addi\t(a\d+, a\d+, (?:-1|[1-9]|1[0-5]))": r"addi.n\t\1",
    r"movi\t(a\d+, (?:-(?:[12]?\d|3[0-2])|[1-8]?\d|9[0-5]))": r"movi.n\t\1",
    r"([ls]32i)\t(a\d+, a\d+, (?:[1-5]?\d|60))": r"\1.n\t\2",
}


def llvm_program(name: str, *arguments: str, given: bytes = b"") -> bytes:
    """What one of LLVM's programs prints."""
    program = f"{name}-{LLVM_VERSION}"
    try:
        done = subprocess.run([program, *arguments], input=given, capture_output=True)
    except FileNotFoundError:
        raise InputError(
            f"compiling for Xtensa needs {program}; Debian has it in llvm-{LLVM_VERSION} or"
            f" clang-{LLVM_VERSION}"
        ) from None
    if done.returncode:
        raise InputError(f"{program} failed: {done.stderr.decode(errors='replace')[:2000]}")
    return done.stdout


def to_assembly(ir: bytes, *options: str) -> str:
    arguments = ("-mtriple=xtensa", _FEATURES, "-asm-verbose=false", *options)
    return llvm_program("llc", *arguments, given=ir).decode()


def _pool(literals: re.Match[str]) -> str:
    labels: dict[str, str] = {}
    for label, value in re.findall(r"\.literal (\S+), (.*)", literals[0]):
        labels[value] = labels.get(value, "") + f"\t.weak {label}\n{label}:\n"
    words = "".join(f"{labels[value]}\t.long {value}\n" for value in labels)
    return f"\t.text\n\t.p2align 2\n{words}"


def assemble(assembly: str) -> bytes:
    """An object file, in which literals are aligned words, as from LLVM's own writer they are not.

    llvm-mc puts an occasional `l32r` a word out, so weak labels leave those to the linker.
    """
    assembly = assembly.replace(".LCPI", "literal.")
    assembly = re.sub(r"\t\.literal_position\n(\t\.literal .*\n)*", _pool, assembly)
    for wide, narrow in _NARROW_FORMS.items():
        assembly = re.sub(rf"(?m)^\t{wide}$", rf"\t{narrow}", assembly)
    return llvm_program(
        "llvm-mc", "-triple=xtensa", _FEATURES, "-filetype=obj", given=assembly.encode()
    )


def link(object_file: bytes) -> tuple[bytes, list[int]]:
    """The code as it would be at address 0, and the offsets of the addresses in it."""
    elf = ELFFile(io.BytesIO(object_file))
    text, symbols = map(elf.get_section_by_name, (".text", ".symtab"))
    assert text is not None and isinstance(symbols, SymbolTableSection)
    for section in elf.iter_sections():
        # An ESP32 reads its instruction RAM only in whole words, so no table can go with the code.
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"] and section != text:
            raise SubsetError(f"the machine code would need data, in {section.name}")
    code, addresses = bytearray(text.data()), []
    relocations = elf.get_section_by_name(".rela.text")
    assert isinstance(relocations, RelocationSection)
    for relocation in relocations.iter_relocations():
        symbol, at = symbols.get_symbol(relocation["r_info_sym"]), relocation["r_offset"]
        if symbol["st_shndx"] != elf.get_section_index(".text"):
            raise SubsetError(f"the machine code would need a library, for {symbol.name}")
        kind, target = relocation["r_info_type"], symbol["st_value"] + relocation["r_addend"]
        if kind == _R_XTENSA_32:
            struct.pack_into("<I", code, at, target)
            addresses.append(at)
        else:
            assert (kind, code[at] & 15, target % 4) == (_R_XTENSA_SLOT0_OP, _L32R, 0)
            struct.pack_into("<h", code, at + 1, target // 4 - (at + 3) // 4)
    return bytes(code), addresses


def to_native(program: Program, file_name: str) -> bytes:
    unit = Unit(widened(program), file_name, divides=True)
    module, _ = optimise(unit, "rv32imc")  # the passes need a target, and this is the most alike
    module.triple = module.data_layout = ""
    assembly = to_assembly(str(module).encode(), *CODE_OPTIONS)
    # The module is entered at its first byte, but a function's literals must stand before it.
    assembly = re.sub(rf"(?m)^{BODY}:", ".Lbody:", assembly)
    code, addresses = link(assemble(f"{BODY}:\n\tj .Lbody\n{assembly}"))
    return packed(code, unit.names, "xtensawin", addresses)
